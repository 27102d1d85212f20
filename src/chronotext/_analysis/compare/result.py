"""What a comparison found, for people and for other tools."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from chronotext._analysis.compare.candidates import title_of
from chronotext._evaluation.metrics import METRICS
from chronotext._evaluation.scores import Scores, unseen_sentences
from chronotext._evaluation.significance import LEVEL, Difference
from chronotext._utils.messages import pluralise
from chronotext._utils.results import Result, Section, Table, cell_text
from chronotext._utils.serialisation import json_keys


@json_keys(
    "method",
    "embedding",
    "chosen",
    "score",
    "low",
    "high",
    "by_seed",
    "seed_deviation",
    "seconds",
    "versus",
    "gain",
)
@dataclass(frozen=True)
class MethodScores(Scores):
    """Scores and `seconds` are means over the seeds. `score` is that of the chosen metric."""

    method: str
    embedding: str | None
    chosen: str
    score: float
    low: float
    high: float
    by_seed: list[float]
    seed_deviation: float | None
    seconds: float
    versus: Difference | None  # None for the method that the others are set against
    gain: Difference | None  # over the same method with the first of the embeddings

    @property
    def title(self) -> str:
        return title_of(self.method, self.embedding)

    def flat(self) -> dict[str, object]:
        row: dict[str, Any] = {"method": self.method} | asdict(self)
        versus, gain = row.pop("versus"), row.pop("gain")
        for name in Difference.__dataclass_fields__:
            row[f"versus_{name}"] = versus and versus[name]
        del row["by_seed"]
        return row | {"gain": gain and gain["difference"]}


@json_keys(
    "metric",
    "best",
    "against",
    "seeds",
    "train_periods",
    "test_period",
    "train_documents",
    "development_documents",
    "test_documents",
    "unseen_labels",
    "majority",
    "embedding_seconds",
    "results",
)
@dataclass(frozen=True, repr=False)
class Comparison(Result):
    metric: str
    best: str
    against: str
    seeds: list[int]
    train_periods: list[str]
    test_period: str
    train_documents: int
    development_documents: int
    test_documents: int
    unseen_labels: list[str]
    majority: Scores  # of always giving the commonest training label
    embedding_seconds: float
    results: list[MethodScores]

    def records(self) -> Sequence[object]:
        return [result.flat() for result in self.results]

    def sections(self) -> list[Section]:
        return [
            f"Trained on {self.train_documents:,} documents of {', '.join(self.train_periods)}, "
            f"and tested on {self.test_documents:,} of {self.test_period}.",
            f"The other {self.development_documents:,} of that period went to every method alike, "
            "to stop training and choose settings; no weights were fitted on them.",
            *unseen_sentences(self.unseen_labels),
            self._scores(),
            *([self._differences()] if len(self.results) > 1 else []),
            *([self._gains()] if any(result.gain for result in self.results) else []),
        ]

    def to_markdown(self) -> str:
        """The sentences and tables, for a README or a paper's appendix."""
        return "\n\n".join(map(_as_markdown, self.sections()))

    def _scores(self) -> Table:
        others = [metric for metric in METRICS if metric != self.metric]
        several = len(self.seeds) > 1

        def row(name: str, scores: Scores, span: str, spread: object, took: object) -> list[object]:
            rest = [getattr(scores, metric) for metric in others]
            return [name, getattr(scores, self.metric), span, *[spread] * several, *rest, took]

        rows = [
            row(r.title, r, f"{r.low:.3f} to {r.high:.3f}", r.seed_deviation, round(r.seconds))
            for r in self.results
        ]
        rows.append(row("majority label", self.majority, "", None, None))
        columns = "method", METRICS[self.metric], "interval", *["seed s.d."] * several
        note = f"Intervals are {100 * LEVEL:.0f} %, from resampling the test documents."
        if shared := round(self.embedding_seconds):
            note += f" The shared embeddings took {pluralise(shared, 'more second')}."
        title = f"Means of {len(self.seeds)} seeds" if several else "Scores"
        return Table(title, (*columns, *(METRICS[m] for m in others), "seconds"), rows, note)

    def _differences(self) -> Table:
        rows = [
            (result.title, d.difference, f"{d.low:+.3f} to {d.high:+.3f}", d.verdict, d.t, d.p)
            for result in self.results
            if (d := result.versus)
        ]
        return Table(
            f"Against {self.against}{', the best' if self.against == self.best else ''}",
            ("method", "difference", "interval", "verdict", "t", "p"),
            rows,
            "The verdict is the paired bootstrap's. t and p are Huang and Paul's test on 50 "
            "resamples, which overstates certainty.",
        )

    def _gains(self) -> Table:
        gains = {(r.method, r.embedding or ""): r.gain for r in self.results if r.gain}
        methods, kinds = (list(dict.fromkeys(names)) for names in zip(*gains, strict=True))
        rows = [[method, *(_points(gains[method, k]) for k in kinds)] for method in methods]
        first = next(result.embedding for result in self.results if result.embedding)
        title = f"Gain over {first} embeddings, in points of {METRICS[self.metric]}"
        return Table(title, ("method", *kinds), rows, "* The paired interval leaves out zero.")


def _points(gain: Difference) -> str:
    return f"{100 * gain.difference:+.1f}{'' if gain.verdict == 'tied' else ' *'}"


def _as_markdown(section: Section) -> str:
    def text(value: object) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~]", r"\\\g<0>", cell_text(value))

    if isinstance(section, str):
        return text(section)
    rule = ["---:" if section.is_numeric(i) else "---" for i in range(len(section.columns))]
    rows = [map(text, section.columns), rule, *(map(text, row) for row in section.rows)]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"**{text(section.title)}**\n\n{grid}\n\n{text(section.note)}".strip()
