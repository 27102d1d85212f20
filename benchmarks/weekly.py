"""A team runs the manual's weekly loop for 30 rounds, under each way of getting labels.

    python benchmarks/weekly.py [--corpora a,b] [--ways a,b] [--seed N] [--inside]

A model is trained on the oldest half of a corpus. The rounds take the next three eighths. After
each, the truth is the model's score on one horizon of the documents that follow, and routing is
checked on the next round. `--inside` runs on the oldest four fifths alone, for setting constants.
"""

import argparse
import copy
import warnings
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from harness import corpus_file, print_table

import chronotext

CORPORA = (
    "yelp_phoenix",
    "amazon_instruments",
    "douban_movies",
    "politician_tweets",
    "titanium_jira",
    "arxiv_abstracts",
)
PRECISION, LEAST_CONFIDENCE, SPOT_CHECK = 0.9, 0.7, 0.1
MAX_TESTED = 3000
COLUMNS = "date", "label", "text"


@dataclass
class Week:
    """One round's documents with their true labels, as the model in use has routed them."""

    model: chronotext.Classifier
    routed: pl.DataFrame
    chance: np.random.Generator

    @property
    def is_queued(self):
        return pl.col("review_chance") == 1

    def sample(self, size):
        return self.routed.sample(min(size, len(self.routed)), seed=self.chance.integers(1 << 30))

    def answered(self, is_reviewed):
        label = pl.when(is_reviewed).then("label").otherwise("predicted")
        return self.routed.with_columns(label=label).filter(pl.col("label") != "")


def everything(week):
    return week.routed.select(COLUMNS)


def sheet(week):
    picked = chronotext.select(week.model, week.routed["date", "text"], 100)
    return picked.to_table().with_columns(week.routed["label"][picked.rows])


def thirty(week):
    return week.sample(30).select(COLUMNS)


def spot_checks(week):
    return week.routed.filter("needs_review")


def routed_file(week):
    return week.answered(pl.col("needs_review"))


def unchecked(week):
    return week.answered(week.is_queued).select(COLUMNS)


def queue(week):
    return week.routed.filter(week.is_queued).select(COLUMNS)


def wrong(week):
    rows, labels = week.sample(60).select(COLUMNS), week.model.classes_
    others = [week.chance.choice(labels[labels != label]) for label in rows["label"]]
    is_wrong = pl.Series(week.chance.random(len(rows)) < 0.3)
    return rows.with_columns(label=pl.Series(others).zip_with(is_wrong, rows["label"]))


def swapped(week):
    shares = week.model.info(0).recent_shares
    first, second = sorted(shares, key=shares.get)[-2:]
    labels = pl.col("label").str.split("|").list
    swap = pl.element().replace({first: second, second: first})
    return everything(week).with_columns(labels.eval(swap).list.join("|"))


MEASURING = everything, sheet, thirty, spot_checks, routed_file
RIGHT = *MEASURING, unchecked, queue
WAYS = {way.__name__: [way] for way in (*RIGHT, wrong, swapped)}
WAYS |= {"right_mixture": RIGHT, "any_mixture": (*RIGHT, wrong, swapped)}


def route(model, documents):
    return chronotext.predict(model, documents, min_precision=PRECISION, spot_check=SPOT_CHECK)


