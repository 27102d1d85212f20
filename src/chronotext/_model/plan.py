"""What the user asked of a training run, in the words of the command line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from chronotext._base.errors import ChronotextError
from chronotext._base.results import plain
from chronotext._corpus.corpus import Corpus
from chronotext._corpus.label_checks import check_labels
from chronotext._corpus.periods import PeriodRule
from chronotext._methods.examples import Examples
from chronotext._methods.method import Context, Method
from chronotext._methods.registry import make_method
from chronotext._model.preparation import Preparation
from chronotext._text.documents import Documents
from chronotext._validation.folds import Horizon
from chronotext._validation.metrics import choose_metric


@dataclass(frozen=True)
class Plan:
    method: str = "auto"
    settings: Mapping[str, object] | None = None
    metric: str | None = None
    horizon: str | int | None = None
    gap: str | None = None
    period: str | None = None
    boundaries: str | Sequence[object] | None = None
    seed: int = 0
    device: str | None = None
    encoder: str | None = None
    meta: str | Sequence[str] | None = None
    unlabelled: Corpus | None = None
    preparation: Preparation = field(default_factory=Preparation)

    def __post_init__(self) -> None:
        """A slip in an option is refused before any data is read."""
        if not (str(self.seed).isdecimal() and self.seed < 2**32):
            raise ChronotextError(f"--seed: {self.seed} is no seed. Pass 0 to {2**32 - 1}.")
        self.make_method()
        self.context(multi_label=False)

    @classmethod
    def parameter_names(cls) -> set[str]:
        """The fields that are also arguments of `Classifier`, and that a model file keeps."""
        return {each.name for each in fields(cls)} - {"device", "unlabelled", "preparation"}

    def parameters(self) -> dict[str, Any]:
        return {name: plain(getattr(self, name)) for name in sorted(self.parameter_names())}

    @property
    def meta_columns(self) -> Sequence[str]:
        return [self.meta] if isinstance(self.meta, str) else self.meta or []

    def make_method(self) -> Method:
        method = make_method(self.method, self.settings)
        if self.encoder is not None:
            method = make_method("encoder", {"base": method, "name": self.encoder})
        if self.unlabelled is not None:
            method = make_method("unlabelled", {"base": method})
        if self.meta:
            method = make_method("meta", {"base": method, "columns": self.meta_columns})
        return method

    def context(self, multi_label: bool) -> Context:
        return Context(
            metric=choose_metric(self.metric, multi_label),
            seed=int(self.seed),
            horizon=Horizon.parse(self.horizon, self.gap),
            periods=PeriodRule.parse(self.period, self.boundaries),
            unlabelled=None if self.unlabelled is None else Documents.of_corpus(self.unlabelled),
            device=self.device,
        )

    def set_up(self, corpus: Corpus) -> tuple[Examples, Context]:
        label_columns = {name.casefold() for name in corpus.reading.label_names}
        if leaks := [name for name in self.meta_columns if name.casefold() in label_columns]:
            raise ChronotextError(f'--meta: "{leaks[0]}" holds the labels. Name another column.')
        self.preparation.warn_of_strangers(corpus.label_sets.names)
        corpus = self.preparation.select(self.preparation.relabel(corpus))
        check_labels(corpus)
        return Examples.of(corpus), self.context(corpus.label_sets.multi_label)
