"""DET curves."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtr, ndtri

from dxm2vts.reports.plots import plain
from dxm2vts.verification.evaluation import Evaluation

_TICKS = np.array([0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80])


def det_plot(results: Mapping[str, Evaluation], title: str | None = None) -> Figure:
    """FR against FA on normal-deviate axes: a panel per set, and a dot at each system's FAE = FRE threshold.

    On the test set, the dot has the intervals of both rates.
    """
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
            if name == "test" and (ends := result.fae_eq_fre.test_intervals):
                for arm in ((ends["fa"], [point.fr] * 2), ([point.fa] * 2, ends["fr"])):
                    axes.plot(*ndtri(arm).clip(low, high), color=lines[-1].get_color(), linewidth=4, alpha=0.3)
        axes.axline((0, 0), slope=1, color="0.8", linewidth=0.8)
        axes.set_xticks(ticks, labels)
        axes.set_yticks(ticks, labels)
        axes.set(xlim=(low - 0.05, high), ylim=(low - 0.05, high), title=title or f"{name.capitalize()} set")
        axes.set(xlabel="False acceptance (%)", ylabel="False rejection (%)")
        axes.grid(alpha=0.3)
    axes.legend(lines, map(plain, results), loc="upper right", fontsize="small")
    return figure
