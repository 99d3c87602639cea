import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from tests.synthesis.helpers import centroid, difference, distorted, noise_frames, texture


def mean_of_warps(frames, path, samples=200):
    """`path(s)` is the 2x3 map about the centre at each moment s of the exposure, from -1/2 to 1/2."""
    height, width = frames.shape[2:]
    y, x = np.indices((height, width)) - np.array([height - 1, width - 1])[:, None, None] / 2
    total = 0
    for moment in (np.arange(samples) + 0.5) / samples - 0.5:
        places = np.stack([x, y, np.ones_like(x)], -1) @ np.array(path(moment), float).T
        grid = torch.from_numpy(places * 2 / [width - 1, height - 1]).expand(len(frames), -1, -1, -1)
        total += functional.grid_sample(frames.double(), grid, padding_mode="border", align_corners=True)
    return total / samples


def shift(x, y):
    return lambda s: [[1, 0, s * x], [0, 1, s * y]]


def turn(degrees, scale=1):
    def path(s):
        cos, sin = (scale**s * part(math.radians(s * degrees)) for part in (math.cos, math.sin))
        return [[cos, sin, 0], [-sin, cos, 0]]

    return path


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
@pytest.mark.parametrize(
    ("recipe", "path"),
    [
        ({"horizontal_blur": 9}, shift(9, 0)),
        ({"horizontal_blur": 0.6}, shift(0.6, 0)),
        ({"horizontal_blur": 70}, shift(70, 0)),
        ({"vertical_blur": 6.4}, shift(0, 6.4)),
        ({"affine_blur": {"shift": 10, "angle": 30}}, shift(10 * math.sqrt(3) / 2, -5)),
        ({"affine_blur": [[1, 0, -3], [0, 1, 11]]}, shift(-3, 11)),
    ],
)
def test_a_streak_is_the_mean_of_many_shifts(backend, dtype, recipe, path):
    frames = noise_frames(1)
    scale = 1 if dtype == torch.uint8 else 255
    result = distorted(recipe, frames if scale == 1 else frames / 255, backend) * scale
    assert difference(result, mean_of_warps(frames, path, 800)).max() < (0.7 if scale == 1 else 0.15)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
@pytest.mark.parametrize(
    ("recipe", "path"),
    [
        ({"zoom_blur": 0.1}, turn(0, 1.1)),
        ({"zoom_blur": 0.3}, turn(0, 1.3)),
        ({"zoom_blur": 0.8}, turn(0, 1.8)),
        ({"affine_blur": {"rotation": 12, "scale": -0.1}}, turn(12, 0.9)),
        ({"affine_blur": turn(12, 0.9)(1)}, turn(12, 0.9)),
        ({"affine_blur": {"shear": 0.2, "shift": 6}}, lambda s: [[1, 0.2 * s, 6 * s], [0, 1, 0]]),
    ],
)
def test_a_curved_blur_is_the_mean_of_many_warps(backend, dtype, recipe, path):
    frames = texture()
    result = (
        distorted(recipe, frames, backend) if dtype == torch.uint8 else distorted(recipe, frames / 255, backend) * 255
    )
    reference = mean_of_warps(frames, path, 64)
    error, effect = difference(result, reference).mean(), difference(frames, reference).mean()
    assert error < 1.5 and error < effect / 8
    assert abs(result.double().mean() - reference.mean()) < 0.1


def test_streaks_neither_move_nor_dim_a_point(backend):
    image = torch.zeros(1, 1, 65, 65)
    image[..., 32, 32] = 1
    for length in range(2, 16):
        for angle in range(0, 180, 15):
            result = distorted({"affine_blur": {"shift": length, "angle": angle}}, image, backend)[0, 0]
            assert abs(result.sum() - 1) < 1e-5 and abs(centroid(result) - 32).max() < 1e-4
            assert result.max() <= 1.5 / length


@pytest.mark.parametrize(
    "recipe", [{"zoom_blur": 0.1}, {"affine_blur": {"rotation": 6, "shift": 5, "shear": 0.05}}, {"defocus": 10}]
)
def test_other_blurs_neither_move_nor_dim_a_spot(backend, recipe):
    y, x = np.indices((65, 65))
    image = torch.from_numpy(np.exp(-((x - 44) ** 2 + (y - 20) ** 2) / 8)).float()[None, None]
    result = distorted(recipe, image, backend)[0, 0]
    assert abs(result.sum() / image.sum() - 1) < 0.005 and abs(centroid(result) - [44, 20]).max() < 0.06


@pytest.mark.parametrize("level", [0, 1, 127, 254, 255])
def test_a_flat_picture_keeps_its_level(backend, level):
    frames = torch.full((1, 3, 20, 30), level, dtype=torch.uint8)
    blurs = [{"horizontal_blur": 0.01}, {"vertical_blur": 333}, {"zoom_blur": 0.4}, {"defocus": 60}, {"defocus": 0.2}]
    for recipe in [*blurs, {"affine_blur": {"shift": 90, "angle": 40}}, {"affine_blur": {"rotation": 20}}]:
        assert torch.equal(distorted(recipe, frames, backend), frames), recipe


@pytest.mark.parametrize("diameter", [1, 2.5, 12])
def test_defocus_spreads_a_point_like_a_disc(backend, diameter):
    image = torch.zeros(1, 1, 41, 41)
    image[..., 20, 20] = 1
    result = distorted({"defocus": diameter}, image, backend)[0, 0]
    for profile in (result.sum(0), result.sum(1)):
        assert (profile * (torch.arange(41) - 20) ** 2).sum() == pytest.approx((diameter / 2) ** 2 / 4, rel=0.03)
