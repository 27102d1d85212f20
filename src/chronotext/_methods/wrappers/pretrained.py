"""`pretrained`: the best use of a pretrained model that fits a time limit, judged by back-test."""

import math
import time
from dataclasses import dataclass, field

from chronotext._features.dataset import Dataset
from chronotext._features.encoder import load_encoder
from chronotext._features.encoder_choice import Choice, encoders_for
from chronotext._methods.auto import Auto
from chronotext._methods.base import FitContext, Method, Scorer, Search
from chronotext._methods.finetune.method import Finetune, require_finetune
from chronotext._methods.registry import describe_method, name_of
from chronotext._methods.time_budget import TimePlanner, linear_seconds, parse_time_limit
from chronotext._methods.wrappers.base import Wrapper
from chronotext._methods.wrappers.blend import WEIGHTS, WithFinetune
from chronotext._methods.wrappers.encoder import WithEncoder
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option
from chronotext._utils.progress import note
from chronotext._utils.serialisation import State

DEFAULT_TIME_LIMIT = "30m"
# Set by hand. Frozen vectors may take this share of the time, or all of it if nothing else fits.
_FROZEN_SHARE = 0.4


@dataclass(frozen=True)
class Pretrained(Wrapper):
    uses_network = True
    quantises = True
    has_time_limit = True
    encoder_setting = "encoder"
    added_by = "pretrained"

    base: Method = field(default_factory=Auto)
    encoder: str = ""  # by default, chosen by the language, the size and the machine's speed
    time_limit: str = DEFAULT_TIME_LIMIT

    def __post_init__(self) -> None:
        parse_time_limit(self.time_limit)
        if not self.base.can_add_vectors:
            raise ChronotextError(
                f"{option('pretrained')}: chooses the method itself, and cannot build on "
                f"{name_of(self.base)}. Drop {option('method')}."
            )

    def scores_per_document(self, label_count: int) -> int:
        return label_count

    def validate(self, dataset: Dataset, context: FitContext) -> None:
        require_finetune(option("pretrained"))
        super().validate(dataset, context)

    def tune(self, search: Search) -> Method:
        deadline = time.monotonic() + parse_time_limit(self.time_limit)
        planner = TimePlanner(search, self._encoders(search.dataset))
        needed = planner.least_seconds() + 2 * linear_seconds(search.dataset)
        if (shortfall := needed - (deadline - time.monotonic())) > 0:
            minutes = math.ceil(1.2 * (parse_time_limit(self.time_limit) + shortfall) / 60)
            raise ChronotextError(
                f"{option('time_limit')}: {self.time_limit} is too short for any pretrained model "
                f"on these documents and this machine. Pass {minutes}m or more."
            )

        started = time.monotonic()
        linear = self.base.tune(search)
        # Trying the vectors and the blends, and the last fit, take about as long again.
        deadline -= time.monotonic() - started
        left = deadline - time.monotonic()
        encoder = planner.frozen_encoder(_FROZEN_SHARE * left)
        if encoder is None and planner.finetune(left) is None:
            encoder = planner.frozen_encoder(left)
        if encoder is not None:
            note(f"Trying the frozen vectors of {encoder}.")
            linear = WithEncoder(linear, encoder).tune(search)
        load_encoder.cache_clear()

        if (network := planner.finetune(deadline - time.monotonic())) is None:
            note(f"Fine-tuning is not tried: it would overrun {option('time_limit')}.")
            return linear
        note(f"Trying {describe_method(network)}.")
        search.keep_newest_folds(network.max_folds)
        network = network.tune(search)
        best = choose_blend(search, linear, network)
        search.keep_newest_folds(best.max_folds)
        return best

    def fit(self, dataset: Dataset, context: FitContext) -> Scorer:
        """Fit the usual winner, for a caller that has no back-test to choose by."""
        return self._untuned.fit(dataset, context)

    def restore(self, state: State, label_count: int) -> Scorer:
        return self._untuned.restore(state, label_count)

    @property
    def _untuned(self) -> Method:
        return WithFinetune(self.base, Finetune(self.encoder))

    def _encoders(self, dataset: Dataset) -> tuple[Choice, ...]:
        return (Choice(self.encoder),) if self.encoder else encoders_for(dataset)


def choose_blend(search: Search, linear: Method, network: Method) -> Method:
    """Return the best of two tuned methods and their blends.

    The mean of two good models is seldom worse than either, so the blend wins unless it is clearly
    worse. If the network is clearly weaker than the linear method, the blend must clearly win.
    """
    even, *uneven = (WithFinetune(linear, network, weight) for weight in WEIGHTS)
    splits = search.forecast_splits
    gain, error = search.gain(network, linear, splits) if splits else (0.0, 0.0)
    best = search.best([linear, even], min_z=1.0 if gain < -error else -1.0)
    return search.best([best, *uneven, network])
