"""From a predictor and a batch of later examples to a new predictor, as `training` for a first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from chronotext._base.arrays import Flags, Floats, Ints
from chronotext._base.errors import ChronotextError
from chronotext._execution.progress import task
from chronotext._methods.examples import Examples
from chronotext._methods.method import Context, Method, Updater
from chronotext._methods.predictor import Predictor
from chronotext._methods.registry import name_of
from chronotext._validation.calibration import Calibration
from chronotext._validation.decision import recent_prior
from chronotext._validation.folds import day_start
from chronotext._validation.outcome import Outcome

FEWEST_TO_REFRESH = 30
_HALF_SAY = 500  # So many new documents count as much as all that was measured before.
_MOST_JUDGED, _MOST_SCORES = 3000, 4_000_000  # in each fold


@dataclass(frozen=True, eq=False)
class Updated:
    predictor: Predictor
    outcomes: list[Outcome]  # of a back-test inside the batch; none, if it has too few fair rows
    say: float  # of those, beside what was measured before


def updater_of(method: Method) -> Updater:
    if (updater := method.updater()) is None:
        raise ChronotextError(
            f"update: the method {name_of(method)} cannot learn from new documents alone. "
            "Train again on everything, or train with --method auto, plain or layered."
        )
    return updater


def regroup(predictor: Predictor, targets: Ints, names: tuple[str, ...]) -> Predictor:
    """With label `i` as `names[targets[i]]`, or gone where that is -1. Other names are new."""
    scorer = updater_of(predictor.method).regroup(predictor.scorer, targets, len(names))
    prior = regrouped(predictor.prior, targets, len(names)).clip(predictor.prior.min(), 1)
    if not predictor.calibration.multi_label:
        prior /= prior.sum()
    return replace(predictor, scorer=scorer, names=names, prior=prior)


def regrouped(by_label: Floats | Ints, targets: Ints, label_count: int) -> Floats:
    return np.bincount(targets + 1, by_label, label_count + 1)[1:].astype(float)


def update(predictor: Predictor, examples: Examples, fair: Flags, context: Context) -> Updated:
    """`examples` are numbered like the predictor's labels. Only `fair` ones, which are a random
    sample of the new documents, may say how common labels are and how often it is right."""
    updater, sample = updater_of(predictor.method), examples.take(fair)
    with task(f"Learning from {len(examples):,} documents"):
        outcomes = _back_test(predictor, examples, fair, context)
        updated = replace(predictor, scorer=updater.update(predictor.scorer, examples, context))
    updated = replace(updated, scorer=updated.scorer.compact())
    if not outcomes:
        return Updated(updated, [], 0.0)
    say = len(sample) / (len(sample) + _HALF_SAY)
    prior = towards(predictor.prior, recent_prior(sample.labels, sample.days), say)
    old = predictor.calibration
    new = Calibration.fit(outcomes, predictor.rule, old.multi_label)
    sharpness, *curve = towards((old.sharpness, *old.curve), (new.sharpness, *new.curve), say)
    calibration = Calibration(old.multi_label, float(sharpness), tuple(map(float, curve)))
    return Updated(replace(updated, prior=prior, calibration=calibration), outcomes, say)


def towards(
    old: Floats | Sequence[float] | float, new: Floats | Sequence[float] | float, say: float
) -> Floats:
    return np.asarray((1 - say) * np.asarray(old) + say * np.asarray(new))


def _back_test(
    predictor: Predictor, examples: Examples, fair: Flags, context: Context
) -> list[Outcome]:
    """The old model on the older half, and a model that has learned that half on the newer."""
    rows, scorer = np.flatnonzero(fair), predictor.scorer
    if len(rows) < FEWEST_TO_REFRESH:
        return []
    cut = day_start(examples.days, rows[len(rows) // 2])
    if (rows < cut).sum() < len(rows) / 4:  # The dates are too coarse to tell which half is older.
        folds = [(scorer, rows[::2]), (scorer, rows[1::2])]
    else:
        halfway = updater_of(predictor.method).update(scorer, examples.take(slice(cut)), context)
        folds = [(scorer, rows[rows < cut]), (halfway, rows[rows >= cut])]
    most = min(_MOST_JUDGED, _MOST_SCORES // len(predictor.names))
    tests = [(scorer, examples.take(rows[:: len(rows) // most + 1])) for scorer, rows in folds]
    return [
        Outcome(predictor.names, predictor.prior, scorer.scores(test.documents), test.labels)
        for scorer, test in tests
    ]
