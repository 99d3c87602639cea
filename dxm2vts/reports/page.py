"""A report as one HTML file, with its pictures inside."""

import base64
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure
from torch import Tensor

from dxm2vts.files import atomic
from dxm2vts.media.stills import encode_image
from dxm2vts.reports.plots import as_png
from dxm2vts.reports.sheet import contact_sheet
from dxm2vts.reports.sweep import Sweep, table_of_amounts
from dxm2vts.reports.text import Rows

TERMS = {
    "Damascening": "Cutting a person out of a studio recording, putting them before another background, and "
    "distorting the picture.",
    "Recipe": "The distortions that are drawn for each clip. A preset is a ready-made one; clean distorts nothing.",
    "Severity": "The strength of one distortion alone, from level 1 (slight) to 5 (severe). Level 0 has none.",
    "Interval": "In brackets, or as a band round a curve: the central 95% of a figure when people are drawn again "
    "with replacement. It shows how much the figure depends on who was recorded, and needs two people or more.",
}


class Page:
    """Blocks, in the order added, under a `title` and an opening `sentence`. All text is escaped."""

    def __init__(self, folder: Path, title: str, sentence: str) -> None:
        self._folder, self._title, self._sentence = folder, title, sentence
        self._blocks: list[tuple[str, Any, str]] = []

    def heading(self, text: str, *paragraphs: str) -> None:
        self._blocks.append(("heading", text, ""))
        self.text(*paragraphs)

    def text(self, *paragraphs: str) -> None:
        self._blocks += [("text", text, "") for text in paragraphs]

    def table(self, rows: Rows, folded_under: str = "") -> None:
        self._blocks.append(("table", rows, folded_under))

    def verbatim(self, text: str, folded_under: str = "") -> None:
        self._blocks.append(("verbatim", text, folded_under))

    def listing(self, title: str, lines: Sequence[str]) -> None:
        if lines:
            self.heading(title)
            self._blocks.append(("list", lines, ""))

    def picture(self, name: str, picture: Figure | Tensor, description: str) -> None:
        """A plot, or uint8 (3, H, W). It is also left beside the page as `name`.png, for slides and papers."""
        png = as_png(picture) if isinstance(picture, Figure) else encode_image(picture.numpy(force=True), ".png")
        with atomic(self._folder / f"{name}.png") as partial:
            partial.write_bytes(png)
        source = _inline(png, "png") if isinstance(picture, Figure) else _as_jpeg(picture)
        self._blocks.append(("picture", (source, description), ""))

    def gallery(self, pictures: Iterable[tuple[Tensor, str]]) -> None:
        self._blocks.append(("gallery", [(_as_jpeg(picture), caption) for picture, caption in pictures], ""))

    def severities(self, text: str, plot: Figure, tables: Mapping[str, Rows], examples: Mapping[str, Tensor]) -> None:
        """The section on the sweep. `examples` hold a frame at each level of each distortion."""
        self.heading("Each distortion alone", text)
        self.picture("severity", plot, "The results against severity, for each distortion")
        for title, rows in tables.items():
            self.table(rows, title)
        self.table(table_of_amounts(list(examples)))
        self.picture("examples", contact_sheet(examples), "One frame at levels 0 to 5 of each distortion")

    def save(self, terms: Mapping[str, str], sweep: Sweep | None = None) -> None:
        """End with the terms and the recipes, and write `report.html`."""
        self.heading("Terms")
        self._blocks.append(("terms", {**terms, **TERMS}, ""))
        for name, recipe in sweep.recipes.items() if sweep else ():
            self.verbatim(json.dumps(recipe.to_dict(), indent=2), f"The recipe {name}")
        templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
        page = templates.get_template("page.html").render(
            title=self._title, sentence=self._sentence, blocks=self._blocks
        )
        with atomic(self._folder / "report.html") as partial:
            partial.write_text(page, "utf-8", errors="replace")


def _as_jpeg(picture: Tensor) -> str:
    return _inline(encode_image(picture.numpy(force=True), ".jpg"), "jpeg")


def _inline(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
