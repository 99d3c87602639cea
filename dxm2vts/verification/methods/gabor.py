"""Gabor filters designed in the log-polar frequency plane, which gives them no response to plain brightness."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

ORIENTATIONS = 6
_MARGIN = 8
_FACES_AT_ONCE = 16


def gabor_magnitudes(faces: Tensor, lowest: float, highest: float, bands: int) -> Tensor:
    """Float (N, H, W) to (N, H, W, bands * 6). The bands span `lowest` to `highest` radians a pixel."""
    height, width = faces.shape[1:]
    # Lengths with small prime factors transform several times faster.
    padded = F.pad(faces, (_MARGIN, _MARGIN + -width % 8, _MARGIN, _MARGIN + -height % 8), mode="reflect")
    down, across = (2 * math.pi * torch.fft.fftfreq(length, device=faces.device) for length in padded.shape[1:])
    log_radius, angle = torch.hypot(down[:, None], across).log(), torch.atan2(down[:, None], across)
    band = math.log(highest / lowest) / bands
    centres = math.log(lowest) + band * (torch.arange(bands).to(faces) + 0.5)
    radial = (-2 * ((log_radius - centres[:, None, None]) / band).square()).exp()
    sector = math.pi / ORIENTATIONS
    turned = angle - sector * torch.arange(ORIENTATIONS).to(faces)[:, None, None]
    angular = (-2 * (((turned + math.pi) % (2 * math.pi) - math.pi) / sector).square()).exp()
    filters = (radial[:, None] * angular).flatten(0, 1)
    filters *= filters > 1e-6  # Subnormal numbers slow a processor down manyfold.

    def magnitudes(part: Tensor) -> Tensor:
        responses = torch.fft.ifft2(torch.fft.fft2(part)[:, None] * filters)
        responses = responses[..., _MARGIN : _MARGIN + height, _MARGIN : _MARGIN + width]
        return (responses.real.square() + responses.imag.square()).sqrt_().permute(0, 2, 3, 1)

    return torch.cat([magnitudes(part) for part in padded.split(_FACES_AT_ONCE)])
