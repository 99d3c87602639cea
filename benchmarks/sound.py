"""Each key of the sound beside its counterpart in audiomentations, draws included, with files already read once.

    python -m benchmarks.sound [--seconds 3]

Needs `pip install audiomentations pyroomacoustics`.
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import torch
from scipy.io import wavfile

from benchmarks.timing import measure
from dxm2vts.synthesis import Recipe, draw, mix_audio
from dxm2vts.synthesis.voices import Voices

RATE, SPEAKERS = 16_000, 6


def main() -> None:
    import audiomentations as A

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=3)
    rng, seeds = np.random.default_rng(0), count()
    speech = (0.1 * rng.standard_normal((SPEAKERS + 1, round(parser.parse_args().seconds * RATE)))).astype(np.float32)

    def ours(recipe: Recipe) -> object:
        return mix_audio(draw(recipe, next(seeds), "clip", (96, 96)), torch.from_numpy(speech[:1]), RATE, None, recipe)

    with tempfile.TemporaryDirectory() as folder:
        paths = {str(number): f"{folder}/{number}.wav" for number in range(SPEAKERS)}
        for path, samples in zip(paths.values(), speech[1:], strict=True):
            wavfile.write(path, RATE, samples)
        wavfile.write(
            room := str(Path(folder, "room.wav")), RATE, speech[0, :8000] * np.geomspace(1, 1e-3, 8000, dtype="f4")
        )
        babble = A.Compose([A.AddBackgroundNoise(path, 13, 13, p=1) for path in paths.values()])
        cases = {
            "audio_offset": (0.1, A.Shift(0.1, 0.1, "seconds", rollover=False, fade_duration=0, p=1)),
            "audio_reverb": (0.5, A.RoomSimulator(leave_length_unchanged=True, p=1)),
            "audio_responses": (room, A.ApplyImpulseResponse(room, p=1)),
            "audio_babble": (5, babble),  # six voices in both
            "audio_band": (3400, A.BandPassFilter(1800, 1800, 1.78, 1.78, 24, 24, zero_phase=True, p=1)),
        }
        print(f"{'ms':17} {'dxm2vts':>8} {'peer':>8}  lead")
        for key, (value, peer) in cases.items():
            recipe = replace(Recipe.load({key: value}), voices=Voices(paths, {name: name for name in paths}))
            jobs = partial(ours, recipe), partial(peer, speech[0], RATE)
            own, other = (measure(job, torch.device("cpu"), runs=200, budget=1).median for job in jobs)
            print(f"{key:17} {1e3 * own:8.3f} {1e3 * other:8.3f} {other / own:5.1f}")


if __name__ == "__main__":
    main()
