"""A corpus without its texts, which is all that the client holds while a cluster trains."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from chronotext._base.arrays import Ints, starts_of
from chronotext._cluster.shards import Loader
from chronotext._corpus.cells.values import has_content
from chronotext._corpus.corpus import Corpus
from chronotext._corpus.labels import Labels
from chronotext._corpus.parts import Part, settled_parts
from chronotext._corpus.places import Places
from chronotext._corpus.reading import Reading
from chronotext._execution.executor import current_cluster
from chronotext._execution.progress import note
from chronotext._model.batch import fingerprints
from chronotext._model.preparation import Preparation
from chronotext._text.tokens import tokenise


@dataclass(frozen=True, eq=False)
class _Piece:
    corpus: Corpus  # in place of each text, its size in bytes, or null if it is blank
    fingerprints: Ints
    label_names: tuple[str, ...]  # before they were changed


@dataclass(frozen=True, eq=False)
class Outline:
    """In place of each text, `corpus` has its number. Its labels are already prepared."""

    corpus: Corpus
    sizes: Ints
    fingerprints: Ints
    loader: Loader

    @classmethod
    def of_files(cls, source: Any, reading: Reading, preparation: Preparation) -> "Outline":
        parts = settled_parts(source, reading, Reading())

        def survey(part: Part) -> list[_Piece]:
            return [_outline(corpus, preparation) for corpus in part.corpora()]

        found = current_cluster().map(survey, parts, f"Reading {parts[0].source}")
        origins = [(p, n) for p, own in zip(parts, found, strict=True) for n in range(len(own))]
        pieces = [piece for own in found for piece in own]
        starts = starts_of(np.array([len(piece.corpus) for piece in pieces]))
        return cls._joined(pieces, preparation, partial(_reader, origins, starts))

    @classmethod
    def of_corpus(cls, corpus: Corpus, preparation: Preparation) -> "Outline":
        pieces = [_outline(corpus, preparation)]
        return cls._joined(pieces, preparation, lambda rows: corpus.texts.gather(rows).clone)

    @classmethod
    def _joined(cls, pieces: list[_Piece], preparation: Preparation, loader: Loader) -> "Outline":
        preparation.warn_of_strangers(name for piece in pieces for name in piece.label_names)
        if preparation.min_tokens:
            note(f"Documents of under {preparation.min_tokens} tokens count as having no text.")
        corpora = [piece.corpus for piece in pieces]
        sizes, first = pl.concat([each.texts for each in corpora]), corpora[0]
        labels = Labels.concatenate([each.label_sets for each in corpora])
        # Dates may show their format, and rows their several labels, only in a later piece.
        decided: dict[str, Any] = {
            name: next((v for c in corpora if (v := getattr(c.reading, name)) is not None), None)
            for name in ("date_format", "day_first", "whole_number_labels")
        }
        corpus = Corpus(
            pl.int_range(len(sizes), dtype=pl.UInt32, eager=True).set(sizes.is_null(), None),
            labels,
            np.concatenate([each.labelled for each in corpora]),
            np.concatenate([each.days for each in corpora]),
            pl.concat([each.table for each in corpora], how="diagonal"),
            replace(first.reading, **decided, multi_label=labels.multi_label),
            first.source,
            Places.joined([each.places for each in corpora]),
        )
        prints = np.concatenate([piece.fingerprints for piece in pieces])
        return cls(corpus, sizes.fill_null(0).to_numpy(), prints, loader)


def _outline(corpus: Corpus, preparation: Preparation) -> _Piece:
    blank = ~has_content(corpus.texts)
    if preparation.min_tokens:
        blank |= pl.Series(np.diff(tokenise(corpus.texts).starts) < preparation.min_tokens)
    # Messages list the columns, so their names are kept.
    table = pl.DataFrame(schema=dict.fromkeys(corpus.table.columns, pl.Null)).clear(len(corpus))
    sizes = corpus.texts.str.len_bytes().set(blank, None)
    bare = replace(preparation.relabel(corpus), texts=sizes, table=table)
    return _Piece(bare, fingerprints(corpus), corpus.label_sets.names)


def _reader(
    origins: Sequence[tuple[Part, int]], starts: Ints, numbers: Ints
) -> Callable[[], pl.Series]:
    """`origins` has each piece's part and its place in it, and `starts` its first document."""
    cuts = np.searchsorted(numbers, starts)
    wanted = []
    for part, own in groupby(np.flatnonzero(np.diff(cuts)).tolist(), lambda p: origins[p][0]):
        rows = {origins[p][1]: numbers[cuts[p] : cuts[p + 1]] - starts[p] for p in own}
        wanted.append((part, rows))
    return partial(_read, wanted)


def _read(wanted: list[tuple[Part, dict[int, Ints]]]) -> pl.Series:
    return pl.concat(
        corpus.texts.gather(rows[place])
        for part, rows in wanted
        for place, corpus in enumerate(part.corpora(min(rows), max(rows) + 1), min(rows))
        if place in rows
    )
