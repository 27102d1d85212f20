"""The opening of a report: three answers for a reader who will read nothing else."""

from chronotext._evaluation.metrics import METRICS
from chronotext._model.history import History
from chronotext._report.findings import Findings

_F1 = "counts both wrong labels and missed ones"
_MEANINGS = {
    "accuracy": "is the share of documents that get exactly the right labels",
    "micro_f1": _F1,
    "weighted_f1": f"{_F1}, with common labels weighing more",
    "macro_f1": f"{_F1}, with every label weighing the same",
}
_RANKING_MEANING = "measures how high the right labels are ranked"


def answers(findings: Findings) -> dict[str, str]:
    """Return the answers by question. Each also stands alone."""
    found = {}
    if findings.model:
        found["How good is the model?"] = _quality(findings, findings.model.history)
    found["Is the data changing?"] = _drift(findings)
    found["What should be done?"] = _action(findings)
    return found


def explain_metric(metric: str) -> str:
    """Return the page's one explanation of its score."""
    return (
        f"The score is {METRICS[metric]}, which {_MEANINGS.get(metric, _RANKING_MEANING)}. It "
        "runs from 0 to 1, and a point is 0.01."
    )


def _quality(findings: Findings, history: History) -> str:
    forecast, performance = history.forecast, findings.performance
    if performance and performance.score is not None:
        text = (
            f"On the {performance.documents:,} documents since it was trained, it scored "
            f"{performance.score:.2f}.{_in_plain_words(performance.score, history, 'was')}"
        )
        if forecast:
            place = "below" if performance.score < forecast.low else "in line with"
            if performance.score > forecast.high:
                place = "above"
            text += (
                f" That is {place} its forecast of {forecast.score:.2f} ({forecast.low:.2f} to "
                f"{forecast.high:.2f}) for the first {forecast.horizon}."
            )
    elif forecast:
        text = (
            f"On the next {forecast.horizon}, expect a score of {forecast.score:.2f} (probably "
            f"{forecast.low:.2f} to {forecast.high:.2f})."
            f"{_in_plain_words(forecast.score, history, 'will be')}"
        )
    else:
        return f"The model's score cannot be forecast, as {history.why_no_forecast}."
    majority = history.majority_score
    if forecast and majority is not None and majority >= forecast.low:
        text += " The model is not clearly better than always giving the commonest label."
    return text


def _in_plain_words(score: float, history: History, verb: str) -> str:
    """Return a sentence on how often labels are right, unless the metric is about ranks."""
    if history.metric not in _MEANINGS:
        return ""
    subject = "a label" if history.multi_label else "the label"
    if history.metric == "macro_f1":
        subject = "an average label, rare or common,"
    elif history.metric == "accuracy" and history.multi_label:
        subject = "the whole set of labels"
    return f" Roughly, {subject} {verb} right {100 * round(score, 2):.0f} times in 100."


def _drift(findings: Findings) -> str:
    headline = findings.drift.verdict.headline()
    return f"{headline} {findings.plan.describe_age()}" if findings.plan else headline


def _action(findings: Findings) -> str:
    if findings.plan:
        return findings.plan.policy_advice()
    if "plan" in findings.skipped:
        return f"No advice could be tested: {findings.skipped['plan']}"
    return findings.drift.advice
