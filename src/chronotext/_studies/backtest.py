"""The way in to every experiment that replays a corpus's history."""

from collections.abc import Mapping, Sequence
from typing import Any

from chronotext._base.errors import ChronotextError
from chronotext._corpus.read import read_corpus
from chronotext._corpus.reading import Reading
from chronotext._execution.jobs import using_threads
from chronotext._model.plan import Plan
from chronotext._studies.rolling import Backtest, rolling_backtest


def backtest(
    data: Any,
    method: str = "auto",
    *,
    folds: int = 4,
    settings: Mapping[str, object] | None = None,
    metric: str | None = None,
    horizon: str | int | None = None,
    gap: str | None = None,
    period: str | None = None,
    boundaries: str | Sequence[object] | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str | None = None,
) -> Backtest:
    """Train on the past of a corpus, table or file, and test on what came next, `folds` times.

    The other arguments are those of `Classifier`.
    """
    if folds < 1:
        raise ChronotextError(f"folds: {folds} is too few. Pass 1 or more.")
    plan = Plan(method, settings, metric, horizon, gap, period, boundaries, seed, device)
    with using_threads(threads):
        return rolling_backtest(read_corpus(data, Reading()), plan, folds)
