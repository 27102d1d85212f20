"""One method with one seed: trained, tested, timed, and kept."""

import json
import time
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

import numpy as np

from chronotext._analysis.compare.split import ComparisonSplit
from chronotext._data.labels import Labels
from chronotext._features.dataset import Dataset
from chronotext._methods.base import FitContext, Method
from chronotext._model.backtester import Backtester
from chronotext._model.config import TrainConfig
from chronotext._utils.cache import DiskCache, fingerprint
from chronotext._utils.serialisation import to_json


@runtime_checkable
class Shares(Protocol):
    """A method that begins with work which others share, and which is timed apart."""

    def prepare(self, dataset: Dataset, context: FitContext) -> None: ...


@dataclass(frozen=True, eq=False)
class Run:
    chosen: str
    predicted: Labels  # numbered like the test documents' labels
    seconds: float
    shared_seconds: float
    reused: bool = False


def run_once(
    method: Method,
    split: ComparisonSplit,
    config: TrainConfig,
    context: FitContext,
    kept: DiskCache,
) -> Run:
    """Or what an earlier call with the same data, settings and seed found."""
    circumstances = replace(context, validation_set=None, checkpoints=None)
    name = fingerprint(
        method,
        circumstances,
        config.gap,
        split.train.digest,
        split.development.digest,
        split.test.digest,
    )
    truth = split.test.labels
    if content := kept.read(name):
        chosen, starts, ids, *seconds = json.loads(content)
        predicted = replace(truth, indptr=np.array(starts), ids=np.array(ids, np.int32))
        return Run(chosen, predicted, seconds[0], seconds[1], reused=True)

    started = time.perf_counter()
    if isinstance(method, Shares):
        method.prepare(split.train, context)
    prepared = time.perf_counter()
    tested = Backtester(split.train, config, method, context).test(split.test)
    seconds = [time.perf_counter() - prepared, prepared - started]
    predicted = tested.predicted.reindex(truth.names)
    record = [tested.method, predicted.indptr, predicted.ids, *seconds]
    kept.write(name, json.dumps(to_json(record)).encode())
    return Run(tested.method, predicted, seconds[0], seconds[1])
