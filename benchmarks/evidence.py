"""The main tables of docs/benchmarks.md and the README: chronotext and its peers on the future.

    python benchmarks/evidence.py [CORPUS ...] [--only auto,svm] [--again]

A corpus is a name, or a CSV file of your own: see split.py. Every figure is of whole processes, so
run it with nothing else on the machine. Finished runs are kept, and repeated only with --again.
"""

import argparse
import json
import sys

from harness import ALL_CORPORA, WORK, chronotext, peer, print_table, split
from scores import headline_scores, interval, read_labels

PEERS = "fasttext", "svm", "svm_tuned"
OURS = {"plain": ("--method", "plain"), "auto": ()}
ENTRANTS = *PEERS, *OURS
KEPT = WORK / "evidence"


def facts_file(corpus, entrant):
    return KEPT / f"{split(corpus).name}-{entrant}.json"


def measure(corpus, entrant):
    folder, model = split(corpus), KEPT / "latest.model"
    predictions, facts = facts_file(corpus, entrant).with_suffix(".csv"), {}
    if entrant in PEERS:
        steps = [peer(folder, entrant, predictions)]
    else:
        steps = [
            chronotext("train", folder / "train.csv", "-o", model, "--json", *OURS[entrant]),
            chronotext("predict", model, folder / "unlabelled.csv", "-o", predictions),
        ]
        facts = {"trained": steps[0].json, "model_mb": model.stat().st_size / 1e6}
    facts["seconds"] = sum(step.seconds for step in steps)
    facts["peak_mb"] = max(step.peak_mb for step in steps)
    facts_file(corpus, entrant).write_text(json.dumps(facts))


def results(corpus):
    """The facts of each finished run, with its score, and its scores on resampled futures."""
    truth, found = read_labels(split(corpus) / "test.csv", "label"), {}
    for entrant in ENTRANTS:
        if (file := facts_file(corpus, entrant)).exists():
            predicted = read_labels(file.with_suffix(".csv"), "predicted")
            scores = headline_scores(truth, predicted, several=max(map(len, truth)) > 1)
            found[entrant] = json.loads(file.read_text())
            found[entrant] |= {"score": scores[0], "resampled": scores[1:]}
    return found


def accuracy(found):
    ours = found["auto"]
    best = max((found[name] for name in PEERS if name in found), key=lambda facts: facts["score"])
    low, high = interval(ours["resampled"] - best["resampled"])
    cells = [f"{found[name]['score']:.3f}" if name in found else "" for name in ENTRANTS]
    return [*cells, f"{ours['score'] - best['score']:+.3f} ({low:+.3f} to {high:+.3f})"]


def costs(found):
    timed = "fasttext", "svm", "plain", "auto"
    fastest = min(found[name]["seconds"] for name in timed[:2])
    cells = [f"{found[name]['seconds']:.1f} s, {found[name]['peak_mb']:,.0f} MB" for name in timed]
    ratios = [f"{fastest / found[name]['seconds']:.1f}" for name in timed[2:]]
    return [*cells, *ratios, f"{found['auto']['model_mb']:.0f} MB"]


def forecast(found):
    said, score = found["auto"]["trained"]["forecast"], found["auto"]["score"]
    inside = "yes" if said["low"] <= score <= said["high"] else "no"
    return [
        f"{said['score']:.3f} ({said['low']:.3f} to {said['high']:.3f})",
        f"{score:.3f}",
        inside,
    ]


TABLES = {
    accuracy: [*ENTRANTS, "lead of auto"],
    costs: ["fasttext", "svm", "plain", "auto", "plain, times", "auto, times", "auto's file"],
    forecast: ["forecast", "future", "inside"],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=ALL_CORPORA)
    parser.add_argument("--only", type=lambda text: text.split(","), default=ENTRANTS)
    parser.add_argument("--again", action="store_true")
    options = parser.parse_args()

    KEPT.mkdir(parents=True, exist_ok=True)
    chronotext("compile")  # so that no run pays for it
    for corpus in options.corpora:
        for entrant in options.only:
            if options.again or not facts_file(corpus, entrant).exists():
                print(f"{corpus}: {entrant}", file=sys.stderr)
                measure(corpus, entrant)
    found = {split(corpus).name: results(corpus) for corpus in options.corpora}
    complete = [name for name in found if {"fasttext", "svm", *OURS} <= {*found[name]}]
    for row, columns in TABLES.items():
        print_table(["corpus", *columns], [[name, *row(found[name])] for name in complete])


if __name__ == "__main__":
    main()
