"""Training from start to end: stages, early stopping and checkpoints."""

import io
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, optim

from chronotext._evaluation.decision import logit_rules
from chronotext._evaluation.metrics import ConfusionCounts
from chronotext._methods.base import FitContext
from chronotext._methods.neural.epochs import Epochs
from chronotext._methods.neural.lessons import SequenceDataset, label_loss
from chronotext._methods.neural.network import Network
from chronotext._methods.neural.settings import Settings
from chronotext._utils.arrays import Floats
from chronotext._utils.cache import DiskCache
from chronotext._utils.progress import note, task

_SECONDS_BETWEEN_CHECKPOINTS = 10


@dataclass
class _Progress:
    """With the weights and the optimisers, all that resuming needs."""

    stage: int = 0
    epoch: int = 0
    stale: int = 0  # epochs since the score or the loss last improved
    best_score: float = -math.inf
    best_loss: float = math.inf
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    best_rule: int = 0


@dataclass
class Trainer:
    name: str
    network: Network
    settings: Settings
    context: FitContext
    lessons: SequenceDataset
    judges: SequenceDataset  # they choose the epoch and the decision rule
    prior: Floats
    kept: DiskCache
    checkpoint: str

    def __post_init__(self) -> None:
        self._rules = logit_rules(self.lessons.labels, self.settings.tune_rule)
        self._progress, self._saved_at = _Progress(), time.monotonic()

    def train(self) -> Floats:
        """Gives the decision rule, as what to add to each label's log-odds."""
        optimiser_states = self._resume()
        while (stage := self._progress.stage) < self.network.stages:
            lessons = self.lessons.take(self.network.begin(stage, self.lessons.periods))
            epochs = Epochs(self.network, self.settings, self.context.seed, stage)
            for optimiser, state in zip(epochs.optimisers, optimiser_states, strict=False):
                optimiser.load_state_dict(state)
            self._until_stale(epochs, lessons)
            is_last = stage + 1 == self.network.stages
            # Judges taken from the training data are its newest part: too precious to leave out.
            if is_last and len(self.judges) and self.context.validation_set is None:
                epochs.run(self.judges, self.settings.epochs, f"{self.name}, the newest documents")
            self._progress = _Progress(stage + 1, best_rule=self._progress.best_rule)
            optimiser_states = []
            self._save([])
        rule = self._rules[self._progress.best_rule]
        return rule.label_offsets(self.prior) - np.float32(rule.threshold)

    def _until_stale(self, epochs: Epochs, lessons: SequenceDataset) -> None:
        """Leaves the network with its best weights."""
        progress, most, stages = self._progress, self.settings.epochs, self.network.stages
        name = f"{self.name}, period {progress.stage + 1} of {stages}" if stages > 1 else self.name
        with task(f"{name}, unless it stops early", most - progress.epoch) as advance:
            while progress.epoch < most and progress.stale < (self.settings.patience or math.inf):
                epochs.run(lessons, progress.epoch, f"{name}, epoch {progress.epoch + 1}")
                progress.epoch += 1
                if len(self.judges):
                    self._judge()
                if time.monotonic() - self._saved_at >= _SECONDS_BETWEEN_CHECKPOINTS:
                    self._save(epochs.optimisers)
                advance(1)
        if progress.best_weights:
            self.network.load_state_dict(progress.best_weights)

    def _judge(self) -> None:
        progress, truth = self._progress, self.judges.labels
        odds = self.network.odds(self.judges.sequences)
        names, metric = self.lessons.labels.names, self.context.metric
        by_rule = (rule.apply(odds, self.prior, names) for rule in self._rules)
        scores = np.nan_to_num(
            [ConfusionCounts.from_labels(truth, p).score(metric) for p in by_rule]
        )
        score, loss = float(scores.max()), float(label_loss(torch.from_numpy(odds), truth))
        # Early on the score can sit at the majority's, while the loss shows that learning goes on.
        improved = score > progress.best_score or loss < progress.best_loss
        progress.stale = 0 if improved else progress.stale + 1
        progress.best_loss = min(loss, progress.best_loss)
        if (improved and score >= progress.best_score) or not self.settings.patience:
            progress.best_score, progress.best_rule = score, int(scores.argmax())
            progress.best_weights = {k: v.clone() for k, v in self.network.state_dict().items()}

    def _save(self, optimisers: Sequence[optim.Optimizer]) -> None:
        states, buffer = [each.state_dict() for each in optimisers], io.BytesIO()
        torch.save((vars(self._progress), self.network.state_dict(), states), buffer)
        self.kept.write(self.checkpoint, buffer.getvalue())
        self._saved_at = time.monotonic()

    def _resume(self) -> list[dict[str, Any]]:
        """Gives the optimisers' states."""
        if not (content := self.kept.read(self.checkpoint)):
            return []
        progress, weights, states = torch.load(io.BytesIO(content), "cpu", weights_only=True)
        self._progress = _Progress(**progress)
        self.network.load_state_dict(weights)
        note(f"Resuming {self.name} from a checkpoint.")
        return list(states)
