"""New topics: groups of documents that share a word which the model has hardly met."""

import datetime
from dataclasses import dataclass

import numpy as np

from chronotext._data.dates import NO_DAY, date_of
from chronotext._model.lexicon import WordOccurrences
from chronotext._monitoring import constants
from chronotext._monitoring.observations import Observations
from chronotext._utils.arrays import Ints, Mask

_WORDS_SHOWN = 5


@dataclass(frozen=True)
class Topic:
    """A group of documents that looks like a new topic."""

    words: list[str]
    """The words that many of them hold, and few others."""
    documents: int
    """Their number."""
    first_date: datetime.date | None
    """The date of the first."""
    predicted: str | None
    """The label that most of them are given."""
    confidence: float
    """Their mean confidence."""
    example: str
    """The row that holds most of the words."""


def new_topics(observations: Observations, train_size: int) -> tuple[list[Topic], Mask]:
    """Return the topics, largest first, and the documents that lie in one. None lies in two."""
    words, in_topic = observations.words, np.zeros(len(observations), np.bool_)
    df, row_indices = words.frequencies(), words.matrix.row_indices
    size = len(observations) * observations.word_share
    min_size = max(constants.MIN_TOPIC_SIZE, constants.MIN_TOPIC_SHARE * size)
    # The lexicon omits words of a single training document, so the old count is smoothed.
    rate_ratios = df / size / ((words.train_df + 2) / train_size)
    is_seed = (df >= min_size) & (df > words.train_df) & (rate_ratios >= constants.TOPIC_RATE_RATIO)
    topics: list[Topic] = []
    for seed in words.top_words(np.flatnonzero(is_seed), df, constants.MAX_TOPIC_SEEDS):
        rows = row_indices[words.matrix.indices == seed]
        rows = rows[~in_topic[rows]]
        if len(rows) < max(min_size, df[seed] / 2):
            continue
        keywords = _keywords(words, seed, rows, df)
        # A known word that rises without companions is a change of wording, not a topic.
        if len(keywords) > 1 or not words.train_df[seed]:
            in_topic[rows] = True
            topics.append(_describe(observations, rows, keywords))
        if len(topics) == constants.MAX_TOPICS:
            break
    return sorted(topics, key=lambda topic: -topic.documents), in_topic


def first_date(days: Ints) -> datetime.date | None:
    dated = days[days != NO_DAY]
    return date_of(dated.min()) if len(dated) else None


def _keywords(words: WordOccurrences, seed: int, rows: Ints, df: Ints) -> list[int]:
    """Return the seed, and the words that many of its documents hold and few others do."""
    inside = words.frequencies(rows)
    jaccard = inside / (df + len(rows) - inside)
    candidates = np.flatnonzero(jaccard > constants.MIN_TOPIC_OVERLAP)
    companions = words.top_words(candidates, jaccard, _WORDS_SHOWN)
    return list(dict.fromkeys([seed, *companions]))[:_WORDS_SHOWN]


def _describe(observations: Observations, rows: Ints, keywords: list[int]) -> Topic:
    labels, matrix = observations.predicted.take(rows), observations.words.matrix.take(rows)
    matches = np.bincount(matrix.row_indices, np.isin(matrix.indices, keywords))
    locations, example = observations.locations, rows[matches.argmax()]
    several_files = len(locations.files) > 1
    return Topic(
        words=[observations.words.words[word] for word in keywords],
        documents=round(len(rows) / observations.word_share),
        first_date=first_date(observations.days[rows]),
        predicted=labels.names[labels.counts().argmax()] if len(labels.ids) else None,
        confidence=float(observations.confidence[rows].mean()),
        example=locations.describe(example)
        if several_files
        else f"row {locations.numbers[example]}",
    )
