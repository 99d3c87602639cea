"""`DamascenedClips`."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from dxm2vts import media, synthesis
from dxm2vts.backend.modes import plainly
from dxm2vts.corpus import sidecars
from dxm2vts.corpus.backgrounds import outside_the_studio
from dxm2vts.corpus.cache import BUDGET, Cache
from dxm2vts.corpus.mattes import MatteStore
from dxm2vts.corpus.points import rank_as_points, read_coordinates
from dxm2vts.corpus.sources import Corpus, Sources, attach, find_corpus
from dxm2vts.corpus.survey import survey
from dxm2vts.datasets.crops import cut_crops
from dxm2vts.datasets.framing import Framing
from dxm2vts.datasets.labels import Labels, LabelSources
from dxm2vts.datasets.landmarks import Crop, checked, crop_path
from dxm2vts.datasets.samples import Sample
from dxm2vts.datasets.visits import Visits
from dxm2vts.datasets.windows import plan_windows
from dxm2vts.errors import InputError, grouped, some, warn
from dxm2vts.files import PathLike
from dxm2vts.masks.doubt import Verdict
from dxm2vts.masks.matte import TRUSTED
from dxm2vts.masks.pairing import Pairing
from dxm2vts.media.decoding import Rate
from dxm2vts.media.decord_reader import DecordVideo
from dxm2vts.ops import blur
from dxm2vts.synthesis import backgrounds as pools
from dxm2vts.synthesis.recipe import Recipe, RecipeLike

_READERS = ("pyav", "decord")
_BACKGROUND_BUDGET = 1 << 28  # for each worker
_MARGINS = {"mouth": 2.0, "face": 1.5}


class DamascenedClips(Dataset[Sample]):
    """Windows of studio clips, each time in another scene and with other distortions. See docs/datasets.md.

    Without `backgrounds`, samples hold the studio frames and their matte, for `Damascene` to use on a whole batch.
    """

    @plainly()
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
        fps: Rate | None = None,
        audio_track: int | None = None,
        frame_folders: bool = False,
        classes: Mapping[str, Sequence[str]] | None = None,
        cache_budget: int = BUDGET,
        reader: str = "pyav",
    ) -> None:
        _check_counts(frames=frames, stride=stride, sample_rate=sample_rate)
        _require(reader in _READERS, f"reader: expected 'pyav' or 'decord', got {reader!r}")
        _require(0 <= min_confidence <= 1, f"min_confidence: expected 0 to 1, got {min_confidence}")
        self.size, self.recipe = _size(size), Recipe.load(recipe)
        self.seed = torch.initial_seed() if seed is None else seed
        self._crop, self._margin = crop, _margin(crop, crop_margin, landmarks is not None, self.size)
        self._reader, self._vary, self._sample_rate = reader, vary, sample_rate
        self._decoding, stored = media.Decoding(deinterlace, fps, audio_track), Cache(cache, cache_budget)

        # Whatever may be wrong with the arguments is found before the slow part, keying.
        corpus = find_corpus(
            sources, [backgrounds] if isinstance(backgrounds, str | os.PathLike) else [], frame_folders
        )
        attach(corpus, masks=masks)
        self.pool = _pool(backgrounds, self.recipe, corpus)
        self.names, self._paths = [source.name for source in corpus.sources], corpus.paths
        self._labels = Labels(corpus, labels, classes)
        self._sounds: list[str] | None = self._paths if audio else None
        if not isinstance(audio, bool):
            self._sounds = sidecars.one_each(audio, self._paths, "sound", sidecars.among(media.AUDIO_SUFFIXES))
        self._landmarks: list[str] | Callable[[Path], Any] | None = None
        if isinstance(landmarks, str | os.PathLike):
            self._landmarks = sidecars.one_each(landmarks, self._paths, "landmarks", rank_as_points)
        else:
            self._landmarks = landmarks
        self._mattes = MatteStore(corpus.sources, self._decoding, method, stored)
        self._open_clips()

        verdicts = self._verdicts(corpus, stored, device)
        self.windows, self.left_out = plan_windows(self.names, verdicts, frames, stride or frames or 1, min_confidence)
        _require(len(self.windows) > 0, f"no sample is left after leaving out {self.left_out}")
        if str(self.left_out):
            corpus.notes.append(f"DamascenedClips has {len(self):,} samples, and leaves out {self.left_out}")
        for note in corpus.notes:
            warn(re.sub(r"--([\w-]+)", lambda option: f"{option[1].replace('-', '_')}=", note))
        self._visits = Visits(len(self.windows))

    def _verdicts(self, corpus: Corpus, cache: Cache, device: torch.device | str) -> list[Verdict | str]:
        """For each clip, how far each frame's matte is trusted, or why the clip cannot be used."""
        facts = survey(corpus.sources, self._decoding, cache)
        corpus.notes += grouped(
            (name, note) for name, found in zip(self.names, facts, strict=True) for note in found.notes
        )
        readable = [clip for clip, found in enumerate(facts) if not found.fault]
        for clip in readable:
            self._labels.fit(clip, facts[clip].duration)
            if self._reader == "decord":
                self._open(self._paths[clip])
        verdicts: dict[int, Verdict | str] = {}
        for clip, mask in self._mattes.fill(readable, device).items():
            verdicts[clip] = mask
            if not isinstance(mask, str) and len(mask) != facts[clip].frames:
                try:
                    numbers = Pairing(mask, self._open(self._paths[clip])).numbers
                    verdicts[clip] = Verdict(mask.frame_confidence[numbers], mask.frame_doubt[numbers])
                except InputError as error:
                    verdicts[clip] = str(error)
        return [found.fault or verdicts[clip] for clip, found in enumerate(facts)]

    def _open_clips(self) -> None:
        """Keeps the indexes of the clips used last. They hold no open file, so they survive a fork."""
        self._open = lru_cache(256)(partial(_open, self._reader, self._decoding))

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

    def state_dict(self) -> dict[str, int]:
        """For a checkpoint: after `load_state_dict`, no draw so far comes again."""
        return self._visits.state()

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        self._visits.resume(state)

    def __len__(self) -> int:
        return len(self.windows)

    def __iter__(self) -> Iterator[Sample]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        left_out = f"; left out: {self.left_out}" if str(self.left_out) else ""
        return f"DamascenedClips({len(self):,} samples of {len(self.names):,} clips{left_out})"

    @plainly()
    def __getitem__(self, index: int) -> Sample:
        clip, start, stop = self.windows[index].tolist()
        video = self._open(self._paths[clip])
        frames, edges, interlaced = video.read(start, stop), video.edges[start : stop + 1], video.info.interlaced
        matte = self._mattes.read(clip, video, frames, start)
        aspect, points = float(video.info.aspect), self._points(clip, video, slice(start, stop))
        if self.size is not None and self._crop is None:
            framing = Framing.around(matte.alpha, aspect, self.size)
            if interlaced:  # Scaling would mix the fields unevenly.
                frames, matte, interlaced = (
                    _blended(frames),
                    matte.replace(alpha=_blended(matte.alpha[:, None])[:, 0]),
                    False,
                )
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
        return self._damascene(
            sample,
            points,
            f"{self.names[clip]}@{start} {visit}",
            aspect=aspect,
            duration=edges[-1] - edges[0],
            interlaced=interlaced,
        )

    def _points(self, clip: int, video: media.Video, window: slice) -> dict[str, np.ndarray]:
        if self._landmarks is None:
            return {}
        info, stored = video.info, video.stored_length
        if callable(self._landmarks):
            given = self._landmarks(info.path)
        else:
            given = read_coordinates(Path(self._landmarks[clip]), stored, (info.height, info.width))
        points = {"landmarks": checked(given, info, stored)[video.stored_numbers]}
        if self._crop is not None and self.size is not None:
            points["crop"] = crop_path(points["landmarks"], self._crop, self._margin, video, self.size)
        return {key: value[window] for key, value in points.items()}

    def _sound(self, clip: int, info: media.MediaInfo, edges: np.ndarray) -> dict[str, Any]:
        if self._sounds is None:
            return {}
        rate, duration = self._sample_rate, round(edges[-1] - edges[0], 9)
        is_own = self._sounds is self._paths
        source = info if is_own else self._sounds[clip]
        sound = media.read_audio(source, edges[0], duration, rate=rate, mono=True, pad=False)
        samples = torch.zeros(1, 0) if sound is None else sound.samples
        padded = torch.nn.functional.pad(samples, (0, round(duration * rate) - samples.shape[1]))
        return {"audio": padded, "audio_length": samples.shape[1], "sample_rate": rate}

    def _damascene(self, sample: Sample, points: dict[str, np.ndarray], identity: str, **facts: Any) -> Sample:
        frames, length = sample["video"], sample.get("audio_length", 0)
        sound = sample["audio"][:, :length] if length else None
        take = synthesis.Take(frames, sample["times"].numpy(), sample["matte"], 0, points, sound, self._sample_rate)
        while "record" not in sample:
            drawn = synthesis.draw(self.recipe, self.seed, identity, frames.shape[2:], backgrounds=self.pool, **facts)
            with suppress(pools.BadBackground):
                take, sample["record"] = synthesis.synthesise(drawn, take, self.pool, self.recipe, move_matte=True)
        sample.update({key: torch.from_numpy(value).float() for key, value in take.points.items()})
        sample["video"], sample["matte"] = take.frames, take.matte
        if length:
            sample["audio"][:, :length] = take.sound
        return Sample(cut_crops(sample, self.size)) if "crop" in sample and self.size else sample


