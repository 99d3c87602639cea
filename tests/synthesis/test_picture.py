"""Light, noise, resolution and compression."""

import re

import cv2
import numpy as np
import pytest
import torch
from torch.nn import functional

from dxm2vts import demo
from dxm2vts.synthesis import SEVERITIES, severity
from tests.synthesis.helpers import difference, distorted, noise_frames, texture

GREY = torch.full((2, 3, 100, 150), 128, dtype=torch.uint8)


@pytest.mark.parametrize(("gain", "gamma"), [(0.31, 1), (1.73, 1), (15.9, 1), (1, 0.45), (0.61, 2.2), (1.4, 0.7)])
def test_gain_and_gamma(backend, gain, gamma):
    frames, recipe = noise_frames(), {"gain": gain, "gamma": gamma}
    wanted = (frames.double() / 255 * gain).clamp(max=1) ** gamma
    assert difference(distorted(recipe, frames, backend), 255 * wanted).max() <= 0.51
    assert difference(distorted(recipe, frames / 255, backend), wanted).max() < 1e-4


def test_temperature_tints_grey_and_keeps_its_luma(backend):
    warm, neutral, cold = (
        distorted({"temperature": k}, GREY, backend)[0, :, 0, 0].tolist() for k in (3000, 6500, 12000)
    )
    assert warm[0] > warm[1] > warm[2] and cold[0] < cold[1] < cold[2] and neutral == [128] * 3
    assert np.dot([warm, cold], [0.299, 0.587, 0.114]) == pytest.approx(128, abs=0.6)


def test_side_light_brightens_one_side_as_much_as_it_dims_the_other(backend):
    row = distorted({"side_light": 0.5}, GREY, backend)[0, 0, 0].float()
    assert (row.diff() >= 0).all() and 185 < row[-1] <= 192 and abs(row.mean() - 128) < 0.2


def test_flicker_has_its_size_and_rate():
    levels = distorted({"flicker": 0.2, "flicker_rate": 3}, torch.full((50, 1, 2, 2), 0.5))[:, 0, 0, 0].numpy()
    assert np.abs(np.fft.rfft(levels))[[0, 6]] / [50, 25] == pytest.approx([0.5, 0.1], abs=1e-5)


@pytest.mark.parametrize("frames", [GREY, GREY / 255], ids=["bytes", "floats"])
def test_noise_is_white_and_of_the_given_strength(backend, frames):
    noise = (distorted({"noise": 10}, frames, backend).double() - frames) * (255 if frames.is_floating_point() else 1)
    assert abs(noise.mean()) < 0.12 and noise.std() == pytest.approx(10, rel=0.01)
    assert 0.035 < (noise.abs() > 20.5).double().mean() < 0.045
    for axis in range(4):
        assert abs((noise * noise.roll(1, axis)).mean()) < 2


@pytest.mark.parametrize("share", [0.01, 0.3, 1])
def test_salt_and_pepper_turns_whole_pixels(backend, share):
    result = distorted({"salt_and_pepper": share}, GREY, backend)
    assert torch.equal(result, result[:, :1].expand_as(result)) and not torch.equal(result[0], result[1])
    for level, wanted in ((0, share / 2), (255, share / 2), (128, 1 - share)):
        assert (result == level).double().mean() == pytest.approx(wanted, abs=4 * (share / 2 / 30000) ** 0.5)
    assert torch.equal(distorted({"salt_and_pepper": share}, GREY / 255, backend), result / 255)


@pytest.mark.parametrize("channels", [1, 3])
def test_low_resolution_filters_before_it_shrinks(backend, channels):
    frames = noise_frames(2, channels, (40, 60))
    small = functional.interpolate(frames.double(), (16, 24), mode="bilinear", antialias=True)
    wanted = functional.interpolate(small, (40, 60), mode="bilinear")
    assert difference(distorted({"resolution": 0.4}, frames, backend), wanted).max() < 2


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("quality", [8, 40, 75])
def test_compression_matches_libjpeg(backend, channels, quality):
    frames = texture(size=(70, 94))[:, :channels] // 2 + 60
    encoded = cv2.imencode(".jpg", frames[0].flip(0).permute(1, 2, 0).numpy(), [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    wanted = torch.from_numpy(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED)).view(70, 94, -1).permute(2, 0, 1).flip(0)
    recipe = {"jpeg_quality": quality}
    for result in (distorted(recipe, frames, backend), distorted(recipe, frames / 255, backend) * 255):
        assert difference(result, wanted).mean() < 0.25 * difference(frames, wanted).mean()


# The others need a scene, sound or many frames: see test_stretches.py, test_occlusion.py and test_audio.py.
ON_ONE_FRAME = [name for name in SEVERITIES if not re.match("background|audio|mirror|occl|bit|drop|froz|masked", name)]


@pytest.mark.parametrize("name", ON_ONE_FRAME)
def test_each_severity_level_changes_more_than_the_last(name):
    frames = demo.studio_clip(1, 1, (144, 180), noise=0)[0].expand(6, -1, -1, -1)
    changes = [difference(distorted(severity(name, level), frames), frames).square().mean() for level in range(1, 6)]
    assert changes[0] > 0 and (np.diff(changes) > 0).all()
