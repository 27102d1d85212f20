"""What the neural methods share: from dataset, by way of embeddings, to a trained network."""

import weakref
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from chronotext._data.labels import Labels
from chronotext._evaluation.decision import DecisionRule, logit_rules, recent_prior
from chronotext._features.dataset import Dataset, DocumentStore
from chronotext._features.embeddings import MIN_TOKENS_PER_PERIOD, EmbeddingKind, Embeddings
from chronotext._features.placeholders import with_placeholders
from chronotext._features.strings import StringArray
from chronotext._methods.base import FitContext
from chronotext._methods.domains import PeriodRequirements
from chronotext._methods.neural.devices import choose_device, using_torch
from chronotext._methods.neural.inputs import Sequences
from chronotext._methods.neural.layers import Words
from chronotext._methods.neural.lessons import SequenceDataset, newest_tenth
from chronotext._methods.neural.network import Network, Shape
from chronotext._methods.neural.scorer import NeuralScorer
from chronotext._methods.neural.settings import Settings
from chronotext._methods.neural.trainer import Trainer
from chronotext._methods.registry import name_of
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.cache import DiskCache, fingerprint
from chronotext._utils.errors import ChronotextError
from chronotext._utils.serialisation import State


@dataclass(frozen=True)
class NeuralMethod(Settings):
    max_folds: ClassVar[int] = 1
    adapts: ClassVar[bool] = False  # whether the network learns from the documents' periods
    reads_sentences: ClassVar[bool] = False

    @abstractmethod
    def network(self, shape: Shape) -> Network: ...

    @property
    def kind(self) -> EmbeddingKind:
        return "static"

    @property
    def domains(self) -> PeriodRequirements | None:
        if not (self.adapts or self.equal_periods):
            return None
        return PeriodRequirements(min_tokens=0 if self.kind == "static" else MIN_TOKENS_PER_PERIOD)

    def tables(self, embeddings: Embeddings) -> list[Floats]:
        """What the network's tables of words start from, in their order."""
        return [embeddings.general(self.kind)]

    def validate(self, dataset: Dataset, context: FitContext) -> None:
        choose_device(context.device)
        if self.domains:
            self.domains.validate(dataset, context.periods, name_of(self))

    def train_embeddings(self, dataset: Dataset, context: FitContext) -> None:
        """Train the embeddings, which other methods and seeds may share."""
        with _keeping(dataset.store, context) as kept:
            self.tables(self._embeddings(dataset, self._periods(dataset, context), kept))

    def fit(self, dataset: Dataset, context: FitContext) -> NeuralScorer:
        device, periods = choose_device(context.device), self._periods(dataset, context)
        with _keeping(dataset.store, context) as kept, using_torch(device):
            embeddings = self._embeddings(dataset, periods, kept)
            words, labels = StringArray.of(embeddings.words), dataset.labels
            shape = Shape(len(words), len(labels.names), int(periods[-1]) + 1)
            network = self.started(shape, self.tables(embeddings), context.seed).to(device)
            validation = context.validation_set and context.validation_set.digest
            circumstances = validation, context.metric, context.seed, device.type
            checkpoint = fingerprint(self, dataset.digest, periods, *circumstances)
            lessons = self._lessons(dataset, periods, words, context)
            name, prior = name_of(self), recent_prior(labels, dataset.days)
            shifts = Trainer(
                name, network, self, context, *lessons, prior, kept, checkpoint
            ).train()
        if context.checkpoints:
            kept.remove(checkpoint)
        # Rounded as it will be stored, so that a saved model predicts exactly the same.
        return NeuralScorer(self.read, words, shape.periods, network.cpu().half().float(), shifts)

    def restore(self, state: State, label_count: int) -> NeuralScorer:
        return NeuralScorer.from_state(state, label_count, self.read, self.network)

    def decision_rules(self, labels: Labels) -> list[DecisionRule]:
        """A back-test would cost a second training, so the rule is chosen with the epoch."""
        return logit_rules(labels, tuned=False)

    def read(self, documents: Dataset, words: StringArray) -> Sequences:
        return Sequences.of(self._masked(documents), words, self.tokens, self.reads_sentences)

    def started(self, shape: Shape, tables: list[Floats], seed: int) -> Network:
        torch.manual_seed(seed)
        network = self.network(shape)
        own = [module for module in network.modules() if isinstance(module, Words)]
        for table, vectors in zip(own, tables, strict=True):
            table.start_from(vectors)
        return network

    def _masked(self, documents: Dataset) -> Dataset:
        return with_placeholders(documents) if self.placeholders else documents

    def _periods(self, dataset: Dataset, context: FitContext) -> Ints:
        if not self.domains:
            return np.zeros(len(dataset), np.int64)
        return self.domains.index_of(dataset, context.periods)

    def _embeddings(self, dataset: Dataset, periods: Ints, kept: DiskCache) -> Embeddings:
        documents = self._masked(dataset)
        source = fingerprint(documents.digest, self.fasttext, self.words)

        def keep(name: str, make: Callable[[], Floats]) -> Floats:
            key = fingerprint(source, name, None if name == "static" else periods)
            return documents.store.cached(key, lambda: kept.array(key, make))

        tokens = [documents.take(periods == period).tokens for period in range(periods[-1] + 1)]
        embeddings = Embeddings(tokens, self.fasttext, self.words, keep)
        if not embeddings.words:
            raise ChronotextError(
                f"{name_of(self)}: no word occurs {self.embedding_min_count} times. Add documents."
            )
        return embeddings

    def _lessons(
        self, dataset: Dataset, periods: Ints, words: StringArray, context: FitContext
    ) -> tuple[SequenceDataset, SequenceDataset]:
        """Those to learn from, and those that choose the epoch and the decision rule."""
        random = np.random.default_rng(context.seed)
        lessons = SequenceDataset(self.read(dataset, words), dataset.labels, periods)
        if (given := context.validation_set) is None:
            held = newest_tenth(dataset.days, periods, random)
            lessons, judges = lessons.take(~held), lessons.take(held)
        else:
            last = np.full(len(given), periods[-1])
            judges = SequenceDataset(self.read(given, words), given.labels, last)
        return lessons.of_equal_periods(random) if self.equal_periods else lessons, judges


@contextmanager
def _keeping(collection: DocumentStore, context: FitContext) -> Iterator[DiskCache]:
    """The command's folder, or else the user's cache.

    A run fits several times on one collection, so the cache is cleared when the collection goes,
    and only if no fit was interrupted.
    """
    if context.checkpoints:
        yield DiskCache(context.checkpoints)
        return

    def start() -> tuple[DiskCache, Callable[[], object]]:
        kept = DiskCache()
        return kept, weakref.finalize(collection, kept.remove_used).detach

    kept, spare = collection.cached("checkpoints", start)
    try:
        yield kept
    except BaseException:
        spare()
        raise
