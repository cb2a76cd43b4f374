"""Plots, as SVG in data addresses. No user's text enters one: legends are HTML, where any script and `$` are plain."""

import base64
import io
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from simsearch.numeric.arrays import Array

PLAIN = "#8a8f98"
LEARNED = "#1f6fb2"
GUIDE = "#c5c9d0"
COLORS = ("#1f6fb2", "#e8820c", "#2a9d57", "#d23b3b", "#8b5fc7", "#8c5a44", "#e377c2", "#17b6c9", "#b0b022", "#33383f")
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "simsearch",  # the same figures give the same file
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#b8bdc5",
    "xtick.color": "#565c66",
    "ytick.color": "#565c66",
    "grid.color": "#e9ebee",
}
_CROWDED_POINTS = 200  # more are drawn smaller
_DRAWING = threading.Lock()  # matplotlib's style is global


@dataclass(frozen=True)
class Line:
    x: Sequence[float] | Array
    y: Sequence[float] | Array
    color: str
    dashed: bool = False
    dots: Sequence[float] | float = 0
    """The area of each point's marker."""
    joined: bool = True


def curves(lines: Iterable[Line], *, percent: str = "", **options: Any) -> str:
    """`percent` names the axes that show shares, as in "xy". `options` go to `Axes.set`."""
    with _DRAWING, matplotlib.style.context(["default", _STYLE]):
        axes = Figure((5.2, 3.7), layout="constrained").subplots()
        for line in lines:
            if line.dashed:
                axes.plot(line.x, line.y, "--", color=line.color, lw=1.1)
            elif line.joined:
                axes.plot(line.x, line.y, color=line.color, lw=1.9)
            if line.dots:
                axes.scatter(line.x, line.y, line.dots, line.color, zorder=3, clip_on=False)
        axes.set(axisbelow=True, **options)
        axes.grid()
        for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
            axis.set_minor_locator(NullLocator())
            axis.set_major_formatter(PercentFormatter(1) if name in percent else "{x:,g}")
        return _address(axes)


def scatter(points: Array, colors: Array, wrong: Array) -> str:
    """A map of points, of shape (rows, 2), with crosses for those that are `wrong`."""
    with _DRAWING, matplotlib.style.context(["default", _STYLE]):
        axes = Figure((5.2, 4.4), layout="constrained").subplots()
        size = 18 if len(points) > _CROWDED_POINTS else 34
        x, y = points.T
        axes.scatter(x[~wrong], y[~wrong], size, colors[~wrong].tolist(), alpha=0.75, linewidths=0)
        axes.scatter(x[wrong], y[wrong], size * 1.3, colors[wrong].tolist(), marker="x", linewidths=1.4)
        axes.set_axis_off()
        return _address(axes)


def _address(axes: Axes) -> str:
    drawn = io.BytesIO()
    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.savefig(drawn, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return f"data:image/svg+xml;base64,{base64.b64encode(drawn.getvalue()).decode()}"
