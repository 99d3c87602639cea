"""The files that a run of `verify` leaves: scores, plots and a page."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from torch import Tensor

from dxm2vts.files import PathLike
from dxm2vts.media import write_image
from dxm2vts.reports.page import Page
from dxm2vts.reports.plots import Curve, severity_plot
from dxm2vts.reports.sheet import contact_sheet
from dxm2vts.reports.text import percent
from dxm2vts.verification.comparison import STARRED, Comparison
from dxm2vts.verification.experiment import FACES_SHOWN, Experiment
from dxm2vts.verification.plots import det_plot
from dxm2vts.verification.robustness import Robustness

_TERMS = {
    "Claim": "A picture, and whom it is said to show. A client's claim is true, and an impostor's false. It is "
    "accepted if its score reaches the threshold.",
    "Evaluation and test set": "The threshold is fixed where FA equals FR on the evaluation set (FAE = FRE), and "
    "errors are counted on the test set.",
    "FA or FAR, and FR": "The share of impostors' claims accepted, and that of clients' claims rejected.",
    "HTER": "Half total error rate: the mean of FA and FR at the fixed threshold.",
    "EER": "Equal error rate: FA and FR where they are equal on the set itself.",
    "TAR at FAR": "The highest share of clients' claims that can be accepted while FA is at most the given rate.",
    "AUC": "The area under the curve of TAR against FAR: the chance that a client's claim outscores an impostor's.",
    "Rank-1": "The share of clients' test pictures that score higher for their own client than for any other.",
    "DET curve": "FR against FA as the threshold moves; lower is better. The dot is the fixed threshold.",
}
_OF_PAIRS = {
    "Evaluation and test set": "Both are the list of pairs: the threshold is fixed on them as they are, and the test "
    "damascenes the second picture of each.",
    "Accuracy": "The share of pairs decided rightly, each fold of the list at the best threshold for the other folds; "
    "the mean and deviation over folds.",
}


def save_comparison(comparison: Comparison, folder: PathLike) -> None:
    """`<method>/evaluation.txt` and `test.txt` in Bob's four columns."""
    for part, systems in (("evaluation", comparison.evaluation), ("test", comparison.test)):
        for name, scores in systems.items():
            scores.save(Path(folder, name, f"{part}.txt"))


def save_registered_faces(experiment: Experiment, folder: PathLike) -> None:
    """`faces.png`: some studio test faces as each method gets them, to check the registration by eye."""
    write_image(Path(folder, "faces.png"), _sheet(experiment.faces()))


def save_report(
    result: Comparison | Robustness,
    folder: PathLike,
    title: str = "Face verification",
    faces: Mapping[str, Tensor] | None = None,
) -> Path:
    """Write the scores, the plots and `report.html`, and give that page's path.

    `faces`, from `Experiment.faces`, are shown in a report of the studio; a `Robustness` has its damascened ones.

    >>> save_report(experiment.run(), "results", faces=experiment.faces())
    """
    folder, robustness = Path(folder), result if isinstance(result, Robustness) else None
    comparison = result.studio_trained.damascened if isinstance(result, Robustness) else result
    save_comparison(comparison, folder)
    page = Page(folder, title, robustness.sentence() if robustness else _sentence(comparison))
    if robustness:
        _add_damascened(page, robustness, folder)
    page.heading("Recognition" + " after damascening" * bool(robustness))
    page.table(rows := comparison.recognition_table())
    page.text(*[STARRED] * any(cell.endswith("*") for row in rows for cell in row[1:]))
    page.picture("det", det_plot(comparison.results), "DET curves of each method")
    page.verbatim(str(comparison), "The tables of the ICPR 2000 contest")
    if comparison.groups:
        page.heading(
            "By group",
            "Each row has the claims to be one of the group's people, at the threshold that all share. FA within "
            "counts only impostors of the same group. A dash means that there are no such claims.",
        )
        page.table(comparison.group_table())
    if faces := robustness.faces if robustness else faces:
        when = "after damascening" if robustness else "in the studio"
        page.heading("Registered faces", f"Test faces {when}, as each method gets them.")
        page.picture("faces", _sheet(faces), f"Faces as registered {when}")
    if robustness:
        _add_checks(page, robustness)
    page.listing("Notes", result.notes)
    page.save(_TERMS | (_OF_PAIRS if comparison.accuracy else {}), robustness.sweep if robustness else None)
    return folder / "report.html"


def against_severity(robustness: Robustness) -> Figure:
    """HTER above and EER below, with a line for each method, dashed after retraining."""

    def curves(distortion: str, rate: str) -> dict[str, Curve]:
        return {
            method + ", retrained" * number: Curve(own[rate], own[f"{rate}_interval"], colour, bool(number))
            for number, outcome in enumerate(robustness.outcomes.values())
            for colour, (method, own) in enumerate(outcome.curves[distortion].items())
        }

    names = robustness.sweep.distortions
    return severity_plot({f"Test {rate.upper()} (%)": {n: curves(n, rate) for n in names} for rate in ("hter", "eer")})


def _sentence(comparison: Comparison) -> str:
    own = comparison[comparison.main]
    error = f"an equal error rate (EER) of {percent(own.eer)}%"
    error = error if own.hter is None else f"a half total error rate (HTER) of {percent(own.hter)}%"
    accepted = f"accepts {percent(own.tar_at_far['0.01'])}% of clients' claims while accepting at most 1% of impostors'"
    return f"In the studio, with no distortion, {comparison.main} has {error}, and {accepted}."


def _add_damascened(page: Page, robustness: Robustness, folder: Path) -> None:
    """The scores that are not the main ones go beside those, and into `retrained/`."""
    for outcome, place in zip(robustness.outcomes.values(), (folder, folder / "retrained"), strict=False):
        for name, scores in outcome.studio.test.items():
            scores.save(place / name / "test-studio.txt")
    page.text("Models and thresholds come from studio pictures, and the test pictures are damascened.")
    if robustness.retrained:
        save_comparison(robustness.retrained.damascened, folder / "retrained")
        page.text(
            "Retrained models also saw damascened pictures, on other backgrounds than the test set's, and took their "
            "thresholds from such pictures."
        )
    page.text(*[f"{robustness.doubtful_mattes} doubtful mattes were used."] * bool(robustness.doubtful_mattes))
    if robustness.left_out:
        page.text(f"{len(robustness.left_out.pictures):,} pictures were left out for doubtful mattes, as listed below.")
    page.table(robustness.hter_table())
    if robustness.examples:
        text = "Where HTER rises and EER does not, the threshold is out of place while people can still be told apart."
        page.severities(text, against_severity(robustness), robustness.severity_tables(), robustness.examples)


def _add_checks(page: Page, robustness: Robustness) -> None:
    page.heading(
        "Leak check",
        "Verifiers that see only the two upper corners of each picture, the tint of the person's rim, or their mean "
        "colour. Chance is 50%; well under that, the cue gives people away. Skin, hair and clothes do so too, so for "
        "the last two compare before with after.",
    )
    page.table(robustness.leak_table())
    page.picture("leak", det_plot(robustness.leak, "One cue alone"), "DET curves of each cue alone")
    if robustness.left_out:
        page.heading("Who was left out", "If one group loses more than another, the result says less about it.")
        page.table(robustness.left_out.table())
        page.verbatim("\n".join(robustness.left_out.lines()), "Each picture, and why")


def _sheet(faces: Mapping[str, Tensor]) -> Tensor:
    return contact_sheet(faces, FACES_SHOWN, height=112)
