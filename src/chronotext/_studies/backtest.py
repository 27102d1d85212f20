"""The way in to every experiment that replays a corpus's history."""

from collections.abc import Mapping, Sequence
from typing import Any

from chronotext._base.errors import ChronotextError
from chronotext._corpus.corpus import Corpus
from chronotext._corpus.read import read_corpus
from chronotext._corpus.reading import Reading
from chronotext._execution.executor import using_cluster
from chronotext._execution.jobs import using_threads
from chronotext._model.plan import Plan
from chronotext._model.preparation import Preparation
from chronotext._studies.dhondt.ageing import AgeingStudy, ageing_study
from chronotext._studies.dhondt.window import WindowStudy, window_study
from chronotext._studies.rolling import Backtest, rolling_backtest
from chronotext._studies.sampling import sampled_corpus

STUDIES = "rolling", "ageing", "window"


def backtest(
    data: Any,
    method: str | None = None,
    *,
    study: str | None = None,
    folds: int = 4,
    per_period: int | None = None,
    settings: Mapping[str, object] | None = None,
    metric: str | None = None,
    horizon: str | int | None = None,
    gap: str | None = None,
    period: str | None = None,
    boundaries: str | Sequence[object] | None = None,
    seed: int = 0,
    threads: int | None = None,
    cluster: Any = None,
    device: str | None = None,
    encoder: str | None = None,
    meta: str | Sequence[str] | None = None,
    stars: bool = False,
    min_tokens: int = 0,
    label_map: Mapping[Any, Any] | None = None,
    retire: Any = None,
) -> Backtest | AgeingStudy | WindowStudy:
    """Train on the past of a corpus, table or file, and test on what came next, `folds` times.

    `study="ageing"` and `study="window"` run the experiments of D'hondt et al. (2014) instead,
    by default with their method, `winnow`. `per_period` takes that many documents from each
    period. `cluster` is a Dask `Client`. The other arguments are those of `Classifier`.
    """
    if folds < 1:
        raise ChronotextError(f"folds: {folds} is too few. Pass 1 or more.")
    plan = Plan(
        method_for(study, method), settings, metric, horizon, gap, period, boundaries, seed, device,
        encoder, meta, preparation=Preparation(stars, min_tokens).changing(label_map, retire),
    )  # fmt: skip
    with using_threads(threads), using_cluster(cluster):
        return run_study(read_corpus(data, Reading()), plan, study, folds, per_period)


def method_for(study: str | None, method: str | None) -> str:
    """The method that was asked for, or else the study's own."""
    if study not in (None, *STUDIES):
        raise ChronotextError(f'--study: "{study}" is unknown. Choose from {", ".join(STUDIES)}.')
    return method or ("auto" if study in (None, "rolling") else "winnow")


def run_study(
    corpus: Corpus, plan: Plan, study: str | None, folds: int, per_period: int | None
) -> Backtest | AgeingStudy | WindowStudy:
    if study == "ageing":
        return ageing_study(*plan.set_up(corpus), plan.make_method(), per_period)
    if study == "window":
        return window_study(*plan.set_up(corpus), plan.make_method(), per_period)
    if per_period is not None:
        corpus, plan = sampled_corpus(corpus, plan, per_period)
    return rolling_backtest(corpus, plan, folds)
