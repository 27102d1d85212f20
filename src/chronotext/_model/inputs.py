"""The many forms in which Python callers pass documents and models."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from chronotext._data.corpus import Corpus
from chronotext._data.read_options import ReadOptions
from chronotext._features.dataset import Dataset
from chronotext._io.read import read_corpus, stream_rows
from chronotext._model.label_encoder import LabelEncoder
from chronotext._model.model import Model
from chronotext._utils.errors import ChronotextError


def as_corpus(
    X: Any, y: Any = None, dates: Any = None, remembered: ReadOptions | None = None
) -> tuple[Corpus, LabelEncoder | None]:
    """`y` and `dates`, where given, take the place of any that `X` has."""
    coding, labels = (None, None) if y is None else LabelEncoder.encode(y)
    if not _has_columns(X):
        return Corpus.from_values(_texts(X), labels, dates), coding
    corpus = read_corpus(X, ReadOptions(), remembered)
    given = Corpus.from_values(corpus.texts, labels, dates)
    if labels is not None:
        corpus = replace(corpus, label_sets=given.label_sets, labelled=given.labelled)
    return corpus if dates is None else replace(corpus, days=given.days), coding


def as_documents(X: Any, remembered: ReadOptions) -> Dataset:
    """For prediction, which needs neither labels nor dates, and so cannot trip over them."""
    if isinstance(X, Corpus) or not _has_columns(X):
        return Dataset.in_file_order(as_corpus(X)[0])
    import polars as pl

    batches = list(stream_rows(X, ReadOptions(), remembered))
    texts, table = pl.concat([b.texts for b in batches]), pl.concat([b.table for b in batches])
    return Dataset.from_texts(texts, table=table)


def as_model(model: Any) -> Model:
    """From a fitted `Classifier`, or the path of a model file."""
    if isinstance(model, str | os.PathLike):
        return Model.load(model)
    if not isinstance(model, Model) and not hasattr(type(model), "_model"):
        kind = type(model).__name__
        raise ChronotextError(f"model: a {kind} is no model. Pass a Classifier, or a file's path.")
    found: Model = model if isinstance(model, Model) else model._model
    return found


def _has_columns(X: Any) -> bool:
    return isinstance(X, Corpus | dict | os.PathLike) or hasattr(X, "columns")


def _texts(X: Any) -> Any:
    if isinstance(X, str):
        raise ChronotextError(
            f"X: {X!r:.40} is one string. Pass a list of texts, or chronotext.read(path)."
        )
    if len(shape := getattr(X, "shape", ())) < 2:
        return X
    if shape[1:] != (1,) or not isinstance(X, np.ndarray):
        raise ChronotextError(
            f"X: a matrix of shape {shape} is no text. Pass the texts themselves."
        )
    return X[:, 0]
