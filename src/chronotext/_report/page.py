"""The shell of a page: opening sentences, then parts made of sentences, tables and charts."""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from chronotext._utils.charts import VEGA_CONFIG, Chart, html_figure
from chronotext._utils.files import StrPath, atomic_write
from chronotext._utils.messages import escape_controls
from chronotext._utils.results import Table, cell_text
from chronotext._version import __version__


@dataclass(frozen=True)
class Gallery:
    """Small charts, side by side."""

    title: str
    reading: str
    charts: Sequence[Chart]


@dataclass(frozen=True)
class Chooser:
    """A menu, and the items of the option that is chosen in it."""

    prompt: str
    options: Mapping[str, Sequence["Item"]]


Item = str | Table | Chart | Gallery | Chooser


@dataclass(frozen=True)
class Part:
    heading: str
    items: Sequence[Item]


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    lead: Sequence[str]
    parts: Sequence[Part]

    def to_html(self) -> str:
        template = _templates().get_template("page.html")
        return template.render(page=self, vega=_vega(), config=VEGA_CONFIG, version=__version__)

    def save(self, path: StrPath) -> None:
        html = self.to_html().encode()
        with atomic_write(path) as file:
            file.write(html)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("chronotext._report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "text": escape_controls,
        "cell": cell_text,
        "figure": _figure,
        "packed": _packed,
    }
    templates.tests["kind"] = lambda item, name: type(item).__name__ == name
    return templates


@cache
def _vega() -> Markup:
    import vl_convert

    return Markup(vl_convert.javascript_bundle())  # type: ignore[call-arg]


def _figure(chart: Chart) -> Markup:
    spec = chart.spec()
    # In single quotes, the many double ones of JSON need no escape.
    safe = json.dumps(spec, separators=(",", ":")).translate(
        {ord(sign): f"\\u{ord(sign):04x}" for sign in "'&<>"}
    )
    drawing = Markup("<div class='chart' style='min-height: {}px' data-spec='{}'></div>")
    return html_figure(chart, drawing.format(spec["height"], Markup(safe)))


def _packed(chooser: Chooser) -> str:
    """The markup of each option. Hundreds of them would fill megabytes, but they are much alike."""
    template = _templates().get_template("items.html")
    options = [template.render(items=items) for items in chooser.options.values()]
    return base64.b64encode(gzip.compress(json.dumps(options).encode(), 6, mtime=0)).decode()
