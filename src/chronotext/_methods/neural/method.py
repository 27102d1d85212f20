"""What the neural methods share: from examples, by way of embeddings, to a trained network."""

import weakref
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from chronotext._base.arrays import Floats, Ints
from chronotext._base.errors import ChronotextError
from chronotext._base.state import State
from chronotext._corpus.labels import Labels
from chronotext._embeddings.embeddings import FEWEST_TOKENS, Embeddings, Kind
from chronotext._methods.domains import Domains
from chronotext._methods.examples import Examples
from chronotext._methods.kept import Kept, fingerprint
from chronotext._methods.method import Context, Method
from chronotext._methods.neural.devices import choose_device, using_torch
from chronotext._methods.neural.inputs import Sequences
from chronotext._methods.neural.layers import Words
from chronotext._methods.neural.lessons import Lessons, newest_tenth
from chronotext._methods.neural.network import Network, Shape
from chronotext._methods.neural.scorer import NeuralScorer
from chronotext._methods.neural.settings import Settings
from chronotext._methods.neural.trainer import Trainer
from chronotext._methods.odds import odds_rules
from chronotext._methods.registry import name_of
from chronotext._text.documents import Collection, Documents
from chronotext._text.placeholders import with_placeholders
from chronotext._text.strings import Strings
from chronotext._validation.decision import Rule, recent_prior


@dataclass(frozen=True)
class NeuralMethod(Settings, Method):
    most_folds: ClassVar[int] = 1
    adapts: ClassVar[bool] = False  # whether the network learns from the documents' periods
    reads_sentences: ClassVar[bool] = False

    @abstractmethod
    def network(self, shape: Shape) -> Network: ...

    @property
    def kind(self) -> Kind:
        return "static"

    @property
    def domains(self) -> Domains | None:
        if not (self.adapts or self.equal_periods):
            return None
        return Domains(tokens=0 if self.kind == "static" else FEWEST_TOKENS)

    def tables(self, embeddings: Embeddings) -> list[Floats]:
        """What the network's tables of words start from, in their order."""
        return [embeddings.general(self.kind)]

    def check(self, examples: Examples, context: Context) -> None:
        choose_device(context.device)
        if self.domains:
            self.domains.check(examples.documents, context.periods, name_of(self))

    def prepare(self, examples: Examples, context: Context) -> None:
        """Train the embeddings, which other methods and seeds may share."""
        with _keeping(examples.documents.collection, context) as kept:
            self.tables(self._embeddings(examples, self._periods(examples, context), kept))

    def fit(self, examples: Examples, context: Context) -> NeuralScorer:
        device, periods = choose_device(context.device), self._periods(examples, context)
        with _keeping(examples.documents.collection, context) as kept, using_torch(device):
            embeddings = self._embeddings(examples, periods, kept)
            words, labels = Strings.of(embeddings.words), examples.labels
            shape = Shape(len(words), len(labels.names), int(periods[-1]) + 1)
            network = self.started(shape, self.tables(embeddings), context.seed).to(device)
            circumstances = context.development, context.metric, context.seed, device.type
            checkpoint = fingerprint(self, examples, periods, *circumstances)
            lessons = self._lessons(examples, periods, words, context)
            name, prior = name_of(self), recent_prior(labels, examples.days)
            shifts = Trainer(
                name, network, self, context, *lessons, prior, kept, checkpoint
            ).train()
        if context.checkpoints:
            kept.remove(checkpoint)
        # Rounded as it will be stored, so that a saved model predicts exactly the same.
        return NeuralScorer(self.read, words, shape.periods, network.cpu().half().float(), shifts)

    def restore(self, state: State, label_count: int) -> NeuralScorer:
        return NeuralScorer.from_state(state, label_count, self.read, self.network)

    def rules(self, labels: Labels) -> list[Rule]:
        """A back-test would cost a second training, so the rule is chosen with the epoch."""
        return odds_rules(labels, tuned=False)

    def read(self, documents: Documents, words: Strings) -> Sequences:
        return Sequences.of(self._masked(documents), words, self.tokens, self.reads_sentences)

    def started(self, shape: Shape, tables: list[Floats], seed: int) -> Network:
        torch.manual_seed(seed)
        network = self.network(shape)
        own = [module for module in network.modules() if isinstance(module, Words)]
        for table, vectors in zip(own, tables, strict=True):
            table.start_from(vectors)
        return network

    def _masked(self, documents: Documents) -> Documents:
        return with_placeholders(documents) if self.placeholders else documents

    def _periods(self, examples: Examples, context: Context) -> Ints:
        if not self.domains:
            return np.zeros(len(examples), np.int64)
        return self.domains.of(examples.documents, context.periods)

    def _embeddings(self, examples: Examples, periods: Ints, kept: Kept) -> Embeddings:
        documents = self._masked(examples.documents)
        source = fingerprint(documents, self.fasttext, self.words)

        def keep(name: str, make: Callable[[], Floats]) -> Floats:
            key = fingerprint(source, name, None if name == "static" else periods)
            return documents.collection.derived(key, lambda: kept.array(key, make))

        tokens = [documents.take(periods == period).tokens for period in range(periods[-1] + 1)]
        embeddings = Embeddings(tokens, self.fasttext, self.words, keep)
        if not embeddings.words:
            raise ChronotextError(
                f"{name_of(self)}: no word occurs {self.embedding_min_count} times. Add documents."
            )
        return embeddings

    def _lessons(
        self, examples: Examples, periods: Ints, words: Strings, context: Context
    ) -> tuple[Lessons, Lessons]:
        """Those to learn from, and those that choose the epoch and the decision rule."""
        random = np.random.default_rng(context.seed)
        lessons = Lessons(self.read(examples.documents, words), examples.labels, periods)
        if (given := context.development) is None:
            held = newest_tenth(examples.days, periods, random)
            lessons, judges = lessons.take(~held), lessons.take(held)
        else:
            last = np.full(len(given), periods[-1])
            judges = Lessons(self.read(given.documents, words), given.labels, last)
        return lessons.of_equal_periods(random) if self.equal_periods else lessons, judges


@contextmanager
def _keeping(collection: Collection, context: Context) -> Iterator[Kept]:
    """The command's folder, or else the user's cache.

    A run fits several times on one collection, so the cache is cleared when the collection goes,
    and only if no fit was interrupted.
    """
    if context.checkpoints:
        yield Kept(context.checkpoints)
        return

    def start() -> tuple[Kept, Callable[[], object]]:
        kept = Kept()
        return kept, weakref.finalize(collection, kept.remove_used).detach

    kept, spare = collection.derived("checkpoints", start)
    try:
        yield kept
    except BaseException:
        spare()
        raise
