"""Each distortion on its own. An amount is a number or a (low, high) range, as for the recipe key that it sets."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from dxm2vts.ops.colour import grade
from dxm2vts.synthesis.light import frame_grades
from dxm2vts.synthesis.record import Record, draw
from dxm2vts.transforms.distort import Distort

Amount = float | Sequence[float]


class _OneKey(Distort):
    _key: ClassVar[str]

    def __init__(self, amount: Any, seed: int | None = None) -> None:
        super().__init__({self._key: amount}, seed)


class _Grade(_OneKey):
    """Taking a sample apart and planning its passes costs as much as these do, so a bare clip skips both."""

    def forward(self, *inputs: Any, record: Record | Sequence[Record] | None = None) -> Any:
        if record is not None or len(inputs) != 1 or not _is_bare(clip := inputs[0]):
            return super().forward(*inputs, record=record)
        frames = clip if clip.ndim == 4 else clip[None]
        drawn = draw(self.recipe, *self._stream.take(1)[0], clip.shape[-2:], keyed=False)
        graded = grade(frames, frame_grades(drawn, np.zeros(frames.shape[0])))
        return graded if clip.ndim == 4 else graded[0]


def _is_bare(clip: Any) -> bool:
    is_bytes = type(clip) is Tensor and clip.dtype == torch.uint8 and clip.is_cpu
    return is_bytes and clip.ndim in (3, 4) and clip.shape[-3] == 3 and clip.numel() > 0


class HorizontalBlur(_OneKey):
    """A horizontal streak of `amount` pixels."""

    _key = "horizontal_blur"


class VerticalBlur(_OneKey):
    """A vertical streak of `amount` pixels."""

    _key = "vertical_blur"


class ZoomBlur(_OneKey):
    """The scale changes by `amount` (0.05 = 5%) during the exposure."""

    _key = "zoom_blur"


class AffineBlur(_OneKey):
    """The motion during the exposure: a dict of shift, angle, rotation, scale and shear, or a 2x3 matrix."""

    _key = "affine_blur"


class Defocus(_OneKey):
    """A blur circle `amount` pixels across."""

    _key = "defocus"


class SaltAndPepper(_OneKey):
    """The share `amount` of the pixels turns white or black."""

    _key = "salt_and_pepper"


class SensorNoise(_OneKey):
    """Noise with a standard deviation of `amount` grey levels of 255."""

    _key = "noise"


class Gain(_Grade):
    """Values are multiplied by `amount`."""

    _key = "gain"


class Gamma(_Grade):
    """Values from 0 to 1 are raised to the power `amount`."""

    _key = "gamma"


class ColourTemperature(_Grade):
    """Light of `amount` kelvin, where 6500 is neutral."""

    _key = "temperature"


class SideLight(_OneKey):
    """The right is brighter, and the left darker, by up to the share `amount`."""

    _key = "side_light"


class LowResolution(_OneKey):
    """Scaled down by the factor `amount`, and up again."""

    _key = "resolution"


class Compression(_OneKey):
    """JPEG at the quality `amount`, from 1 to 100."""

    _key = "jpeg_quality"


class Flicker(Distort):
    """Brightness swings by the share `amount`, `rate` times a second."""

    def __init__(self, amount: Amount, rate: Amount = 7, seed: int | None = None) -> None:
        super().__init__({"flicker": amount, "flicker_rate": rate}, seed)


class Placement(Distort):
    """Scaled and turned (degrees, anticlockwise) about the centre, then shifted by shares of the frame."""

    def __init__(
        self, scale: Amount = 1, rotation: Amount = 0, shift_x: Amount = 0, shift_y: Amount = 0, seed: int | None = None
    ) -> None:
        super().__init__({"scale": scale, "rotation": rotation, "shift_x": shift_x, "shift_y": shift_y}, seed)


class CameraMotion(Distort):
    """A moving camera and its blur: `pan`, `tilt`, `zoom`, `sweep_time`, `shake`, `roll`, `shake_rate`, `shutter`."""

    def __init__(self, *, seed: int | None = None, **amounts: Amount) -> None:
        super().__init__(amounts, seed)
