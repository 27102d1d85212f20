"""What the benchmarks share: the fixed split, the peers, and the cost of a whole process.

The corpora, `yardstick.py` and `peers.py` are outside the project, in `../shared`, or in the
folder that CHRONOTEXT_SHARED names.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(os.environ.get("CHRONOTEXT_SHARED", Path(__file__).resolve().parents[2] / "shared"))
WORK = Path(tempfile.gettempdir(), "chronotext-benchmarks")
CORPORA = (
    "econ_news",
    "amazon_instruments",
    "yelp_phoenix",
    "douban_movies",
    "politician_tweets",
    "cve_cwe",
    "ep_abstracts",
    "arxiv_abstracts",
)


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    output: str

    @property
    def json(self):
        return json.loads(self.output)


def run(*command):
    """Run a process to its end. Exits with its error output if it fails."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen([*map(str, command)], stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.read()}")
        peak_mb = usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
        return Run(seconds, usage.ru_utime + usage.ru_stime, peak_mb, output.read())


def chronotext(*arguments):
    return run(sys.executable, "-m", "chronotext", *arguments)


def corpus_file(name):
    path = SHARED / "corpora" / f"{name}.csv.gz"
    if not path.exists():
        sys.exit(f"{path} is missing. Set CHRONOTEXT_SHARED to the folder that holds corpora/.")
    return path


def split(name):
    """The folder with train.csv, test.csv and unlabelled.csv of a corpus."""
    folder = WORK / name
    if not (folder / "unlabelled.csv").exists():
        run(sys.executable, SHARED / "yardstick.py", "split", corpus_file(name), folder)
    return folder


def score(name, predictions):
    test = split(name) / "test.csv"
    return run(sys.executable, SHARED / "yardstick.py", "score", test, predictions).json


def peer(name, which):
    """One of lr, svm, svm_tuned and fasttext, trained and scored on the fixed split."""
    return run(sys.executable, SHARED / "peers.py", split(name), which)


def print_table(columns, rows):
    """As Markdown, ready for the docs."""
    for row in (columns, ["---"] * len(columns), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
