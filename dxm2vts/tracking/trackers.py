"""The built-in trackers, and holding any tracker to its contract."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.models.face import Face, find_face
from dxm2vts.ops.luma import LUMA
from dxm2vts.ops.resize import resize
from dxm2vts.trials.users_code import ModelFault, load_model, name_of, users_code

TrackerLike = str | Callable[[Tensor], Any]
Trackers = TrackerLike | Sequence[TrackerLike] | Mapping[str, TrackerLike]
_CASCADE_ROWS = 128
_CONTRACT = "boxes ({0}, 4) or points ({0}, K, 2), with NaN where there is no face"


def cascade(clip: Tensor) -> np.ndarray:
    """The largest face that scikit-image's LBP cascade finds in each frame of uint8 (T, 3, H, W), as boxes (T, 4)."""
    from dxm2vts.trials.cascade import largest_faces

    height, width = clip.shape[2:]
    rows, columns = _CASCADE_ROWS, max(24, round(width * _CASCADE_ROWS / height))
    grey = np.einsum("tchw,c->thw", resize(clip, (rows, columns)).numpy(force=True), np.array(LUMA, np.float32) / 255)
    return largest_faces(grey) * np.tile([width / columns, height / rows], 2)


def face_points(clip: Tensor) -> Tensor:
    return find_face(clip).points


BUILT_IN: dict[str, Callable[[Tensor], Any]] = {"find_face": find_face, "cascade": cascade, "face_points": face_points}
USUAL = ("find_face", "cascade")


class Candidate:
    """A tracker under test. Its first result settles whether it gives boxes or points, and how many."""

    def __init__(self, name: str, tracker: TrackerLike, device: torch.device) -> None:
        if isinstance(tracker, str) and ":" not in tracker:
            if (known := tracker.lower().replace("-", "_")) not in BUILT_IN:
                raise InputError(f"unknown tracker {tracker!r}: choose from {', '.join(BUILT_IN)}, or module:name")
            tracker = BUILT_IN[known]
        self.name, self._call = name, load_model(tracker, "tracker")
        if not callable(self._call):
            raise InputError(f"{name}: a tracker must be callable, and a {type(self._call).__name__} is not")
        self._is_module = isinstance(self._call, torch.nn.Module)
        if self._is_module:
            self._call.to(device).eval()
        self._device = device if self._is_module or self._call in BUILT_IN.values() else torch.device("cpu")
        self.shape: tuple[int, ...] | None = None  # of one frame's result

    @property
    def kind(self) -> str:
        return "boxes" if self.shape == (4,) else "points"

    def __call__(self, frames: Tensor, where: str) -> np.ndarray:
        """float64 (T, 4) or (T, K, 2). The tracker gets a copy, which it may write to."""
        clip, subject = frames.to(self._device, copy=True), f"the tracker {self.name}, on {where},"
        with users_code(f"{subject} failed"), torch.set_grad_enabled(not self._is_module):
            given = self._call(clip)
        try:
            found = _as_array(given.boxes if isinstance(given, Face) else given, self.shape)
        except (TypeError, ValueError, RuntimeError) as error:
            raise ModelFault(f"{subject} gave a {type(given).__name__}, not {_CONTRACT.format(len(frames))}") from error
        each = found.shape[1:]
        if found.shape[:1] != (len(frames),) or not (each == (4,) or (each[1:] == (2,) and each[0])):
            got = "None" if given is None else f"the shape {found.shape}"
            raise ModelFault(f"{subject} gave {got}, not {_CONTRACT.format(len(frames))}")
        if each != (self.shape or each):
            raise ModelFault(f"{subject} gave the shape {each} for each frame, and {self.shape} before")
        found[~np.isfinite(found)] = np.nan
        if each == (4,) and len(known := found[np.isfinite(found).all(1) & found.any(1)]):
            if (known[:, 2:] < known[:, :2]).any(1).mean() > 0.5:
                raise ModelFault(f"{subject} gave boxes that end before they start; expected x1, y1, x2, y2")
            if known.min() > -1 and known.max() <= 1.5:
                raise ModelFault(f"{subject} gave fractions of the frame, and pixels are expected")
        self.shape = each
        return found


def candidates(trackers: Trackers, device: torch.device) -> list[Candidate]:
    if isinstance(trackers, Mapping):
        named = dict(trackers)
    else:
        named = {}
        listed: list[Any] = [*trackers] if isinstance(trackers, list | tuple) else [trackers]
        for tracker in listed:
            name = tracker if isinstance(tracker, str) else name_of(tracker)
            named[f"{name} ({len(named) + 1})" if name in named else name] = tracker
    if not named:
        raise InputError("trackers: expected at least one")
    return [Candidate(name, tracker, device) for name, tracker in named.items()]


def _as_array(given: Any, each: tuple[int, ...] | None) -> np.ndarray:
    """In a list with a result for each frame, None is for a lost face."""
    if isinstance(given, Tensor):
        return given.detach().double().numpy(force=True).copy()
    if isinstance(given, list | tuple):
        rows = [None if row is None else _as_array(row, None) for row in given]
        lost = np.full(next((row.shape for row in rows if row is not None), each or (4,)), np.nan)
        return np.array([lost if row is None else row for row in rows])
    return np.array(given, np.float64)
