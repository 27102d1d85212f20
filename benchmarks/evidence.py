"""The tables of docs/benchmarks.md and the README: chronotext and its peers on the future.

    python benchmarks/evidence.py [--corpora a,b] [--only auto,svm] [--again]

Every figure is of whole processes, so run it with nothing else on the machine. Finished runs are
kept, and repeated only with --again.
"""

import argparse
import json
import sys
from pathlib import Path

from harness import CORPORA, WORK, chronotext, print_table, run, split
from intervals import Scorer

MULTI_LABEL = "ep_abstracts", "arxiv_abstracts"
PEERS = "lr", "fasttext", "svm", "svm_tuned", "napkinxc"
OURS = {
    "plain": ("--method", "plain"),
    "auto": (),
    "encoder": ("--encoder", "Xenova/all-MiniLM-L6-v2"),
}
HERE, KEPT = Path(__file__).parent, WORK / "evidence"


def measure(corpus, entrant):
    folder, model = split(corpus), KEPT / "latest.model"
    predictions, facts = KEPT / f"{corpus}-{entrant}.csv", {}
    if entrant in PEERS:
        steps = [run(sys.executable, HERE / "peer.py", folder, entrant, predictions)]
    else:
        steps = [
            chronotext("train", folder / "train.csv", "-o", model, "--json", *OURS[entrant]),
            chronotext("predict", model, folder / "unlabelled.csv", "-o", predictions),
        ]
        facts = {"trained": steps[0].json, "model_mb": model.stat().st_size / 1e6}
    facts["seconds"] = sum(step.seconds for step in steps)
    facts["cpu_seconds"] = sum(step.cpu_seconds for step in steps)
    facts["peak_mb"] = max(step.peak_mb for step in steps)
    predictions.with_suffix(".json").write_text(json.dumps(facts))


def results(corpus):
    """The facts of each finished run, with its score, and its scores on resampled futures."""
    scorer = Scorer(split(corpus) / "test.csv", corpus in MULTI_LABEL)
    files = {entrant: KEPT / f"{corpus}-{entrant}.json" for entrant in (*PEERS, *OURS)}
    return {
        entrant: json.loads(file.read_text()) | scorer.judge(file.with_suffix(".csv"))
        for entrant, file in files.items()
        if file.exists()
    }


def accuracy(corpus, found):
    scores = {entrant: facts["score"] for entrant, facts in found.items()}
    best = max(filter(found.__contains__, PEERS), key=scores.get)
    cells = [f"{scores[name]:.3f}" if name in found else "" for name in (*PEERS, *OURS)]
    leads = [
        lead(found[name], found[best]) if name in found else "" for name in ("auto", "encoder")
    ]
    return [corpus, *cells, *leads]


def lead(ours, theirs):
    low, high = Scorer.interval(ours["resampled"] - theirs["resampled"])
    return f"{ours['score'] - theirs['score']:+.3f} ({low:+.3f} to {high:+.3f})"


def costs(corpus, found):
    ran = ("fasttext", "svm", "plain", "auto")
    fastest = min(found[name]["seconds"] for name in ran[:2])
    cells = [f"{found[name]['seconds']:.1f} s, {found[name]['peak_mb']:.0f} MB" for name in ran]
    ratios = [f"{fastest / found[name]['seconds']:.1f}" for name in ran[2:]]
    return [corpus, *cells, *ratios, f"{found['auto']['model_mb']:.0f} MB"]


def other_costs(corpus, found):
    def cell(facts):
        return f"{facts['cpu_seconds']:.0f} s, {facts['peak_mb']:.0f} MB" if facts else ""

    return [corpus, *(cell(found.get(name)) for name in OTHERS)]


def forecast(corpus, found):
    said, score = found["auto"]["trained"]["forecast"], found["auto"]["score"]
    interval = f"{said['score']:.3f} ({said['low']:.3f} to {said['high']:.3f})"
    inside = "yes" if said["low"] <= score <= said["high"] else "no"
    return [corpus, interval, f"{score:.3f}", inside, f"{said['high'] - said['low']:.3f}"]


OTHERS = "lr", "svm_tuned", "napkinxc", "auto", "encoder"
TABLES = {
    accuracy: [*PEERS, *OURS, "lead of auto", "lead with encoder"],
    costs: ["fasttext", "svm", "plain", "auto", "plain, times", "auto, times", "auto's file"],
    other_costs: OTHERS,
    forecast: ["forecast", "future", "inside", "width"],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=lambda text: text.split(","), default=CORPORA)
    parser.add_argument("--only", type=lambda text: text.split(","))
    parser.add_argument("--again", action="store_true")
    options = parser.parse_args()

    KEPT.mkdir(parents=True, exist_ok=True)
    chronotext("compile")  # so that no run pays for it
    for corpus in options.corpora:
        for entrant in options.only or (*OURS, *PEERS):
            suits = entrant != "napkinxc" or corpus in MULTI_LABEL
            if suits and (options.again or not (KEPT / f"{corpus}-{entrant}.json").exists()):
                print(f"{corpus}: {entrant}", file=sys.stderr)
                measure(corpus, entrant)
    found = {corpus: results(corpus) for corpus in options.corpora}
    complete = [name for name in found if {"fasttext", "svm", "plain", "auto"} <= {*found[name]}]
    for row, columns in TABLES.items():
        print_table(["corpus", *columns], [row(corpus, found[corpus]) for corpus in complete])
    if not options.only:
        print(run(sys.executable, HERE / "ingredients.py", *options.corpora).output)


if __name__ == "__main__":
    main()
