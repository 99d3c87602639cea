"""Noise in the sound, at a chosen signal-to-noise ratio."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.ops.framewise import upload
from dxm2vts.synthesis.backgrounds import BackgroundPool
from dxm2vts.synthesis.recipe import Recipe
from dxm2vts.synthesis.record import Record

_SILENCE = 10 ** (-70 / 10)  # Below this power a track holds only dither and coding noise.
_CROSSFADE = 0.05  # seconds
_LATEST_START = 120  # seconds: a compressed sound has to be decoded up to its start


def mix_audio(
    record: Record, samples: Tensor, rate: int, pool: BackgroundPool | None = None, recipe: Recipe | None = None
) -> Tensor:
    """A whole clip's `samples`, float (channels, N), with the record's noise.

    That is a sound in the `recipe`'s folder, or the track of its background in `pool`. The ratio is of mean powers
    over the clip. If either side is silent, `samples` itself comes back. A mix that would clip is turned down.
    """
    if "audio_snr" not in record or not samples.numel():
        return samples
    if not samples.is_floating_point():
        raise InputError(f"audio: expected floats from -1 to 1, got {samples.dtype}")
    noise = _noise(record, samples.shape[-1], rate, pool, recipe)
    if noise is None or (power := noise.var()) < _SILENCE or (samples.is_cpu and not samples.any()):
        return samples
    unit = upload(((noise - noise.mean()) / np.sqrt(power)).astype(np.float32), samples.device)
    level = samples.float().square().mean().sqrt() * 10 ** (-record["audio_snr"] / 20)
    mixed = torch.addcmul(samples.float(), unit, level)
    return (mixed / mixed.abs().max().clamp(min=1)).to(samples.dtype)


def _noise(
    record: Record, count: int, rate: int, pool: BackgroundPool | None, recipe: Recipe | None
) -> np.ndarray | None:
    if "audio_file" in record:
        if recipe is None or "audio_noise" not in recipe.values:
            raise InputError(f"the record mixes in {record['audio_file']}: pass the recipe that names its folder")
        path = Path(recipe.values["audio_noise"], record["audio_file"])
        track = _read(path, record["audio_start"] * _LATEST_START, count, rate)
        if track is not None and len(track) == count:
            return track
        track = _read(path, 0, count + _LATEST_START * rate, rate)
        if track is None:
            raise InputError(f"{path}: has no sound")
        start = int(record["audio_start"] * (len(track) - count if len(track) > count else len(track)))
        return _looped(track, start + count, rate)[start:]
    if pool is None or "background" not in record:
        raise InputError('audio_noise = "background" needs backgrounds')
    background = pool.path(record["background"])
    track = None if background is None else _read(background, record["background_start"], count, rate)
    return None if track is None else _looped(track, count, rate)


def _read(path: Path, start: float, most: int, rate: int) -> np.ndarray | None:
    from dxm2vts.media import stream_audio

    blocks, held = [], 0
    for sound in stream_audio(path, rate=rate, mono=True, start=start):
        blocks.append(sound.samples[0].numpy())
        if (held := held + len(blocks[-1])) >= most:
            break
    return np.concatenate(blocks)[:most] if held else None


def _looped(track: np.ndarray, count: int, rate: int) -> np.ndarray:
    """`count` samples, in which the end of `track` fades into its beginning at equal power."""
    if len(track) >= count:
        return track[:count]
    overlap = min(int(_CROSSFADE * rate), len(track) // 4)
    period, turn = len(track) - overlap, np.linspace(0, np.pi / 2, overlap)
    again = track[:period].copy()
    again[:overlap] = again[:overlap] * np.sin(turn) + track[period:] * np.cos(turn)
    return np.concatenate([track[:period], np.resize(again, count - period)])
