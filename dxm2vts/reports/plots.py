"""Curves with their intervals, and figures as files."""

import io
import math
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from dxm2vts.errors import InputError
from dxm2vts.files import PathLike, atomic
from dxm2vts.reports.intervals import Interval
from dxm2vts.reports.sweep import amounts_of, unit_of

_COLUMNS = 5


class Curve(NamedTuple):
    values: Sequence[float | None]
    intervals: Sequence[Interval | None] | None = None
    colour: int = 0  # its place in Matplotlib's cycle
    dashed: bool = False


def draw_curve(axes: Axes, x: Any, curve: Curve, scale: float = 1, marker: str = "") -> Any:
    """The line, over its intervals as a band."""
    colour = f"C{curve.colour}"
    if curve.intervals and any(curve.intervals):
        low, high = scale * np.array([ends or (None, None) for ends in curve.intervals], float).T
        axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
    return axes.plot(
        x, scale * np.array(curve.values, float), marker + ("--" if curve.dashed else "-"), color=colour, markersize=3
    )[0]


def severity_plot(panels: Mapping[str, Mapping[str, Mapping[str, Curve]]]) -> Figure:
    """From curves over levels 0 to 5 by measure, distortion and system. A measure that ends in (%) is a fraction."""
    distortions = list(next(iter(panels.values())))
    columns = min(len(distortions), _COLUMNS)
    rows = len(panels) * math.ceil(len(distortions) / columns)
    figure, lines = Figure((max(2.7 * columns, 6), 2.6 * rows + 0.5), layout="constrained"), {}
    for offset, (measure, curves) in enumerate(panels.items()):
        first = None
        for index, distortion in enumerate(distortions):
            row, column = divmod(index, columns)
            axes = figure.add_subplot(rows, columns, (row * len(panels) + offset) * columns + column + 1, sharey=first)
            first = first or axes
            for name, curve in curves[distortion].items():
                lines[name] = draw_curve(axes, range(6), curve, 100 if measure.endswith("(%)") else 1, "o")
            axes.set_xticks(range(6), amounts_of(distortion), fontsize="x-small")
            axes.set_xlabel(textwrap.fill(unit_of(distortion), 36), fontsize="small")
            axes.set_title(distortion, y=1)  # Given a place, it is not measured at every step of the layout.
            axes.set(ylabel="" if column else measure)
            axes.grid(alpha=0.3)
        axes.set_ylim(0, max(axes.get_ylim()[1], measure.endswith("(%)")))
    legend(figure, lines)
    return figure


def legend(figure: Figure, lines: Mapping[str, Any]) -> None:
    columns = max(2, int(figure.get_figwidth() / 2))
    figure.legend(lines.values(), map(plain, lines), loc="outside lower center", ncols=columns, fontsize="small")


def plain(label: str) -> str:
    """Keep Matplotlib from reading a name as mathematics, or as a line to hide."""
    return " " * label.startswith("_") + label.replace("$", r"\$").encode(errors="replace").decode()


def as_png(figure: Figure) -> bytes:
    figure.savefig(file := io.BytesIO(), format="png", dpi=100, pil_kwargs={"compress_level": 3})
    return file.getvalue()


def save_plot(figure: Figure, path: PathLike) -> None:
    if Path(path).suffix.lower()[1:] not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"{path}: a plot's name must end in .png, .svg or .pdf")
    with atomic(path) as partial:
        figure.savefig(partial, dpi=120)
