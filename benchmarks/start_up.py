"""Start-up beside importing scikit-learn's text tools, and the cost of the first run.

python benchmarks/start_up.py
"""

import os
import statistics
import sys
import tempfile

from harness import WORK, chronotext, print_table, run, split


def median_seconds(action):
    return statistics.median(action().seconds for _ in range(5))


def main():
    model, row = WORK / "start.model", WORK / "one_row.csv"
    small = "train", split("amazon_instruments") / "train.csv", "-o", model
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        compiling = chronotext(*small).seconds - chronotext(*small).seconds
        chronotext("train", split("arxiv_abstracts") / "train.csv", "-o", model)
        row.write_text("text\nWe train a neural network to parse sentences.\n")
        seconds = {
            "`--help`": median_seconds(lambda: chronotext("--help")),
            "`predict`, one row": median_seconds(lambda: chronotext("predict", model, row)),
            "compiling, on the first run": compiling,
        }
    peer = median_seconds(
        lambda: run(sys.executable, "-c", "import sklearn.svm, sklearn.feature_extraction.text")
    )
    rows = [[name, f"{value:.2f}", f"{value / peer:.1f}"] for name, value in seconds.items()]
    print_table(["", "seconds", "times importing scikit-learn"], rows)


if __name__ == "__main__":
    main()
