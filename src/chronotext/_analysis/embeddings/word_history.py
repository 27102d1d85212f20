"""What `embed` found: the words that moved, and words' neighbours period by period."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from chronotext._analysis.embeddings.meaning import FEWEST_USES, movements, neighbours
from chronotext._analysis.embeddings.word_vectors import GENERAL, WordVectors
from chronotext._features.tokens import tokenise
from chronotext._utils.arrays import Floats
from chronotext._utils.errors import ChronotextError
from chronotext._utils.files import StrPath
from chronotext._utils.results import Result, Section, Table
from chronotext._utils.serialisation import json_keys

_NEIGHBOURS, _NEIGHBOURS_OF_A_MOVE = 8, 3


@json_keys(
    "word", "surprise", "distance", "earlier", "later", "earlier_neighbours", "later_neighbours"
)
@dataclass(frozen=True)
class Move:
    word: str
    surprise: float  # standard deviations beyond the moves of words as frequent and as long
    distance: float  # one less the cosine
    earlier: str
    later: str
    earlier_neighbours: list[str]
    later_neighbours: list[str]


@json_keys("period", "uses", "neighbours")
@dataclass(frozen=True)
class Neighbourhood:
    period: str
    uses: int
    neighbours: dict[str, float]  # with their cosines; empty if the period never uses the word


@json_keys("embedding", "periods", "words", "dimensions", "moved", "neighbours")
@dataclass(frozen=True, repr=False)
class WordHistory(Result):
    embedding: str
    periods: list[str]
    words: int
    dimensions: int
    moved: list[Move]
    neighbours: dict[str, list[Neighbourhood]]
    _vectors: WordVectors

    @classmethod
    def of(cls, vectors: WordVectors, asked: Sequence[str], top: int) -> "WordHistory":
        found = [find_word(word, vectors.words) for word in asked]
        views = range(len(vectors.views))
        near = {vectors.words[i]: [_near(vectors, v, i, _NEIGHBOURS) for v in views] for i in found}
        sizes = vectors.vectors.shape[1:]
        return cls(
            vectors.embedding,
            vectors.views[:-1],
            sizes[0],
            sizes[1],
            _moves(vectors, top),
            near,
            vectors,
        )

    def vector(self, word: str, period: str = GENERAL) -> Floats:
        """In one of `periods`, or regardless of time."""
        own = self._vectors
        if period not in own.views:
            raise ChronotextError(f'"{period}" is no period. Choose from {", ".join(own.views)}.')
        return np.array(own.vectors[own.views.index(period), find_word(word, own.words)])

    def save(self, folder: StrPath) -> None:
        """A file in word2vec's text format for each period, and one that `embed` reads back."""
        self._vectors.save(folder)

    def records(self) -> Sequence[object]:
        return self.moved

    def sections(self) -> list[Section]:
        periods = f", for {', '.join(self.periods)}" if self.periods else ""
        sections: list[Section] = [
            f"{self.embedding.capitalize()} embeddings of {self.words:,} words "
            f"in {self.dimensions} dimensions{periods}."
        ]
        for word, places in self.neighbours.items():
            rows = [(each.period, each.uses, ", ".join(each.neighbours) or None) for each in places]
            sections.append(Table(f'Neighbours of "{word}"', ("period", "uses", "nearest"), rows))
        if self.periods and not self.neighbours:
            sections.append(self._moves())
        return sections

    def _moves(self) -> Section:
        if not self.moved:
            return f"Too few words occur {FEWEST_USES} times in two periods to say which moved."
        rows = [
            (
                move.word,
                move.surprise,
                f"{move.earlier}: {', '.join(move.earlier_neighbours)}",
                f"{move.later}: {', '.join(move.later_neighbours)}",
            )
            for move in self.moved
        ]
        note = "Surprise: standard deviations beyond the moves of words as frequent and as long."
        return Table(
            "Words whose meaning moved most", ("word", "surprise", "from", "to"), rows, note
        )


def find_word(word: str, words: list[str]) -> int:
    """`word` may be written as in the texts."""
    (tokens,) = tokenise(pl.Series([word])).to_lists()
    spelling = tokens[0] if len(tokens) == 1 else word
    if spelling in words:
        return words.index(spelling)
    alike = difflib.get_close_matches(word.lower(), words) or words[:3]
    raise ChronotextError(
        f'--word: "{word}" is not among the {len(words):,} words with vectors. '
        f"Try {', '.join(alike)}."
    )


def _near(own: WordVectors, view: int, word: int, most: int) -> Neighbourhood:
    uses = int(own.counts[view, word])
    ids, cosines = neighbours(own.vectors[view], own.counts[view], word, most if uses else 0)
    nearest = {own.words[i]: cosine for i, cosine in zip(ids, cosines.tolist(), strict=True)}
    return Neighbourhood(own.views[view], uses, nearest)


def _moves(own: WordVectors, top: int) -> list[Move]:
    surprises, distances, between = movements(own.vectors[:-1], own.counts[:-1], own.words)
    moves = []
    for word in np.argsort(-surprises, kind="stable")[: np.clip(top, 0, (surprises > 0).sum())]:
        old, new = (_near(own, view, word, _NEIGHBOURS_OF_A_MOVE) for view in between[word])
        sizes = float(surprises[word]), float(distances[word])
        near = list(old.neighbours), list(new.neighbours)
        moves.append(Move(own.words[word], *sizes, old.period, new.period, *near))
    return moves
