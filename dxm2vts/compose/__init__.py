"""One source -> any number of damascened outputs, from one decode and one segmentation, in bounded memory."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from dxm2vts import media, synthesis
from dxm2vts.backend.device import choose_device
from dxm2vts.compose.rendering import Output, Rendering
from dxm2vts.corpus.faces import face_of
from dxm2vts.corpus.mattes import stored_along
from dxm2vts.files import PathLike, refuse_overwriting
from dxm2vts.masks.doubt import TRUSTED, Doubt, Doubtful, Verdict
from dxm2vts.masks.dxm import write_dxm
from dxm2vts.masks.matte import Matte
from dxm2vts.media.encoding import DEFAULT_ENCODING, Encoding
from dxm2vts.segmentation import segment_chunks
from dxm2vts.segmentation.hints import Hints

__all__ = ["Outcome", "Output", "Rendering", "compose"]


class Outcome(Verdict):
    """The matte's confidence and reason, and what was made."""

    times: np.ndarray  # float64 (T,): seconds since the first frame
    method: str | None  # the keyer that made the matte
    results: list[Rendering]  # one for each output

    @property
    def frames(self) -> int:
        return len(self.times)


class Watcher(Protocol):
    def __call__(self, first: int, frames: Tensor, matte: Matte, results: list[Tensor]) -> None:
        """Sees each stretch: the number of its first frame, the source, its matte and one result per output."""


def compose(
    source: media.Video | PathLike,
    outputs: Sequence[Output],
    *,
    mask: PathLike | None = None,
    save_mask: PathLike | None = None,
    method: str = "auto",
    hints: Hints | None = None,
    force: bool = False,
    device: torch.device | str = "auto",
    encoding: Encoding = DEFAULT_ENCODING,
    chunk_length: int | None = None,
    progress: Callable[[int], object] | None = None,
    watch: Watcher | None = None,
    face: np.ndarray | None = None,
) -> Outcome:
    """Key `source`, or take its matte from the file `mask`, and write every output.

    Under the trusted confidence, unless forced, it raises `Doubtful` and leaves no output; `save_mask` is still
    written. `chunk_length` bounds the frames that are worked on at once, and does not change the result.
    Nothing is keyed for outputs that have no backgrounds. The `face` (T, 5, 2) is found where it is needed.
    """
    video = source if isinstance(source, media.Video) else media.Video(source)
    info, device = video.info, choose_device(device)
    for target in [*(output.path for output in outputs), *([save_mask] if save_mask else [])]:
        refuse_overwriting(target, [info.path, mask, *(hints.pictures() if hints else [])])
    for output in outputs:
        refuse_overwriting(output.path, [output.pool.path(output.record["background"])] if output.pool else [])
    if face is None and any(output.cropping or synthesis.needs_face(output.record) for output in outputs):
        face = face_of(video, device)
    renderings = [Rendering(output, video, face) for output in outputs]
    tally = _Tally()
    with ExitStack() as stack:
        writers = [rendering.open(encoding, stack) for rendering in renderings]
        overlap = video.threads > 1
        # Left in this order: threads stop before the files that they use are closed.
        chunks: Iterator[media.Chunk] = stack.enter_context(closing(video.chunks(length=chunk_length)))
        if overlap:
            chunks = _ahead(chunks, stack.enter_context(ThreadPoolExecutor(1)))
        encoders = _Encoders(writers, stack.enter_context(ThreadPoolExecutor(video.threads)) if overlap else None)
        frames = (tally.timed(chunk).to(device) for chunk in chunks)
        if not (mask or save_mask or not outputs or any(output.pool for output in outputs)):
            keyed: Iterator[tuple[Tensor, Matte]] = ((clip, _all_person(clip)) for clip in frames)
        elif mask is None:
            keyed = segment_chunks(frames, method, hints and hints.on(video.take))
        else:
            keyed = stack.enter_context(closing(stored_along(frames, Path(mask), video)))
        with ExitStack() as mask_stack:
            mask_writer = mask_stack.enter_context(write_dxm(save_mask, keep_trusted=not force)) if save_mask else None
            for clip, matte in _at_most(keyed, chunk_length):
                first, times, durations = tally.add(matte)
                if mask_writer:
                    mask_writer.write(matte)
                # Keying goes on after the first doubt, so that the reason names every doubtful frame.
                if force or not tally.doubtful:
                    results = [rendering(clip, matte, first, times) for rendering in renderings]
                    encoders.submit(results, times, durations)
                    if watch:
                        watch(first, clip, matte, results)
                if progress:
                    progress(len(clip))
                del clip, matte  # Views of the keyer's whole window, which would stay while the next is gathered.
        encoders.wait()
        outcome = tally.outcome(renderings)
        if not (outcome.trusted or force):
            raise Doubtful(info.path, outcome)
    return outcome


