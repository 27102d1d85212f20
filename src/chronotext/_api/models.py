"""The public functions that take a trained model."""

from collections.abc import Sequence
from typing import Any

from chronotext._analysis.evaluate import Evaluation, evaluate_model
from chronotext._data.periods import PeriodSpec
from chronotext._data.read_options import ReadOptions
from chronotext._distributed.executor import using_cluster
from chronotext._model.inputs import as_model
from chronotext._monitoring.health import Health
from chronotext._monitoring.monitor import judge, monitor_corpus
from chronotext._monitoring.parts import observe_parts
from chronotext._monitoring.select import Selection, select_rows
from chronotext._utils.parallel import using_threads


def evaluate(
    model: Any,
    data: Any,
    *,
    metric: str | None = None,
    period: str | None = None,
    boundaries: str | Sequence[object] | None = None,
) -> Evaluation:
    """Score a `Classifier` or a model file on a corpus, table or file, by period and by label."""
    periods = PeriodSpec.parse(period, boundaries)
    fitted = as_model(model)
    return evaluate_model(fitted, fitted.read(data), metric, periods)


def monitor(
    model: Any,
    data: Any,
    *,
    period: str | None = None,
    boundaries: str | Sequence[object] | None = None,
    threads: int | None = None,
    cluster: Any = None,
) -> Health:
    """Judge a `Classifier` or a model file on a corpus, table or file of new documents.

    Rows that have labels correct the estimate, and are taken to be a random sample. With a
    Dask `Client` as `cluster`, `data` names files, which its workers read.
    """
    rule, fitted = PeriodSpec.parse(period, boundaries), as_model(model)
    with using_threads(threads), using_cluster(cluster):
        if cluster is not None:
            return judge(fitted, observe_parts(fitted, data, ReadOptions()), rule)
        return monitor_corpus(fitted, fitted.read(data), rule)


def select(
    model: Any,
    data: Any,
    n: int = 100,
    *,
    random_share: float = 0.2,
    seed: int = 0,
    threads: int | None = None,
) -> Selection:
    """Pick `n` rows of a corpus, table or file for a `Classifier` or a model file to learn from.

    A `random_share` of them is drawn at random, since only those can measure the model.
    """
    fitted = as_model(model)
    with using_threads(threads):
        return select_rows(fitted, fitted.read(data), n, random_share, seed)
