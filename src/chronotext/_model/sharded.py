"""An ordinary `Model`, trained by a cluster. The client has the days and labels, and steers."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from chronotext._data.corpus import Corpus, check_labels
from chronotext._data.labels import Labels
from chronotext._data.locations import RowLocations
from chronotext._data.read_options import ReadOptions
from chronotext._data.splits import newest_rows
from chronotext._distributed.executor import current_cluster
from chronotext._distributed.outline import Outline
from chronotext._distributed.shards import Shards, Share
from chronotext._distributed.terms import fit_space
from chronotext._distributed.training import fit_on_shards, shardable
from chronotext._features.dataset import Dataset
from chronotext._features.duplicates import first_equal, text_fingerprints
from chronotext._features.space import FeatureSpace
from chronotext._methods.base import FitContext, Method, Scorer
from chronotext._model.backtester import Backtester
from chronotext._model.config import TrainConfig
from chronotext._model.data_checks import clamp_stray_dates
from chronotext._model.history import Trial
from chronotext._model.lexicon import Lexicon
from chronotext._model.model import Model
from chronotext._model.training import fit_model
from chronotext._utils.arrays import Ints
from chronotext._utils.memory import release_memory
from chronotext._utils.progress import note, task

SAMPLE_BYTES = 32 * 2**20  # of text, on which one worker compares the candidates
_MAX_TEST_SIZE = 100_000  # in a fold, whose scores come to the client


class ShardedBacktester(Backtester):
    """Fits on the workers' shards. Only the method's settings are chosen on a sample."""

    def __init__(self, dataset: Dataset, config: TrainConfig, shards: Shards) -> None:
        self.shards = shards
        shares, rows = zip(*shards.shares(dataset), strict=True)
        hashes = current_cluster().map(
            lambda s: text_fingerprints(s.documents()), shares, "Hashing"
        )
        self.text_fingerprints = np.concatenate(hashes)[np.argsort(np.concatenate(rows))]
        super().__init__(dataset, config)

    @cached_property
    def first_copies(self) -> Ints:
        """Exact copies only: the signatures of near-copies would not fit on the client."""
        return first_equal(self.text_fingerprints)

    def fit(self, method: Method, train: Dataset, context: FitContext) -> Scorer:
        return fit_on_shards(self.shards, method, train, context)

    def tune(self) -> Method:
        """Tune on one worker, with as many documents as it can hold, spread evenly over time."""
        if type(self.method).tune is Method.tune:
            return self.method
        cluster, config = current_cluster(), self.config
        share = min(SAMPLE_BYTES / self.shards.total_bytes, 1)
        sample = self.dataset.thin_to(max(int(len(self.dataset) * share), 1))
        if share < 1:
            note(f"The candidates are compared on a sample of {len(sample):,} documents.")
        if documents := config.parse_horizon().documents:
            config = replace(config, horizon=max(round(documents * share), 1))
        shares, rows = zip(*self.shards.shares(sample), strict=True)
        texts = [cluster.submit(lambda each: each.documents().texts, each) for each in shares]
        sample = sample.take(np.concatenate(rows))
        with task("Comparing candidates"):
            tuned = cluster.submit(
                _tune_on_worker, config, texts, sample.labels, sample.days, share < 1, alone=True
            )
            found: tuple[Method, list[Trial], float] = cluster.fetch(tuned)
        method, self.trials, self.optimism = found
        return method

    def max_test_size(self) -> int:
        return min(super().max_test_size(), _MAX_TEST_SIZE)

    def _has_idle_threads(self) -> bool:
        return False


def train_sharded(
    source: Any,
    options: ReadOptions,
    config: TrainConfig,
    since: object = None,
    until: object = None,
) -> Model:
    """Train on the current cluster. `source` is a `Corpus`, or names files for workers to read."""
    shardable(config.make_method())
    if isinstance(source, Corpus):
        outline = Outline.of_corpus(source, config.label_map, config.min_tokens)
    else:
        outline = Outline.of_files(source, options, config.label_map, config.min_tokens)
    corpus = clamp_stray_dates(outline.corpus.between(since, until).usable(labels=True, dates=True))
    numbers, options, loader = corpus.texts.to_numpy(), corpus.read_options, outline.loader
    sizes, fingerprints = outline.sizes[numbers], outline.fingerprints[numbers]
    # The client's memory peaks while the rows are sorted, and no message needs their places now.
    corpus = replace(corpus, locations=RowLocations.from_count(corpus.source, 0))
    del outline
    release_memory()
    check_labels(corpus)
    dataset = Dataset.from_corpus(corpus, text_ranks=numbers)
    del corpus
    shards = Shards.deal(sizes, lambda rows: loader(numbers[rows]), config.seed)
    lexicon = _lexicon(shards, dataset)
    backtester = ShardedBacktester(dataset, config, shards)
    return fit_model(backtester, options, lexicon, fingerprints, backtester.text_fingerprints)


def _tune_on_worker(
    config: TrainConfig, texts: list[pl.Series], labels: Labels, days: Ints, is_sample: bool
) -> tuple[Method, list[Trial], float]:
    corpus = replace(Corpus.from_values(pl.concat(texts), labels), days=days.astype(np.int32))
    backtester = Backtester(Dataset.from_corpus(corpus), config)
    backtester.is_sample = is_sample
    return backtester.tune(), backtester.trials, backtester.optimism


def _lexicon(shards: Shards, documents: Dataset) -> Lexicon:
    """As `Lexicon.fit` gives it."""
    cluster = current_cluster()
    space = fit_space("words", [share for share, _ in shards.shares(documents)])
    recent = shards.shares(documents.take(newest_rows(documents.days)))
    found = cluster.map(
        lambda share: _unseen(space, share), [s for s, _ in recent], "Counting new words"
    )
    unseen, held = np.sum(found, axis=0)
    words = cluster.fetch(space).vocabularies[0]
    return Lexicon(words.take(words.terms.argsort()), float(unseen / max(held, 1)))


def _unseen(space: FeatureSpace, share: Share) -> tuple[int, int]:
    """The words that would be unseen if their document were left out, and all words."""
    words = space.vocabularies[0]
    usage = Lexicon(words, 0).occurrences(share.documents())
    held, fewest = usage.frequencies(), words.frequencies.min(initial=2)
    return int(held[usage.train_df <= fewest].sum()), int(held.sum())
