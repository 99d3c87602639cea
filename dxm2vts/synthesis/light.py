"""The colour and strength of light, as tables for `ops.colour.grade`."""

import numpy as np
import torch
from torch import Tensor

from dxm2vts.ops.colour import GAMMA, SIDE
from dxm2vts.ops.luma import LUMA
from dxm2vts.synthesis import chance
from dxm2vts.synthesis.geometry import value
from dxm2vts.synthesis.keys import NUMBERS
from dxm2vts.synthesis.record import Record

BALANCE = ("person_temperature", "person_tint")
NEUTRAL = np.array([1, 1, 1, 1, 0], np.float32)
_WAVELENGTHS = np.array([610e-9, 550e-9, 465e-9])
_SECOND_RADIATION_CONSTANT = 1.4388e-2
_STUDIO_GREY = 128


def frame_grades(record: Record, times: np.ndarray) -> np.ndarray:
    """(T, 5) for gain, temperature, flicker and gamma."""
    gain = value(record, "gain")
    table = np.array([[gain, gain, gain, value(record, "gamma"), 0]], np.float32).repeat(len(times), 0)
    if "temperature" in record:
        table[:, :GAMMA] *= tint(record["temperature"])
    if record.get("flicker"):
        cycles = chance.uniform(record["noise_seed"], "flicker") + times * value(record, "flicker_rate")
        table[:, :GAMMA] *= 1 + record["flicker"] * np.sin(2 * np.pi * cycles)[:, None]
    return table


def tint(kelvin: float) -> np.ndarray:
    """Gains for a black body's light, seen by a camera balanced for daylight. Grey keeps its luma."""
    daylight, light = (
        1 / np.expm1(_SECOND_RADIATION_CONSTANT / (_WAVELENGTHS * temperature))
        for temperature in (NUMBERS["temperature"].default, kelvin)
    )
    gains = (light / daylight) ** (1 / 2.2)
    return gains / (gains @ LUMA)


def person_grades(record: Record, times: np.ndarray) -> np.ndarray:
    """(T, 5) for side light, and the person's own white balance."""
    table = NEUTRAL[None].repeat(len(times), 0)
    table[:, SIDE] = value(record, "side_light")
    if any(key in record for key in BALANCE):
        gains = tint(value(record, "person_temperature")) * (1, 1 + value(record, "person_tint"), 1)
        table[:, :GAMMA] = gains / (gains @ LUMA)
    return table


def matched(grades: Tensor, strengths: Tensor, background: Tensor) -> Tensor:
    """`grades` (N, 5) with gains that take a studio's light towards that of each background frame.

    A scene's mean colour is partly its light and partly its paint, so even at full strength only a root of it counts.
    """
    step = max(1, min(background.shape[2:]) // 32)
    sample = background[:, :, step // 2 :: step, step // 2 :: step]
    means = sample.sum((2, 3), dtype=torch.int32) / (sample.shape[2] * sample.shape[3]) + 16
    grey = means.mean(1, keepdim=True)
    gains = (means / grey).pow(0.5).clamp(0.8, 1.2) * (grey / (_STUDIO_GREY + 16)).pow(0.45).clamp(0.55, 1.12)
    return torch.cat([gains.pow(strengths) * grades[:, :GAMMA], grades[:, GAMMA:]], 1)
