"""A trained model: all that its file holds. `Classifier` dresses it for scikit-learn."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from chronotext._base.arrays import Ints
from chronotext._base.files import AnyPath
from chronotext._base.results import plain
from chronotext._base.state import State, check, stored_array, stored_record
from chronotext._corpus.corpus import Corpus
from chronotext._corpus.days import date_of
from chronotext._corpus.read import read_corpus
from chronotext._corpus.reading import Reading
from chronotext._methods.examples import Examples
from chronotext._methods.method import Context
from chronotext._methods.predictor import Predictor
from chronotext._methods.registry import describe_method
from chronotext._methods.training import Trained, train
from chronotext._model import storage
from chronotext._model.batch import fingerprints
from chronotext._model.coding import Coding
from chronotext._model.plan import Plan
from chronotext._model.preparation import Preparation
from chronotext._model.records.baseline import Baseline
from chronotext._model.records.history import History
from chronotext._model.records.lexicon import Lexicon
from chronotext._validation.metrics import METRICS
from chronotext._version import __version__


@dataclass(frozen=True, eq=False)
class Model:
    predictor: Predictor
    history: History
    reading: Reading
    preparation: Preparation
    # The arguments of the `Classifier` that would train this model again.
    parameters: dict[str, Any]
    baseline: Baseline
    lexicon: Lexicon
    seen: Ints  # the sorted fingerprints of the rows that it has learned from
    coding: Coding = field(default_factory=Coding)

    @classmethod
    def train(cls, corpus: Corpus, plan: Plan) -> "Model":
        examples, context = plan.set_up(corpus)
        trained = train(plan.make_method(), examples, context)
        lexicon, seen = Lexicon.of(examples.documents), fingerprints(corpus)[corpus.labelled]
        return cls.of(trained, plan, examples, context, corpus.reading, lexicon, seen)

    @classmethod
    def of(
        cls, trained: Trained, plan: Plan, examples: Examples, context: Context, reading: Reading,
        lexicon: Lexicon, seen: Ints,
    ) -> "Model":  # fmt: skip
        labels = examples.labels
        history = History(
            method=plan.method,
            chosen=describe_method(trained.predictor.method),
            metric=context.metric,
            documents=len(examples),
            labels=dict(zip(labels.names, labels.counts().tolist(), strict=True)),
            multi_label=labels.multi_label,
            first_date=date_of(examples.days[0]) if examples.dated else None,
            last_date=date_of(examples.days[-1]) if examples.dated else None,
            forecast=trained.forecast,
            why_no_forecast=trained.why_no_forecast,
            trials=trained.trials,
            seed=context.seed,
            version=__version__,
            updates=[],
        )
        return cls(
            trained.predictor,
            history,
            reading,
            plan.preparation,
            plan.parameters(),
            Baseline.of(trained.predictor, trained.outcomes),
            lexicon,
            np.sort(seen),
        )

    @cached_property
    def id(self) -> str:
        """Short, and the same whenever the same rows were learned in the same steps."""
        steps = [self.parameters, plain(self.preparation), [u.parent for u in self.history.updates]]
        told = json.dumps([*steps, self.history.version], sort_keys=True).encode()
        return hashlib.sha256(told + self.seen.astype("<i8").tobytes()).hexdigest()[:12]

    @cached_property
    def digest(self) -> str:
        """Of all that its file holds."""
        return hashlib.sha256(storage.encode(self.state())).hexdigest()

    def read(self, source: Any, reading: Reading | None = None) -> Corpus:
        """Later data, read and labelled as the training data was."""
        return self.preparation.relabel(read_corpus(source, reading or Reading(), self.reading))

    def save(self, path: AnyPath) -> None:
        storage.write_state(path, self.state())

    @classmethod
    def load(cls, path: AnyPath) -> "Model":
        return storage.read_state(path, cls.from_state)

    def state(self) -> State:
        return {
            "predictor": self.predictor.state(),
            "history": plain(self.history),
            "reading": self.reading.to_dict(),
            "preparation": plain(self.preparation),
            "parameters": self.parameters,
            "baseline": self.baseline.state(),
            "lexicon": self.lexicon.state(),
            "seen": self.seen,
            "coding": plain(self.coding),
        }

    @classmethod
    def from_state(cls, state: State) -> "Model":
        predictor = Predictor.from_state(state["predictor"])
        history = stored_record(History, state["history"])
        forecast_metric = (history.forecast or history).metric
        check(forecast_metric == history.metric and history.metric in METRICS, "metric")
        check(history.labels.keys() >= set(predictor.names), "label counts")
        coding = stored_record(Coding, state["coding"])
        check(
            coding.columns(predictor.names).max() < len(coding.classes(predictor.names)), "labels"
        )
        check(Plan.parameter_names() >= state["parameters"].keys(), "parameters")
        return cls(
            predictor,
            history,
            Reading.from_dict(state["reading"]),
            stored_record(Preparation, state["preparation"]),
            state["parameters"],
            Baseline.from_state(state["baseline"], len(predictor.names)),
            Lexicon.from_state(state["lexicon"]),
            stored_array(state, "seen", np.int64, None),
            coding,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (storage.encode(self.state()),)


def _unpickle(content: bytes) -> Model:
    return storage.decode(content, "the pickled model", Model.from_state)
