"""The page and the plots of a run of `track`."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from dxm2vts.reports.page import Page
from dxm2vts.reports.plots import Curve, draw_curve, legend, plain, severity_plot
from dxm2vts.tracking.moments import Lapse
from dxm2vts.tracking.results import HEADINGS, SWEPT, Tracking

_COLUMNS = 4
_TRUTHS = {
    "annotation": "Truth for {} is the annotation, moved as each clip was.",
    "own": "Truth for {} is its own result on each untouched clip, moved as the clip was. That measures how much the "
    "result changes, and not whether it was right in the studio.",
}
_TERMS = {
    "boxes": {
        "IoU": "Intersection over union: the area that the true and the found box share, over the area that they "
        "cover, inside the picture. It is 1 for the same box, and 0 for a lost face.",
        "Success": "The share of frames whose IoU is 0.5 or more. The success curve gives that share at every "
        "threshold, and the area under it is the mean IoU.",
    },
    "points": {
        "Normalised error": "The mean distance of the points from the truth, over the distance between the eyes (in "
        "an unknown layout, the true points' diagonal), in frames where the face is not lost.",
        "Failures": "The share of frames whose normalised error is over 0.1, or in which the face is lost.",
        "Jitter": "How far a point's offset from the truth moves from one frame to the next, in the same unit.",
    },
}
_TERMS_OF_ALL = {
    "Frames lost": "Those in which the tracker gave nothing, or a box that does not touch the true one.",
    "Time to recover": "The mean time from the first lost frame to the next that is not lost. A loss that lasts to "
    "the clip's end is counted as never recovered instead.",
    "No truth": "Frames that are blanked, or whose face is not marked or has left the picture. They are left out.",
}


def save_report(tracking: Tracking, folder: Path, title: str) -> None:
    """`report.html`, and its plots as files beside it."""
    page, terms = Page(folder, title, tracking.sentence()), dict[str, str]()
    scenes = "Each was put before a new background." if tracking.has_backgrounds else "They kept their own backdrops."
    page.text(f"{tracking.extent()} {scenes}")
    for truth, text in _TRUTHS.items():
        if names := [name for name, result in tracking.trackers.items() if result.truth == truth]:
            page.text(text.format(", and for ".join(names)))
    page.heading("Whole recipes")
    for rows in tracking.recipe_tables().values():
        page.table(rows)
    page.picture("success", success_plot(tracking), "The share of frames that pass each threshold, for each recipe")
    if tracking.examples:
        text = "Each clip keeps its background at every level. Bands are 95% intervals."
        page.severities(text, against_severity(tracking), tracking.severity_tables(), tracking.examples)
    page.heading("The worst moments", "The truth is green and the result magenta. Frames count from 0.")
    for name, result in tracking.trackers.items():
        page.text(f"{name}: under {tracking.sweep.main}, and then under each other recipe and distortion.")
        page.gallery((lapse.picture, _caption(lapse, result.kind)) for lapse in result.worst_moments)
        terms |= _TERMS[result.kind]
    page.listing("Clips that were skipped", list(tracking.skipped.values()))
    page.listing("Notes", tracking.notes)
    page.save(terms | _TERMS_OF_ALL, tracking.sweep)


def success_plot(tracking: Tracking) -> Figure:
    """A panel for each tracker, with a curve for each recipe."""
    columns = min(len(tracking.trackers), _COLUMNS)
    rows = -(-len(tracking.trackers) // columns)
    figure, lines = Figure((max(4.5 * columns, 6), 3.6 * rows + 0.6), layout="constrained"), {}
    for place, (name, result) in enumerate(tracking.trackers.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        for colour, recipe in enumerate(tracking.recipes_of(result), -(result.truth != "own")):
            own = result[recipe]["success_curve"]
            curve = Curve(own["shares"], own["intervals"], colour % 10, dashed=colour < 0)
            lines[recipe] = draw_curve(axes, own["thresholds"], curve, 100)
        limit = "IoU of at least" if result.kind == "boxes" else "Normalised error of at most"
        axes.set(title=plain(name), xlabel=limit, ylabel="Frames (%)", ylim=(0, 102), xlim=(0, own["thresholds"][-1]))
        axes.set_xticks(own["thresholds"][::5])
        axes.grid(alpha=0.3)
    legend(figure, lines)
    return figure


def against_severity(tracking: Tracking) -> Figure:
    def curves(distortion: str, measure: str, results: Mapping) -> dict[str, Curve]:
        return {
            name: Curve(result.curve(distortion, measure), result.curve(distortion, f"{measure}_interval"), colour)
            for colour, (name, result) in enumerate(tracking.trackers.items())
            if name in results
        }

    return severity_plot(
        {
            HEADINGS[measure]: {name: curves(name, measure, results) for name in tracking.sweep.distortions}
            for kind, results in tracking.of_kind()
            for measure in SWEPT[kind]
        }
    )


def _caption(lapse: Lapse, kind: str) -> str:
    score = "no face found" if lapse.score is None else f"{'IoU' if kind == 'boxes' else 'error'} {lapse.score:.2f}"
    return f"{lapse.condition}: {lapse.clip}, frame {lapse.frame}: {score}"
