"""A matte that is probably wrong is never delivered as good."""

import numpy as np
import pytest
import torch

import dxm2vts
from dxm2vts.demo import scene, studio_clip
from tests.segmentation.sets import BLUE, GREEN, SKIN, errors, filmed, lit, oval, over, sitter


def test_an_empty_studio_says_so(method):
    matte = dxm2vts.segment(filmed([lit(BLUE)] * 3), method)
    assert matte.confidence < 0.5
    assert "nobody" in matte.reason
    assert not matte.alpha.any()


@pytest.mark.parametrize("seed", range(6))
def test_a_person_in_a_real_scene_is_right_or_doubted(method, seed):
    frames, truth = studio_clip(seed, 2, (160, 200))
    clip = dxm2vts.composite(frames, dxm2vts.Matte(truth), scene(seed, 2, (160, 200)))
    matte = dxm2vts.segment(clip, method)
    assert matte.confidence < 0.5 or max(errors(matte.alpha[0], truth[0].numpy() / np.float32(255))) < 0.01


@pytest.mark.parametrize("brightness", [0.5, 0.7, 0.8, 0.9, 1.2, 1.4])
def test_a_shirt_of_the_backdrops_hue_is_kept_or_doubted(method, brightness):
    picture, truth = sitter(lit(BLUE), shirt=lit(BLUE)[210, 160] * brightness)
    matte = dxm2vts.segment(filmed([picture] * 2), method)
    assert max(errors(matte.alpha[0], truth)) < 0.01 or matte.confidence < 0.5
    assert (method, brightness) != ("auto", 0.5) or matte.confidence > 0.5


def test_colour_alone_does_not_vouch_for_a_head_that_floats():
    assert dxm2vts.segment(filmed([over(lit(BLUE), oval(160, 110, 42, 62), SKIN)]), "plate").confidence < 0.5


def test_black_frames_before_a_clip_are_empty_and_no_fault(method):
    picture = sitter(lit(BLUE))[0]
    matte = dxm2vts.segment(filmed([picture * 0] * 2 + [picture] * 2), method)
    assert matte.confidence > 0.9
    assert "nobody is in front of the backdrop in frames 0-1" in matte.reason


def test_a_face_that_fills_the_frame_is_doubted(method):
    assert dxm2vts.segment(filmed([over(lit(BLUE), oval(160, 120, 200, 170), SKIN)]), method).confidence < 0.5


def test_frames_that_leave_the_backdrop_are_named(method):
    clip = filmed([sitter(lit(GREEN))[0]] * 20)
    clip[7:10] = (
        torch.from_numpy(np.random.default_rng(1).integers(0, 256, (3, 3, 24, 32), np.uint8))
        .repeat_interleave(10, 2)
        .repeat_interleave(10, 3)
    )
    matte = dxm2vts.segment(clip, method)
    assert (matte.frame_confidence < 0.5).nonzero().flatten().tolist() == [7, 8, 9]
    assert "7-9" in matte.reason


@pytest.mark.parametrize("method", ["paper", "threshold"])
def test_other_methods_are_judged_too(method):
    even, two_toned = lit(GREEN, 1), lit(GREEN, 0.25)
    assert dxm2vts.segment(filmed([sitter(even)[0]]), method).confidence > 0.5
    assert dxm2vts.segment(filmed([sitter(two_toned)[0]]), method).confidence < 0.5


@pytest.mark.parametrize("colour", [(235, 235, 235), (120, 120, 125), (15, 15, 18), (200, 150, 110)])
def test_colour_alone_proves_nothing_before_the_colours_of_people(colour):
    matte = dxm2vts.segment(studio_clip(0, 2, (144, 180), backdrop=colour)[0], "plate")
    assert matte.confidence < 0.5
