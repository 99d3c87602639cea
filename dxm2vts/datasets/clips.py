"""`DamascenedClips`."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dxm2vts import media, synthesis
from dxm2vts.backend.modes import plainly
from dxm2vts.corpus import sidecars
from dxm2vts.corpus.backgrounds import outside_the_studio
from dxm2vts.corpus.cache import BUDGET, Cache
from dxm2vts.corpus.faces import cached_face, face_file, find_faces
from dxm2vts.corpus.mattes import MatteStore
from dxm2vts.corpus.points import rank_as_points, read_coordinates
from dxm2vts.corpus.sources import Corpus, Sources, attach, find_corpus
from dxm2vts.corpus.speakers import voices_of
from dxm2vts.corpus.survey import survey
from dxm2vts.datasets.base import Windows, in_view, require
from dxm2vts.datasets.labels import Labels, LabelSources
from dxm2vts.datasets.landmarks import checked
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
from dxm2vts.synthesis import Take
from dxm2vts.synthesis import backgrounds as pools
from dxm2vts.synthesis.crops import Crop, Cropping, as_grey, cut_crops
from dxm2vts.synthesis.layouts import filled, five_of
from dxm2vts.synthesis.recipe import Recipe, RecipeLike, hides_faces
from dxm2vts.synthesis.record import applied

_READERS = ("pyav", "decord")
_BACKGROUND_BUDGET = 1 << 28  # for each worker


class DamascenedClips(Windows):
    """Windows of studio clips, each time in another scene and with other distortions. See docs/datasets.md.

    `sources` and `backgrounds` are folders, files or lists. A sample is a dict, with a "video" of uint8 (`frames`, 3,
    *`size`), its "matte" and its "audio". With a `recipe` and no backgrounds, whole frames are distorted. With neither,
    samples hold the studio frames and their matte, for `Damascene` to use on a whole batch.

    >>> mouths = DamascenedClips("grid", "drawn", None, 96, "lipreading", crop="mouth", grey=True)
    >>> mouths[0]["video"].shape  # (75, 1, 96, 96)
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
        align: bool = False,
        jitter: float = 0.0,
        grey: bool = False,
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
        super().__init__(frames, stride, size, sample_rate)
        require(reader in _READERS, f"reader: expected 'pyav' or 'decord', got {reader!r}")
        require(0 <= min_confidence <= 1, f"min_confidence: expected 0 to 1, got {min_confidence}")
        require(crop is None or self.size, "crop needs a size")
        require(crop is not None or not (align or jitter or crop_margin), "align, jitter and crop_margin need a crop")
        self.recipe, self.seed = Recipe.load(recipe), torch.initial_seed() if seed is None else seed
        self._cropping = (
            None if crop is None or not self.size else Cropping(crop, self.size, crop_margin, align, jitter)
        )
        self._reader, self._vary, self._grey = reader, vary, grey
        self._decoding, self._cache = media.Decoding(deinterlace, fps, audio_track), Cache(cache, cache_budget)
        self._synthesises = backgrounds is not None or bool(self.recipe.values)
        require(
            self._synthesises or not grey, "grey needs backgrounds or a recipe; after Damascene, cut_crops makes it"
        )

        # Whatever may be wrong with the arguments is found before the slow part, keying.
        outside = [backgrounds] if isinstance(backgrounds, str | os.PathLike) else []
        attach(corpus := find_corpus(sources, outside, frame_folders), masks=masks)
        self.pool = _pool(backgrounds, corpus)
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
        if self._sounds and self.recipe.uses("audio_babble"):
            pattern, track = self.recipe.values.get("speakers"), audio_track if audio is True else None
            self.recipe = replace(
                self.recipe, voices=voices_of(corpus.sources, self._sounds, pattern, track, corpus.notes)
            )
        is_keyed = self.pool is not None or masks is not None or not self._synthesises
        self._mattes = MatteStore(corpus.sources, self._decoding, method, self._cache) if is_keyed else None
        finds_faces = landmarks is None and (crop is not None or hides_faces(self.recipe.values))
        self._faces = [face_file(path, self._decoding, self._cache) for path in self._paths] if finds_faces else []
        self._open_clips()

        verdicts = self._verdicts(corpus, device)
        self.windows, self.left_out = plan_windows(self.names, verdicts, frames, stride or frames or 1, min_confidence)
        require(len(self.windows) > 0, f"no sample is left after leaving out {self.left_out}")
        if str(self.left_out):
            corpus.notes.append(f"DamascenedClips has {len(self):,} samples, and leaves out {self.left_out}")
        for note in corpus.notes:
            warn(re.sub(r"--([\w-]+)", lambda option: f"{option[1].replace('-', '_')}=", note))
        self._visits = Visits(len(self.windows))

    def _verdicts(self, corpus: Corpus, device: torch.device | str) -> list[Verdict | str]:
        """For each clip, how far each frame's matte is trusted, or why the clip cannot be used."""
        facts = survey(corpus.sources, self._decoding, self._cache)
        corpus.notes += grouped(
            (name, note) for name, found in zip(self.names, facts, strict=True) for note in found.notes
        )
        verdicts: list[Verdict | str] = [found.fault or Verdict.sure(found.frames) for found in facts]
        readable = [clip for clip, found in enumerate(facts) if not found.fault]
        for clip in readable:
            self._labels.fit(clip, facts[clip].duration)
            if self._reader == "decord":
                self._open(self._paths[clip])
        for clip, mask in self._mattes.fill(readable, device).items() if self._mattes else ():
            verdicts[clip] = mask
            if not isinstance(mask, str) and len(mask) != facts[clip].frames:
                try:
                    numbers = Pairing(mask, self._open(self._paths[clip])).numbers
                    verdicts[clip] = Verdict(mask.frame_confidence[numbers], mask.frame_doubt[numbers])
                except InputError as error:
                    verdicts[clip] = str(error)
        if self._faces:
            usable = [clip for clip in readable if not isinstance(verdicts[clip], str)]
            for clip, fault in find_faces(
                corpus.sources, self._faces, usable, self._decoding, self._cache, device
            ).items():
                verdicts[clip] = fault if self._cropping else verdicts[clip]
        self._cache.keep([*(self._mattes.cached if self._mattes else ()), *self._faces])
        return verdicts

    def _open_clips(self) -> None:
        """Keeps the indexes of the clips used last. They hold no open file, so they survive a fork."""
        self._open = lru_cache(256)(partial(_open, self._reader, self._decoding))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_open"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open_clips()

    def set_epoch(self, epoch: int) -> None:
        """Make the draws depend on `epoch` and not on the run so far: to resume one. They differ without it, too."""
        self._visits.restart(epoch)

    def state_dict(self) -> dict[str, int]:
        """For a checkpoint: after `load_state_dict`, no draw so far comes again."""
        return self._visits.state()

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        self._visits.resume(state)

    @plainly()
    def __getitem__(self, index: int) -> Sample:
        clip, start, stop = self.windows[index].tolist()
        video = self._open(self._paths[clip])
        frames, edges, info = video.read(start, stop), video.edges[start : stop + 1], video.info
        identity = f"{self.names[clip]}@{start} {self._visits.next(index) if self._vary else ''}"
        matte = self._mattes.read(clip, video, frames, start) if self._mattes else None
        take = self._with_points(Take(frames, edges[:-1] - edges[0], matte), clip, video, slice(start, stop), identity)
        facts: dict[str, Any] = {"aspect": float(info.aspect), "interlaced": info.interlaced}
        if self.size and not self._cropping:
            take, facts = self._framed(take, info), {"aspect": 1.0}

        def with_sound(offset: float) -> Take:
            if self._sounds is None:
                return take
            source = info if self._sounds is self._paths else self._sounds[clip]
            sound = self._sound(source, edges[0] - offset, edges[-1] - edges[0])
            return replace(take, sound=sound, sample_rate=self._sample_rate)

        if not self._synthesises:
            sample = self._sample(self.names[clip], clip, with_sound(0), edges, facts["aspect"])
            return Sample(sample | {key: _keypoints(sample[key], take.frames) for key in take.points}, start=start)
        facts |= {"keyed": self.pool is not None, "duration": edges[-1] - edges[0], "source": self.names[clip]}
        while True:
            drawn = synthesis.draw(
                self.recipe, self.seed, identity, take.frames.shape[2:], backgrounds=self.pool, **facts
            )
            # The sound is read at its offset, so that it comes from beyond the window and is not silence.
            heard, rest = with_sound(drawn.get("audio_offset", 0)), applied(drawn, without=["audio_offset"])
            with suppress(pools.BadBackground):
                result, record = synthesis.synthesise(rest, heard, self.pool, self.recipe, move_matte=True)
                break
        if "audio_offset" in drawn and heard.sound is not None and heard.sound.numel():
            record["audio_offset"] = drawn["audio_offset"]
        sample = Sample(
            self._sample(self.names[clip], clip, result, edges, facts["aspect"]), start=start, record=record
        )
        if self._cropping:
            return in_view(Sample(cut_crops(sample, self._cropping.size, self._cropping.align, self._grey)))
        return Sample(sample, video=as_grey(sample["video"])) if self._grey else sample

    def _with_points(self, take: Take, clip: int, video: media.Video, window: slice, identity: str) -> Take:
        info, stored = video.info, video.stored_length
        if self._faces:
            face = cached_face(video, self._faces[clip], self._cache, torch.device("cpu"))
            if not self._cropping:
                return replace(take, face=filled(face)[window] if np.isfinite(face).any() else face[window])
            landmarks = filled(face)
        elif self._landmarks is None:
            return take
        elif callable(self._landmarks):
            landmarks = checked(self._landmarks(info.path), info, stored)[video.stored_numbers]
        else:
            given = read_coordinates(Path(self._landmarks[clip]), stored, (info.height, info.width))
            landmarks = checked(given, info, stored)[video.stored_numbers]
        points = {"landmarks": landmarks[window]}
        if self._cropping:
            try:
                path = self._cropping.path(landmarks, video.edges, float(info.aspect), found=bool(self._faces))
            except InputError as error:
                raise InputError(f"{info.path}: {error}") from None
            points["crop"] = self._cropping.jittered(path[window], take.times, self.seed, identity)
        return replace(take, points=points, face=five_of(points["landmarks"]))


def _open(reader: str, decoding: media.Decoding, clip: str) -> media.Video:
    return DecordVideo(clip, decoding) if reader == "decord" else decoding.open(clip)


def _keypoints(points: Tensor, frames: Tensor) -> Tensor:
    """In the type that transforms move."""
    from torchvision.tv_tensors import KeyPoints

    return KeyPoints(points, canvas_size=tuple(frames.shape[2:]))


def _pool(backgrounds: pools.Backgrounds | pools.BackgroundPool | None, corpus: Corpus) -> pools.BackgroundPool | None:
    if backgrounds is None:
        return None
    if not isinstance(backgrounds, pools.BackgroundPool):
        return pools.BackgroundPool(outside_the_studio(dict(pools.named(backgrounds)), corpus), _BACKGROUND_BUDGET)
    kept = outside_the_studio({name: backgrounds.path(name) for name in backgrounds.names}, corpus)
    require(
        len(kept) == len(backgrounds), f"backgrounds: the pool holds sources: {some(set(backgrounds.names) - {*kept})}"
    )
    return backgrounds
