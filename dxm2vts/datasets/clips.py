"""`DamascenedClips`."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from dxm2vts import media, synthesis
from dxm2vts.datasets.crops import cut_crops
from dxm2vts.datasets.framing import Framing
from dxm2vts.datasets.labels import Labels, LabelSources
from dxm2vts.datasets.landmarks import Crop, checked, crop_path, read_landmarks
from dxm2vts.datasets.mattes import default_cache, matte_files
from dxm2vts.datasets.samples import Sample
from dxm2vts.datasets.sources import Sources, find_clips, required_companions
from dxm2vts.datasets.visits import Visits
from dxm2vts.datasets.windows import plan_windows
from dxm2vts.errors import InputError
from dxm2vts.files import PathLike
from dxm2vts.masks.dxm import DxmReader
from dxm2vts.masks.matte import TRUSTED, Matte
from dxm2vts.masks.pairing import check_extent
from dxm2vts.media.decord_reader import DecordVideo
from dxm2vts.synthesis import backgrounds as pools
from dxm2vts.synthesis.recipe import Recipe, RecipeLike

_READERS = {"pyav": media.Video, "decord": DecordVideo}
_BACKGROUND_BUDGET = 1 << 28  # for each worker
_MARGINS = {"mouth": 2.0, "face": 1.5}


class DamascenedClips(Dataset[Sample]):
    """Windows of studio clips, each time in another scene and with other distortions. See docs/datasets.md.

    Without `backgrounds`, samples hold the studio frames and their matte, for `Damascene` to use on a whole batch.
    """

    def __init__(
        self,
        sources: Sources,
        backgrounds: pools.Backgrounds | pools.BackgroundPool | None = None,
        frames: int | None = 16,
        size: int | Sequence[int] | None = (224, 224),
        recipe: RecipeLike = "clean",
        *,
        stride: int | None = None,
        seed: int | None = None,
        vary: bool = True,
        labels: LabelSources = (),
        audio: bool | PathLike = True,
        sample_rate: int = 16_000,
        landmarks: PathLike | Callable[[Path], Any] | None = None,
        crop: Crop | None = None,
        crop_margin: float | None = None,
        masks: PathLike | None = None,
        cache: PathLike | None = None,
        method: str = "auto",
        min_confidence: float = TRUSTED,
        device: torch.device | str = "auto",
        deinterlace: bool = False,
        reader: str = "pyav",
    ) -> None:
        _check_counts(frames=frames, stride=stride, sample_rate=sample_rate)
        _require(reader in _READERS, f"reader: expected 'pyav' or 'decord', got {reader!r}")
        _require(0 <= min_confidence <= 1, f"min_confidence: expected 0 to 1, got {min_confidence}")
        self.size, self.recipe = _size(size), Recipe.load(recipe)
        self.seed = torch.initial_seed() if seed is None else seed
        self.pool = _pool(backgrounds, self.recipe)
        self._crop, self._margin = crop, _margin(crop, crop_margin, landmarks is not None, self.size)
        self._reader, self._deinterlace, self._vary, self._sample_rate = reader, deinterlace, vary, sample_rate

        # Whatever may be wrong with the arguments is found before the slow part, keying.
        named = find_clips(sources)
        self.names, clips = list(named), list(named.values())
        self._paths = list(map(str, clips))
        self._labels = Labels(clips, labels)
        self._sounds: list[str] | None = self._paths if audio else None
        if not isinstance(audio, bool):
            self._sounds = required_companions(clips, audio, media.AUDIO_SUFFIXES, "sound")
        self._landmarks: list[str] | Callable[[Path], Any] | None = None
        if isinstance(landmarks, str | os.PathLike):
            self._landmarks = required_companions(clips, landmarks, [".npy", ".npz"], "landmarks")
        else:
            self._landmarks = landmarks
        if reader == "decord":
            for clip in clips:
                DecordVideo(clip, deinterlace)

        mattes = matte_files(clips, masks, Path(cache or default_cache()), method, deinterlace, device)
        self.windows, self.left_out = plan_windows(self.names, mattes, frames, stride or frames or 1, min_confidence)
        self._mattes = [matte if isinstance(matte, str) else "" for matte in mattes]
        _require(len(self.windows) > 0, f"no sample is left after leaving out {self.left_out}")
        if str(self.left_out):
            warnings.warn(f"DamascenedClips has {len(self):,} samples, and leaves out {self.left_out}", stacklevel=2)
        self._visits = Visits(len(self.windows))
        self._open_clips()

    def _open_clips(self) -> None:
        """Keeps the indexes of the clips used last. They hold no open file, so they survive a fork."""
        self._open = lru_cache(256)(partial(_open, _READERS[self._reader], self._deinterlace))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_open"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open_clips()

    @property
    def classes(self) -> dict[str, list[str]]:
        """For each kind of label, the values that "targets" and "words" number."""
        return self._labels.classes

    def set_epoch(self, epoch: int) -> None:
        """Make the draws depend on `epoch` and not on the run so far: to resume one. They differ without it, too."""
        self._visits.restart(epoch)

    def __len__(self) -> int:
        return len(self.windows)

    def __iter__(self) -> Iterator[Sample]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        left_out = f"; left out: {self.left_out}" if str(self.left_out) else ""
        return f"DamascenedClips({len(self):,} samples of {len(self.names):,} clips{left_out})"

    def __getitem__(self, index: int) -> Sample:
        clip, start, stop = self.windows[index].tolist()
        video, mattes = self._open(self._paths[clip], self._mattes[clip])
        frames, matte = video.read(start, stop), mattes.read(start, stop)
        matte.check(frames, mattes.path)
        edges = np.append(video.times, video.duration)[start : stop + 1]
        aspect, points = float(video.info.aspect), self._points(clip, video, slice(start, stop))
        if self.size is not None and self._crop is None:
            framing = Framing.around(matte.alpha, aspect, self.size)
            frames, aspect = framing.frames(frames), 1.0
            matte = framing.matte(matte, frames)
            points = {key: framing.points(value) for key, value in points.items()}
        sample = Sample(
            video=frames,
            matte=matte,
            times=torch.from_numpy(edges[:-1] - edges[0]),
            aspect=aspect,
            length=stop - start,
            source=self.names[clip],
            start=start,
            **self._labels.of(clip, edges),
            **self._sound(clip, video.info, edges),
        )
        if self.pool is None:
            return Sample(sample | {key: _keypoints(value, frames) for key, value in points.items()})
        visit = self._visits.next(index) if self._vary else ""
        return self._damascene(sample, points, self.pool, f"{self.names[clip]}@{start} {visit}", edges[-1] - edges[0])

    def _points(self, clip: int, video: media.Video, window: slice) -> dict[str, np.ndarray]:
        if self._landmarks is None:
            return {}
        given = self._landmarks(video.info.path) if callable(self._landmarks) else read_landmarks(self._landmarks[clip])
        points = {"landmarks": checked(given, video.info, len(video))}
        if self._crop is not None and self.size is not None:
            points["crop"] = crop_path(points["landmarks"], self._crop, self._margin, video.info, self.size)
        return {key: value[window] for key, value in points.items()}

    def _sound(self, clip: int, info: media.MediaInfo, edges: np.ndarray) -> dict[str, Any]:
        if self._sounds is None:
            return {}
        rate, duration = self._sample_rate, round(edges[-1] - edges[0], 9)
        is_own = self._sounds is self._paths
        sound = None
        if info.has_audio or not is_own:
            sound = media.read_audio(info if is_own else self._sounds[clip], edges[0], duration, rate=rate, mono=True)
        samples = torch.zeros(1, round(duration * rate)) if sound is None else sound.samples
        return {"audio": samples, "audio_length": 0 if sound is None else samples.shape[1], "sample_rate": rate}

    def _damascene(
        self, sample: Sample, points: dict[str, np.ndarray], pool: pools.BackgroundPool, identity: str, duration: float
    ) -> Sample:
        frames, matte, times = sample["video"], sample["matte"], sample["times"].numpy()
        record = sample["record"] = synthesis.draw(
            self.recipe,
            self.seed,
            identity,
            frames.shape[2:],
            aspect=sample["aspect"],
            backgrounds=pool,
            duration=duration,
        )
        sample["video"] = synthesis.apply(record, frames, matte, pool.frames(record, times), times=times)
        alpha = synthesis.move_masks(record, matte.alpha, times, soft=True)
        sample["matte"] = Matte(alpha, matte.frame_confidence, matte.frame_doubt)
        for key, value in points.items():
            sample[key] = torch.from_numpy(synthesis.move_points(record, value, times)).float()
        if sample.get("audio_length"):
            sample["audio"] = synthesis.mix_audio(record, sample["audio"], self._sample_rate, pool, self.recipe)
        return Sample(cut_crops(sample, self.size)) if "crop" in sample and self.size else sample


def _open(reader: type[media.Video], deinterlace: bool, clip: str, matte: str) -> tuple[media.Video, DxmReader]:
    video, mattes = reader(clip, deinterlace), DxmReader(matte)
    check_extent(mattes, video)
    return video, mattes


def _keypoints(points: np.ndarray, frames: Tensor) -> Tensor:
    """In the type that transforms move."""
    from torchvision.tv_tensors import KeyPoints

    return KeyPoints(torch.from_numpy(points).float(), canvas_size=tuple(frames.shape[2:]))


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise InputError(message)


def _check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        _require(count is None or _is_count(count), f"{name}: expected a whole number over 0, got {count!r}")


def _is_count(value: object) -> bool:
    return isinstance(value, int | np.integer) and bool(value > 0)


def _size(size: int | Sequence[int] | None) -> tuple[int, int] | None:
    if size is None:
        return None
    sides = list(size) if isinstance(size, Sequence) else [size, size]
    _require(len(sides) == 2 and all(map(_is_count, sides)), f"size: expected (height, width) in pixels, got {size!r}")
    return int(sides[0]), int(sides[1])


def _pool(backgrounds: pools.Backgrounds | pools.BackgroundPool | None, recipe: Recipe) -> pools.BackgroundPool | None:
    if backgrounds is None:
        _require(not recipe.values, "a recipe needs backgrounds; without them, give it to Damascene for the batch")
    if backgrounds is None or isinstance(backgrounds, pools.BackgroundPool):
        return backgrounds
    return pools.BackgroundPool(backgrounds, _BACKGROUND_BUDGET)


def _margin(crop: Crop | None, margin: float | None, has_landmarks: bool, size: tuple[int, int] | None) -> float:
    if crop is not None:
        known = crop in _MARGINS if isinstance(crop, str) else isinstance(crop, Sequence) and len(crop) > 1
        _require(known, f"crop: expected 'mouth', 'face' or the numbers of two or more landmarks, got {crop!r}")
        _require(has_landmarks and size is not None, "crop needs landmarks and a size")
    _require(margin is None or margin > 0, f"crop_margin: expected a factor over 0, got {margin}")
    return margin or _MARGINS[crop if isinstance(crop, str) else "face"]
