"""The figures of docs/many-labels.md. Name the parts to run, or none for all.

    many_labels.py [ranking] [omikuji] [hierarchy] [names] [scaling] [studies]

Our runs are on one thread, and every time is CPU time.
"""

import datetime
import json
import sys
import time

import numpy as np
import polars as pl
from harness import WORK, chronotext, corpus_file, peer, print_table, score, split

CORPORA = {"ep_subgroups": ("ep_abstracts", "ipc"), "tib_german": ("tib_german", "label")}
ONE_THREAD = "--threads", 1
STUDY = "--method shortlist --period 5y --since 1981 --until 2020 --per-period 2000 --json"


def folder_of(name):
    return split(*CORPORA[name])


def train_and_rank(name, title, *options):
    """Return the model's path, and a row of its scores and costs."""
    folder, model, output = folder_of(name), WORK / f"{title}.model", WORK / f"{title}.csv"
    test = folder / "test.csv"
    trained = chronotext("train", folder / "train.csv", "-o", model, *ONE_THREAD, *options)
    predicted = chronotext("predict", model, test, "--top", 5, "-o", output, *ONE_THREAD)
    scores = score(folder, output)
    row = (
        title,
        *(f"{scores[key]:.3f}" for key in ("precision_at_1", "ndcg_at_5")),
        f"{trained.cpu_seconds:.0f} + {predicted.cpu_seconds:.0f}",
        f"{max(trained.peak_mb, predicted.peak_mb):,.0f}",
        f"{model.stat().st_size / 1e6:.0f}",
    )
    print_table(("model", "P@1", "nDCG@5", "CPU seconds", "peak MB", "file MB"), [row])
    return model


def ranking():
    for name in CORPORA:
        print_latency(train_and_rank(name, name), pl.read_csv(folder_of(name) / "test.csv")["text"])


def print_latency(path, texts):
    import chronotext as library

    model, seconds = library.load(path).set_params(threads=1), []
    for text in texts[:200]:
        start = time.process_time()
        library.predict(model, {"text": [text]}, top=5, threads=1)
        seconds.append(time.process_time() - start)
    print(f"One text: a median of {1000 * np.median(seconds):.1f} ms.\n", flush=True)


def omikuji():
    for name in CORPORA:
        done = peer(folder_of(name), "omikuji", output := WORK / "omikuji.csv")
        costs = f"{done.cpu_seconds:.0f} CPU seconds, {done.peak_mb:,.0f} MB"
        print(name, score(folder_of(name), output), costs, flush=True)


def hierarchy():
    model = train_and_rank("ep_subgroups", "hierarchy", "--hierarchy", "ipc")
    test = folder_of("ep_subgroups") / "test.csv"
    print(
        chronotext("evaluate", model, test, "--min-precision", 0.7, *ONE_THREAD).output, flush=True
    )


def names():
    """The subjects are their own names. The list is of the whole corpus, as a catalogue's is."""
    folder = folder_of("tib_german")
    cells = pl.concat(pl.read_csv(folder / part)["label"] for part in ("train.csv", "test.csv"))
    cells.str.split("|").explode().unique().sort().to_frame().write_csv(path := WORK / "names.csv")
    train_and_rank("tib_german", "names", "--label-names", path)


def generated(label_count, count=100_000):
    """The same texts for any number of labels: two of 100,000 topics each, and common words."""
    random = np.random.default_rng(0)
    topics = np.stack([random.permutation(count), random.permutation(count)], axis=1)
    own = topics.repeat(6, axis=1)
    # Topics share words with their neighbours, which are merged where there are fewer labels.
    words = own // random.choice([1, 10, 100], own.shape) * 7 + random.integers(7, size=own.shape)
    words = np.hstack([words + 5000, random.zipf(1.3, (count, 18)) % 5000])
    first_day, labels = datetime.date(2000, 1, 1), topics * label_count // count
    return pl.DataFrame(
        {
            "date": [first_day + datetime.timedelta(row // 20) for row in range(count)],
            "label": [f"L{first}|L{second}" for first, second in labels.tolist()],
            "text": [" ".join(f"w{word}" for word in row) for row in words.tolist()],
        }
    )


def scaling():
    seconds = []
    for label_count in (10_000, 100_000):
        table, path = generated(label_count), WORK / "generated.csv"
        table.write_csv(path)
        trained = chronotext("train", path, "-o", path.with_suffix(".model"), *ONE_THREAD)
        seconds.append(trained.cpu_seconds)
        print(f"{label_count:,} labels: {seconds[-1]:.0f} s, {trained.peak_mb:,.0f} MB", flush=True)
        print_latency(path.with_suffix(".model"), table["text"])
    print(f"The ratio is {seconds[1] / seconds[0]:.2f}; the target is at most 3.")


def studies():
    for study in ("ageing", "window"):
        for level in ("class", "subclass", "group"):
            options = "--label", "ipc", "--ipc-level", level, *STUDY.split(), *ONE_THREAD
            found = chronotext(
                "backtest", corpus_file("ep_abstracts"), "--study", study, *options
            ).json
            (WORK / f"{study}-{level}.json").write_text(json.dumps(found))
            print(f"{study}, {level}:", *found["advice"], "", sep="\n", flush=True)


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    parts = {part.__name__: part for part in (ranking, omikuji, hierarchy, names, scaling, studies)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
