"""Digits spoken by a formant synthesiser, and the lip shapes that go with them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dxm2vts.demo.looks import Looks

FRAME_RATE = 25
SAMPLE_RATE = 16000

# Seconds, first and second formant in Hz, voice, hiss, how open the mouth is, how wide.
_PHONES = {
    " ": (0.14, 500, 1500, 0.0, 0.0, 0.0, 0.0),
    "a": (0.14, 730, 1150, 1.0, 0.0, 1.0, 0.1),
    "e": (0.13, 530, 1850, 1.0, 0.0, 0.65, 0.6),
    "i": (0.12, 300, 2250, 0.8, 0.0, 0.35, 1.0),
    "o": (0.14, 500, 850, 1.0, 0.0, 0.75, -0.8),
    "u": (0.12, 320, 800, 0.8, 0.0, 0.3, -1.0),
    "r": (0.07, 380, 1200, 0.6, 0.0, 0.25, -0.4),
    "n": (0.08, 260, 1500, 0.35, 0.0, 0.2, 0.2),
    "v": (0.06, 260, 1100, 0.25, 0.15, 0.05, 0.0),
    "f": (0.09, 400, 1100, 0.0, 0.25, 0.05, 0.1),
    "s": (0.11, 400, 1700, 0.0, 0.7, 0.2, 0.6),
    "t": (0.05, 400, 1800, 0.0, 0.5, 0.25, 0.3),
}
_DIGITS = {
    "zero": "sirou",
    "one": "uan",
    "two": "tuu",
    "three": "frii",
    "four": "foor",
    "five": "faiv",
    "six": "sits",
    "seven": "seven",
    "eight": "eit",
    "nine": "nain",
}


@dataclass(frozen=True)
class Script:
    words: tuple[str, ...]
    times: np.ndarray
    values: np.ndarray  # At those times, the columns of `_PHONES` after the first.

    @staticmethod
    def draw(seed: int, take: int, seconds: float) -> "Script":
        rng = np.random.default_rng([seed, 4, take])
        words: list[str] = []
        times, values, now = [0.0], [_PHONES[" "][1:]], 0.0
        while now < seconds or not words:
            words.append(str(rng.choice(list(_DIGITS))))
            for phone in _DIGITS[words[-1]] + " ":
                length = _PHONES[phone][0] * rng.uniform(0.85, 1.2)
                times += [now + 0.3 * length, now + 0.7 * length]
                values += [_PHONES[phone][1:]] * 2
                now += length
        return Script(tuple(words), np.array(times), np.array(values))

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.array([np.interp(times, self.times, column) for column in self.values.T], np.float32)

    def lips(self, times: np.ndarray) -> np.ndarray:
        """Opening and spread. Lips are slower than sound."""
        return np.mean([self.at(times + lag)[4:] for lag in (-0.03, 0, 0.03)], axis=0)


def speech(seed: int = 0, frames: int = 50, take: int = 0) -> Tensor:
    """The sound of `studio_clip` with these arguments: float32 (1, samples) at `SAMPLE_RATE`."""
    times = np.arange(frames * SAMPLE_RATE // FRAME_RATE) / SAMPLE_RATE
    first, second, voice, hiss, _, _ = Script.draw(seed, take, frames / FRAME_RATE).at(times)
    pitch = Looks.draw(seed).pitch * (1 + 0.07 * np.sin(2.3 * times + take) + 0.03 * np.sin(9 * times))
    phase = (2 * np.pi * (np.cumsum(pitch / SAMPLE_RATE) % 1)).astype(np.float32)
    sound = np.zeros_like(phase)
    for harmonic in range(1, int(3600 / pitch[0])):
        frequency = (harmonic * pitch).astype(np.float32)
        formants = ((first, 90, 1.0), (second, 120, 0.5), (2600, 180, 0.15))
        strength = sum(gain / (1 + ((frequency - centre) / width) ** 2) for centre, width, gain in formants)
        sound += strength * np.sin(harmonic * phase)
    noise = np.diff(np.random.default_rng([seed, 5, take]).standard_normal(len(times) + 1, np.float32))
    return torch.from_numpy(np.tanh(0.2 * voice * sound + (0.04 * hiss + 0.0005) * noise))[None]
