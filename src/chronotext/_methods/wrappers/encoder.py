"""`encoder`: a pretrained encoder's vectors as one more block of a linear method's features."""

from dataclasses import dataclass
from functools import cached_property

from chronotext._features.dataset import Dataset
from chronotext._features.encoder import load_encoder
from chronotext._features.encoder_source import EncoderSource
from chronotext._methods.base import FitContext, Method, Scorer, Search
from chronotext._methods.registry import name_of
from chronotext._methods.wrappers.base import Wrapper
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option

# Set by hand: the vector's norm, relative to that of all the other features together.
WEIGHTS = 0.5, 1.0


@dataclass(frozen=True)
class WithEncoder(Wrapper):
    uses_network = True
    added_by = "encoder"

    name: str = ""

    def __post_init__(self) -> None:
        flag = option("encoder")
        if not self.name:
            raise ChronotextError(f"{flag}: no encoder is named. Name a model or a folder.")
        if not self.base.can_add_vectors:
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
        light, heavy = (base.with_vectors(str(self.source), weight) for weight in WEIGHTS)
        return search.best([base, light, heavy]) if search.selection_splits else light

    def fit(self, dataset: Dataset, context: FitContext) -> Scorer:
        return self.base.with_vectors(str(self.source), WEIGHTS[0]).fit(dataset, context)
