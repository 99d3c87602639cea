import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from dxm2vts import InputError, Matte, media
from dxm2vts.datasets import DamascenedClips, cut_crops
from dxm2vts.transforms import Damascene
from tests.media.files import difference

BLACK = torch.zeros(3, 8, 8, dtype=torch.uint8)
PATH = np.array([50.3, 60.0]) + np.arange(24)[:, None] * [1.1, -0.4]
CORNERS = np.array([[-8, 0], [0, -4], [8, 0], [0, 4]])
SHAKY = {"scale": [1.1, 1.3], "rotation": [-10, 10], "shake": 3}


@pytest.fixture(scope="module")
def blob(tmp_path_factory):
    """A bright spot, the mouth, that drifts along PATH."""
    root = tmp_path_factory.mktemp("blob")
    y, x = np.indices((112, 144))
    spot = 255 * np.exp(-((x - PATH[:, :1, None]) ** 2 + (y - PATH[:, 1:, None]) ** 2) / 18)
    frames = torch.from_numpy(spot.round().astype(np.uint8))[:, None].expand(-1, 3, -1, -1)
    media.write_video(root / "a.mp4", frames, encoding=media.Encoding(lossless=True))
    Matte(torch.full((24, 112, 144), 255, dtype=torch.uint8)).save(root / "a.dxm")
    return root


def mouths(blob, backgrounds=None, points=PATH[:, None] + CORNERS, **options):
    options = {"frames": 12, "size": 32, "crop": "mouth", **options}
    return DamascenedClips(blob, backgrounds, masks=blob, landmarks=lambda _: points, **options)


def centroids(video):
    weights = video[..., 0, :, :].double()
    steps = torch.arange(video.shape[-1])
    return torch.stack([(weights.sum(d) * steps).sum(-1) / weights.sum((-1, -2)) for d in (-2, -1)], -1)


def test_the_crop_holds_the_mouth_still_through_every_move(blob):
    for sample in mouths(blob, BLACK, recipe=SHAKY):
        assert sample["video"].shape == (12, 3, 32, 32)
        assert (centroids(sample["video"]) - 15.5).abs().max() < 0.1
        assert (sample["landmarks"].mean(1) - 15.5).abs().max() < 0.01
        assert (sample["landmarks"][:, 2] - sample["landmarks"][:, 0]).norm(dim=1) == pytest.approx([16] * 12, abs=0.01)


def test_jitter_and_lost_frames_do_not_shake_the_crop(blob):
    points = PATH[:, None] + CORNERS + np.random.default_rng(0).normal(0, 1, (24, 1, 2))
    points[[5, 6]], points[15] = np.nan, 0
    places = centroids(mouths(blob, BLACK, points, frames=None)[0]["video"])
    assert places.diff(dim=0).square().mean().sqrt() < 0.2  # The landmarks' own steps are 1.4.


def test_the_crop_is_cut_after_distortion(blob):
    def spread(recipe):
        profile = mouths(blob, BLACK, recipe=recipe, size=64)[0]["video"][0, 0].double().sum(0)
        return (profile * (torch.arange(64) - 31.5) ** 2).sum() / profile.sum()

    # A streak of 9 source pixels is 18 of the crop's.
    assert spread({"horizontal_blur": 9}) - spread("clean") == pytest.approx(18**2 / 12, rel=0.1)


def test_the_batch_route_gives_the_workers_result(blob):
    wanted = next(iter(DataLoader(mouths(blob, BLACK, recipe=SHAKY), 2)))
    batch = next(iter(DataLoader(mouths(blob), 2)))
    pool = {wanted["record"][0]["background"]: BLACK}
    batch = cut_crops(Damascene(pool, SHAKY)(batch, record=wanted["record"]), (32, 32))
    assert difference(batch["video"], wanted["video"]).max() <= 2
    assert torch.equal(batch["matte"].alpha, wanted["matte"].alpha)
    torch.testing.assert_close(batch["landmarks"], wanted["landmarks"], atol=0.01, rtol=0)


def test_landmark_files_are_found_by_name(studio):
    dataset = DamascenedClips(
        studio / "clips", frames=9, size=None, masks=studio / "masks", landmarks=studio / "landmarks"
    )
    np.testing.assert_allclose(dataset[-1]["landmarks"], np.load(studio / "landmarks/s2/bbaf2n.npy"))


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (np.ones((23, 4, 2)), r"expected landmarks of shape \(24, points, 2\)"),
        (np.full((24, 4, 2), 0.5), "in pixels"),
        (np.full((24, 4, 2), np.nan), "no frame has landmarks"),
        (np.full((24, 7, 2), 9.0), "which of 7 landmarks are the mouth"),
    ],
)
def test_wrong_landmarks_are_refused(blob, points, message):
    with pytest.raises(InputError, match=message):
        mouths(blob, BLACK, points)[0]
