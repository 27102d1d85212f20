"""Results that plot themselves in a notebook."""

from abc import abstractmethod

from markupsafe import Markup

from chronotext._base.results import Result, visible
from chronotext._charts.charts import Chart
from chronotext._charts.style import CONFIG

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
    keys = Markup().join(key.format(visible(name), *look) for name, *look in chart.legend())
    return Markup(
        '<figure><h3>{}</h3><div class="legend">{}</div>{}<figcaption>{}</figcaption></figure>'
    ).format(visible(chart.title), keys, drawing, visible(chart.reading))
