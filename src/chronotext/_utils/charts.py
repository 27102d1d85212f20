"""The kinds of chart. Each gives a Vega-Lite specification, in which NaN and None are gaps.

Users' text is only ever a value in the data, never a field's name or part of an expression.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import cycle
from typing import Any

from markupsafe import Markup

from chronotext._utils.chart_style import COLOURS, CONFIG, GREY, SHAPES, ramp
from chronotext._utils.messages import escape_controls
from chronotext._utils.results import Result

Values = Iterable[float | None]
Spec = dict[str, Any]
Key = tuple[str, str, str]  # in a legend: a name, its colour and its sign

SHUFFLED = "dates shuffled"
_MOST_CELLS_WITH_NUMBERS = 13


@dataclass(frozen=True)
class Chart(ABC):
    title: str
    reading: str  # a line on how to read it
    _: KW_ONLY
    x_title: str = ""
    y_title: str = ""
    number_format: str = ".2f"  # in the notation of d3-format

    @abstractmethod
    def spec(self) -> Spec:
        """All but the width, which is for the place where it is shown to say."""

    def legend(self) -> list[Key]:
        return []

    def _named_axis(self, field: str, names: Sequence[str], title: str) -> Spec:
        scale = {"domain": list(names)}
        return {"field": field, "type": "ordinal", "scale": scale, "title": title or None}

    def _value_axis(self, title: str, **more: Any) -> Spec:
        axis = {"title": title or None, "format": "~%" if "%" in self.number_format else ",~f"}
        return {"field": "value", "type": "quantitative", "axis": axis, **more}

    def _tooltip(self, *fields: tuple[str, str]) -> list[Spec]:
        value = {"field": "value", "type": "quantitative", "format": self.number_format}
        return [*({"field": field, "title": title or "period"} for field, title in fields), value]


@dataclass(frozen=True)
class Lines(Chart):
    x: Sequence[str]
    series: Mapping[str, Values]
    floor: Values | None = None  # a grey, dashed line to judge the others by
    floor_name: str = SHUFFLED
    band: tuple[Values, Values] | None = None  # a grey range, from low to high
    band_name: str = SHUFFLED
    from_zero: bool = False
    height: int = 240

    def legend(self) -> list[Key]:
        looks = zip(self.series, cycle(COLOURS), cycle(sign for _, sign in SHAPES))
        floor = [] if self.floor is None else [(self.floor_name, GREY, "╌╌")]
        band = [] if self.band is None else [(self.band_name, "#dddddd", "█")]
        return [*(key for key in looks if key[0]), *floor, *band]

    def spec(self) -> Spec:
        y = self._value_axis(self.y_title, scale={"zero": self.from_zero})
        layers = []
        if self.band is not None:
            ends = zip(self.x, *map(_numbers, self.band), strict=True)
            rows = [{"x": x, "value": low, "high": high} for x, low, high in ends]
            area = {"type": "area", "color": "#dddddd", "opacity": 0.7}
            layers.append(_layer(rows, area, y=y, y2={"field": "high"}))
        if self.floor is not None:
            dashed = {"type": "line", "color": GREY, "strokeDash": [5, 4], "strokeWidth": 1.5}
            layers.append(_layer(_rows(self.x, self.floor_name, self.floor), dashed, y=y))
        looks = zip(self.series.items(), cycle(COLOURS), cycle(SHAPES))
        tooltip = self._tooltip(("name", "series"), ("x", self.x_title))
        for (name, values), colour, (shape, _) in looks:
            point = {"color": colour, "shape": shape, "size": min(45, 900 // len(self.x))}
            line = {"type": "line", "color": colour, "point": point}
            layers.append(_layer(_rows(self.x, name, values), line, y=y, tooltip=tooltip))
        x = self._named_axis("x", self.x, self.x_title)
        return {"height": self.height, "encoding": {"x": x}, "layer": layers}


@dataclass(frozen=True)
class Stack(Chart):
    """Stacked columns, the first series lowest."""

    x: Sequence[str]
    series: Mapping[str, Values]
    ordered: bool = False  # the first is then grey, and the others go from dark to light

    def legend(self) -> list[Key]:
        colours = [COLOURS[-1], *ramp(len(self.series) - 1)] if self.ordered else cycle(COLOURS)
        return [(name, colour, "■") for name, colour in zip(self.series, colours, strict=False)]

    def spec(self) -> Spec:
        rows = [
            {**row, "colour": colour, "order": order}
            for order, (name, colour, _) in enumerate(self.legend())
            for row in _rows(self.x, name, self.series[name])
            if row["value"]
        ]
        return {"height": 260} | _layer(
            rows,
            {"type": "bar", "stroke": "white", "strokeWidth": 0.5},
            x=self._named_axis("x", self.x, self.x_title),
            y=self._value_axis(self.y_title, scale={"nice": False}),
            color={"field": "colour", "type": "nominal", "scale": None},
            order={"field": "order", "type": "quantitative"},
            tooltip=self._tooltip(("name", "series"), ("x", self.x_title)),
        )


@dataclass(frozen=True)
class Heat(Chart):
    x: Sequence[str]
    y: Sequence[str]
    values: Iterable[Values]  # a row for each of y
    value_title: str

    def spec(self) -> Spec:
        named = zip(self.y, self.values, strict=True)
        rows = [row for pair in named for row in _rows(self.x, *pair) if row["value"] is not None]
        known = [row["value"] for row in rows] or [0]
        legend = {"title": self.value_title}
        colour = {"field": "value", "type": "quantitative", "scale": {"scheme": "blues"}}
        tooltip = self._tooltip(("name", self.y_title or "row"), ("x", self.x_title or "column"))
        cells = {"color": colour | {"legend": legend}, "tooltip": tooltip}
        layers: list[Spec] = [{"mark": {"type": "rect", "stroke": "white"}, "encoding": cells}]
        if len(self.x) <= _MOST_CELLS_WITH_NUMBERS:
            dark = f"datum.value > {0.4 * min(known) + 0.6 * max(known)}"
            numbers = {
                "text": {"field": "value", "format": self.number_format},
                "color": {"condition": {"test": dark, "value": "white"}, "value": "#111"},
            }
            letters = len(format(max(known), self.number_format)) * len(self.x)
            size = {"expr": f"min(12, 1.6 * width / {letters})"}
            layers.append({"mark": {"type": "text", "fontSize": size}, "encoding": numbers})
        axes = {
            "x": self._named_axis("x", self.x, self.x_title),
            "y": self._named_axis("name", self.y, self.y_title),
        }
        height = min(90 + 26 * len(self.y), 480)
        return {"height": height, "data": {"values": rows}, "encoding": axes, "layer": layers}


@dataclass(frozen=True)
class Bars(Chart):
    """A bar for each name, from left to right."""

    values: Mapping[str, float]
    floor: Values | None = None  # a mark on each bar to judge it by
    floor_name: str = SHUFFLED

    def legend(self) -> list[Key]:
        return [] if self.floor is None else [(self.floor_name, "#222222", "┃")]

    def spec(self) -> Spec:
        names, x = list(self.values), self._value_axis(self.x_title)
        bar = {"type": "bar", "color": COLOURS[0], "height": {"band": 0.7}}
        tooltip = self._tooltip(("x", "name"))
        layers = [_layer(_rows(names, "", self.values.values()), bar, x=x, tooltip=tooltip)]
        if self.floor is not None:
            tick = {"type": "tick", "color": "#222222", "thickness": 2}
            layers.append(_layer(_rows(names, "", self.floor), tick, x=x))
        y = self._named_axis("x", names, self.y_title)
        return {"height": 50 + 34 * len(names), "encoding": {"y": y}, "layer": layers}


def _layer(rows: list[Spec], mark: Spec, **encoding: Any) -> Spec:
    return {"data": {"values": rows}, "mark": mark, "encoding": encoding}


def _rows(xs: Sequence[str], name: str, values: Values) -> list[Spec]:
    return [{"x": x, "name": name, "value": v} for x, v in zip(xs, _numbers(values), strict=True)]


def _numbers(values: Values) -> list[float | None]:
    return [None if v is None or not math.isfinite(v) else float(f"{v:.5g}") for v in values]


_NOTEBOOK_WIDTH = 560


class Charted(Result):
    @abstractmethod
    def charts(self) -> list[Chart]:
        """What a notebook draws below the sections."""

    def _repr_html_(self) -> str:
        figures = (figure(chart, as_svg(chart)) for chart in self.charts())
        return super()._repr_html_() + "".join(figures)


def as_svg(chart: Chart) -> Markup:
    """A still picture, which needs no script and so survives in a saved notebook."""
    import vl_convert

    spec = {**chart.spec(), "width": _NOTEBOOK_WIDTH, "config": CONFIG}
    return Markup(vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]))


def figure(chart: Chart, drawing: Markup) -> Markup:
    """The `drawing` with the chart's title, its legend, and the line on how to read it."""
    key = Markup(
        '<span style="display: inline-block"><span style="color: {1}">{2}</span> {0}&ensp;</span> '
    )
    keys = Markup().join(key.format(escape_controls(name), *look) for name, *look in chart.legend())
    return Markup(
        '<figure><h3>{}</h3><div class="legend">{}</div>{}<figcaption>{}</figcaption></figure>'
    ).format(escape_controls(chart.title), keys, drawing, escape_controls(chart.reading))