def run_rounds(first, future, ways, seed=0, rounds=30):
    """Return a table of the rounds, the routed rows and the last model."""
    horizon, chance = len(future) // 4, np.random.default_rng(seed)
    starts = np.linspace(0, len(future) - horizon, rounds + 1).astype(int)
    starts = future["date"].search_sorted(future["date"][starts], "left").unique().sort()
    model, rows, passed = copy.copy(first), [], []
    for start, end in pairwise(starts):
        week = Week(model, route(model, future[start:end]), chance)
        passed.append(week.routed)
        way, refused = ways[chance.integers(len(ways))], False
        # A long horizon is thinned, to save time.
        coming = future[end:][:horizon].gather_every(-(-horizon // MAX_TESTED))
        batch = way(week)
        try:
            model = copy.copy(model).partial_fit(batch) if len(batch) else model
        except chronotext.HarmfulBatchError:
            refused = True
        except chronotext.NothingNewError:
            pass
        forecast = model.forecast_
        rows.append(
            {
                "is_right": way in RIGHT,
                "refused": refused,
                "forecast": forecast.score,
                "low": forecast.low,
                "high": forecast.high,
                "truth": model.score(coming),
            }
        )
    return pl.DataFrame(rows), pl.concat(passed), model


def routing(routed):
    """The precision that was delivered, and the coverage beside the best threshold's."""
    given, true = (pl.col(name).str.split("|") for name in ("predicted", "label"))
    counts = routed.with_columns(
        right=given.list.set_intersection(true).list.len(), given=given.list.len()
    )
    passed = counts.filter(pl.col("review_chance") < 1)
    allowed = counts.filter(pl.col("confidence") >= LEAST_CONFIDENCE).sort(
        "confidence", descending=True
    )
    reached = np.flatnonzero(allowed["right"].cum_sum() >= PRECISION * allowed["given"].cum_sum())
    precision = passed["right"].sum() / max(passed["given"].sum(), 1)
    return precision, len(passed) / len(routed), len(passed) / (reached.max(initial=0) + 1)


def measure(name, ways, seed, inside):
    """Yield the figures of each way of labelling. Errors and gains are in points."""
    table = pl.read_csv(corpus_file(name), infer_schema=False).sort("date", maintain_order=True)
    table = table[: len(table) * 4 // 5 if inside else None].select(COLUMNS)
    is_past = pl.col("date") < table["date"][len(table) // 2]
    past, future = table.filter(is_past), table.filter(~is_past)
    first, last = chronotext.Classifier().fit(past), future[-(len(future) // 4) :]
    never = first.score(last)
    for way in ways:
        rounds, routed, model = run_rounds(first, future, WAYS[way], seed)
        errors = 100 * (rounds["forecast"] - rounds["truth"]).abs()
        right, score, again = rounds.filter("is_right"), model.score(last), np.nan
        if way == "everything":
            again = chronotext.Classifier().fit(table[: len(table) - len(last)]).score(last)
        precision, coverage, of_best = routing(routed)
        yield {
            "corpus": name,
            "way": way,
            "measures": any(each in MEASURING for each in WAYS[way]),
            "error": errors.mean(),
            "within 7": (errors <= 7).mean(),
            "held": rounds["truth"].is_between(rounds["low"], rounds["high"]).mean(),
            "rise": 100 * (rounds["forecast"].max() - first.forecast_.score),
            "precision": precision,
            "coverage": coverage,
            "of the best": of_best,
            "over never": 100 * (score - never),
            "over training again": 100 * (score - again),
            "right batches": len(right),
            "refused": right["refused"].sum(),
            "other batches refused": rounds["refused"].sum() - right["refused"].sum(),
        }


def summary(figures):
    """For each corpus: means over the ways that measure, and otherwise the worst way."""
    return figures.group_by("corpus", maintain_order=True).agg(
        pl.col("error", "within 7", "held").filter("measures").mean(),
        pl.col("rise").filter(~pl.col("measures")).max(),
        pl.col("precision", "over never", "over training again").min(),
        pl.col("of the best").mean(),
        pl.col("right batches", "refused").sum(),
    )


def show(table):
    print_table(table.columns, table.with_columns(pl.col(pl.Float64).round(3)).rows())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", default=",".join(CORPORA))
    parser.add_argument("--ways", default=",".join(WAYS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--inside", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    tables = []
    for name in options.corpora.split(","):
        rows = measure(name, options.ways.split(","), options.seed, options.inside)
        tables.append(pl.DataFrame(rows))
        show(tables[-1])
    show(summary(pl.concat(tables)))


if __name__ == "__main__":
    main()
