import math
from xml.etree import ElementTree

import pytest

from chronotext._utils.charts import BarChart, Heatmap, LineChart, StackedChart, html_figure, to_svg

MARKUP = "<script>a.b['c']</script>"
X, VALUES = ["a", "b", MARKUP, "d", "e"], [1, 2, math.nan, 4, 5]


def marks(chart, kind):
    groups = ElementTree.fromstring(to_svg(chart)).iter()
    return [p for g in groups if f"mark-{kind} role-mark" in g.get("class", "") for p in g]


def test_a_missing_value_breaks_a_line():
    [line] = marks(LineChart("", "", X, {"one": VALUES}), "line")
    assert line.get("d").count("M") == 2


@pytest.mark.parametrize(
    "chart",
    [
        StackedChart(MARKUP, MARKUP, X, {MARKUP: VALUES}),
        Heatmap(MARKUP, MARKUP, X, [MARKUP], [VALUES], MARKUP),
        BarChart(MARKUP, MARKUP, dict(zip(X, VALUES, strict=True))),
    ],
)
def test_a_missing_value_is_not_drawn_and_markup_stays_text(chart):
    assert len(marks(chart, "rect")) == 4
    assert "<script" not in html_figure(chart, to_svg(chart))
