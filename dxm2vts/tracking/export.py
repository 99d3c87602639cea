"""Truth and results as files, clip by clip: MOTChallenge's folders, and one table of figures."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from dxm2vts.corpus.names import clip_stem
from dxm2vts.media import MediaInfo
from dxm2vts.reports.text import as_cell, file_name
from dxm2vts.tracking.measures import Judged, around, figures

_FIGURES = ("frames", "frames_without_truth", "frames_lost", "mean_iou", "mean_error", "failure_rate", "jitter")


class Exporter:
    """Writes `mot/<tracker>/<condition>/` and `clips.csv` under `folder`."""

    def __init__(self, folder: Path, trackers: Iterable[str], conditions: Iterable[str], clips: Iterable[str]) -> None:
        self._folder, self._trackers, self._conditions = folder, _file_names(trackers), _file_names(conditions)
        self._sequences = _file_names(clips, without_suffix=True)
        folder.mkdir()
        self._rows([["clip", "person", "sequence", "tracker", "condition", *_FIGURES]])

    def add(self, clip: str, person: str, info: MediaInfo, results: Mapping[tuple[str, str], Judged]) -> None:
        """`results` are by tracker and condition."""
        sequence, rows = self._sequences[clip], []
        for (tracker, condition), judged in results.items():
            home, are_points = (
                self._folder / "mot" / self._trackers[tracker] / self._conditions[condition],
                judged.truth.ndim == 3,
            )
            truth, found = (around(each) + 0.5 if are_points else each for each in (judged.truth, judged.found))
            facts = f"name={sequence}\nframeRate={float(info.rate):g}\nseqLength={len(truth)}\n"
            files = {
                f"gt/{sequence}/gt/gt.txt": _as_mot(truth, "1,1,1"),
                f"gt/{sequence}/seqinfo.ini": f"[Sequence]\n{facts}imWidth={info.width}\nimHeight={info.height}\n",
                f"results/{sequence}.txt": _as_mot(found, "1,-1,-1,-1"),
            }
            if are_points:
                files[f"gt/{sequence}/gt/gt.points.csv"] = _as_points(judged.truth)
                files[f"points/{sequence}.points.csv"] = _as_points(judged.found)
            for name, text in files.items():
                (home / name).parent.mkdir(parents=True, exist_ok=True)
                (home / name).write_text(text, "utf-8")
            own = figures("points" if are_points else "boxes", judged.sums)
            rows.append([*map(as_cell, (clip, person, sequence, tracker, condition)), *map(own.get, _FIGURES)])
        self._rows(rows)

    def _rows(self, rows: list[list]) -> None:
        with (self._folder / "clips.csv").open("a", encoding="utf-8", errors="replace", newline="") as file:
            csv.writer(file).writerows(rows)


def _file_names(names: Iterable[str], without_suffix: bool = False) -> dict[str, str]:
    found, taken = {}, set[str]()
    for name in names:
        found[name] = file_name(clip_stem(name) if without_suffix else name, taken)
        taken.add(found[name].lower())
    return found


def _as_mot(boxes: np.ndarray, ending: str) -> str:
    """Frames and pixels count from 1, and a frame without a box has no line."""
    return "".join(
        f"{number},1,{x1 + 1:.3f},{y1 + 1:.3f},{x2 - x1:.3f},{y2 - y1:.3f},{ending}\n"
        for number, (x1, y1, x2, y2) in enumerate(boxes.tolist(), 1)
        if x2 >= x1 and y2 >= y1
    )


def _as_points(points: np.ndarray) -> str:
    header = ",".join(f"{axis}_{number}" for number in range(points.shape[1]) for axis in "xy")
    rows = (",".join(f"{value:.3f}" for value in row) for row in points.reshape(len(points), -1).tolist())
    return "\n".join([header, *rows, ""])
