"""One method with one seed: trained, tested, timed, and kept."""

import json
import time
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

import numpy as np

from chronotext._base.results import plain
from chronotext._corpus.labels import Labels
from chronotext._methods.examples import Examples
from chronotext._methods.kept import Kept, fingerprint
from chronotext._methods.method import Context, Method
from chronotext._studies.compare.split import Split
from chronotext._studies.rolling import fit_and_test


@runtime_checkable
class Shares(Protocol):
    """A method that begins with work which others share, and which is timed apart."""

    def prepare(self, examples: Examples, context: Context) -> None: ...


@dataclass(frozen=True, eq=False)
class Run:
    chosen: str
    predicted: Labels  # numbered like the test documents' labels
    seconds: float
    shared_seconds: float
    reused: bool = False


def run_once(method: Method, split: Split, context: Context, kept: Kept) -> Run:
    """Or what an earlier call with the same data, settings and seed found."""
    circumstances = replace(context, development=None, checkpoints=None)
    name = fingerprint(method, circumstances, split.train, split.development, split.test)
    truth = split.test.labels
    if content := kept.read(name):
        chosen, starts, ids, *seconds = json.loads(content)
        predicted = replace(truth, starts=np.array(starts), ids=np.array(ids, np.int32))
        return Run(chosen, predicted, seconds[0], seconds[1], reused=True)

    started = time.perf_counter()
    if isinstance(method, Shares):
        method.prepare(split.train, context)
    prepared = time.perf_counter()
    tested = fit_and_test(method, split.train, split.test, context)
    seconds = [time.perf_counter() - prepared, prepared - started]
    predicted = tested.predicted.numbered_like(truth.names)
    record = [tested.chosen, predicted.starts, predicted.ids, *seconds]
    kept.write(name, json.dumps(plain(record)).encode())
    return Run(tested.chosen, predicted, seconds[0], seconds[1])
