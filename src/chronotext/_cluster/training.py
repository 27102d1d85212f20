"""Training whose texts stay on the workers. The client has the days and labels, and steers."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from chronotext._base.arrays import Floats, Ints
from chronotext._base.errors import ChronotextError
from chronotext._base.memory import release_memory
from chronotext._base.state import State
from chronotext._cluster.shards import Shards, Share
from chronotext._cluster.solver import ShardedSvm
from chronotext._cluster.terms import emphasise, fit_space
from chronotext._corpus.corpus import Corpus
from chronotext._corpus.labels import Labels
from chronotext._execution.executor import Remote, current_cluster
from chronotext._execution.progress import note, task
from chronotext._learners.svm import Layers
from chronotext._methods.examples import Examples
from chronotext._methods.linear import LinearScorer
from chronotext._methods.method import Context, Method, Scorer
from chronotext._methods.registry import name_of
from chronotext._methods.svm.plain import Plain
from chronotext._methods.training import Trained, train_chosen
from chronotext._methods.trials import Trial, Trials, evenly
from chronotext._text.documents import Documents

SAMPLE_BYTES = 32 * 2**20
_MOST_TESTED = 100_000  # in a fold, whose scores come to the client


def shardable(method: Method) -> Plain:
    if isinstance(method, Plain) and type(method).fit is Plain.fit:
        return method
    name = name_of(method)
    asked = f"--{name}" if name in ("encoder", "meta", "unlabelled") else f"--method {name}"
    raise ChronotextError(
        f"--cluster: trains auto, plain and layered, but not with {asked}. Drop one of the two."
    )


def train_on_shards(
    method: Method, examples: Examples, context: Context, shards: Shards
) -> Trained:
    """The steps of `train`. Only the method's choices are made on a sample."""
    trials = Trials(examples, context, method.most_folds, partial(fit_on_shards, shards))
    trials.splits = [
        (past, evenly(new, min(len(new), _MOST_TESTED))) for past, new in trials.splits
    ]
    if type(method).choose is not Method.choose:
        method, trials.log, trials.optimism = _choose(shards, method, examples, context)
    return train_chosen(method, trials)


@dataclass(frozen=True, eq=False)
class _RemoteScorer(Scorer):
    scorer: Remote
    shards: Shards

    def scores(self, documents: Documents) -> Floats:
        shares, rows = zip(*self.shards.shares(documents), strict=True)
        scorer = self.scorer
        found = current_cluster().map(lambda s: scorer.scores(s.documents()), shares, "Scoring")
        return np.concatenate(found)[np.argsort(np.concatenate(rows))]

    def compact(self) -> Scorer:
        release_memory()
        cluster = current_cluster()
        fetched: Scorer = cluster.fetch(cluster.submit(LinearScorer.compact, self.scorer))
        return fetched

    def state(self) -> State:
        return self.compact().state()


def fit_on_shards(shards: Shards, method: Method, examples: Examples, context: Context) -> Scorer:
    """`Plain.fit`, with terms counted on these examples alone."""
    cluster, plain, targets = current_cluster(), shardable(method), examples.targets
    shares, rows = zip(*shards.shares(examples.documents), strict=True)
    space = fit_space(plain.features, shares)
    if plain.emphasis:
        counts = examples.labels.counts().astype(float)
        space = emphasise(space, shares, map(targets.take, rows), counts, plain.emphasis)
    costs = plain.costs_of(examples)
    layers = plain.layers_of(examples) or Layers(np.zeros(len(examples), np.int64), 0)
    solver = ShardedSvm(plain.svm_for(examples, context), int(layers.depths.max()))
    with cluster.stage("Making features", len(shares)) as submit:
        laid_out = [
            submit(
                solver.lay_out, space, share, number, targets.take(own), costs[own],
                replace(layers, depths=layers.depths[own]),
            )
            for number, (share, own) in enumerate(zip(shares, rows, strict=True))
        ]  # fmt: skip
    weights = solver.fit(laid_out, targets.width)
    return _RemoteScorer(cluster.submit(LinearScorer, space, weights), shards)


def _choose(
    shards: Shards, method: Method, examples: Examples, context: Context
) -> tuple[Method, list[Trial], float]:
    """On one worker, and on as many documents as it can hold, spaced evenly by date."""
    cluster, share = current_cluster(), min(SAMPLE_BYTES / shards.total_bytes, 1)
    count = max(int(len(examples) * share), 1)
    sample = evenly(examples, count)
    if share < 1:
        note(f"The candidates are compared on a sample of {count:,} documents.")
    if documents := context.horizon.documents:
        horizon = replace(context.horizon, documents=max(round(documents * share), 1))
        context = replace(context, horizon=horizon)
    shares, rows = zip(*shards.shares(sample.documents), strict=True)
    texts, order = [cluster.submit(_texts, share) for share in shares], np.concatenate(rows)
    given = texts, sample.labels.take(order), sample.days[order], share < 1
    with task("Comparing candidates"):
        chosen: tuple[Method, list[Trial], float] = cluster.fetch(
            cluster.submit(_choose_here, method, context, *given, alone=True)
        )
    return chosen


def _texts(share: Share) -> pl.Series:
    return share.documents().texts


def _choose_here(
    method: Method, context: Context, texts: list[pl.Series], labels: Labels, days: Ints,
    sampled: bool,
) -> tuple[Method, list[Trial], float]:  # fmt: skip
    corpus = replace(Corpus.from_values(pl.concat(texts), labels), days=days.astype(np.int32))
    trials = Trials(Examples.of(corpus), context, method.most_folds)
    trials.sampled = sampled
    return method.choose(trials), trials.log, trials.optimism
