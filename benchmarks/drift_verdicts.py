"""Verdicts on streams of known drift, mixed from real documents, and on shuffled dates.

python benchmarks/drift_verdicts.py [--unlabelled] [--seed N] [CORPUS ...]
"""

import argparse
import datetime
from dataclasses import replace

import numpy as np
from harness import CORPORA, corpus_file, print_table

import chronotext
from chronotext._data.dates import day_of

SIZES = (3000, 12_000)
FIRST_YEAR, YEARS, STEP_YEAR = 2001, 12, 7
ERA_SHARE, SHUFFLES, SHUFFLED_DOCUMENTS = 0.25, 20, 5000
# The chance of a document from the late era, by the years since the stream began.
PATTERNS = {
    "none": lambda years: np.full(len(years), 0.5),
    "gradual": lambda years: years / YEARS,
    "sudden": lambda years: years >= STEP_YEAR,
    "recurring": lambda years: years // 3 % 2,
}


def stream(corpus, pattern, size, random):
    """None if the oldest and the newest quarter are too small to draw from without repeats."""
    years = np.sort(random.random(size)) * YEARS
    late = random.random(size) < PATTERNS[pattern](years)
    era = max(int(ERA_SHARE * len(corpus)), late.sum(), (~late).sum())
    if 2 * era > len(corpus):
        return None
    by_date = np.argsort(corpus.days, kind="stable")
    rows = np.empty(size, int)
    rows[~late] = random.choice(by_date[:era], (~late).sum(), replace=False)
    rows[late] = random.choice(by_date[-era:], late.sum(), replace=False)
    days = day_of(datetime.date(FIRST_YEAR, 1, 1)) + (years * 365.25).astype(np.int32)
    return replace(corpus.take(rows), days=days)


def is_right(verdict, pattern):
    step = datetime.date(FIRST_YEAR + STEP_YEAR, 1, 1)
    placed = [abs((day - step).days) <= 366 for day in verdict.change_points]
    return verdict.drift_type == pattern and (pattern != "sudden" or placed == [True])


def judge(corpus, random):
    for size in SIZES:
        for pattern in PATTERNS:
            if (mixed := stream(corpus, pattern, size, random)) is None:
                yield "too small"
                continue
            verdict = chronotext.drift(mixed, analysis="verdict")
            yield "right" if is_right(verdict, pattern) else f"**{verdict.drift_type}**"
    sample = corpus.take(np.sort(random.permutation(len(corpus))[:SHUFFLED_DOCUMENTS]))
    shuffles = (replace(sample, days=random.permutation(sample.days)) for _ in range(SHUFFLES))
    kinds = [chronotext.drift(each, analysis="verdict").drift_type for each in shuffles]
    yield f"{kinds.count('none')} of {SHUFFLES}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=CORPORA)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--unlabelled", action="store_true", help="hide the labels")
    options = parser.parse_args()
    rows = []
    for name in options.corpora:
        corpus = chronotext.read(corpus_file(name))
        if options.unlabelled:
            corpus = chronotext.Corpus.from_values(corpus.texts, dates=corpus.dates)
        rows.append([name, *judge(corpus, np.random.default_rng(options.seed))])
    streams = [f"{pattern}, {size:,}" for size in SIZES for pattern in PATTERNS]
    print_table(["corpus", *streams, "shuffles judged none"], rows)


if __name__ == "__main__":
    main()
