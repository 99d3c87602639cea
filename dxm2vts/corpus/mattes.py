"""Getting a clip's matte: from the user's mask, from the keyer, or from a cache of what was keyed before."""

import random
import tempfile
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from dxm2vts.backend.cpu import serial
from dxm2vts.backend.device import choose_device
from dxm2vts.corpus.cache import Cache
from dxm2vts.corpus.sources import Source
from dxm2vts.errors import InputError, described
from dxm2vts.files import PathLike
from dxm2vts.masks.dxm import DxmReader, write_dxm
from dxm2vts.masks.matte import Matte
from dxm2vts.masks.methods import check_method
from dxm2vts.masks.pairing import Pairing
from dxm2vts.media import Decoding, Video
from dxm2vts.models import checkpoint
from dxm2vts.reports.progress import progress, unshown
from dxm2vts.segmentation import segment_chunks
from dxm2vts.segmentation.hints import Hints

_reader = lru_cache(256)(DxmReader)


def hints_of(source: Source) -> Hints:
    return Hints.load(source.hints[0]) if source.hints else Hints()


def stored_along(chunks: Iterable[Tensor], mask: Path, video: Video) -> Generator[tuple[Tensor, Matte], None, None]:
    """Each chunk of `video` with its part of `mask`. Another tool's matte goes through a temporary `.dxm` file."""
    if mask.suffix.lower() == ".dxm":
        yield from Pairing(DxmReader(mask), video).along(chunks)
        return
    from dxm2vts.masks.importing import import_chunks

    with tempfile.TemporaryDirectory(prefix="dxm2vts-") as folder:
        with write_dxm(imported := Path(folder, "imported.dxm")) as writer:
            for matte in import_chunks(mask, video):
                writer.write(matte)
        yield from stored_along(chunks, imported, video)


def key_to_file(
    video: Video,
    mask: PathLike,
    method: str,
    hints: Hints,
    device: torch.device,
    options: Mapping[str, Any] = {},
    keep_trusted: bool = False,
    advance: Callable[[float], None] = lambda share: None,
) -> DxmReader:
    """Write `mask`, doubtful or not, and open it. `advance` is told shares of the clip."""
    hints = hints.on(video.take)
    with write_dxm(mask, keep_trusted) as writer:
        for _, matte in segment_chunks((chunk.frames.to(device) for chunk in video.chunks()), method, hints, **options):
            writer.write(matte)
            advance(len(matte) / video.info.frames)
    return DxmReader(mask)


def fault_of(source: Source, error: Exception) -> str:
    """A message that names the clip."""
    return text if source.path in (text := described(error)) else f"{source.path}: {text}"


def for_each(work: Callable[[int], None], numbers: Sequence[int], description: str) -> None:
    """On every core, with a progress bar."""
    threads = max(1, min(torch.get_num_threads(), len(numbers)))

    def one(number: int) -> None:
        with serial() if threads > 1 else nullcontext():
            work(number)

    pool = ThreadPoolExecutor(threads)
    try:
        with progress(description, len(numbers)) if numbers else unshown(0) as advance:
            for _ in pool.map(one, numbers):
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)


class MatteStore:
    """The mattes of `sources`. One that has no mask of the user's is keyed, and again if its cached one fails."""

    def __init__(self, sources: Sequence[Source], decoding: Decoding, method: str, cache: Cache) -> None:
        check_method(method)
        self._sources, self._decoding, self._method, self._cache = sources, decoding, method, cache
        self._files = [source.mask or self._cached(source) for source in sources]

    def fill(self, numbers: Iterable[int], device: torch.device | str) -> dict[int, DxmReader | str]:
        """Key those of these sources that need it, and give each one's open mask, or why it has none."""
        found: dict[int, DxmReader | str] = {}
        _reader.cache_clear()

        def is_missing(number: int) -> bool:
            try:
                found[number] = DxmReader(self._files[number])
            except InputError as error:
                found[number] = str(error)
            return isinstance(found[number], str) and not self._sources[number].mask

        def key(number: int) -> None:
            try:
                if is_missing(number):
                    found[number] = self._key(number, chosen)
            except (InputError, OSError) as error:
                found[number] = fault_of(self._sources[number], error)

        missing = list(filter(is_missing, numbers))
        if missing and self._method == "auto" and not checkpoint.available():
            self._method = "plate"  # Cached under its own name, so that a later run with the model keys them again.
            for number in missing:
                self._files[number] = self._cached(self._sources[number])
        chosen = choose_device(device if missing else "cpu")
        # Processes that start together, such as the ranks of one job, share the work by taking it in different orders.
        for_each(key, random.Random().sample(missing, len(missing)), "Keying")
        return found

    @property
    def cached(self) -> list[str]:
        return [file for file, source in zip(self._files, self._sources, strict=True) if not source.mask]

    def read(self, number: int, video: Video, frames: Tensor, first: int) -> Matte:
        """The matte of the `frames` of `video` from number `first`."""
        try:
            return Pairing(_reader(self._files[number]), video).of(frames, first)
        except InputError:
            _reader.cache_clear()
            if self._sources[number].mask:
                raise
        return Pairing(self._key(number, torch.device("cpu")), video).of(frames, first)

    def _key(self, number: int, device: torch.device) -> DxmReader:
        source = self._sources[number]
        video = self._decoding.open(source.path, threads=1)
        self._files[number] = self._cache.for_writing(self._files[number])
        return key_to_file(video, self._files[number], self._method, hints_of(source), device)

    def _cached(self, source: Source) -> str:
        facts = [self._method, self._decoding.deinterlace, str(self._decoding.fps)]
        return self._cache.path([source.path, *source.hints], facts, ".dxm")
