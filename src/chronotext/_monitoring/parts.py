"""New documents observed on a cluster. Each finished part is kept, so that a second run resumes."""

import dataclasses
import typing
from functools import partial
from typing import Any

import numpy as np

from chronotext._data.corpus import Corpus
from chronotext._data.dates import parse_span
from chronotext._data.read_options import ReadOptions
from chronotext._distributed.executor import current_cluster
from chronotext._distributed.parts import Part, settled_parts
from chronotext._model.model import Model
from chronotext._monitoring.observed import Observations
from chronotext._utils import storage
from chronotext._utils.cache import DiskCache, fingerprint
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.messages import pluralise
from chronotext._utils.progress import note

WORD_BYTES = 50 * 2**20  # The client holds the words of about this much of the files.
_NO_ROWS = b"no rows"


def observe_parts(
    model: Model, source: Any, reading: ReadOptions, since: object = None, until: object = None
) -> Observations:
    first = -np.inf if since is None else parse_span(since)[0]
    last = np.inf if until is None else parse_span(until)[1]

    def within(corpus: Corpus) -> Corpus:
        if since is None and until is None:
            return corpus
        if (undated := ~corpus.dated).any():
            rows = f"{pluralise(undated.sum(), 'row')} with no date"
            warn(
                f"{corpus.locations.source}: left out {rows} "
                f"({corpus.locations.describe_rows(undated)})."
            )
        return corpus.take(~undated & (first <= corpus.days) & (corpus.days <= last))

    def observe(part: Part) -> bytes:
        corpora = (within(model.config.label_map.apply(corpus)) for corpus in part.corpora())
        pieces = [Observations.of(model, corpus, word_share) for corpus in corpora if len(corpus)]
        return (
            storage.encode(dataclasses.asdict(Observations.joined(pieces))) if pieces else _NO_ROWS
        )

    cluster, kept, parts = (
        current_cluster(),
        DiskCache(),
        settled_parts(source, reading, model.read_options),
    )
    word_share = min(WORD_BYTES / sum(size for part in parts for size, _ in part.stamps), 1.0)
    if word_share < 1:
        note(f"Unseen words and new topics are judged on a random {word_share:.2%} of the rows.")
    options = model.digest, first, last, word_share
    names = [fingerprint(part.identity, *options) for part in parts]
    found = {place: content for place, name in enumerate(names) if (content := kept.read(name))}
    left = [place for place in range(len(parts)) if place not in found]
    if found:
        note(f"An earlier run finished {len(found):,} of {pluralise(len(parts), 'part')}.")

    def keep(turn: int, content: bytes) -> None:
        found[left[turn]] = content
        kept.write(names[left[turn]], content)

    cluster.share(model)
    cluster.each(observe, [parts[place] for place in left], "Predicting", keep)
    observed = [
        storage.decode(content, part.paths[0], partial(_rebuilt, Observations))
        for place, part in enumerate(parts)
        if (content := found.pop(place)) != _NO_ROWS
    ]
    kept.remove_used()
    if not observed:
        raise ChronotextError(
            f"{parts[0].source}: no document is dated from {since or 'the start'} to "
            f"{until or 'the end'}. Change --since or --until."
        )
    return Observations.joined(observed)


def _rebuilt(kind: Any, state: Any) -> Any:
    """The reverse of `dataclasses.asdict`."""
    if not dataclasses.is_dataclass(kind):
        return tuple(state) if isinstance(state, list) else state
    hints = typing.get_type_hints(kind)
    return kind(**{name: _rebuilt(hints[name], value) for name, value in state.items()})  # type: ignore[operator]
