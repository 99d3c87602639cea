"""Real clips, against their model-labelled trimaps."""

import cv2
import pytest

import dxm2vts

pytest.importorskip("av")


def keyed(path, method, crop=(...,)):
    """The matte of the first labelled frame and those just before it, and the largest wrong patch there."""
    clip = dxm2vts.read_video(path)
    panels = cv2.imread(str(path.with_suffix(".trimap.png")), cv2.IMREAD_GRAYSCALE)
    last = int(0.3 * len(clip)) if panels.shape[1] == 2 * clip.shape[3] else 0
    matte, labels = dxm2vts.segment(clip[: last + 1][crop], method), panels[:, : clip.shape[3]][crop]
    wrong = (labels != 128) & ((matte.alpha[last].numpy() > 127) != (labels > 127))
    return matte, cv2.connectedComponentsWithStats(wrong.view("u1"))[2][1:, cv2.CC_STAT_AREA].max(
        initial=0
    ) / wrong.size


@pytest.mark.parametrize("name", ["x4_lwbsza.mpg", "s23_lrwp9a.mpg", "M003_level_1_happy_024.mp4"])
def test_blue_and_green_studios_are_clean_and_trusted(shared_data, method, name):
    matte, patch = keyed(shared_data / "real" / name, method)
    assert patch < (0.001 if method == "auto" else 0.005)
    assert matte.confidence > 0.5


@pytest.mark.parametrize(
    "name", ["asl_house.mp4", "fei_4.jpg", "green_fullbody.jpg", "london_001.jpg", "wlasl_grey_man.mp4"]
)
def test_other_studios_are_right_with_the_prior_and_never_mislead_without(shared_data, method, name):
    matte, patch = keyed(shared_data / "wild" / name, method)
    if method == "auto":
        assert patch < 0.001
        assert matte.confidence > 0.5
    assert patch < 0.005 or matte.confidence < 0.5


def test_a_close_crop_is_right_and_trusted(shared_data, model):
    matte, patch = keyed(shared_data / "real/s25_bbwx8n.mpg", "auto", (..., slice(20, 240), slice(90, 280)))
    assert patch < 0.001
    assert matte.alpha.float().mean() > 0.75 * 255
    assert matte.confidence > 0.5
    assert dxm2vts.segment(dxm2vts.read_video(shared_data / "tight_crop/W009.mp4", stop=16)).confidence > 0.5


def test_an_office_is_beyond_colour_alone(shared_data):
    clip = dxm2vts.read_video(shared_data / "no_backdrop/office.mkv", stop=16)
    assert dxm2vts.segment(clip, "plate").confidence < 0.5
