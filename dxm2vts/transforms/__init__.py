"""Torchvision v2 transforms: `Damascene`, and each distortion on its own."""

from dxm2vts.transforms.damascene import Damascene
from dxm2vts.transforms.distort import Distort
from dxm2vts.transforms.distortions import (
    AffineBlur,
    CameraMotion,
    ColourTemperature,
    Compression,
    Defocus,
    Flicker,
    Gain,
    Gamma,
    HorizontalBlur,
    LowResolution,
    Placement,
    SaltAndPepper,
    SensorNoise,
    SideLight,
    VerticalBlur,
    ZoomBlur,
)

__all__ = [
    "AffineBlur",
    "CameraMotion",
    "ColourTemperature",
    "Compression",
    "Damascene",
    "Defocus",
    "Distort",
    "Flicker",
    "Gain",
    "Gamma",
    "HorizontalBlur",
    "LowResolution",
    "Placement",
    "SaltAndPepper",
    "SensorNoise",
    "SideLight",
    "VerticalBlur",
    "ZoomBlur",
]
