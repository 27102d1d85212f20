"""An ordinary `Model`, trained by a cluster."""

from dataclasses import replace
from typing import Any

import numpy as np

from chronotext._base.memory import release_memory
from chronotext._cluster.shards import Shards, Share
from chronotext._cluster.terms import fit_space
from chronotext._cluster.training import shardable, train_on_shards
from chronotext._corpus.corpus import Corpus
from chronotext._corpus.places import Places
from chronotext._corpus.reading import Reading
from chronotext._execution.executor import current_cluster
from chronotext._model.cluster.outline import Outline
from chronotext._model.model import Model
from chronotext._model.plan import Plan
from chronotext._model.preparation import Preparation
from chronotext._model.records.lexicon import RECENT_SHARE, Lexicon
from chronotext._text.documents import Documents
from chronotext._text.features import FeatureSpace
from chronotext._validation.folds import newest_rows


def train_sharded(
    source: Any, reading: Reading, plan: Plan, since: object = None, until: object = None
) -> Model:
    """`source` is a `Corpus`, or names files that the workers read."""
    method = shardable(plan.make_method())
    if isinstance(source, Corpus):
        outline = Outline.of_corpus(source, plan.preparation)
    else:
        outline = Outline.of_files(source, reading, plan.preparation)
    corpus = outline.corpus.between(since, until).usable(labels=True, dates=True)
    numbers, reading, loader = corpus.texts.to_numpy(), corpus.reading, outline.loader
    sizes, seen = outline.sizes[numbers], outline.fingerprints[numbers]
    # The client's memory peaks while the rows are sorted, and no message needs their places now.
    corpus = replace(corpus, places=Places.counted(corpus.source, 0))
    del outline
    release_memory()
    examples, context = replace(plan, preparation=Preparation()).set_up(corpus)
    del corpus
    shards = Shards.deal(sizes, lambda rows: loader(numbers[rows]), context.seed)
    lexicon = _lexicon(shards, examples.documents)
    trained = train_on_shards(method, examples, context, shards)
    return Model.of(trained, plan, examples, context, reading, lexicon, seen)


def _lexicon(shards: Shards, documents: Documents) -> Lexicon:
    """As `Lexicon.of` gives it."""
    cluster = current_cluster()
    space = fit_space("words", [share for share, _ in shards.shares(documents)])
    recent = shards.shares(documents.take(newest_rows(documents.days, RECENT_SHARE)))
    found = cluster.map(
        lambda share: _unseen(space, share), [s for s, _ in recent], "Counting new words"
    )
    unseen, held = np.sum(found, axis=0)
    words = cluster.fetch(space).vocabularies[0]
    return Lexicon(words.take(words.terms.argsort()), float(unseen / max(held, 1)))


def _unseen(space: FeatureSpace, share: Share) -> tuple[int, int]:
    """The words that would be unseen if their document were left out, and all words."""
    words = space.vocabularies[0]
    usage = Lexicon(words, 0).usage(share.documents())
    held, fewest = usage.frequencies(), words.frequencies.min(initial=2)
    return int(held[usage.met <= fewest].sum()), int(held.sum())
