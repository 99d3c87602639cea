"""Builds as their readers see them: `BuiltClips`, and Hugging Face's loader through the card."""

import shutil

import numpy as np
import pytest
import torch

from dxm2vts import InputError, Matte, media
from dxm2vts.build import run
from dxm2vts.build.pack import pack
from dxm2vts.build.replay import order_from
from dxm2vts.datasets import BuiltClips
from tests.build.helpers import contents
from tests.synthesis.helpers import difference

SPLITS = ["test=s2/*"]


def build(studio, out, backgrounds="backgrounds", **options):
    scenes = backgrounds and studio / backgrounds
    masks = {"masks": studio / "masks"} if backgrounds else {}
    summary = run.build(run.order(studio / "clips", out, scenes, **masks, **options), device="cpu", workers=0)
    assert not summary.problems
    return out


@pytest.mark.parametrize("format", ["video", "lossless", "frames", "webdataset"])
def test_every_format_is_read_by_split_with_sound_labels_and_moved_mattes(studio, tmp_path, format):
    build(studio, tmp_path, format=format, recipe={"mirror": 1}, splits=SPLITS, labels=studio / "landmarks")
    train, test = (BuiltClips(tmp_path, split, labels="{speaker}/*") for split in ("train", "test"))
    assert (train.names, test.names) == (["s1/bbaf2n.mp4", "s1/lrwp9a.mp4"], ["s2/bbaf2n.mp4"])
    [sample], source = test, studio / "clips/s2/bbaf2n.mp4"
    alpha = Matte.load(studio / "masks/s2/bbaf2n.dxm").alpha.flip(2)
    assert torch.equal(sample["matte"].alpha, alpha) and (
        train[0]["targets"]["speaker"],
        sample["targets"]["speaker"],
    ) == (0, 1)
    assert difference(sample["video"], media.read_video(source).flip(3)).mean(1)[alpha == 255].mean() < 4
    assert sample["landmarks"][..., 0].numpy() == pytest.approx(
        127 - np.load(studio / "landmarks/s2/bbaf2n.npy")[:, [2, 1, 0, 3], 0], abs=0.01
    )
    if format != "frames":
        own = media.read_audio(source, rate=16_000, mono=True).samples[0, : 9 * 640]
        assert np.corrcoef(sample["audio"].flatten(), own)[0, 1] > 0.95
    windows = BuiltClips(tmp_path, "train", 8, 48)
    assert len(windows) == 3 and windows[2]["video"].shape == (8, 3, 48, 48) and windows[2]["start"] == 8
    with pytest.raises(InputError, match="it has test, train"):
        BuiltClips(tmp_path, "val")


def test_without_backgrounds_whole_frames_are_distorted_and_nothing_is_keyed(studio, tmp_path):
    build(studio, tmp_path, None, format="lossless", recipe={"gain": 0.5})
    assert not (tmp_path / "masks").exists()
    assert difference(BuiltClips(tmp_path)[0]["video"], media.read_video(studio / "clips/s1/bbaf2n.mp4") / 2).max() <= 1


@pytest.mark.parametrize("recipe", ["call", "lipreading"])
def test_crops_under_the_new_presets_come_with_points_and_rebuild_from_a_pack(model, studio, tmp_path, recipe):
    out = build(studio, tmp_path / "out", recipe=recipe, crop="mouth", size=32, grey=True, align=True, jitter=0.02)
    sample = BuiltClips(out)[1]
    assert sample["video"].shape == (20, 1, 32, 32) and sample["matte"].alpha.shape == (20, 32, 32)
    assert sample["landmarks"][:, 3:].mean((0, 1)).tolist() == pytest.approx([15.5, 15.5], abs=3)
    if recipe == "lipreading":
        assert set(sample["record"]["audio_speech"]) == {"s2/bbaf2n.mp4"}
    pack(out, tmp_path / "pack.zip")
    with order_from(tmp_path / "pack.zip", studio / "clips", tmp_path / "again") as order:
        run.build(order, device="cpu", workers=0)
    assert contents(tmp_path / "again") == contents(out)


def test_the_card_tells_what_was_built_and_left_out_and_whom_to_credit(studio, tmp_path):
    own = shutil.copytree(studio, tmp_path / "studio")
    (own / "clips/s2/<b>broken.mp4").write_bytes(b"no video")
    (own / "backgrounds/LICENSE").write_text("# CC BY 4.0\n<script>")
    order = run.order(
        own / "clips", tmp_path / "out", own / "backgrounds", masks=own / "masks", recipe="atm", splits=SPLITS
    )
    run.build(order, device="cpu", workers=0)
    pack(tmp_path / "out", tmp_path / "pack")
    for card in ((tmp_path / name / "README.md").read_text() for name in ("out", "pack")):
        assert (
            "| `test` | 1 | 1 | 9 | 1 |\n| `train` | 2 | 2 | 32 | 1 |" in card and "recipe.gain = [0.7, 1.25]" in card
        )
        assert "\n    # CC BY 4.0\n    <script>" in card and "\n    s2/<b>broken.mp4: failed" in card
        assert str(tmp_path) not in card
    (tmp_path / "out/README.md").write_text("Mine")
    run.build(order, device="cpu", workers=0)
    assert (tmp_path / "out/README.md").read_text() == "Mine"


@pytest.mark.parametrize("format", ["video", "webdataset"])
def test_hugging_faces_loader_finds_the_splits(studio, tmp_path, format):
    datasets = pytest.importorskip("datasets")
    builder = datasets.load_dataset_builder(
        str(build(studio, tmp_path / "out", format=format, splits=SPLITS)), cache_dir=tmp_path / "cache"
    )
    files = {
        split: [name.rpartition("/out/")[2] for name in names] for split, names in builder.config.data_files.items()
    }
    assert builder.name == {"video": "videofolder"}.get(format, format)
    assert files == {
        split: sorted({row.output for row in BuiltClips(tmp_path / "out", split).rows}) for split in ("train", "test")
    }
