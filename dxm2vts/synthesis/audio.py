"""What happens to the sound: an offset, a room, noise and babble, and a microphone."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dxm2vts.errors import InputError, warn
from dxm2vts.files import cached_by_file
from dxm2vts.ops.framewise import upload
from dxm2vts.synthesis import chance
from dxm2vts.synthesis.backgrounds import BackgroundPool
from dxm2vts.synthesis.keys import NUMBERS
from dxm2vts.synthesis.recipe import Recipe
from dxm2vts.synthesis.record import Record, file_of, sound_keys
from dxm2vts.synthesis.voices import Voices

_SILENCE = 10 ** (-70 / 10)  # Below this power a track holds only dither and coding noise.
_CROSSFADE = 0.05  # seconds
_LATEST_START = 120  # seconds: a compressed sound has to be decoded up to its start
_LONGEST_SPEECH, _LONGEST_RESPONSE = 20, 10  # seconds
_LOWEST_HERTZ = 200
_ROOMS = 64
_NOISE, _BABBLE = ("audio_snr", "audio_file", "audio_start"), ("audio_babble", "audio_voices", "audio_speech")


def mix_audio(
    record: Record, samples: Tensor, rate: int, pool: BackgroundPool | None = None, recipe: Recipe | None = None
) -> Tensor:
    """A whole clip's `samples`, float (channels, N), as the record says.

    The `recipe` holds the folders and voices that it names, and `pool` its background's track. Ratios are of mean
    powers over the clip. What is silent is not added, and a mix that would clip is turned down as a whole.
    """
    return sound_of(record, samples, rate, pool, recipe)[0]


def sound_of(
    record: Record, samples: Tensor | None, rate: int, pool: BackgroundPool | None, recipe: Recipe | None
) -> tuple[Any, list[str]]:
    """`mix_audio`, and the record's keys that could not be applied. Where none was, `samples` itself comes back."""
    if not (keys := sound_keys(record)) or samples is None or not samples.numel():
        return samples, keys
    if not samples.is_floating_point():
        raise InputError(f"audio: expected floats from -1 to 1, got {samples.dtype}")
    if samples.is_cpu and not (samples[..., ::97].any() or samples.any()):
        return samples, keys
    sound = own = samples.float()
    count, unused = sound.shape[-1], []
    if shift := round(record.get("audio_offset", 0) * rate):
        sound = torch.nn.functional.pad(sound, (max(-count, min(shift, count)), -max(-count, min(shift, count))))
    if (response := _response(record, rate, recipe)) is not None:
        sound = _convolved(sound, response[:count])
    level = None
    for names, added in ((_NOISE, _noise), (_BABBLE, _babble)):
        noise = added(record, count, rate, pool, recipe) if names[0] in record else None
        if noise is None or (power := float((noise := noise - noise.mean()) @ noise) / count) < _SILENCE:
            unused += [name for name in names if name in record]
            continue
        level = sound.square().mean().sqrt() if level is None else level
        scale = 10 ** (-record[names[0]] / 20) / power**0.5
        sound = torch.addcmul(sound, upload(noise.astype(np.float32, copy=False), samples.device), level, value=scale)
    if "audio_band" in record:
        sound = _through_microphone(sound, rate, record["audio_band"])
    if level is not None or response is not None or "audio_band" in record:
        sound = sound / sound.abs().max().clamp(min=1)
    return samples if sound is own else sound.to(samples.dtype), unused


def unheard_notes(keys: list[str]) -> list[str]:
    """For the keys that `sound_of` could not apply."""
    named = [key for key in keys if key in NUMBERS or key == "audio_response"]
    return (
        [f"{', '.join(named)}: not applied, for want of its own sound, of noise or of other speakers"] if named else []
    )


def _response(record: Record, rate: int, recipe: Recipe | None) -> np.ndarray | None:
    """Of unit energy, and from the direct sound on, so that speech keeps its level and stays with the lips."""
    if "audio_response" in record:
        return _measured_room(file_of(record, "audio_response", recipe), rate)
    if (length := int(record.get("audio_reverb", 0) * rate)) < 2:
        return None
    # Noise that falls by 60 dB in that time. A livelier room also has more of it beside the direct sound.
    response = _hiss(record["noise_seed"] % _ROOMS, rate)[:length] * np.exp(
        np.arange(length, dtype=np.float32) * np.float32(-6.91 / length)
    )
    response *= np.sqrt(1.5 * record["audio_reverb"] / (response @ response))
    response[0] = 1
    return response / np.linalg.norm(response)


