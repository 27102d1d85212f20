"""Pretrained models beside `auto` and the peer `finetuned`: score, time and memory.

python benchmarks/pretrained.py CORPUS [--rows N] [--entrants A,B] [--time-limit 30m] [--threads N]

With --rows, the training and the test set are thinned evenly to that many rows in all.
"""

import argparse
import os
import sys
import tempfile

import polars as pl
from harness import WORK, chronotext, peer, print_table, score, split

ENTRANTS = {
    "auto": (),
    "finetuned": None,
    "finetuned_mixed": None,
    "finetune": ("--method", "finetune"),
    "pretrained": ("--pretrained",),
}


def thinned(corpus, rows):
    """The folder of the corpus's split, with about `rows` rows in all."""
    if rows is None:
        return split(corpus)
    folder = WORK / f"{split(corpus).name}-{rows}"
    folder.mkdir(exist_ok=True)
    tables = {
        name: pl.read_csv(split(corpus) / name, infer_schema=False)
        for name in ("train.csv", "test.csv", "unlabelled.csv")
    }
    share = min(rows / (len(tables["train.csv"]) + len(tables["test.csv"])), 1)
    for name, table in tables.items():
        size = round(share * len(table))
        table[[row * len(table) // size for row in range(size)]].write_csv(folder / name)
    return folder


def measure(entrant, folder, options):
    """Train and predict as whole processes, with no vector or checkpoint from an earlier run."""
    model, predictions = folder / f"{entrant}.model", folder / f"{entrant}.csv"
    threads = ("--threads", options.threads) if options.threads else ()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["CHRONOTEXT_CACHE"] = cache
        if (flags := ENTRANTS[entrant]) is None:
            runs = [peer(folder, entrant, predictions)]
        else:
            limit = ("--time-limit", options.time_limit) if entrant == "pretrained" else ()
            runs = [
                chronotext("train", folder / "train.csv", "-o", model, *flags, *limit, *threads),
                chronotext(
                    "predict", model, folder / "unlabelled.csv", "-o", predictions, *threads
                ),
            ]
            print(runs[0].output, file=sys.stderr)
    scores = score(folder, predictions)
    return (
        entrant,
        f"{scores['micro_f1']:.3f}",
        f"{scores['weighted_f1']:.3f}",
        f"{runs[0].seconds:.0f}",
        f"{sum(each.cpu_seconds for each in runs):.0f}",
        f"{max(each.peak_mb for each in runs):,.0f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--entrants", default="auto,finetuned,finetune,pretrained")
    parser.add_argument("--time-limit", default="30m")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    if options.threads:
        os.environ["OMP_NUM_THREADS"] = str(options.threads)
    folder = thinned(options.corpus, options.rows)
    rows = [measure(entrant, folder, options) for entrant in options.entrants.split(",")]
    columns = "entrant", "micro F1", "weighted F1", "seconds to train", "CPU seconds in all", "MB"
    print_table(columns, rows)


if __name__ == "__main__":
    main()