def _open(reader: str, decoding: media.Decoding, clip: str) -> media.Video:
    return DecordVideo(clip, decoding) if reader == "decord" else decoding.open(clip)


def _blended(frames: Tensor) -> Tensor:
    return blur.convolve(frames, blur.field_taps()[None].repeat(len(frames), 0))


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


def _pool(
    backgrounds: pools.Backgrounds | pools.BackgroundPool | None, recipe: Recipe, corpus: Corpus
) -> pools.BackgroundPool | None:
    if backgrounds is None:
        _require(not recipe.values, "a recipe needs backgrounds; without them, give it to Damascene for the batch")
        return None
    if not isinstance(backgrounds, pools.BackgroundPool):
        return pools.BackgroundPool(outside_the_studio(dict(pools.named(backgrounds)), corpus), _BACKGROUND_BUDGET)
    kept = outside_the_studio({name: backgrounds.path(name) for name in backgrounds.names}, corpus)
    _require(
        len(kept) == len(backgrounds), f"backgrounds: the pool holds sources: {some(set(backgrounds.names) - {*kept})}"
    )
    return backgrounds


def _margin(crop: Crop | None, margin: float | None, has_landmarks: bool, size: tuple[int, int] | None) -> float:
    if crop is not None:
        known = crop in _MARGINS if isinstance(crop, str) else isinstance(crop, Sequence) and len(crop) > 1
        _require(known, f"crop: expected 'mouth', 'face' or the numbers of two or more landmarks, got {crop!r}")
        _require(has_landmarks and size is not None, "crop needs landmarks and a size")
    _require(margin is None or margin > 0, f"crop_margin: expected a factor over 0, got {margin}")
    return margin or _MARGINS[crop if isinstance(crop, str) else "face"]
