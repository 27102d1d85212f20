"""Other people's classifiers, as a `Scorer` and a `Method` like any of ours.

Only two things are read from such a classifier: its labels, and its confidence in them.
"""

import inspect
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from chronotext._data.labels import Labels, normalise_label
from chronotext._evaluation.calibration import reported_scores
from chronotext._evaluation.decision import DecisionRule
from chronotext._evaluation.metrics import METRICS
from chronotext._evaluation.predictions import Predictions
from chronotext._evaluation.ranking import RANKING_METRICS
from chronotext._evaluation.score_matrix import ScoreMatrix
from chronotext._features.dataset import Dataset
from chronotext._methods.base import FitContext, Method, Scorer
from chronotext._utils.arrays import Array, Floats, to_indptr
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.messages import pluralise, quoted
from chronotext._utils.serialisation import State

# Parts of the errors that scikit-learn raises when it expects numbers and gets texts.
_ERRORS_OF_TEXTS = ("convert string", "2D array", "2-dimensional", "strings", "dtype='numeric'")


class TextEstimator(Protocol):
    """A scikit-learn classifier that takes texts, such as a pipeline with a vectoriser."""

    def predict(self, X: Any) -> Any: ...


class Reported(NamedTuple):
    """What an outside classifier says of some documents."""

    labels: Labels
    confidence: Floats | None = None  # from 0 to 1, for each document
    is_probability: bool = True  # False for a margin, which only ranks the documents


class ExternalScorer(Scorer):
    """A scorer that no model file can hold."""

    def state(self) -> State:
        raise ChronotextError(
            "A model of an outside classifier cannot be saved. Save the classifier."
        )


@dataclass(frozen=True, eq=False)
class _EstimatorScorer(ExternalScorer):
    estimator: TextEstimator
    name: str
    label_names: tuple[str, ...]

    def scores(self, documents: Dataset) -> ScoreMatrix:
        texts, names = documents.texts.to_list(), self.label_names
        reported = run_estimator(self.estimator, self.name, texts, sorted(names))
        labels = reported.labels.reindex(names)
        if unknown := labels.names[len(names) :]:
            raise ChronotextError(
                f"{self.name}: predicted {quoted(unknown[0])}, which is none of the labels that it "
                "was fitted on. Pass a classifier, not a regressor or a clusterer."
            )
        return reported_scores(labels, reported.confidence)


@dataclass(frozen=True)
class EstimatorMethod(Method):
    """Fits a clone of a scikit-learn estimator. Its own `predict` decides the labels."""

    is_external = True

    estimator: Any
    name: str

    def __str__(self) -> str:
        return self.name

    @classmethod
    def of(cls, estimator: object, name: str | None = None) -> "EstimatorMethod":
        """Wrap an estimator, or refuse an object that is not one."""
        if isinstance(estimator, type):
            raise ChronotextError(
                f"{estimator.__name__}: is a class. Pass an instance: {estimator.__name__}()."
            )
        name = name or estimator_name(estimator)
        if missing := [each for each in ("fit", "predict") if not hasattr(estimator, each)]:
            raise ChronotextError(
                f"{name}: has no `{missing[0]}`. "
                "Pass a method's name, or a scikit-learn classifier that takes texts."
            )
        return cls(estimator, name)

    @property
    def uses_weights(self) -> bool:
        return _weight_keyword(self.estimator) is not None

    def validate(self, dataset: Dataset, context: FitContext) -> None:
        warn_if_ranked(self.name, context.metric)

    def fit(self, dataset: Dataset, context: FitContext) -> Scorer:
        from sklearn.base import clone

        with _in_one_line(self.name, "fit"):
            estimator = clone(self.estimator, safe=False)
            parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
            for key, value in parameters.items():
                if key.rpartition("__")[2] == "random_state" and value is None:
                    estimator.set_params(**{key: context.seed})
            extra: dict[str, Array] = {}
            if dataset.weights is not None and (keyword := _weight_keyword(estimator)):
                extra[keyword] = dataset.weights
            if dataset.dated and "dates" in inspect.signature(estimator.fit).parameters:
                extra["dates"] = dataset.days.astype("datetime64[D]")
            estimator.fit(dataset.texts.to_list(), _targets(dataset.labels), **extra)
        return _EstimatorScorer(estimator, self.name, dataset.labels.names)

    def restore(self, state: State, label_count: int) -> Scorer:
        raise ValueError("no model file holds an estimator")

    def decision_rules(self, labels: Labels) -> list[DecisionRule]:
        return [reported_rule(labels.multi_label)]


def reported_rule(multi_label: bool) -> DecisionRule:
    """Return the rule that gives back the labels that went into `reported_scores`."""
    rule = DecisionRule(min_labels=0, max_labels=2**30) if multi_label else DecisionRule()
    return replace(rule, ranks=False)


def warn_if_ranked(name: str, metric: str) -> None:
    """Warn that a ranking metric can see only the labels that an outside classifier gives."""
    if metric in RANKING_METRICS and RANKING_METRICS[metric].k > 1:
        warn(
            f"{name}: gives no ranking, so {METRICS[metric]} counts only the labels that it gives."
        )


def estimator_name(estimator: object) -> str:
    """Return the name of an estimator's class, or of the last step's in a pipeline."""
    steps = getattr(estimator, "steps", None)
    return estimator_name(steps[-1][1]) if steps else type(estimator).__name__


