"""The files that go with an output: its source's sidecars, with their coordinates moved, and the face's points."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np

from dxm2vts import media, synthesis
from dxm2vts.build.jobs import Job
from dxm2vts.build.settings import Settings
from dxm2vts.compose import Rendering
from dxm2vts.corpus import points
from dxm2vts.corpus.manifest import FACE, MATTE, Row
from dxm2vts.errors import InputError
from dxm2vts.synthesis.stretches import holds, shown


def write_sidecars(
    job: Job, row: Row, video: media.Video, times: np.ndarray, rendering: Rendering, settings: Settings, folder: Path
) -> None:
    """Write them into `folder`, and note in `row` which were written and which left out."""
    record, stem = rendering.record, job.stem(row.variant)
    numbers, length = (
        (video.stored_numbers, video.stored_length) if settings.fps else (np.arange(len(times)), len(times))
    )
    kept = None if len(numbers) == length else numbers
    if settings.finds_faces:
        np.savez(folder / f"{stem}{FACE}", **rendering.face())  # type: ignore[arg-type]
    row.sidecars += [stem + tail for tail in (FACE, MATTE) if (folder / f"{stem}{tail}").exists()]
    for tail, name in job.sidecars(row.variant).items():
        path, content = Path(job.source.labels[tail]), None
        try:
            if name in row.sidecars:
                raise InputError("the build writes a file of that name")
            if (
                synthesis.moves(record) or holds(record) or settings.crop or kept is not None
            ) and tail.lower() not in job.copied:
                move = _Move(rendering, times, numbers, length)
                content = points.moved(path, tail, length, (video.info.height, video.info.width), move, kept)
        except InputError as error:
            row.left_out[tail] = str(error).removeprefix(str(path)).strip(":, ")
            continue
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name) if content is None else (folder / name).write_bytes(content)
        row.sidecars.append(name)


class _Move:
    """Takes one file's coordinates, of the source's frames, to where they are in the output."""

    def __init__(self, rendering: Rendering, times: np.ndarray, numbers: np.ndarray, length: int) -> None:
        self._rendering, self._record, self._times = rendering, rendering.record, times
        self._places = numbers.searchsorted(np.arange(length)).clip(max=len(numbers) - 1)  # in the output
        self._shown = numbers[shown(self._record, times)][self._places] if holds(self._record) else None
        self._seen, self._earlier = Counter[int](), dict[tuple[int, int], np.ndarray]()

    def __call__(self, values: np.ndarray, frames: np.ndarray) -> np.ndarray:
        are_boxes, places = values.shape[-1] == 4, self._places[frames]
        if self._record.get("mirror") and values.shape[1:] == (1, 2):
            raise ValueError("its points come one at a time, so left and right cannot be swapped for the mirror")
        moved = (synthesis.move_boxes if are_boxes else synthesis.move_points)(
            self._record, values, self._times[places]
        )
        for row, frame in zip(moved, frames.tolist(), strict=True) if self._shown is not None else ():
            self._seen[frame] += 1  # A held frame has the coordinates of the one that it shows.
            self._earlier[frame, self._seen[frame]] = row
            held = self._earlier.get((int(self._shown[frame]), self._seen[frame]))  # type: ignore[index]
            row[:] = held if held is not None and held.shape == row.shape else row
        if not are_boxes:
            return self._rendering.cropped(moved, places)
        corners = self._rendering.cropped(moved[..., [0, 1, 2, 1, 0, 3, 2, 3]].reshape(len(moved), -1, 2) - 0.5, places)
        corners = corners.reshape(*moved.shape[:2], 4, 2) + 0.5
        return np.concatenate([corners.min(2), corners.max(2)], 2)
