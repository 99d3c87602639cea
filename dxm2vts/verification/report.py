"""The files that a run of `verify` leaves: scores, plots and, after damascening, a page."""

from pathlib import Path

import jinja2
import torch

from dxm2vts.files import PathLike, atomic
from dxm2vts.media import write_image
from dxm2vts.reports.sheet import contact_sheet
from dxm2vts.verification.comparison import Comparison
from dxm2vts.verification.experiment import Experiment
from dxm2vts.verification.plots import det_plot, save_plot, severity_plot
from dxm2vts.verification.robustness import Robustness

_FACES_SHOWN = 12


def save_comparison(comparison: Comparison, folder: PathLike) -> None:
    """`<method>/evaluation.txt` and `test.txt` in Bob's four columns, and `det.png`."""
    for name in comparison.results:
        comparison.evaluation[name].save(Path(folder, name, "evaluation.txt"))
        comparison.test[name].save(Path(folder, name, "test.txt"))
    save_plot(det_plot(comparison.results), Path(folder, "det.png"))


def save_registered_faces(experiment: Experiment, folder: PathLike) -> None:
    """`faces.png`: some test faces as each method gets them, to check the registration by eye."""
    test = experiment.protocol.test
    parts = [experiment.verifier.faces(batch) for batch in experiment.read(test[:: -(-len(test) // _FACES_SHOWN)])]
    rows = {name: torch.cat([part[name] for part in parts]) for name in experiment.methods}
    write_image(Path(folder, "faces.png"), contact_sheet(rows, _FACES_SHOWN, height=112))


def save_report(robustness: Robustness, folder: PathLike, title: str = "Face verification") -> Path:
    """The scores of the damascened test set, those of the others in subfolders, the plots, and `report.html`."""
    folder = Path(folder)
    for outcome, place in ((robustness.studio_trained, folder), (robustness.retrained, folder / "retrained")):
        if outcome:
            save_comparison(outcome.damascened, place)
            for name, scores in outcome.studio.test.items():
                scores.save(place / name / "test-studio.txt")
    save_plot(det_plot(robustness.leak, title="The backdrop alone"), folder / "leak.png")
    if robustness.examples:
        save_plot(severity_plot(*(outcome.curves for outcome in robustness.outcomes.values())), folder / "severity.png")
        write_image(folder / "examples.png", contact_sheet(robustness.examples))
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    with atomic(folder / "report.html") as partial:
        page = templates.get_template("report.html").render(title=title, robustness=robustness)
        partial.write_text(page, "utf-8", errors="replace")
    return folder / "report.html"
