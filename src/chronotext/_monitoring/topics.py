"""Groups of documents that gather round a word which the model has hardly met."""

import datetime
from dataclasses import dataclass

import numpy as np

from chronotext._data.dates import NO_DAY, date_of
from chronotext._model.lexicon import WordOccurrences
from chronotext._monitoring.observed import Observations
from chronotext._utils.arrays import Ints, Mask
from chronotext._utils.serialisation import json_keys

_MOST_TOPICS, _WORDS_SHOWN, _MOST_SEEDS = 8, 5, 200
_FEWEST_DOCUMENTS, _SMALLEST_SHARE = 5, 0.003
_SURGE = 10  # times a word's rate in training


@json_keys("words", "documents", "first_date", "predicted", "confidence", "example")
@dataclass(frozen=True)
class Topic:
    words: list[str]
    documents: int
    first_date: datetime.date | None
    predicted: str | None  # the label that most of them get
    confidence: float
    example: str  # the place of the one that holds most of the words


def new_topics(observed: Observations, trained_on: int) -> tuple[list[Topic], Mask]:
    """The largest first, and which documents lie in any. A document lies in at most one."""
    usage, taken = observed.usage, np.zeros(len(observed), np.bool_)
    held, entry_rows = usage.frequencies(), usage.matrix.row_indices
    count = len(observed) * observed.word_share
    fewest = max(_FEWEST_DOCUMENTS, _SMALLEST_SHARE * count)
    # A word that is unseen may yet have been in one training document.
    surge = held / count / ((usage.train_df + 2) / trained_on)
    seeds = np.flatnonzero((held >= fewest) & (held > usage.train_df) & (surge >= _SURGE))
    topics: list[Topic] = []
    for seed in usage.top_words(seeds, held, _MOST_SEEDS):
        rows = entry_rows[usage.matrix.indices == seed]
        rows = rows[~taken[rows]]
        if len(rows) < max(fewest, held[seed] / 2):
            continue
        # A known word that rises alone is a fashion in wording.
        if len(words := _telling_words(usage, seed, rows, held)) > 1 or not usage.train_df[seed]:
            taken[rows] = True
            topics.append(_describe(observed, rows, words))
        if len(topics) == _MOST_TOPICS:
            break
    return sorted(topics, key=lambda topic: -topic.documents), taken


def first_date(days: Ints) -> datetime.date | None:
    dated = days[days != NO_DAY]
    return date_of(dated.min()) if len(dated) else None


def _telling_words(usage: WordOccurrences, seed: int, rows: Ints, held: Ints) -> list[int]:
    """The seed, and the words that many of its documents hold and few others do."""
    inside = usage.frequencies(rows)
    overlap = inside / (held + len(rows) - inside)
    companions = usage.top_words(np.flatnonzero(overlap > 0.15), overlap, _WORDS_SHOWN)
    return list(dict.fromkeys([seed, *companions]))[:_WORDS_SHOWN]


def _describe(observed: Observations, rows: Ints, words: list[int]) -> Topic:
    labels, matrix = observed.predicted.take(rows), observed.usage.matrix.take(rows)
    matches = np.bincount(matrix.row_indices, np.isin(matrix.indices, words))
    places, example = observed.locations, rows[matches.argmax()]
    return Topic(
        words=[observed.usage.words[word] for word in words],
        documents=round(len(rows) / observed.word_share),
        first_date=first_date(observed.days[rows]),
        predicted=labels.names[labels.counts().argmax()] if len(labels.ids) else None,
        confidence=float(observed.confidence[rows].mean()),
        example=places.describe(example) if places.files[1:] else f"row {places.numbers[example]}",
    )
