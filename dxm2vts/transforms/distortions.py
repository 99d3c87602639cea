"""Each distortion on its own. An amount is a number or a (low, high) range, as for the recipe key that it sets."""

from collections.abc import Sequence
from typing import Any, ClassVar

from dxm2vts.transforms.distort import Distort

Amount = float | Sequence[float]


class _OneKey(Distort):
    _key: ClassVar[str]

    def __init__(self, amount: Any, seed: int | None = None) -> None:
        super().__init__({self._key: amount}, seed)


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


class Gain(_OneKey):
    """Values are multiplied by `amount`."""

    _key = "gain"


class Gamma(_OneKey):
    """Values from 0 to 1 are raised to the power `amount`."""

    _key = "gamma"


class ColourTemperature(_OneKey):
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