@lru_cache(_ROOMS)
def _hiss(room: int, rate: int) -> np.ndarray:
    return np.random.default_rng([room, 10]).standard_normal(5 * rate, np.float32)


@cached_by_file(256)
def _measured_room(path: Path, rate: int) -> np.ndarray:
    response = _read(path, 0, _LONGEST_RESPONSE * rate, rate)
    if response is None or not response.any():
        raise InputError(f"{path}: has no sound")
    response = response[np.argmax(np.abs(response) >= np.abs(response).max() / 2) :]
    return response / np.linalg.norm(response)


def _convolved(sound: Tensor, response: np.ndarray) -> Tensor:
    length = _block_length(len(response))
    return _filtered(sound, torch.fft.rfft(upload(response.astype(np.float32), sound.device), length), len(response), 0)


def _through_microphone(sound: Tensor, rate: int, highest: float) -> Tensor:
    """Butterworth's magnitudes, of order 2 below and 8 above, with no delay."""
    length = _block_length(8 * (ringing := rate // 50 + 1))
    squares = np.square(np.arange(length // 2 + 1) * (rate / length))
    low, high = np.square(squares / _LOWEST_HERTZ**2), np.square(np.square(np.square(squares / highest**2)))
    gains = np.sqrt(low / (1 + low) / (1 + high)).astype(np.float32)
    return _filtered(sound, upload(gains, sound.device), ringing, ringing)


def _block_length(reach: int) -> int:
    return 1 << (reach * 3 // 2 + 1024).bit_length()


def _filtered(sound: Tensor, gains: Tensor, back: int, ahead: int) -> Tensor:
    """By overlap-save, for a filter that reaches so many samples. Blocks that fit the cache are much the quicker."""
    count, length = sound.shape[-1], 2 * (len(gains) - 1)
    step = length - back - ahead
    blocks = torch.nn.functional.pad(sound, (back, ahead + -count % step)).unfold(-1, length, step)
    results = torch.fft.irfft(torch.fft.rfft(blocks).mul_(gains))
    return results[..., back : back + step].flatten(-2)[..., :count].contiguous()


def _babble(record: Record, count: int, rate: int, pool: object, recipe: Recipe | None) -> np.ndarray | None:
    if not record.get("audio_speech"):
        return None
    voices = (recipe and recipe.voices) or Voices({}, {})
    if missing := sorted(set(record["audio_speech"]) - voices.paths.keys()):
        raise InputError(f"its babble needs the sources {', '.join(missing)}")
    total = np.zeros(count, np.float32)
    for turn, name in enumerate(record["audio_speech"]):
        speech = _speech(voices.paths[name], rate, voices.audio_track)
        done, start = 0, int(chance.uniform(record["noise_seed"], "speech", turn) * len(speech))
        while len(speech) and done < count:
            part = speech[start : start + count - done]
            total[done : done + len(part)] += part
            done, start = done + len(part), 0
    return total


@cached_by_file(512)
def _speech(path: str, rate: int, track: int | None) -> np.ndarray:
    """At unit power, without the silence round it, and ready to repeat. Empty if there is none."""
    try:
        sound = _read(Path(path), 0, _LONGEST_SPEECH * rate, rate, track)
    except InputError as error:
        warn(f"left out of the babble: {error}")
        sound = None
    if sound is None or sound.var() < _SILENCE:
        return np.zeros(0, np.float32)
    loud = np.flatnonzero(np.abs(sound) > 0.1 * np.abs(sound).max())
    sound = sound[loud[0] : loud[-1] + 1]
    fade = np.minimum(np.arange(len(sound)), np.arange(len(sound))[::-1]) / (_CROSSFADE * rate / 5)
    return (sound * fade.clip(max=1) / (sound.std() or 1)).astype(np.float32)


def _noise(
    record: Record, count: int, rate: int, pool: BackgroundPool | None, recipe: Recipe | None
) -> np.ndarray | None:
    if "audio_file" in record:
        path = file_of(record, "audio_file", recipe)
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


def _read(path: Path, start: float, most: int, rate: int, track: int | None = None) -> np.ndarray | None:
    from dxm2vts.media import stream_audio

    blocks, held = [], 0
    for sound in stream_audio(path, rate=rate, mono=True, start=start, track=track):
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
