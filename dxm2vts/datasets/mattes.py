"""Each clip's matte file: stored by the user, or computed once and cached."""

import os
import random
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from importlib.metadata import distributions
from pathlib import Path

import torch

from dxm2vts.backend.cpu import serial
from dxm2vts.backend.device import choose_device
from dxm2vts.compose import compose
from dxm2vts.corpus.stamps import digest
from dxm2vts.datasets.sources import companions
from dxm2vts.errors import InputError
from dxm2vts.files import PathLike
from dxm2vts.masks.methods import check_method
from dxm2vts.media import Video
from dxm2vts.models import checkpoint
from dxm2vts.reports.progress import progress
from dxm2vts.segmentation.hints import Hints, hint_files


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "dxm2vts", "mattes")


def matte_files(
    clips: Sequence[Path],
    masks: PathLike | None,
    cache: Path,
    method: str,
    deinterlace: bool,
    device: torch.device | str,
) -> list[str | InputError]:
    """For each clip its `.dxm` file, or why it cannot be read."""
    check_method(method)
    stored = [None] * len(clips) if masks is None else companions(clips, masks, [".dxm"])
    if masks is not None and not any(stored):
        raise InputError(f"{masks}: none of its masks is named after a clip, such as {clips[0].name}")
    release = _release()

    def cached(clip: Path) -> str:
        return str(cache.absolute() / f"{digest([release, method, deinterlace, _identity(clip)])}.dxm")

    files = [file or cached(clip) for clip, file in zip(clips, stored, strict=True)]
    missing = [index for index, file in enumerate(files) if not Path(file).exists()]
    if missing and method == "auto" and not checkpoint.available():
        method = "plate"  # Cached under its own name, so that a later run with the model keys them again.
        for index in missing:
            files[index] = cached(clips[index])
        missing = [index for index in missing if not Path(files[index]).exists()]
    results: list[str | InputError] = list(files)
    if not missing:
        return results
    chosen, threads = choose_device(device), min(torch.get_num_threads(), len(missing))
    # Processes that start together, such as the ranks of one job, share the work by taking it in different orders.
    random.Random().shuffle(missing)

    def key(index: int) -> None:
        if not Path(files[index]).exists():
            clip, hints = clips[index], Hints.beside(clips[index])
            try:
                video = Video(clip, deinterlace, threads=1)
                with serial() if threads > 1 else nullcontext():
                    compose(video, [], save_mask=files[index], method=method, hints=hints, force=True, device=chosen)
            except InputError as error:
                if not str(error).startswith(str(clip)):
                    raise
                results[index] = InputError(str(error))  # Without the traceback, which holds frames.

    with progress("Keying", len(missing)) as advance, ThreadPoolExecutor(threads) as pool:
        for _ in pool.map(key, missing):
            advance(1)
    return results


def _release() -> str | None:
    """None in a checkout that was never installed."""
    return next((package.version for package in distributions(name="dxm2vts")), None)


def _identity(clip: Path) -> list[object]:
    """Changes whenever the clip or its hints do."""
    found = {str(path.resolve()): path.stat() for path in (clip, *hint_files(clip)) if path.exists()}
    return [[name, status.st_size, status.st_mtime_ns] for name, status in found.items()]
