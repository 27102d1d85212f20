"""A corpus without its texts, which is all that the client holds while a cluster trains."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from chronotext._data.corpus import Corpus, row_fingerprints
from chronotext._data.label_map import LabelMap
from chronotext._data.labels import Labels
from chronotext._data.locations import RowLocations
from chronotext._data.read_options import ReadOptions
from chronotext._data.values import has_content
from chronotext._distributed.executor import current_cluster
from chronotext._distributed.parts import Part, settled_parts
from chronotext._distributed.shards import Loader
from chronotext._features.tokens import tokenise
from chronotext._utils.arrays import Ints, to_indptr
from chronotext._utils.progress import note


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
    def of_files(
        cls, source: Any, reading: ReadOptions, label_map: LabelMap, min_tokens: int
    ) -> "Outline":
        parts = settled_parts(source, reading, ReadOptions())

        def survey(part: Part) -> list[_Piece]:
            return [_outline(corpus, label_map, min_tokens) for corpus in part.corpora()]

        found = current_cluster().map(survey, parts, f"Reading {parts[0].source}")
        origins = [(p, n) for p, own in zip(parts, found, strict=True) for n in range(len(own))]
        pieces = [piece for own in found for piece in own]
        starts = to_indptr(np.array([len(piece.corpus) for piece in pieces]))
        return cls._joined(pieces, label_map, min_tokens, partial(_reader, origins, starts))

    @classmethod
    def of_corpus(cls, corpus: Corpus, label_map: LabelMap, min_tokens: int) -> "Outline":
        pieces = [_outline(corpus, label_map, min_tokens)]
        return cls._joined(
            pieces, label_map, min_tokens, lambda rows: corpus.texts.gather(rows).clone
        )

    @classmethod
    def _joined(
        cls, pieces: list[_Piece], label_map: LabelMap, min_tokens: int, loader: Loader
    ) -> "Outline":
        label_map.warn_of_unknown_labels(name for piece in pieces for name in piece.label_names)
        if min_tokens:
            note(f"Documents of under {min_tokens} tokens count as having no text.")
        corpora = [piece.corpus for piece in pieces]
        sizes, first = pl.concat([each.texts for each in corpora]), corpora[0]
        labels = Labels.concatenate([each.label_sets for each in corpora])
        # Dates may show their format, and rows their several labels, only in a later piece.
        decided: dict[str, Any] = {
            name: next(
                (v for c in corpora if (v := getattr(c.read_options, name)) is not None), None
            )
            for name in ("date_format", "day_first", "whole_number_labels")
        }
        corpus = Corpus(
            pl.int_range(len(sizes), dtype=pl.UInt32, eager=True).set(sizes.is_null(), None),
            labels,
            np.concatenate([each.labelled for each in corpora]),
            np.concatenate([each.days for each in corpora]),
            pl.concat([each.table for each in corpora], how="diagonal"),
            replace(first.read_options, **decided, multi_label=labels.multi_label),
            first.source,
            RowLocations.concatenate([each.locations for each in corpora]),
        )
        prints = np.concatenate([piece.fingerprints for piece in pieces])
        return cls(corpus, sizes.fill_null(0).to_numpy(), prints, loader)


def _outline(corpus: Corpus, label_map: LabelMap, min_tokens: int) -> _Piece:
    blank = ~has_content(corpus.texts)
    if min_tokens:
        blank |= pl.Series(np.diff(tokenise(corpus.texts).indptr) < min_tokens)
    # Messages list the columns, so their names are kept.
    table = pl.DataFrame(schema=dict.fromkeys(corpus.table.columns, pl.Null)).clear(len(corpus))
    sizes = corpus.texts.str.len_bytes().set(blank, None)
    bare = replace(label_map.apply(corpus), texts=sizes, table=table)
    return _Piece(bare, row_fingerprints(corpus), corpus.label_sets.names)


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
