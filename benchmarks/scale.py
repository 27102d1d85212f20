"""How time and memory grow, on generated documents whose vocabulary never stops growing.

python benchmarks/scale.py rows      100,000 documents against 1,000,000
python benchmarks/scale.py labels    200,000 documents with 2,000 labels
"""

import sys

import numpy as np
import polars as pl
from harness import WORK, chronotext, print_table, run

WORDS_PER_DOCUMENT, TELLING_WORDS, DOCUMENTS_AT_ONCE = 45, 6, 50_000


def generate(path, count, label_count):
    """Zipf's law for words and labels. Each label has words of its own, which slowly change."""
    random = np.random.default_rng(0)
    shares = 1 / np.arange(3, label_count + 3)
    with open(path, "w") as file:  # noqa: PTH123
        for first in range(0, count, DOCUMENTS_AT_ONCE):
            progress = np.arange(first, min(first + DOCUMENTS_AT_ONCE, count)) / count
            labels = random.choice(label_count, len(progress), p=shares / shares.sum())
            words = random.zipf(1.3, (len(progress), WORDS_PER_DOCUMENT)) % 10**9
            own = random.integers(40, size=(len(progress), TELLING_WORDS))
            own += (progress[:, None] * 40).astype(int) + labels[:, None] * 25
            words[:, -TELLING_WORDS:] = 200 + own
            spelled = pl.element().cast(pl.String).str.reverse() + "w"
            pl.DataFrame(
                {
                    "date": np.datetime64("2010-01-01") + (progress * 3650).astype("m8[D]"),
                    "label": [f"label {label}" for label in labels],
                    "text": pl.Series(random.permuted(words, axis=1)).arr.to_list(),
                }
            ).with_columns(pl.col("text").list.eval(spelled).list.join(" ")).write_csv(
                file, include_header=not first
            )


def corpus(count, label_count):
    WORK.mkdir(exist_ok=True)
    path = WORK / f"generated_{count}_{label_count}.csv"
    # In a process of its own: a child's peak memory starts from its parent's.
    run(sys.executable, __file__, "generate", path, count, label_count)
    return path


def rows():
    small, large, model = corpus(100_000, 50), corpus(1_000_000, 50), WORK / "scale.model"
    chronotext("compile")  # so that no run pays for it
    trained = [chronotext("train", data, "-o", model) for data in (large, small)][::-1]
    predicted = [chronotext("predict", model, d, "-o", WORK / "scale.csv") for d in (small, large)]
    table = []
    for name, (few, many) in (("train", trained), ("predict", predicted)):
        costs = [f"{each.seconds:.1f} s, {each.peak_mb:.0f} MB" for each in (few, many)]
        growth = f"{many.seconds / few.seconds:.1f}", f"{many.peak_mb / few.peak_mb:.2f}"
        table.append([f"`{name}`", *costs, *growth])
    print_table(["", "100,000", "1,000,000", "times the time", "times the memory"], table)


def labels():
    model = WORK / "scale.model"
    trained = chronotext("train", corpus(200_000, 2000), "-o", model)
    costs = trained.seconds, trained.cpu_seconds, trained.peak_mb, model.stat().st_size / 1e6
    print_table(["seconds", "CPU seconds", "peak MB", "model MB"], [[*map(round, costs)]])


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["generate", path, count, label_count]:
            generate(path, int(count), int(label_count))
        case ["rows"]:
            rows()
        case ["labels"]:
            labels()
        case _:
            sys.exit(__doc__)
