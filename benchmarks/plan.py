"""Whether the gain that `plan` predicts comes true, what it costs, and its false alarms.

python benchmarks/plan.py [--shuffles] [CORPUS ...]

`plan` sees only the training part. Its recommended policy is then replayed on the future, from the
model that `train` gives. Times are CPU seconds of whole processes on one thread.
"""

import argparse
import warnings
from dataclasses import replace

import numpy as np
from harness import WORK, print_table, split
from harness import chronotext as command

import chronotext
from chronotext._data.periods import Duration
from chronotext._evaluation.predictions import OutOfTimePredictions
from chronotext._model.model import Model
from chronotext._monitoring.plan.replay import Policy, Replay
from chronotext._utils.parallel import using_threads

CORPORA = "cve_cwe", "ep_abstracts", "arxiv_abstracts", "politician_tweets", "titanium_jira"
SHUFFLES, SHUFFLED_DOCUMENTS = 20, 2000


def gain_on_the_future(folder, model, recommended):
    if recommended["every"] is None:
        return 0.0
    corpus = chronotext.read([folder / "train.csv", folder / "test.csv"])
    dataset = model.config.make_dataset(corpus)
    context = model.config.fit_context(dataset.labels.multi_label)
    replay = Replay(dataset, model.history.documents, model, context, gap=None)
    policy = Policy(
        every=recommended["every"],
        interval=Duration.parse(recommended["every"], "every"),
        action=recommended["action"],
        picking=recommended["picked"] or "all",
        budget=recommended["labels"],
    )
    with using_threads(1):
        kept_up, never = map(OutOfTimePredictions.concatenate, (replay.run(policy), replay.never()))
    return kept_up.score(context.metric) - never.score(context.metric)


def measure(name):
    folder, path = split(name), WORK / f"{name}.model"
    trained = command("train", folder / "train.csv", "-o", path, "--threads", 1)
    planned = command("plan", folder / "train.csv", "--json", "--threads", 1)
    plan = planned.json
    recommended, ageing = plan["recommended"], plan["ageing"]
    return (
        f"`{name}`",
        recommended["name"],
        ", ".join(f"{100 * stretch['gain']:.1f}" for stretch in plan["stretches"]),
        f"{100 * plan['expected_gain']:.1f}",
        f"{100 * gain_on_the_future(folder, Model.load(path), recommended):.1f}",
        f"{100 * ageing['per_year']:.1f} ({100 * ageing['low']:.1f} to {100 * ageing['high']:.1f})",
        f"{len(plan['policies'])} of {len(plan['policies']) + len(plan['skipped'])}",
        f"{planned.cpu_seconds:.0f} s",
        f"{planned.cpu_seconds / trained.cpu_seconds:.1f}",
    )


def false_alarms(name):
    corpus, random = chronotext.read(split(name) / "train.csv"), np.random.default_rng(0)
    sample = corpus.take(np.sort(random.permutation(len(corpus))[:SHUFFLED_DOCUMENTS]))
    shuffles = (replace(sample, days=random.permutation(sample.days)) for _ in range(SHUFFLES))
    # The test of age does not depend on the policies, so few are replayed.
    plans = [
        chronotext.plan(each, effort="quick", every="quarter", labels="all", threads=1)
        for each in shuffles
    ]
    return f"`{name}`", sum(plan.ageing.significant for plan in plans)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=CORPORA)
    parser.add_argument("--shuffles", action="store_true", help="count the false alarms instead")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.shuffles:
        columns = "corpus", f"ageing found in {SHUFFLES} shuffles"
        print_table(columns, map(false_alarms, options.corpora))
    else:
        command("compile")  # so that no run pays for it
        gains = "gains in the replays", "expected gain", "gain on the future"
        costs = "policies", "time", "times `train`"
        columns = "corpus", "recommended", *gains, "ageing a year", *costs
        print_table(columns, map(measure, options.corpora))


if __name__ == "__main__":
    main()
