"""The training loop: stages, epochs, early stopping and checkpoints."""

import io
import math
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, optim

from chronotext._base.arrays import Floats
from chronotext._base.errors import ChronotextError
from chronotext._execution.jobs import stop_if_cancelled
from chronotext._execution.progress import note, task
from chronotext._methods.kept import Kept
from chronotext._methods.neural.devices import has_bfloat16
from chronotext._methods.neural.lessons import Lessons, label_loss
from chronotext._methods.neural.network import Network
from chronotext._methods.neural.optimisers import make_optimisers
from chronotext._methods.neural.settings import Settings
from chronotext._methods.odds import odds_rules
from chronotext._validation.outcome import Outcome, score_rules

_SECONDS_BETWEEN_CHECKPOINTS = 10


@dataclass
class Progress:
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
    network: Network
    settings: Settings
    name: str
    metric: str
    prior: Floats
    seed: int
    kept: Kept
    checkpoint: str

    def __post_init__(self) -> None:
        self.progress = Progress()
        self.optimisers: list[optim.Optimizer] = []
        self._saved_at = time.monotonic()

    def train(self, lessons: Lessons, judges: Lessons, learn_from_judges: bool) -> Floats:
        """Gives what to add to each label's log-odds for the rule that suited `judges` best."""
        resumed = self._resume()
        for stage in range(min(self.progress.stage, self.network.stages - 1), self.network.stages):
            own = lessons.take(self.network.begin(stage, lessons.periods))
            if stage < self.progress.stage:
                break
            if stage > self.progress.stage:
                self.progress = Progress(stage)
            self._start_optimisers(resumed)
            resumed = []
            self._train_stage(own, judges)
        if self.progress.stage < self.network.stages:
            if learn_from_judges and len(judges):
                self.epoch(judges, self.settings.epochs, f"{self.name}, the newest documents")
            self.progress = Progress(self.network.stages, best_rule=self.progress.best_rule)
            self.optimisers = []
            self._save()
        rule = odds_rules(lessons.labels, self.settings.tune_rule)[self.progress.best_rule]
        return rule.shifts(self.prior) - np.float32(rule.threshold)

    def epoch(self, lessons: Lessons, number: int, description: str) -> None:
        """Seeded afresh, so that a resumed run goes on exactly as an unbroken one."""
        network, device = self.network, self.network.device
        random = np.random.default_rng([self.seed, self.progress.stage, number])
        torch.manual_seed(int(random.integers(2**62)))
        batches = lessons.sequences.shuffled(self.settings.batch_size, random)
        halved = self.settings.bfloat16 and has_bfloat16(device)
        network.train()
        with task(description, len(batches)) as advance:
            for index, rows in enumerate(batches):
                stop_if_cancelled()
                batch = lessons.sequences.batch(rows, device)
                periods = torch.from_numpy(lessons.periods[rows]).to(device)
                progress = (number + index / len(batches)) / self.settings.epochs
                with torch.autocast("cpu", torch.bfloat16, enabled=halved):
                    odds, other_loss = network.in_training(batch, periods, progress)
                loss = label_loss(odds.float(), lessons.labels.take(rows)) + other_loss
                loss.backward()  # type: ignore[no-untyped-call]
                for optimiser in self.optimisers:
                    optimiser.step()
                    optimiser.zero_grad()
                network.constrain()
                advance(1)
        if not loss.isfinite():
            raise ChronotextError(f"{self.name}: training diverged. Lower --set learning_rate.")

    def _train_stage(self, lessons: Lessons, judges: Lessons) -> None:
        progress, most, stages = self.progress, self.settings.epochs, self.network.stages
        name = f"{self.name}, period {progress.stage + 1} of {stages}" if stages > 1 else self.name
        while progress.epoch < most and progress.stale < (self.settings.patience or math.inf):
            self.epoch(
                lessons, progress.epoch, f"{name}, epoch {progress.epoch + 1} of up to {most}"
            )
            progress.epoch += 1
            if len(judges):
                self._judge(judges, lessons)
            if time.monotonic() - self._saved_at >= _SECONDS_BETWEEN_CHECKPOINTS:
                self._save()
        if progress.best_weights:
            self.network.load_state_dict(progress.best_weights)

    def _judge(self, judges: Lessons, lessons: Lessons) -> None:
        progress, odds = self.progress, self.network.odds(judges.sequences)
        outcome = Outcome(lessons.labels.names, self.prior, odds, judges.labels)
        scores = score_rules(
            outcome, odds_rules(lessons.labels, self.settings.tune_rule), self.metric
        )
        score, loss = float(scores.max()), float(label_loss(torch.from_numpy(odds), judges.labels))
        # Early on the score can sit at the majority's, while the loss shows that learning goes on.
        improved = score > progress.best_score or loss < progress.best_loss
        progress.stale = 0 if improved else progress.stale + 1
        progress.best_loss = min(loss, progress.best_loss)
        tied = score == progress.best_score and improved
        if score > progress.best_score or tied or not self.settings.patience:
            progress.best_score, progress.best_rule = score, int(scores.argmax())
            progress.best_weights = {k: v.clone() for k, v in self.network.state_dict().items()}

    def _start_optimisers(self, states: list[dict[str, Any]]) -> None:
        settings = self.settings
        self.optimisers = make_optimisers(self.network, settings.optimiser, settings.learning_rate)
        for optimiser, state in zip(self.optimisers, states, strict=False):
            optimiser.load_state_dict(state)

    def _save(self) -> None:
        optimisers, buffer = [each.state_dict() for each in self.optimisers], io.BytesIO()
        torch.save((vars(self.progress), self.network.state_dict(), optimisers), buffer)
        self.kept.write(self.checkpoint, buffer.getvalue())
        self._saved_at = time.monotonic()

    def _resume(self) -> list[dict[str, Any]]:
        """Gives the optimisers' states."""
        if not (content := self.kept.read(self.checkpoint)):
            return []
        progress, weights, optimisers = torch.load(io.BytesIO(content), "cpu", weights_only=True)
        self.progress = Progress(**progress)
        self.network.load_state_dict(weights)
        note(f"Resuming {self.name} from a checkpoint.")
        return list(optimisers)