def _all_person(clip: Tensor) -> Matte:
    return Matte(
        clip.new_full((1, 1, 1), 255).expand(len(clip), *clip.shape[2:]), clip.new_ones(len(clip), dtype=torch.float32)
    )


def _at_most(keyed: Iterable[tuple[Tensor, Matte]], length: int | None) -> Iterator[tuple[Tensor, Matte]]:
    for frames, matte in keyed:
        step = length or media.chunk_length(frames.shape[-1], frames.shape[-2])
        for first in range(0, len(frames), step):
            yield frames[first : first + step], matte[first : first + step]
        del frames, matte


def _ahead(chunks: Iterator[media.Chunk], thread: ThreadPoolExecutor) -> Iterator[media.Chunk]:
    """Decode the next chunk while the caller works on this one."""
    coming = thread.submit(next, chunks, None)
    while (chunk := coming.result()) is not None:
        coming = thread.submit(next, chunks, None)
        yield chunk


class _Encoders:
    """Encodes one stretch of every output while the next is computed."""

    def __init__(self, writers: list[media.Writer], threads: ThreadPoolExecutor | None) -> None:
        self._writers, self._threads = writers, threads
        self._running: list[Future[None]] = []

    def submit(self, results: list[Tensor], times: np.ndarray, durations: np.ndarray) -> None:
        self.wait()
        for writer, frames in zip(self._writers, results, strict=True):
            if self._threads:
                self._running.append(self._threads.submit(writer.write, frames.cpu(), times, durations))
            else:
                writer.write(frames, times, durations)

    def wait(self) -> None:
        while self._running:
            self._running.pop().result()


class _Tally:
    """The few numbers that are kept of every frame."""

    def __init__(self) -> None:
        # Plain arrays: thousands of small tensors, left between large buffers, would fragment the heap.
        self._times, self._durations, self._confidence, self._doubt = array("d"), array("d"), array("f"), array("B")
        self._method: str | None = None
        self.doubtful = False

    def timed(self, chunk: media.Chunk) -> Tensor:
        self._times.extend(chunk.times)
        self._durations.extend(chunk.durations)
        return chunk.frames

    def add(self, matte: Matte) -> tuple[int, np.ndarray, np.ndarray]:
        """Count in the next stretch, and give the number of its first frame, its times and its durations."""
        confidence, doubt = matte.frame_confidence.numpy(force=True), matte.frame_doubt.numpy(force=True)
        span = slice(len(self._doubt), len(self._doubt) + len(doubt))
        self._confidence.extend(confidence)
        self._doubt.extend(doubt)
        self._method = matte.method
        self.doubtful |= bool(((confidence < TRUSTED) & (doubt != Doubt.NOBODY)).any())
        return span.start, np.array(self._times[span]), np.array(self._durations[span])

    def outcome(self, results: list[Rendering]) -> Outcome:
        outcome = Outcome(torch.from_numpy(np.array(self._confidence)), torch.from_numpy(np.array(self._doubt)))
        outcome.times, outcome.method, outcome.results = np.array(self._times), self._method, results
        return outcome
