"""From a method and examples to something that predicts: the same steps for every method."""

from dataclasses import dataclass, replace

from chronotext._execution.progress import task
from chronotext._methods.examples import Examples
from chronotext._methods.method import Context, Method
from chronotext._methods.predictor import Predictor
from chronotext._methods.trials import Trial, Trials, numbered_like
from chronotext._validation.calibration import Calibration
from chronotext._validation.decision import Rule, recent_prior
from chronotext._validation.folds import Horizon
from chronotext._validation.forecast import Forecast, forecast
from chronotext._validation.outcome import Outcome


@dataclass(frozen=True, eq=False)
class Trained:
    predictor: Predictor
    forecast: Forecast | None
    why_no_forecast: str | None
    trials: list[Trial]
    outcomes: list[Outcome]  # of the back-test that gave the forecast, oldest first


def fit_predictor(method: Method, examples: Examples, context: Context) -> Predictor:
    """For experiments: no forecast or calibration, and a back-test only if there is a choice."""
    trials = _start(method, examples, context)
    chosen = method.choose(trials)
    return _fit(chosen, trials, trials.rule(chosen, trials.choosing_folds))


def train(method: Method, examples: Examples, context: Context) -> Trained:
    """Choose by back-test, forecast, calibrate, and then fit on everything."""
    trials = _start(method, examples, context)
    return train_chosen(method.choose(trials), trials)


def train_chosen(chosen: Method, trials: Trials) -> Trained:
    examples, context, folds = trials.examples, trials.context, trials.forecast_folds
    outcomes = [trials.outcome(chosen, fold) for fold in folds]
    predictor = _fit(chosen, trials, trials.rule(chosen, folds))
    calibration = Calibration.fit(outcomes, predictor.rule, examples.labels.multi_label)
    predictor = replace(predictor, scorer=predictor.scorer.compact(), calibration=calibration)
    if not trials.by_date:
        return Trained(predictor, None, why_no_folds(examples), trials.log, outcomes)
    # Each fold is judged by the rule that the other folds chose.
    rules = [trials.rule(chosen, [other for other in folds if other != fold]) for fold in folds]
    judged = [(o.truth, o.predicted(rule)) for o, rule in zip(outcomes, rules, strict=True)]
    horizon = context.horizon.describe(examples.days)
    expected = forecast(judged, context.metric, horizon, trials.optimism)
    return Trained(predictor, expected, None, trials.log, outcomes)


def why_no_folds(examples: Examples) -> str:
    if not examples.dated:
        return "the documents have no dates. Name a date column with --date"
    if examples.days[0] == examples.days[-1]:
        return "all documents share one date. Add earlier or later ones"
    if Horizon().folds(examples.days, 1):
        return "the documents cover too little time. Pass a shorter --horizon or --gap"
    return "too few documents come before the newest ones. Add more"


def _start(method: Method, examples: Examples, context: Context) -> Trials:
    examples = examples.narrowed()
    context = numbered_like(context, examples.labels.names)
    method.check(examples, context)
    return Trials(examples, context, method.most_folds)


def _fit(method: Method, trials: Trials, rule: Rule) -> Predictor:
    examples, labels = trials.examples, trials.examples.labels
    with task(f"Training on {len(examples):,} documents"):
        scorer = trials.fit(method, examples, trials.context)
    prior = recent_prior(labels, examples.days)
    return Predictor(method, scorer, labels.names, prior, rule, Calibration(labels.multi_label))
