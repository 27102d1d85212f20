"""How well `monitor`, `--min-precision`, `update` and `select` do on the fixed split.

    python benchmarks/upkeep.py [--parts monitor,verdicts,update,select] [--corpora a,b]
                                [--models FOLDER]

Trained models are kept in FOLDER and used again: empty it after a change to training. Times are
the CPU seconds of whole processes on one thread.
"""

import argparse
import json
import warnings
from pathlib import Path
from statistics import mean

import numpy as np
import polars as pl
from harness import CORPORA, WORK, print_table, split
from harness import chronotext as command

import chronotext

DRIFTING = CORPORA[4:]
ONE_THREAD = "--threads", "1"
STEPS, PICKS, DRAWS, PRECISION = 8, 500, 5, 0.9


def trained(name, folder, variant="", table=None):
    """The path of a model of `table`, or of the fixed split's past. Its cost lies beside it."""
    model = folder / f"{name}{variant}.model"
    if not model.exists():
        data = split(name) / "train.csv"
        if table is not None:
            table.write_csv(data := WORK / "upkeep.csv")
        run = command("train", data, "-o", model, *ONE_THREAD)
        model.with_suffix(".json").write_text(json.dumps(run.cpu_seconds))
    return model


def past_and_future(name):
    return (pl.read_csv(split(name) / f, infer_schema=False) for f in ("train.csv", "test.csv"))


def halves(future):
    return future[: len(future) // 2], future[len(future) // 2 :]


def after(model, *batches):
    classifier = chronotext.load(model)
    for batch in batches:
        try:
            classifier.partial_fit(batch)
        except chronotext.ChronotextError as error:  # An unattended loop would go on without it.
            print(f"{model.stem}: a batch was left out. {error}\n")
    return classifier


def monitor(corpora, folder):
    rows, misses = [], []
    for name in corpora:
        model, (_, future) = after(trained(name, folder)), past_and_future(name)
        health = chronotext.monitor(model, future.drop("label"))
        truth = chronotext.evaluate(model, future).micro_f1
        misses.append(abs(health.estimate.score - truth))
        accepted = future.filter(~model.needs_review(future, PRECISION))
        rows.append([
            name, health.estimate, f"{truth:.3f}", health.verdict,
            f"{precision(model, accepted):.3f}", f"{len(accepted) / len(future):.0%}",
        ])  # fmt: skip
    columns = "estimate", "true micro F1", "verdict", f"precision for {PRECISION}", "coverage"
    print_table(["corpus", *columns], rows)
    print(f"The estimate is off by {100 * mean(misses):.1f} points on average.\n")


def precision(model, table):
    given = [{each} if isinstance(each, str) else {*each} for each in model.predict(table)]
    true = [{*cell.split("|")} for cell in table["label"]]
    return sum(len(g & t) for g, t in zip(given, true, strict=True)) / sum(map(len, given))


def verdicts(corpora, folder):
    """With dates shuffled nothing drifts. A model that stopped three years early has aged."""
    rows = []
    for name in corpora:
        past, future = past_and_future(name)
        whole = pl.concat([past, future])
        mixed = whole.sample(fraction=1, shuffle=True, seed=0).with_columns(whole["date"])
        cases = {"shuffled": (mixed[: len(past)], mixed[len(past) :])}
        if name == "cve_cwe":
            cut = future["date"][0]
            cases["aged"] = past.filter(pl.col("date") < f"{int(cut[:4]) - 3}{cut[4:]}"), future
        for case, (old, new) in cases.items():
            model = after(trained(name, folder, f"-{case}", old))
            health = chronotext.monitor(model, new.drop("label"))
            truth = f"{chronotext.evaluate(model, new).micro_f1:.3f}"
            rows.append([name, case, health.estimate, truth, health.verdict, health.reason])
    print_table(["corpus", "case", "estimate", "true micro F1", "verdict", "reason"], rows)


def update(corpora, folder):
    rows = []
    for name in corpora:
        model, (past, future) = trained(name, folder), past_and_future(name)
        new, test = halves(future)
        again = trained(name, folder, "-again", pl.concat([past, new]))
        new.write_csv(data := WORK / "upkeep.csv")
        run = command("update", model, data, "-o", once := WORK / "upkeep.model", *ONE_THREAD)
        steps = new.iter_slices(-(-len(new) // STEPS))
        models = after(model), after(once), after(model, *steps), after(again)
        seconds = run.cpu_seconds, json.loads(again.with_suffix(".json").read_text())
        rows.append([
            name, *(f"{each.score(test):.3f}" for each in models),
            *(f"{each:.1f}" for each in seconds), f"{seconds[0] / seconds[1]:.2f}",
        ])  # fmt: skip
    scores = "old model", "one update", f"{STEPS} updates", "trained again"
    print_table(["corpus", *scores, "update, s", "training, s", "ratio"], rows)


def select(corpora, folder):
    rows = []
    for name in (name for name in corpora if name in DRIFTING):
        model, (_, future) = trained(name, folder), past_and_future(name)
        pool, test = halves(future)
        picked = chronotext.select(model, pool.drop("label"), PICKS)
        sheet = picked.to_table().with_columns(pool["label"][picked.rows])
        draws = (np.random.default_rng(seed).permutation(len(pool)) for seed in range(DRAWS))
        by_chance = mean(after(model, pool[draw[:PICKS]]).score(test) for draw in draws)
        scores = after(model).score(test), by_chance, after(model, sheet).score(test)
        gain = f"{100 * (scores[2] - scores[1]):+.2f}"
        rows.append([name, *(f"{score:.3f}" for score in scores), gain])
    columns = "old model", f"{PICKS} at random", f"{PICKS} selected", "gain in points"
    print_table(["corpus", *columns], rows)


def main():
    parts = {part.__name__: part for part in (monitor, verdicts, update, select)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", default=",".join(parts))
    parser.add_argument("--corpora", default=",".join(CORPORA))
    parser.add_argument("--models", type=Path, default=WORK, help="where trained models are kept")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    options.models.mkdir(parents=True, exist_ok=True)
    for part in options.parts.split(","):
        parts[part](options.corpora.split(","), options.models)


if __name__ == "__main__":
    main()
