"""What `update` makes of batches that are no random sample of new documents.

    python benchmarks/bad_batches.py [CORPUS ...]

A model learns up to 6,000 documents of each corpus's past. The batches and the test documents
come from its future.
"""

import copy
import sys
import warnings

import polars as pl
from harness import print_table, split

import chronotext

CORPORA = "cve_cwe", "politician_tweets", "tweet_topic", "yelp_phoenix", "titanium_jira"
COLUMNS = ["corpus", "before", "one label", "in tens"]
COLUMNS += ["old labels: before", "after a new label", "trained again"]


def sample(table, size):
    return table.sample(min(size, len(table)), shuffle=True, seed=0)


def updated(model, *batches):
    model = copy.copy(model)
    for batch in batches:
        model.partial_fit(batch)
    return model


def is_refused(model, batch):
    try:
        updated(model, batch)
    except chronotext.ChronotextError:
        return "refused"
    return "learned"


def measure(corpus):
    past, future = (
        pl.read_csv(split(corpus) / f"{part}.csv", infer_schema=False)["date", "label", "text"]
        for part in ("train", "test")
    )
    past, future = sample(past, 6000), sample(future, len(future))
    test, pool = future[: min(len(future) // 2, 3000)], future[min(len(future) // 2, 3000) :]
    labels = pool.group_by("label").len().sort("len", "label", descending=True)["label"]
    model = chronotext.Classifier().fit(past)

    one_label = pool.filter(label=labels[0])[:500]
    row = [corpus, model.score(test), updated(model, one_label).score(test)]
    row.append(updated(model, *one_label.iter_slices(10)).score(test))

    if len(labels) > 2:
        has_it = pl.col("label").str.split("|").list.contains(labels[min(5, len(labels) - 1)])
        old, batch, old_test = past.filter(~has_it), pool.filter(has_it)[:200], test.filter(~has_it)
        lacking = chronotext.Classifier().fit(old)
        row += [lacking.score(old_test), updated(lacking, batch).score(old_test)]
        row.append(chronotext.Classifier().fit(pl.concat([old, batch])).score(old_test))
    row += [""] * (len(COLUMNS) - len(row))

    batch = pool[:500].sort("date")
    redated = past[:500].with_columns(date=pl.lit(future["date"].max()))
    variants = (
        batch,
        batch.with_columns(
            label="new " + pl.col("label").str.replace_all("|", "|new ", literal=True)
        ),
        batch.with_columns(pl.col("label").sort()),
        batch.with_columns(pl.col("label").shuffle(0)),
    )
    row += [is_refused(model, each) for each in variants]
    row.append(f"{updated(model, redated).forecast_.score - model.forecast_.score:+.3f}")
    return [f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    more = ["true labels", "renamed", "sorted", "shuffled", "forecast, after old rows"]
    print_table([*COLUMNS, *more], [*map(measure, sys.argv[1:] or CORPORA)])
