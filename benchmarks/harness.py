"""What the benchmarks share: the fixed split, the peers, and the cost of a whole process.

A corpus is named by its path. The project's own are named without one: their licences keep them
outside the project, in `corpora` inside the folder that CHRONOTEXT_SHARED names, or `../shared`.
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
HERE = Path(__file__).resolve().parent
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
ALL_CORPORA = *CORPORA, "imdb_reviews", "titanium_jira", "tweet_topic"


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
    path = Path(name) if Path(name).suffix else SHARED / "corpora" / f"{name}.csv.gz"
    if not path.exists():
        sys.exit(f"{path} is missing. Name a CSV file, or set CHRONOTEXT_SHARED.")
    return path


def split(name, label="label"):
    """The folder with train.csv, test.csv and unlabelled.csv of a corpus."""
    stem = Path(name).name.split(".")[0]
    folder, corpus = WORK / (stem if label == "label" else f"{stem}-{label}"), corpus_file(name)
    last = folder / "unlabelled.csv"
    if not last.exists() or last.stat().st_mtime < corpus.stat().st_mtime:
        run(sys.executable, HERE / "split.py", corpus, folder, label)
    return folder


def score(folder, predictions):
    return run(sys.executable, HERE / "scores.py", folder / "test.csv", predictions).json


def peer(folder, name, predictions=os.devnull):
    """Train one of peers.py on the past of a split, and predict its future."""
    return run(sys.executable, HERE / "peers.py", folder, name, predictions)


def print_table(columns, rows):
    """As Markdown, ready for the docs."""
    for row in (columns, ["---"] * len(columns), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
