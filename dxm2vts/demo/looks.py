"""Who a seed stands for: all that stays the same from take to take."""

from dataclasses import dataclass

import numpy as np

_SKINS = np.array([(0.98, 0.80, 0.70), (0.93, 0.71, 0.57), (0.80, 0.57, 0.42), (0.62, 0.41, 0.29), (0.44, 0.28, 0.2)])
_HAIRS = np.array(
    [
        (0.10, 0.08, 0.07),
        (0.20, 0.12, 0.08),
        (0.34, 0.21, 0.12),
        (0.50, 0.22, 0.10),
        (0.72, 0.55, 0.32),
        (0.62, 0.6, 0.58),
    ]
)
_IRISES = np.array([(0.24, 0.13, 0.07), (0.38, 0.24, 0.11), (0.33, 0.40, 0.24), (0.32, 0.46, 0.58)])


@dataclass(frozen=True)
class Looks:
    """Lengths are in half head heights; the other numbers are factors near 1 or shares."""

    seed: int
    skin: np.ndarray
    hair: np.ndarray
    iris: np.ndarray
    width: float
    jaw: float
    eye_x: float
    eye_size: float
    eye_slant: float
    brow_y: float
    brow_arch: float
    brow_weight: float
    nose_y: float
    nose_width: float
    nose_depth: float
    mouth_y: float
    mouth_width: float
    lip: float
    beard: float
    glasses: bool
    long_hair: bool
    hairline: float
    hair_end: float
    hair_volume: float
    parting: float
    pitch: float  # Of the voice, in Hz.

    @staticmethod
    def draw(seed: int) -> "Looks":
        rng = np.random.default_rng([seed, 1])
        between = rng.uniform
        tone, long_hair = between(0, 4), rng.random() < 0.5
        nose_y = between(0.31, 0.40)
        return Looks(
            seed=seed,
            skin=np.array([np.interp(tone, range(5), channel) for channel in _SKINS.T], np.float32),
            hair=(_HAIRS[rng.integers(6 if tone < 2 else 2)] * between(0.9, 1.15)).astype(np.float32),
            iris=_IRISES[rng.integers(4 if tone < 1.5 else 2)].astype(np.float32),
            width=between(0.63, 0.71),
            jaw=between(0.86, 1.0) if long_hair else between(0.96, 1.14),
            eye_x=between(0.255, 0.3),
            eye_size=between(0.88, 1.15),
            eye_slant=between(-0.03, 0.14),
            brow_y=between(-0.19, -0.13),
            brow_arch=between(0.015, 0.05),
            brow_weight=between(0.016, 0.026) * (1 if long_hair else 1.35),
            nose_y=nose_y,
            nose_width=between(0.085, 0.125),
            nose_depth=between(0.14, 0.21),
            mouth_y=nose_y + between(0.21, 0.25),
            mouth_width=between(0.18, 0.24),
            lip=between(0.04, 0.065),
            beard=0.0 if long_hair else max(between(-0.5, 0.9), 0),
            glasses=bool(rng.random() < 0.22),
            long_hair=long_hair,
            hairline=between(-0.7, -0.55),
            hair_end=between(0.8, 1.5) if long_hair else between(0.35, 0.5),
            hair_volume=between(0.07, 0.13) if long_hair else between(0.04, 0.09),
            parting=between(-0.5, 0.5),
            pitch=between(170, 230) if long_hair else between(95, 135),
        )
