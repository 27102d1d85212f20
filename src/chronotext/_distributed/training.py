"""Training whose texts stay on the workers. The client has the days and labels, and steers."""

from dataclasses import dataclass, replace

import numpy as np

from chronotext._distributed.executor import Remote, current_cluster
from chronotext._distributed.shards import Shards
from chronotext._distributed.solver import ShardedSvm
from chronotext._distributed.terms import emphasise, fit_space
from chronotext._features.dataset import Dataset
from chronotext._methods.base import FitContext, Method, Scorer
from chronotext._methods.linear import LinearScorer
from chronotext._methods.plain import Plain
from chronotext._methods.registry import name_of
from chronotext._solvers.svm import Layers
from chronotext._utils.arrays import Floats
from chronotext._utils.errors import ChronotextError
from chronotext._utils.memory import release_memory
from chronotext._utils.serialisation import State


def shardable(method: Method) -> Plain:
    if isinstance(method, Plain) and type(method).fit is Plain.fit:
        return method
    name = name_of(method)
    asked = f"--{name}" if name in ("encoder", "meta", "unlabelled") else f"--method {name}"
    raise ChronotextError(
        f"--cluster: trains auto, plain and layered, but not with {asked}. Drop one of the two."
    )


@dataclass(frozen=True, eq=False)
class _RemoteScorer(Scorer):
    scorer: Remote
    shards: Shards

    def scores(self, documents: Dataset) -> Floats:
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


def fit_on_shards(shards: Shards, method: Method, dataset: Dataset, context: FitContext) -> Scorer:
    """`Plain.fit`, with terms counted on these examples alone."""
    cluster, plain, targets = current_cluster(), shardable(method), dataset.targets
    shares, rows = zip(*shards.shares(dataset), strict=True)
    space = fit_space(plain.features, shares)
    if plain.emphasis:
        counts = dataset.labels.counts().astype(float)
        space = emphasise(space, shares, map(targets.take, rows), counts, plain.emphasis)
    costs = plain.sample_weights(dataset)
    layers = plain.time_layers(dataset) or Layers(np.zeros(len(dataset), np.int64), 0)
    solver = ShardedSvm(plain.solver(dataset, context), int(layers.depths.max()))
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
