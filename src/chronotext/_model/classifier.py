"""The classifier, in the conventions of scikit-learn."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from chronotext._data.read_options import ReadOptions
from chronotext._distributed.executor import using_cluster
from chronotext._evaluation.forecast import Forecast
from chronotext._features.dataset import Dataset
from chronotext._methods.base import WeightedTerms
from chronotext._model.config import TrainConfig
from chronotext._model.info import ModelInfo, describe_model
from chronotext._model.inputs import as_corpus, as_documents
from chronotext._model.label_encoder import LabelEncoder
from chronotext._model.model import Model
from chronotext._model.prediction import (
    ExtraColumns,
    PredictionSummary,
    write_predictions,
    write_predictions_on_cluster,
)
from chronotext._model.sharded import train_sharded
from chronotext._model.training import train_model
from chronotext._model.updating import update_model
from chronotext._utils.arrays import Array, Floats, Mask
from chronotext._utils.errors import ChronotextError
from chronotext._utils.files import StrPath, check_output
from chronotext._utils.parallel import using_threads

Part = TypeVar("Part")


class _NotFittedError(ChronotextError, NotFittedError):  # type: ignore[misc]
    pass


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A text classifier for documents that come later than those it is trained on.

    Each argument is the command line's flag of the same name, and `settings` is `--set`.
    Documents may be a `Corpus`, a table, or a sequence of texts.

    >>> texts = ["toner leaks", "paper jam", "wrong invoice", "refund my invoice"]
    >>> model = Classifier().fit(texts, ["printer", "printer", "billing", "billing"])
    >>> model.predict(["a second invoice"]).tolist()
    ['billing']
    """

    __metadata_request__fit: ClassVar = {"dates": True}
    __metadata_request__partial_fit: ClassVar = {"dates": True}

    def __init__(
        self,
        method: str = "auto",
        *,
        settings: Mapping[str, object] | None = None,
        metric: str | None = None,
        horizon: str | int | None = None,
        gap: str | None = None,
        period: str | None = None,
        boundaries: str | Sequence[object] | None = None,
        seed: int = 0,
        threads: int | None = None,
        device: str | None = None,
        encoder: str | None = None,
        meta: str | Sequence[str] | None = None,
        stars: bool = False,
        min_tokens: int = 0,
        label_map: Mapping[Any, Any] | None = None,
        retire: Any = None,
    ) -> None:
        self.method = method
        self.settings = settings
        self.metric = metric
        self.horizon = horizon
        self.gap = gap
        self.period = period
        self.boundaries = boundaries
        self.seed = seed
        self.threads = threads
        self.device = device
        self.encoder = encoder
        self.meta = meta
        self.stars = stars
        self.min_tokens = min_tokens
        self.label_map = label_map
        self.retire = retire

    def fit(
        self, X: Any, y: Any = None, dates: Any = None, unlabelled: Any = None, cluster: Any = None
    ) -> Self:
        """`y` holds a label or a list of labels for each document, or is an indicator matrix.

        A corpus or a table may bring its own labels and dates. `unlabelled` are newer documents
        to learn new terms from. With a Dask `Client` as `cluster`, its workers train; and if `X`
        is a path, only they read it.
        """
        config = self._config()
        if unlabelled is not None:
            config = replace(config, unlabelled=as_corpus(unlabelled)[0])
        with using_threads(self.threads), using_cluster(cluster):
            if cluster is None:
                corpus, coding = as_corpus(X, y, dates)
                model = train_model(corpus, config)
            else:
                is_path = isinstance(X, str | os.PathLike) and y is None and dates is None
                source, coding = (X, None) if is_path else as_corpus(X, y, dates)
                model = train_sharded(source, ReadOptions(), config)
        self._fitted = replace(
            model, label_encoder=(coding or LabelEncoder()).fitting(model.labels)
        )
        return self

    def partial_fit(
        self,
        X: Any,
        y: Any = None,
        classes: Any = None,
        dates: Any = None,
        hand_picked: bool = False,
    ) -> Self:
        """Learn from new documents alone, new words and new labels too; if unfitted, `fit`.

        Unless they are `hand_picked`, they also refresh the calibration and the forecast. Any
        change to `label_map` or `retire` takes effect. `classes` is accepted but never needed.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, dates)
        model = self._fitted
        with using_threads(self.threads):
            corpus, coding = as_corpus(X, y, dates, model.read_options)
            if coding and model.label_encoder.indicator_columns:  # The matrix may have grown.
                widths = coding.indicator_columns, model.label_encoder.indicator_columns
                model = replace(model, label_encoder=LabelEncoder("int", max(widths)))
            self._fitted = update_model(model, corpus, self._config().label_map, hand_picked)
        return self

    def predict(self, X: Any) -> Any:
        """Labels in the type and shape that `fit` was given."""
        with using_threads(self.threads):
            labels = self._model.predict_labels(as_documents(X, self._model.read_options))
        return self._model.label_encoder.decode(labels)

    def predict_proba(self, X: Any) -> Floats:
        """Calibrated chances, as documents x `classes_`."""
        model = self._model
        found = np.concatenate(self._by_batch(X, lambda b: model.predict(b).probabilities))
        chances = np.zeros((len(found), len(self.classes_)))
        chances[:, self._model.label_encoder.columns(model.labels)] = found
        return chances

    def predict_files(
        self,
        data: StrPath,
        output: StrPath,
        *,
        top: int = 0,
        explain: bool = False,
        min_precision: float | None = None,
        cluster: Any = None,
    ) -> PredictionSummary:
        """Write every row of a file or folder with its prediction, as the command `predict` does.

        With a Dask `Client` as `cluster`, `output` may be a folder, and a second call resumes.
        """
        extra = ExtraColumns.for_model(self._model, top, explain, min_precision)
        with using_threads(self.threads), using_cluster(cluster):
            if cluster is not None:
                return write_predictions_on_cluster(self._model, ReadOptions(), extra, data, output)
            check_output(output, data)
            return write_predictions(self._model, ReadOptions(), extra, data, output)

    def needs_review(self, X: Any, min_precision: float) -> Mask:
        """The documents to check by hand, so that the others' labels are this precise."""
        model = self._model
        lowest = model.reference.precision_curve.min_confidence(min_precision)
        return np.concatenate(self._by_batch(X, lambda b: model.predict(b).confidence)) < lowest

    def explain(self, X: Any, count: int = 5) -> list[WeightedTerms]:
        """For each document, the terms that spoke most for its predicted labels, with weights."""
        model = self._model
        parts = self._by_batch(X, lambda b: model.scorer.explain(b, model.predict_labels(b), count))
        return [terms for part in parts for terms in part]

    def score(self, X: Any, y: Any = None, sample_weight: None = None) -> float:
        """The model's metric: by default weighted F1, or micro F1 for several labels."""
        if sample_weight is not None:  # Pipelines pass it on even when there is none.
            raise ChronotextError("sample_weight: score counts all documents alike. Pass none.")
        model = self._model
        with using_threads(self.threads):
            corpus = as_corpus(X, y, remembered=model.read_options)[0]
            corpus = model.read(corpus).usable(labels=True, dates=False, text=False)
            return model.test(Dataset.in_file_order(corpus)).score(model.history.metric)

    def info(self, terms: int = 6) -> ModelInfo:
        """What the model was trained on and how, with each label's top `terms`."""
        return describe_model(self._model, terms)

    def save(self, path: StrPath) -> None:
        """Write one file, whole or not at all. `chronotext.load` and the command line read it."""
        self._model.save(path)

    @property
    def classes_(self) -> Array:
        return self._model.label_encoder.classes(self._model.labels)

    @property
    def forecast_(self) -> Forecast | None:
        """None if the dates allowed no back-test; `info()` then says why."""
        return self._model.history.forecast

    @property
    def _model(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise _NotFittedError("The classifier is not fitted. Call fit, or chronotext.load.")
        return self._fitted

    def _config(self) -> TrainConfig:
        options = self.get_params(deep=False)
        del options["threads"]
        return TrainConfig.from_options(**options)

    def _by_batch(self, X: Any, work: Callable[[Dataset], Part]) -> list[Part]:
        with using_threads(self.threads):
            documents = as_documents(X, self._model.read_options)
            return [work(batch) for batch in self._model.batches(documents)]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        return tags


def load(path: StrPath) -> Classifier:
    """The classifier in a model file. Loading runs no code from the file."""
    model = Model.load(path)
    classifier = Classifier(**model.config.to_options())
    classifier._fitted = model
    return classifier
