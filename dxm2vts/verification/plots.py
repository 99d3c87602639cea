"""DET curves, and error against severity."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import ndtr, ndtri

from dxm2vts.errors import InputError
from dxm2vts.files import PathLike, atomic
from dxm2vts.verification.evaluation import Evaluation

Curves = Mapping[str, Mapping[str, Mapping[str, list[float]]]]
_COLUMNS = 5
_TICKS = np.array([0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80])


def det_plot(results: Mapping[str, Evaluation], title: str | None = None) -> Figure:
    """FR against FA on normal-deviate axes: a panel per set, and a dot at each system's FAE = FRE threshold."""
    sets = list(next(iter(results.values())).curves)
    figure = Figure((5 * len(sets), 4.8), layout="constrained")
    ticks, labels = ndtri(_TICKS / 100), [f"{tick:g}" for tick in _TICKS]
    low, high = ticks[0], ticks[-1]
    for axes, name in zip(figure.subplots(1, len(sets), squeeze=False)[0], sets, strict=True):
        lines = []
        for result in results.values():
            curve = result.curves[name]
            accepts, rejects = curve.errors(curve.thresholds_near(ndtr(np.linspace(-4.5, 4.5, 2000))))
            # Rates of 0 lie at minus infinity: draw them along the frame.
            fa, fr = ndtri([accepts / len(curve.impostor), rejects / len(curve.genuine)]).clip(low, 5)
            lines += axes.plot(fa, fr)
            point = curve.at(result.fae_eq_fre.threshold)
            axes.plot(*ndtri([point.fa, point.fr]).clip(low, high), "o", color=lines[-1].get_color(), clip_on=False)
        axes.axline((0, 0), slope=1, color="0.8", linewidth=0.8)
        axes.set_xticks(ticks, labels)
        axes.set_yticks(ticks, labels)
        axes.set(xlim=(low - 0.05, high), ylim=(low - 0.05, high), title=title or f"{name.capitalize()} set")
        axes.set(xlabel="False acceptance (%)", ylabel="False rejection (%)")
        axes.grid(alpha=0.3)
    axes.legend(lines, map(plain, results), loc="upper right", fontsize="small")
    return figure


def severity_plot(curves: Curves, retrained: Curves | None = None) -> Figure:
    """A column per distortion: HTER above and EER below, with a line per method."""
    columns = min(len(curves), _COLUMNS)
    rows = 2 * math.ceil(len(curves) / columns)
    figure = Figure((max(2.6 * columns, 6), 2.5 * rows + 0.6), layout="constrained")
    grid = figure.subplots(rows, columns, sharey=True, squeeze=False)
    for index, (distortion, methods) in enumerate(curves.items()):
        for offset, (rate, label) in enumerate((("hter", "Test HTER (%)"), ("eer", "Test EER (%)"))):
            axes = grid[index // columns * 2 + offset, index % columns]
            lines = [axes.plot(100 * np.array(rates[rate]), "o-", markersize=3)[0] for rates in methods.values()]
            for line, rates in zip(lines, retrained[distortion].values() if retrained else (), strict=False):
                axes.plot(100 * np.array(rates[rate]), "--", color=line.get_color(), linewidth=1)
            axes.set(title=distortion, xlabel="Severity", ylabel=label if index % columns == 0 else "", xticks=range(6))
            axes.grid(alpha=0.3)
    for axes in grid.flat:
        axes.set_visible(axes.has_data())
    grid[0, 0].set_ylim(bottom=0)
    labels = [*map(plain, methods), *["retrained"] * bool(retrained)]
    lines += [Line2D([], [], color="0.3", linestyle="--")] * bool(retrained)
    figure.legend(lines, labels, loc="outside lower center", ncols=max(4, 2 * columns), fontsize="small")
    return figure


def plain(label: str) -> str:
    """Keep Matplotlib from reading a name as mathematics."""
    return label.replace("$", r"\$")


def check_plot_name(path: PathLike) -> None:
    if Path(path).suffix.lower()[1:] not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"{path}: a plot's name must end in .png, .svg or .pdf")


def save_plot(figure: Figure, path: PathLike) -> None:
    check_plot_name(path)
    with atomic(path) as partial:
        figure.savefig(partial, dpi=120)
