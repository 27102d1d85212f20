"""A fitted scorer with its decision rule and calibration: documents in, labels out."""

from dataclasses import dataclass

import numpy as np

from chronotext._base.arrays import Floats
from chronotext._base.results import plain
from chronotext._base.state import State, check, stored_array, stored_record
from chronotext._corpus.labels import Labels
from chronotext._methods.method import Method, Scorer
from chronotext._methods.registry import method_from_state, method_state
from chronotext._text.documents import Documents
from chronotext._validation.calibration import Calibration
from chronotext._validation.decision import Rule

_SCORES_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class Predictions:
    labels: Labels  # each document's best first
    probabilities: Floats  # documents x labels.names

    @property
    def confidence(self) -> Floats:
        """The mean chance of a document's labels; with none, the chance that none applies."""
        rows, sizes = self.labels.rows, self.labels.sizes
        sums = np.bincount(rows, self.probabilities[rows, self.labels.ids], len(sizes))
        confidence = sums / np.maximum(sizes, 1)
        confidence[sizes == 0] = (1 - self.probabilities[sizes == 0]).prod(1)
        return confidence


@dataclass(frozen=True, eq=False)
class Predictor:
    method: Method
    scorer: Scorer
    names: tuple[str, ...]
    prior: Floats
    rule: Rule
    calibration: Calibration

    def predict(self, documents: Documents) -> Predictions:
        """With probabilities. To bound memory, pass no more than `batch_size` documents."""
        scores = self.scorer.scores(documents)
        labels = self.rule.decide(scores, self.prior, self.names)
        return Predictions(labels, self.calibration.probabilities(scores, self.rule, self.prior))

    def labels(self, documents: Documents) -> Labels:
        """Without probabilities, for any number of documents."""
        parts = [
            self.rule.decide(self.scorer.scores(batch), self.prior, self.names)
            for batch in documents.batches(self.batch_size)
        ]
        return Labels.concatenate(parts)

    @property
    def batch_size(self) -> int:
        return max(_SCORES_AT_ONCE // max(len(self.names), 100), 1)

    def state(self) -> State:
        return {
            "method": method_state(self.method),
            "scorer": self.scorer.state(),
            "labels": self.names,
            "prior": self.prior,
            "rule": plain(self.rule),
            "calibration": plain(self.calibration),
        }

    @classmethod
    def from_state(cls, state: State) -> "Predictor":
        names = tuple(name.encode().decode() for name in state["labels"])
        check(0 < len(names) == len(set(names)), "labels")
        prior = stored_array(state, "prior", np.float64, len(names))
        check(((prior > 0) & (prior <= 1)).all(), "prior")
        rule = stored_record(Rule, state["rule"])
        check(0 <= rule.fewest <= rule.most and rule.fewest + rule.most > 1, "decision rule")
        check(0 <= rule.offset < 1e6, "offset")
        calibration = stored_record(Calibration, state["calibration"])
        check(len(calibration.curve) == len(Calibration.curve), "calibration")
        method = method_from_state(state["method"])
        return cls(
            method, method.restore(state["scorer"], len(names)), names, prior, rule, calibration
        )
