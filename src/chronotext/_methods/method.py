"""The seam between a way of learning and everything that uses one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from chronotext._base.arrays import Floats, Ints
from chronotext._base.errors import ChronotextError
from chronotext._base.state import State
from chronotext._corpus.labels import Labels
from chronotext._corpus.periods import PeriodRule
from chronotext._methods.examples import Examples
from chronotext._text.documents import Documents
from chronotext._validation.decision import Rule
from chronotext._validation.folds import Horizon

if TYPE_CHECKING:
    from chronotext._methods.trials import Trials

Terms = list[tuple[str, float]]


@dataclass(frozen=True)
class Context:
    """What a run tells every method alike."""

    metric: str
    seed: int = 0
    horizon: Horizon = field(default_factory=Horizon)
    periods: PeriodRule = field(default_factory=PeriodRule)
    # May stop training and choose settings, but never fit weights. Numbered like the examples.
    development: Examples | None = None
    unlabelled: Documents | None = None
    device: str | None = None
    checkpoints: Path | None = None  # a folder for work that an interrupted run can resume


class Scorer(ABC):
    """A fitted method. Labels are numbered as in the examples that it was fitted on."""

    @abstractmethod
    def scores(self, documents: Documents) -> Floats:
        """Documents x labels in float32; a row of NaN for a document with no known word."""

    @abstractmethod
    def state(self) -> State:
        """All that `Method.restore` needs, and no training text."""

    def compact(self) -> "Scorer":
        """The scorer for keeping: small, and scoring exactly as it will after being stored."""
        return self

    def explain(self, documents: Documents, labels: Labels, count: int) -> list[Terms]:
        """For each document, the `count` terms that spoke most for its `labels`."""
        raise ChronotextError("--explain: this model has no term weights. Use a linear method.")

    def top_terms(self, label: int, count: int) -> Terms:
        """The terms that speak most for `label`, if the method has such."""
        return []


class Updater(ABC):
    """Changes a method's scorer without the documents that it was fitted on."""

    @abstractmethod
    def regroup(self, scorer: Scorer, targets: Ints, label_count: int) -> Scorer:
        """With label `i` as label `targets[i]`, or gone where that is -1. Others are new."""

    @abstractmethod
    def update(self, scorer: Scorer, examples: Examples, context: Context) -> Scorer:
        """A scorer that has also learned `examples`, whose labels are numbered like its own."""


@dataclass(frozen=True)
class Method(ABC):
    """A frozen dataclass whose fields are its settings, each open to `--set key=value`."""

    # The most folds that a forecast may spend on it. Slow methods lower this.
    most_folds: ClassVar[int] = 5

    @abstractmethod
    def fit(self, examples: Examples, context: Context) -> Scorer:
        """Must learn from nothing but `examples`, whatever else their collection holds."""

    @abstractmethod
    def restore(self, state: State, label_count: int) -> Scorer:
        """The scorer whose `state()` this was. Raises ValueError, KeyError or TypeError if not."""

    def check(self, examples: Examples, context: Context) -> None:  # noqa: B027
        """Refuse, before any long work, what cannot succeed."""

    def choose(self, trials: "Trials") -> "Method":
        """The method to fit in place of this one, which may have left choices to a back-test."""
        return self

    def updater(self) -> Updater | None:
        """None if the method must train again to learn more."""
        return None

    def rules(self, labels: Labels) -> list[Rule]:
        """The decision rules to choose from by back-test, the safest first."""
        return Rule.candidates(labels)
