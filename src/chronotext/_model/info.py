"""A model described for people."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from typing import Any

from chronotext._base.results import Section, Table
from chronotext._methods.registry import method_state
from chronotext._model.model import Model
from chronotext._model.records.history import History, describe_changes
from chronotext._model.records.precision import Trade

_LABELS_SHOWN = 20


@dataclass(frozen=True, repr=False)
class ModelInfo(History):
    id: str
    settings: dict[str, Any]
    label_map: dict[str, str]
    retired: list[str]
    precision: list[Trade]
    decision_rule: str
    columns: list[str]
    recent_shares: dict[str, float]
    top_terms: dict[str, list[str]]

    def records(self) -> Sequence[object]:
        return [
            {
                "label": label,
                "documents": self.labels[label],
                "recent_share": share,
                "top_terms": self.top_terms[label],
            }
            for label, share in self.recent_shares.items()
        ]

    def sections(self) -> list[Section]:
        sections = [*super().sections(), f"It predicts {self.decision_rule}."]
        if self.columns:
            sections.append(f"It was read from the columns {', '.join(self.columns)}.")
        sections += [*describe_changes(self.label_map, self.retired), f"Its id is {self.id}."]
        if self.precision:
            heads = "--min-precision", "lowest confidence", "precision", "coverage"
            note = "In the back-test. The rows that are not covered need review."
            sections.append(
                Table("Precision and coverage", heads, [*map(astuple, self.precision)], note)
            )
        rows = [
            (label, self.labels[label], share, ", ".join(self.top_terms[label]) or None)
            for label, share in self.recent_shares.items()
        ]
        columns = "label", "documents", "recent share", "top terms"
        return [*sections, Table.first(_LABELS_SHOWN, "Labels", columns, rows)]


def describe_model(model: Model, terms: int) -> ModelInfo:
    predictor = model.predictor
    return ModelInfo(
        **{field.name: getattr(model.history, field.name) for field in fields(History)},
        settings=method_state(predictor.method)["settings"],
        id=model.id,
        label_map=model.preparation.label_map,
        retired=model.preparation.retire,
        precision=model.baseline.curve.trades(),
        decision_rule=predictor.rule.describe(),
        columns=list(model.reading.column_names),
        recent_shares=dict(zip(predictor.names, predictor.prior.tolist(), strict=True)),
        top_terms={
            name: [term for term, _ in predictor.scorer.top_terms(label, terms)]
            for label, name in enumerate(predictor.names)
        },
    )