def run_estimator(
    estimator: Any, name: str, texts: list[str], matrix_columns: Sequence[str]
) -> Reported:
    """Return a fitted estimator's labels, and its confidence if it has any.

    If it predicts an indicator matrix, `matrix_columns` are the labels of its columns.
    """
    with _in_one_line(name, "predict"):
        output = estimator.predict(texts)
        output = output.toarray() if hasattr(output, "toarray") else output
    labels = _as_labels(output, name, len(texts), matrix_columns)
    is_probability = hasattr(estimator, "predict_proba")
    if not (is_probability or hasattr(estimator, "decision_function")):
        return Reported(labels)
    with _in_one_line(name, "predict"):
        if is_probability:
            probabilities = estimator.predict_proba(texts)
        else:
            probabilities = _squash(estimator.decision_function(texts), labels.multi_label)
    if isinstance(probabilities, list) and np.ndim(probabilities[0]) == 2:
        # One binary classifier for each label, as from `MultiOutputClassifier`.
        probabilities = np.stack([each[:, -1] for each in probabilities], axis=1)
    classes = None if _is_matrix(output) else getattr(estimator, "classes_", None)
    confidence = _confidence(labels, np.asarray(probabilities, float), classes)
    if not ((confidence >= 0) & (confidence <= 1 + 1e-6)).all():
        raise ChronotextError(
            f"{name}: gave probabilities outside 0 to 1. Correct `predict_proba`."
        )
    return Reported(labels, confidence.clip(max=1), is_probability)


def _weight_keyword(estimator: Any) -> str | None:
    """Return the keyword by which `fit` takes weights; in a pipeline, that of its last step."""
    if steps := getattr(estimator, "steps", None):
        name, last = steps[-1]
        return (keyword := _weight_keyword(last)) and f"{name}__{keyword}"
    takes_weights = "sample_weight" in inspect.signature(estimator.fit).parameters
    return "sample_weight" if takes_weights else None


def _targets(labels: Labels) -> Array:
    """Return scikit-learn's `y`. A matrix has its labels sorted, as by `MultiLabelBinarizer`."""
    if labels.multi_label:
        return labels.reindex(sorted(labels.names)).to_indicators().astype(int)
    # Whole numbers stay numbers, for settings such as `class_weight={1: 5}`.
    is_whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in labels.names)
    classes: Array = np.array(labels.names).astype(int if is_whole else object)
    return classes[labels.ids]


def _is_matrix(output: Any) -> bool:
    shape: tuple[int, ...] = getattr(output, "shape", ())
    return len(shape) == 2 and shape[1] > 1


def _as_labels(output: Any, name: str, count: int, matrix_columns: Sequence[str]) -> Labels:
    if not hasattr(output, "__len__") or len(output) != count:
        raise ChronotextError(
            f"{name}: `predict` did not give a label for each of {pluralise(count, 'text')}. "
            "Pass a classifier whose `predict` takes a list of texts."
        )
    if _is_matrix(output):
        matrix = np.asarray(output)
        if matrix.shape[1] != len(matrix_columns) or not np.isin(matrix, (0, 1)).all():
            raise ChronotextError(
                f"{name}: `predict` gave a matrix of {matrix.shape[1]:,} columns, not a column "
                f"of 0 and 1 for each of the data's {pluralise(len(matrix_columns), 'label')}. "
                "Have it give each document's labels by name."
            )
        rows, ids = np.nonzero(matrix)
        indptr = to_indptr(np.bincount(rows, minlength=count))
        return Labels(tuple(matrix_columns), indptr, ids.astype(np.int32), multi_label=True)
    values = np.asarray(output).ravel().tolist() if hasattr(output, "shape") else output
    multi_label = any(isinstance(value, list | tuple | set | np.ndarray) for value in values)
    lists = values if multi_label else ([value] for value in values)
    return Labels.from_lists((map(_label_name, labels) for labels in lists), multi_label)


def _label_name(value: object) -> str:
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return normalise_label(int(value) if is_whole else value)  # type: ignore[call-overload]


def _squash(margins: Floats, multi_label: bool) -> Floats:
    """Map the output of `decision_function` to 0 to 1, keeping its order."""
    from scipy.special import expit, softmax

    if np.ndim(margins) == 1:
        return np.stack([expit(-margins), expit(margins)], axis=1)
    return np.asarray(expit(margins) if multi_label else softmax(margins, axis=1))


def _confidence(labels: Labels, probabilities: Floats, classes: Any) -> Floats:
    """Return `Predictions.confidence`, or the top probability if the columns are unknown."""
    names = labels.names if classes is None else [_label_name(value) for value in classes]
    by_column = labels.reindex(names)
    has_columns = classes is not None or labels.multi_label
    if not has_columns or probabilities.shape[1:] != (len(by_column.names),):
        return np.asarray(probabilities.reshape(len(labels), -1).max(1))
    return Predictions(by_column, ScoreMatrix.from_dense(probabilities)).confidence


@contextmanager
def _in_one_line(name: str, action: str) -> Iterator[None]:
    """Turn whatever an estimator raises into an error of one line, with the original as cause."""
    try:
        yield
    except (MemoryError, ChronotextError):
        raise
    except Exception as error:
        if type(error).__name__ == "NotFittedError":
            problem = "is not fitted. Fit it first, or pass it to `backtest`, which fits it."
        elif any(part in str(error) for part in _ERRORS_OF_TEXTS):
            problem = (
                "cannot take texts. Put a vectoriser before it: "
                "make_pipeline(TfidfVectorizer(), classifier)."
            )
        elif "1d array" in str(error) and action == "fit":
            problem = (
                "cannot learn several labels to a document. Wrap its classifier in "
                "OneVsRestClassifier."
            )
        else:
            cause = quoted(" ".join(str(error).split()), 200)
            problem = (
                f"`{action}` raised {type(error).__name__}: {cause}. "
                "Check that it works on a list of texts."
            )
        raise ChronotextError(f"{name}: {problem}") from error
