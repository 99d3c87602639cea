"""A matte that is probably wrong is never delivered as good."""

import cv2
import numpy as np
import pytest
import torch

import dxm2vts
from dxm2vts.demo import scene, studio_clip
from tests.segmentation.sets import BLUE, GREEN, SKIN, errors, filmed, lit, oval, over, sitter


def test_an_empty_studio_says_so():
    matte = dxm2vts.segment(filmed([lit(BLUE)] * 3))
    assert matte.confidence < 0.5
    assert "nobody" in matte.reason
    assert not matte.alpha.any()


@pytest.mark.parametrize("seed", range(6))
def test_a_person_in_a_real_scene_is_doubted(seed):
    frames, truth = studio_clip(seed, 2, (160, 200))
    clip = dxm2vts.composite(frames, dxm2vts.Matte(truth), scene(seed, 2, (160, 200)))
    assert dxm2vts.segment(clip).confidence < 0.5


@pytest.mark.parametrize("brightness", [0.5, 0.7, 0.8, 0.9, 1.2, 1.4])
def test_a_shirt_of_the_backdrops_hue_is_kept_or_doubted(brightness):
    picture, truth = sitter(lit(BLUE), shirt=lit(BLUE)[210, 160] * brightness)
    matte = dxm2vts.segment(filmed([picture] * 2))
    assert max(errors(matte.alpha[0], truth)) < 0.01 or matte.confidence < 0.5
    assert brightness != 0.5 or matte.confidence > 0.5


def test_black_frames_before_a_clip_are_empty_and_no_fault():
    picture = sitter(lit(BLUE))[0]
    matte = dxm2vts.segment(filmed([picture * 0] * 2 + [picture] * 2))
    assert matte.confidence > 0.9
    assert "nobody is in front of the backdrop in frames 0-1" in matte.reason


def test_a_face_that_fills_the_frame_is_doubted():
    assert dxm2vts.segment(filmed([over(lit(BLUE), oval(160, 120, 200, 170), SKIN)])).confidence < 0.5


def test_frames_that_leave_the_backdrop_are_named():
    clip = filmed([sitter(lit(GREEN))[0]] * 20)
    clip[7:10] = (
        torch.from_numpy(np.random.default_rng(1).integers(0, 256, (3, 3, 24, 32), np.uint8))
        .repeat_interleave(10, 2)
        .repeat_interleave(10, 3)
    )
    matte = dxm2vts.segment(clip)
    assert (matte.frame_confidence < 0.5).nonzero().flatten().tolist() == [7, 8, 9]
    assert "7-9" in matte.reason


@pytest.mark.parametrize("method", ["paper", "threshold"])
def test_other_methods_are_judged_too(method):
    even, two_toned = lit(GREEN, 1), lit(GREEN, 0.25)
    assert dxm2vts.segment(filmed([sitter(even)[0]]), method).confidence > 0.5
    assert dxm2vts.segment(filmed([sitter(two_toned)[0]]), method).confidence < 0.5


@pytest.mark.parametrize("name", ["x4_lwbsza.mpg", "s23_lrwp9a.mpg", "M003_level_1_happy_024.mp4"])
def test_real_studios_are_clean_and_trusted(shared_data, name):
    pytest.importorskip("av")
    path = shared_data / "real" / name
    matte = dxm2vts.segment(dxm2vts.read_video(path, stop=16))
    labels = cv2.imread(str(path.with_suffix(".trimap.png")), cv2.IMREAD_GRAYSCALE)[:, : matte.alpha.shape[2]]
    wrong = (labels != 128) & ((matte.alpha[0].numpy() > 127) != (labels > 127))
    assert wrong.mean() < 0.001
    assert matte.confidence > 0.5


@pytest.mark.parametrize("name", ["no_backdrop/office.mkv", "tight_crop/W009.mp4"])
def test_real_clips_without_a_usable_backdrop_are_doubted(shared_data, name):
    pytest.importorskip("av")
    assert dxm2vts.segment(dxm2vts.read_video(shared_data / name, stop=16)).confidence < 0.5
