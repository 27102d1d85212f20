"""How all charts look."""

from typing import Any

import numpy as np

# Okabe and Ito's colours, which stay apart under each kind of colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#bbbbbb")
GREY = "#777777"
# A second cue, for print in black and white: each shape, and its sign in a legend.
SHAPES = (("circle", "●"), ("square", "■"), ("triangle-up", "▲"), ("diamond", "◆"),
          ("triangle-down", "▼"), ("cross", "✚"))  # fmt: skip
_VIRIDIS = ((68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37))

CONFIG: dict[str, Any] = {
    "font": "system-ui, sans-serif",
    "view": {"stroke": None},
    "axis": {
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "labelColor": "#444",
        "titleColor": "#444",
        "gridColor": "#ececec",
        "domainColor": "#aaa",
        "tickColor": "#aaa",
    },
    "axisX": {"labelAngle": 0, "labelOverlap": "greedy", "labelSeparation": 8},
    "axisY": {"labelOverlap": "greedy"},
    "axisYQuantitative": {"tickCount": 5, "domain": False, "ticks": False, "labelPadding": 6},
    "legend": {"orient": "top", "gradientThickness": 8, "titleFontWeight": "normal"},
}


def ramp(count: int) -> list[str]:
    """Colours from dark to light, for series that have an order.

    >>> ramp(2)
    ['#440154', '#fde725']
    """
    places, anchors = np.linspace(0, 1, count), np.linspace(0, 1, len(_VIRIDIS))
    channels = [np.interp(places, anchors, channel) for channel in np.transpose(_VIRIDIS)]
    return [f"#{bytes(map(round, colour)).hex()}" for colour in zip(*channels, strict=True)]
