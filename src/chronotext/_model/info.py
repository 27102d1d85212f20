"""A model described for people."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from typing import Any

from chronotext._evaluation.routing import OperatingPoint
from chronotext._methods.registry import method_state
from chronotext._model.history import History, describe_changes
from chronotext._model.model import Model
from chronotext._utils.results import Section, Table
from chronotext._utils.serialisation import json_keys

_LABELS_SHOWN = 20


@json_keys(
    "id",
    "settings",
    "label_map",
    "retired",
    "precision",
    "decision_rule",
    "columns",
    "recent_shares",
    "top_terms",
)
@dataclass(frozen=True, repr=False)
class ModelInfo(History):
    id: str
    settings: dict[str, Any]
    label_map: dict[str, str]
    retired: list[str]
    precision: list[OperatingPoint]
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
    return ModelInfo(
        **{field.name: getattr(model.history, field.name) for field in fields(History)},
        settings=method_state(model.method)["settings"],
        id=model.id,
        label_map=model.config.label_map.renamed,
        retired=model.config.label_map.retired,
        precision=model.reference.precision_curve.operating_points(),
        decision_rule=model.rule.describe(),
        columns=list(model.read_options.column_names),
        recent_shares=dict(zip(model.labels, model.prior.tolist(), strict=True)),
        top_terms={
            name: [term for term, _ in model.scorer.top_terms(label, terms)]
            for label, name in enumerate(model.labels)
        },
    )
