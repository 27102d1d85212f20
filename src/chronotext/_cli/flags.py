"""Arguments and groups of flags that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chronotext._utils.errors import ChronotextError

if TYPE_CHECKING:
    from chronotext._data.corpus import Corpus
    from chronotext._model.config import TrainConfig


ModelArgument = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A file that train wrote.", readable=False)
]
TableOutput = Annotated[
    str,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="A .csv, .tsv, .jsonl, .parquet or .xlsx file. Default: standard output.",
        show_default=False,
    ),
]


def flag(panel: str, metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


MetricFlag = Annotated[
    str | None,
    flag(
        "Method",
        "NAME",
        "accuracy, micro_f1, macro_f1 or weighted_f1. "
        "Default: weighted_f1, or micro_f1 for several labels.",
    ),
]


ClusterFlag = Annotated[
    str | None,
    flag("General", "ADDRESS", "Work on Dask: a scheduler such as tcp://host:8786, or local."),
]


MinPrecisionFlag = Annotated[
    float | None,
    typer.Option(
        metavar="SHARE", help="Add needs_review, so that the other rows are this precise."
    ),
]


@dataclass(frozen=True)
class RangeFlags:
    since: Annotated[str | None, flag("Time", "DATE", "Use no document before this.")] = None
    until: Annotated[str | None, flag("Time", "DATE", "Use no document after this.")] = None

    def apply(self, corpus: "Corpus") -> "Corpus":
        return corpus.between(self.since, self.until)


@dataclass(frozen=True)
class PeriodFlags:
    period: Annotated[
        str | None, flag("Time", "LENGTH", "year, quarter, month, week, 5y, ... Default: to suit.")
    ] = None
    boundaries: Annotated[
        str | None, flag("Time", "DATES", "Where periods begin, such as 1971,1986,2001.")
    ] = None


@dataclass(frozen=True)
class LabelFlags:
    label_map: Annotated[
        str | None,
        flag("Labels", "FILE", "Rename or merge labels: an old and a new one in each row."),
    ] = None
    retire: Annotated[
        list[str] | None, flag("Labels", "LABEL", "Never give this label again. Repeatable.")
    ] = None


@dataclass(frozen=True)
class FittingFlags(LabelFlags, PeriodFlags):
    """What any command that fits models takes, whichever methods it fits."""

    settings: Annotated[
        list[str] | None, flag("Method", "KEY=VALUE", "Change a method's setting.", "--set")
    ] = None
    metric: MetricFlag = None
    seed: Annotated[int, flag("Method", "N", "Fixes all that is random.")] = 0
    device: Annotated[
        str | None, flag("Method", "NAME", "For neural methods: cpu, cuda, ... Default: the best.")
    ] = None
    encoder: Annotated[
        str | None,
        flag("Method", "NAME", "Add a pretrained encoder's vectors: a hub's model, or a folder."),
    ] = None
    gap: Annotated[
        str | None, flag("Time", "LENGTH", "How long labels take to arrive, such as 18m.")
    ] = None
    stars: Annotated[
        bool, flag("Method", "", "Turn ratings into negative, neutral (3) and positive.", "--stars")
    ] = False
    min_tokens: Annotated[int, flag("Method", "N", "Leave out documents that are shorter.")] = 0

    def to_config(self, **changes: Any) -> "TrainConfig":
        from chronotext._model.config import TrainConfig

        options: dict[str, Any] = (
            vars(self) | {"settings": self.parsed_settings() or None} | changes
        )
        options.pop("per_period", None)
        return TrainConfig.from_options(**options)

    def parsed_settings(self) -> dict[str, str]:
        pairs = [setting.partition("=") for setting in self.settings or ()]
        for key, equals, _ in pairs:
            if not equals:
                raise ChronotextError(f'--set: "{key}" has no value. Write it like --set c=0.3.')
        return {key.strip(): value.strip() for key, _, value in pairs}


@dataclass(frozen=True)
class PlanFlags(FittingFlags):
    method: Annotated[str, flag("Method", "NAME", "auto, plain, layered, ...")] = "auto"
    effort: Annotated[
        str | None, flag("Method", "LEVEL", "How widely auto searches: quick, normal or thorough.")
    ] = None
    horizon: Annotated[
        str | None,
        flag(
            "Time",
            "LENGTH",
            "What the forecast covers: a time such as 6m, or a number of documents. "
            "Default: a quarter as many as were trained on.",
        ),
    ] = None
    meta: Annotated[
        list[str] | None,
        flag("Method", "COL", "Blend in a classifier on this metadata column. Repeatable."),
    ] = None
