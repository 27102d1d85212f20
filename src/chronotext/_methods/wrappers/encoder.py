"""`encoder`: a pretrained encoder's vectors as one more block of a linear method's features."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from chronotext._features.blocks import parse_features
from chronotext._features.dataset import Dataset
from chronotext._features.encoder import load_encoder
from chronotext._features.encoder_source import EncoderSource
from chronotext._methods.base import FitContext, Method, Scorer, Search
from chronotext._methods.plain import Plain
from chronotext._methods.registry import name_of
from chronotext._methods.wrappers.base import Wrapper
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option

# Set by hand: the vector's norm, relative to that of all the other features together.
_LIGHT_WEIGHT, _HEAVY_WEIGHT = 0.5, 1.0


@dataclass(frozen=True)
class WithEncoder(Wrapper):
    uses_network = True

    name: str = ""

    def __post_init__(self) -> None:
        flag = option("encoder")
        if not self.name:
            raise ChronotextError(f"{flag}: no encoder is named. Name a model or a folder.")
        if not isinstance(self.base, Plain):
            raise ChronotextError(
                f"{flag}: {name_of(self.base)} cannot use one. "
                "Pass auto, plain, layered or finetune."
            )

    @cached_property
    def source(self) -> EncoderSource:
        return EncoderSource.fetch(self.name)

    def validate(self, dataset: Dataset, context: FitContext) -> None:
        super().validate(dataset, context)
        load_encoder(self.source)

    def tune(self, search: Search) -> Method:
        base = self.base.tune(search)
        light = self.with_vectors(base)
        if not search.selection_splits:
            return light
        best = search.best([base, light])
        return search.best([best, self.with_vectors(base, _HEAVY_WEIGHT)])

    def fit(self, dataset: Dataset, context: FitContext) -> Scorer:
        return self.with_vectors(self.base).fit(dataset, context)

    def with_vectors(self, base: Method, weight: float = _LIGHT_WEIGHT) -> Method:
        """Return `base` with the vectors as one more block of its features."""
        assert isinstance(base, Plain)
        other_norm = math.hypot(*(group.weight for group in parse_features(base.features)))
        features = f"{base.features},encoder:{self.source}*{weight * other_norm:.2g}"
        # Rows keep unit norm, which shrinks the other features. A higher cost makes up for that.
        return replace(base, features=features, c=round(base.c * (1 + weight**2), 3))
