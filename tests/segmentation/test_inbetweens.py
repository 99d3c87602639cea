"""Frames that are interpolated must be as good as frames that are keyed."""

import numpy as np
import pytest
import torch

import dxm2vts
from dxm2vts.segmentation.plate import inbetweens, keyer, thresholds
from tests.segmentation.sets import GREEN, SKIN, assert_clean, filmed, lit, oval, over, sitter


@pytest.fixture
def keyed(monkeypatch):
    """The numbers of the frames that the coarse network saw."""
    seen, coarse = set(), keyer.coarse
    monkeypatch.setattr(keyer, "coarse", lambda shot, some, *rest: seen.update(some) or coarse(shot, some, *rest))
    return seen


def test_a_gap_is_a_cross_fade(backend):
    alpha = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (12, 9, 11), np.uint8))
    alpha[:, 0, 0], alpha[:, 0, 1] = 0, 255
    filled = alpha.clone().to(backend)
    inbetweens.interpolate([(0, 9), (9, 11)], filled)
    expected = np.apply_along_axis(
        lambda levels: np.interp(range(12), (0, 9, 11), levels[[0, 9, 11]]), 0, alpha.numpy()
    )
    assert np.abs(filled.cpu().numpy() - expected).max() <= 2.5
    assert filled.cpu()[:, 0, :2].tolist() == [[0, 255]] * 12


def test_speech_alone_needs_few_frames_keyed(method, keyed):
    picture, truth = sitter(lit(GREEN))
    matte = dxm2vts.segment(
        filmed([over(picture, oval(160, 140, 14, 1 + t % 7), (40, 10, 10)) for t in range(19)]), method
    )
    assert keyed == {0, 9, 18}
    for alpha in matte.alpha:
        assert_clean(alpha, truth)


@pytest.mark.parametrize("frame", [1, 4, 8])
def test_a_thing_that_shows_in_one_frame_is_kept_in_that_one(frame):
    picture, truth = sitter(lit(GREEN))
    thing, pictures = oval(250, 215, 12, 30), [picture] * 10
    pictures[frame] = over(picture, thing, SKIN)
    for number, alpha in enumerate(dxm2vts.segment(filmed(pictures), "plate").alpha):
        assert alpha[200, 250] == (255 if number == frame else 0)
        assert_clean(alpha, np.maximum(truth, thing * (number == frame)), 0.02 if number == frame else 0.002)


@pytest.mark.parametrize("speed", [0.02, 0.1, 0.3, 1])
def test_a_drifting_outline_is_no_less_sharp(method, monkeypatch, speed):
    pictures, truths = zip(*(sitter(lit(GREEN), 150 + speed * t) for t in range(19)), strict=True)

    def error():
        return np.abs(dxm2vts.segment(filmed(pictures), method).alpha.numpy() / 255 - truths).mean()

    interpolated = error()
    monkeypatch.setattr(thresholds, "STRIDES", (1,))
    assert interpolated < 1.15 * error()
