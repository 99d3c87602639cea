"""One output of a clip, made a stretch at a time."""

from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dxm2vts import media, synthesis
from dxm2vts.corpus.faces import require_face
from dxm2vts.files import PathLike
from dxm2vts.masks.dxm import DxmWriter, write_dxm
from dxm2vts.masks.matte import Matte
from dxm2vts.media.encoding import Encoding
from dxm2vts.synthesis.audio import sound_of
from dxm2vts.synthesis.crops import Cropping, Window, as_grey
from dxm2vts.synthesis.geometry import mixes_rows
from dxm2vts.synthesis.layouts import filled
from dxm2vts.synthesis.occlusion import anchored
from dxm2vts.synthesis.recipe import Recipe
from dxm2vts.synthesis.record import applied, sound_keys


@dataclass(frozen=True)
class Output:
    path: PathLike  # a video, a picture or, with `sequence`, a folder
    record: dict[str, Any]  # from `synthesis.draw`
    pool: synthesis.BackgroundPool | None  # holds the record's background; without one, whole frames are distorted
    sequence: str | None = None  # such as ".png"
    recipe: Recipe | None = None  # needed only where it names a folder, or has voices
    cropping: Cropping | None = None  # which follows the face
    grey: bool = False
    matte: PathLike | None = None  # a .dxm file for where the person is seen in the result


class Rendering:
    """`record` ends up saying what was applied. `unheard` has the keys of the sound that were not."""

    def __init__(self, output: Output, video: media.Video, face: np.ndarray | None) -> None:
        self.record, self.unheard = output.record, list[str]()
        self._output, self._info, self._memory = output, video.info, dict[str, Any]()
        self._points, self._moved = dict[str, np.ndarray](), defaultdict[str, list[np.ndarray]](list)
        self._mattes: DxmWriter | None = None
        if face is not None:
            self.record, self._points["face"] = anchored(self.record, face, video.times), face
        if face is not None and (cropping := output.cropping):
            path = cropping.path(
                filled(require_face(face, video.info.path)), video.edges, self.record["aspect"], found=True
            )
            self._points["crop"] = cropping.jittered(path, video.times, self.record["noise_seed"])

    def open(self, encoding: Encoding, stack: ExitStack) -> media.Writer:
        output, info = self._output, self._info
        sound = media.read_audio(info) if sound_keys(self.record) else None
        samples, rate = sound or (None, 0)
        mixed, self.unheard = sound_of(self.record, samples, rate, output.pool, output.recipe)
        self.record = applied(self.record, without=self.unheard)
        if output.cropping or mixes_rows(self.record):
            info = replace(info, first_field=None, aspect=Fraction(1) if output.cropping else info.aspect)
        if output.matte:
            self._mattes = stack.enter_context(write_dxm(output.matte))
        sound = None if mixed is samples else media.Sound(mixed, rate)
        return stack.enter_context(
            media.open_writer(output.path, info, encoding=encoding, sound=sound, sequence=output.sequence)
        )

    def __call__(self, frames: Tensor, matte: Matte, first: int, times: np.ndarray) -> Tensor:
        output, span = self._output, slice(first, first + len(frames))
        points = {name: whole[span] for name, whole in self._points.items()}
        take = synthesis.Take(frames, times, matte, first, points, memory=self._memory)
        take, _ = synthesis.synthesise(self.record, take, output.pool, output.recipe, move_matte=bool(output.matte))
        frames, seen = take.frames, take.matte
        for name, moved in (*take.points.items(), ("visible", take.visible.get("face"))) if take.points else ():
            self._moved[name].append(moved)  # type: ignore[arg-type]
        if output.cropping:
            window = self._window(take.points["crop"], frames.device)
            frames, seen = window.cut(frames), seen and seen.moved(window.cut(seen.alpha[:, None])[:, 0])
        if self._mattes and seen:
            self._mattes.write(seen)
        return as_grey(frames).expand(-1, 3, -1, -1) if output.grey else frames

    def face(self) -> dict[str, np.ndarray]:
        """The five points in the result (T, 5, 2), and whether each can be seen there (T, 5)."""
        points = self.cropped(np.concatenate(self._moved["face"]), slice(None))
        size = self._output.cropping.size if self._output.cropping else self.record["size"]
        inside = ((points >= -0.5) & (points < np.array(size[::-1]) - 0.5)).all(2)
        return {"landmarks": points.astype(np.float32), "visible": np.concatenate(self._moved["visible"]) & inside}

    def cropped(self, points: np.ndarray, frames: np.ndarray | slice) -> np.ndarray:
        """`points` (N, K, 2) of the whole `frames`, in the crop if there is one."""
        if not self._output.cropping:
            return points
        if len(self._moved["crop"]) > 1:
            self._moved["crop"] = [np.concatenate(self._moved["crop"])]
        window = self._window(self._moved["crop"][0][frames], torch.device("cpu"))
        return window.points(torch.from_numpy(points).float()).double().numpy()

    def _window(self, path: np.ndarray, device: torch.device) -> Window:
        assert self._output.cropping
        parts = (torch.tensor(value, dtype=torch.float32, device=device) for value in (path, self.record["aspect"]))
        return Window.of(next(parts), next(parts), self._output.cropping.size, self._output.cropping.align)
