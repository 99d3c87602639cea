"""A clip's hints: as the page edits them, and as they are saved."""

import shutil
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from dxm2vts.build.review.catalogue import Catalogue
from dxm2vts.build.review.clips import Clip
from dxm2vts.corpus import manifest, sidecars
from dxm2vts.corpus.names import fold
from dxm2vts.corpus.sources import attach, corpus_of
from dxm2vts.errors import InputError
from dxm2vts.files import atomic
from dxm2vts.segmentation.hints import POINTS, Hints

Draft = list[dict[str, Any]]  # points in the order given, each with its kind, x, y and frame
EARLIER = f"{manifest.PRIVATE}/earlier-hints"


class HintFiles:
    """Those beside a clip are only read. A build's own file outranks them."""

    def __init__(self, catalogue: Catalogue, clip: Clip) -> None:
        self._catalogue, self._clip, self.beside = catalogue, clip, None
        self.own = catalogue.saved_hints()[0].get(clip.name)
        if clip.source is not None:
            corpus = corpus_of(clip.source)
            (source := corpus.sources[0]).name = clip.name
            attach(corpus, out=catalogue.folder / EARLIER)  # It has no hints folder, which leaves those beside.
            self.beside = Path(source.hints[0]) if source.hints else None

    def load(self) -> Hints:
        return Hints.load(file) if (file := self.own or self.beside) else Hints()

    def with_draft(self, draft: Draft) -> Hints:
        """The saved colours and pictures, with these points in place of the saved ones."""
        points: dict[int, dict[str, Any]] = defaultdict(lambda: {kind: [] for kind in POINTS})
        try:
            for point in draft:
                points[point["frame"]][point["kind"]].append([point["x"], point["y"]])
            frames = {number: Hints(**kinds) for number, kinds in points.items()}
            return replace(self.load(), person=(), backdrop=(), frames=frames)
        except (KeyError, TypeError):
            raise InputError("expected points, each with a kind, x, y and frame") from None

    def download(self, hints: Hints) -> dict[str, str]:
        """For a folder of masks, whose hints belong beside the clip, where the server does not write."""
        source = Path(str(self._clip.source))
        return {
            "folder": str(source.parent),
            "file": source.name + sidecars.HINTS,
            "text": hints.to_toml(source.parent),
        }

    def save(self, hints: Hints) -> None:
        """Empty hints withdraw the clip's. The file that this replaces is kept, until the next time."""
        catalogue, name = self._catalogue, manifest.hints_name(self._clip.name)
        for other in catalogue.clips.values():
            if other.name != self._clip.name and fold(manifest.hints_name(other.name)) == fold(name):
                raise InputError(f"{other.name} would read the same file, {name}; put the hints beside the clip")
        path = catalogue.own(manifest.HINTS) / (self.own.name if self.own else name)
        if self.own:
            with suppress(FileNotFoundError), atomic(catalogue.own(EARLIER) / name) as partial:
                shutil.copyfile(self.own, partial)
        if hints or self.beside:
            with atomic(path) as partial:
                partial.write_text(
                    hints.to_toml(path.parent) or "# The hints beside the clip are withdrawn.\n", "utf-8"
                )
        else:
            path.unlink(missing_ok=True)


def draft_of(hints: Hints) -> Draft:
    return [
        {"kind": kind, "x": x, "y": y, "frame": number}
        for number, given in {0: hints, **hints.frames}.items()
        for kind in POINTS
        for x, y in getattr(given, kind)
    ]
