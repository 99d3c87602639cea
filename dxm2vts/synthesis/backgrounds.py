"""Many backgrounds, with their fitted frames kept within a memory budget."""

import os
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dxm2vts.errors import InputError, some, warn
from dxm2vts.files import PathLike
from dxm2vts.ops.framewise import upload
from dxm2vts.synthesis import chance
from dxm2vts.synthesis.background import Background
from dxm2vts.synthesis.drawn import resolved
from dxm2vts.synthesis.geometry import FRAME_RATE

_FileOrFrames = PathLike | Tensor
Backgrounds = _FileOrFrames | Iterable[_FileOrFrames] | Mapping[str, _FileOrFrames]
_Fit = tuple[str, tuple[int, ...], float, torch.device]  # name, size, pixel aspect, device
_Decoded = Iterator[tuple[int, Tensor]]
_MAX_READ_AHEAD, _MAX_PAUSED, _MAX_SKIPPED = 256, 4, 16


class BadBackground(InputError):
    """A background is damaged. Drawing again gives another."""


class BackgroundPool:
    """Videos and stills from folders, files or tensors; those of a dict go by its keys.

    A frame is decoded and fitted when first used, and then kept on the device that asked for it until `budget` bytes
    of others push it out. Threads share one cache; a worker process has its own. `rate` is that of tensors.
    """

    def __init__(self, backgrounds: Backgrounds, budget: int = 1 << 30, rate: float = FRAME_RATE) -> None:
        if budget < 0 or rate <= 0:
            raise InputError(f"expected a budget of 0 bytes or more and a rate over 0, got {budget} and {rate}")
        self.budget = budget
        self._backgrounds = {name: Background(source, rate) for name, source in named(backgrounds)}
        self.names = tuple(self._backgrounds)
        if not self.names:
            raise InputError("backgrounds: expected at least one video, picture or tensor")
        self._cache, self._faults = _Kept(), dict[str, str]()

    def __len__(self) -> int:
        return len(self.names)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_cache"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _cache=_Kept())

    @property
    def held(self) -> int:
        """The bytes in the cache."""
        return self._cache.bytes

    def path(self, name: str) -> Path | None:
        """None for a tensor."""
        source = self._find(name).source
        return source if isinstance(source, Path) else None

    def pick(self, seed: int, identity: str, among: Sequence[str] | None = None) -> str:
        """The background for a clip. One that cannot be read is named, and passed over from then on."""
        for name in chance.picks(seed, identity, self.names if among is None else among):
            if name not in self._faults:
                with suppress(BadBackground), self._reading(name):
                    len(self._find(name))  # This opens it.
                    return name
        raise InputError(f"no background can be read: {some(self._faults.values())}")

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if name not in self._faults and len(self) > 1:
                warn(f"left out of the backgrounds: {error}")
            self._faults[name] = str(error)
            raise BadBackground(str(error)) from error

    def start(self, name: str, share: float, duration: float) -> float:
        """The time of the frame `share` of the way through those that have `duration` seconds after them."""
        edges = self._find(name).edges
        candidates = edges[:-1].searchsorted(edges[-1] - duration + 1e-6, "right")
        return float(edges[int(share * candidates)])

    def frames(self, record: Mapping[str, Any], times: Any, device: torch.device | str = "cpu") -> Tensor:
        """The record's background at `times` seconds into its clip, as uint8 (T or 1, 3, H, W). Do not write to it."""
        if "background" not in record:
            raise InputError("the record names no background: it was drawn without any")
        name, size = record["background"], tuple(record["size"])
        background, device = self._find(name), _indexed(device)
        numbers = background.numbers(record["background_start"] + np.asarray(times, np.float64)).tolist()
        if not numbers:
            return torch.empty((0, 3, *size), dtype=torch.uint8, device=device)
        source = background.source
        if isinstance(source, Tensor) and background.has_size(size) and source.device == device:
            if numbers == list(range(numbers[0], numbers[0] + len(numbers))):
                return source[numbers[0] : numbers[-1] + 1]
            frames = [source[number] for number in numbers]
        else:
            with self._reading(name):
                found = self._fitted((name, size, record["aspect"], device), set(numbers))
            frames = [found[number] for number in numbers]
        if len(frames) == 1:
            return frames[0][None]
        return torch.from_numpy(np.stack([f.numpy() for f in frames])) if device.type == "cpu" else torch.stack(frames)

    def _find(self, name: str) -> Background:
        if name not in self._backgrounds:
            raise InputError(f"{name}: not among the {len(self)} backgrounds")
        return self._backgrounds[name]

    def _fitted(self, fit: _Fit, numbers: set[int]) -> dict[int, Tensor]:
        cache = self._cache.in_this_process()
        found = cache.get(fit, numbers)
        if len(found) < len(numbers):
            with cache.reading(fit[0]):  # Whoever waits here may find that the thread before has done its work.
                found |= cache.get(fit, numbers - found.keys())
                while missing := numbers - found.keys():
                    found |= {n: frame for n, frame in self._read(fit, *self._to_read(fit, missing)) if n in missing}
        return found

    def _read(self, fit: _Fit, start: int, stop: int) -> Iterator[tuple[int, Tensor]]:
        name, size, aspect, device = fit
        background = self._backgrounds[name]
        decoded = self._cache.resume(name, start) or background.frames_from(start)
        for number, frame in decoded:
            if number >= start:
                frame = upload(background.fitted(frame, size, aspect), device)
                self._cache.put(fit, number, frame, self.budget)
                yield number, frame
            if number + 1 == stop:
                if stop < len(background) and 3 * size[0] * size[1] * len(background) > self.budget:
                    self._cache.pause(name, stop, decoded)
                return
        raise InputError(f"{self.path(name)}: frame {stop - 1} is missing; the file is damaged")

    def _to_read(self, fit: _Fit, missing: set[int]) -> tuple[int, int]:
        """The first gap in the cache that holds `missing` frames.

        Every read starts decoding at a keyframe, so one that continues a stretch, either way, doubles it. One that
        jumps takes all from keyframe to keyframe, while there is room for the whole background.
        """
        name, (height, width), _, _ = fit
        most = min(_MAX_READ_AHEAD, self.budget // (12 * height * width))

        def stretch(start: int, step: int, limit: int, cached: bool) -> int:
            return next((n for n in range(limit) if self._cache.has(fit, start + n * step) != cached), max(limit, 0))

        start = min(missing)
        reach = start + max(1, stretch(start, 1, max(missing) + 1 - start, cached=False))
        stop = max(number for number in missing if number < reach) + 1
        ahead = min(stretch(start - 1, -1, most, cached=True), len(self._backgrounds[name]) - stop)
        behind = min(stretch(stop, 1, most, cached=True), start)
        background = self._backgrounds[name]
        if start and not (ahead or behind) and self._has_room_for_all(fit):
            first, last = background.between_keyframes(start, stop)
            behind, ahead = start - first, last - stop
        return start - stretch(start - 1, -1, behind, cached=False), stop + stretch(stop, 1, ahead, cached=False)

    def _has_room_for_all(self, fit: _Fit) -> bool:
        name, (height, width), _, _ = fit
        count, each = len(self._backgrounds[name]), 3 * height * width
        if count * each > self.budget:
            return False
        return each * sum(not self._cache.has(fit, number) for number in range(count)) <= self.budget - self.held


class _Kept:
    """Frames, least recently used first; and decoders paused in backgrounds that are too long to keep."""

    def __init__(self) -> None:
        self.bytes = 0
        self._frames: OrderedDict[tuple[_Fit, int], Tensor] = OrderedDict()
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._process, self._lock = os.getpid(), threading.Lock()
        self._readers: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._paused: list[tuple[str, int, _Decoded]] = []

    def in_this_process(self) -> "_Kept":
        """A fork keeps the frames, but shares its files' positions, and has lost any thread that held a lock."""
        if self._process != os.getpid():
            self._start_afresh()
        return self

    def reading(self, name: str) -> threading.Lock:
        with self._lock:
            return self._readers[name]

    def pause(self, name: str, next_number: int, decoded: _Decoded) -> None:
        with self._lock:
            self._paused = [(name, next_number, decoded), *self._paused][:_MAX_PAUSED]

    def resume(self, name: str, number: int) -> _Decoded | None:
        with self._lock:
            for place, (own, next_number, _) in enumerate(self._paused):
                if own == name and 0 <= number - next_number <= _MAX_SKIPPED:
                    return self._paused.pop(place)[2]
        return None

    def has(self, fit: _Fit, number: int) -> bool:
        return (fit, number) in self._frames

    def get(self, fit: _Fit, numbers: set[int]) -> dict[int, Tensor]:
        found = {}
        with self._lock:
            for number in numbers:
                if (frame := self._frames.get((fit, number))) is not None:
                    self._frames.move_to_end((fit, number))
                    found[number] = frame
        return found

    def put(self, fit: _Fit, number: int, frame: Tensor, budget: int) -> None:
        with self._lock:
            self.bytes += 0 if self.has(fit, number) else frame.nbytes
            self._frames[fit, number] = frame
            while self._frames and self.bytes > budget:
                self.bytes -= self._frames.popitem(last=False)[1].nbytes


def _indexed(device: torch.device | str) -> torch.device:
    """With and without its number, a GPU must be one key of the cache."""
    device = torch.device(device)
    return (
        torch.device("cuda", torch.cuda.current_device()) if device.type == "cuda" and device.index is None else device
    )


def named(backgrounds: Backgrounds) -> Iterator[tuple[str, Path | Tensor]]:
    """Each with a name of its own."""
    taken: set[str] = set()
    for name, source in _listed(backgrounds):
        name = f"{name} ({len(taken)})" if name in taken else name
        taken.add(name)
        yield name, source


def _listed(backgrounds: Backgrounds) -> Iterator[tuple[str, Path | Tensor]]:
    if isinstance(backgrounds, Mapping):
        for name, source in backgrounds.items():
            yield name, source if isinstance(source, Tensor) else Path(source)
        return
    single = isinstance(backgrounds, str | os.PathLike | Tensor) or not isinstance(backgrounds, Iterable)
    sources: Any = [backgrounds] if single else backgrounds
    for position, source in enumerate(sources):
        if isinstance(source, Tensor):
            yield f"tensor {position}", source
        elif isinstance(source, str | os.PathLike):
            from dxm2vts.media.find import find_media, refuse_a_build

            refuse_a_build(source := resolved(source))
            if not (paths := find_media(source)):
                raise InputError(f"{source}: no videos or pictures found")
            for path in paths:
                yield path.name if path == Path(source) else path.relative_to(source).as_posix(), path.absolute()
        else:
            raise InputError(f"backgrounds: expected folders, files or tensors, got {type(source).__name__}")
