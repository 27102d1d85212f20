"""Passes over the training documents."""

import numpy as np
import torch

from chronotext._methods.neural.devices import has_bfloat16
from chronotext._methods.neural.lessons import SequenceDataset, label_loss
from chronotext._methods.neural.network import Network
from chronotext._methods.neural.optimisers import make_optimisers
from chronotext._methods.neural.settings import Settings
from chronotext._utils.errors import ChronotextError
from chronotext._utils.memory import retaining_memory
from chronotext._utils.parallel import raise_if_cancelled
from chronotext._utils.progress import task


class Epochs:
    """Those of one stage. They train the weights that are not frozen when it begins."""

    def __init__(self, network: Network, settings: Settings, seed: int, stage: int) -> None:
        self.network, self.settings, self.seeds = network, settings, (seed, stage)
        self.optimisers = make_optimisers(network, settings.optimiser, settings.learning_rate)

    def run(self, lessons: SequenceDataset, number: int, description: str) -> None:
        """Seeded afresh, so that a resumed run goes on exactly as an unbroken one."""
        network, device = self.network, self.network.device
        random = np.random.default_rng([*self.seeds, number])
        torch.manual_seed(int(random.integers(2**62)))
        batches = lessons.sequences.shuffled(self.settings.batch_size, random)
        halved = self.settings.bfloat16 and has_bfloat16(device)
        network.train()
        with task(description, len(batches)) as advance, retaining_memory():
            for index, rows in enumerate(batches):
                raise_if_cancelled()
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
            raise ChronotextError(f"{description}: training diverged. Lower --set learning_rate.")
