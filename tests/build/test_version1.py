"""version1.zip holds a drawn corpus with hints, and its lossless `handheld` build and pack, from commit 88bdcfe."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from dxm2vts import Hints, Matte, media, segment
from dxm2vts.build import run
from dxm2vts.build.pack import pack
from dxm2vts.build.replay import order_from
from dxm2vts.datasets import BuiltClips
from dxm2vts.synthesis import BackgroundPool, apply, check_record
from tests.build.helpers import Lab, contents
from tests.synthesis.helpers import difference


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("version1.zip"), tmp_path)
    description = json.loads((tmp_path / "out/build.json").read_text())
    description["places"] |= {"sources": str(tmp_path / "corpus"), "backgrounds": f"{tmp_path / 'scenes'}/"}
    (tmp_path / "out/build.json").write_text(json.dumps(description))
    return Lab(tmp_path)


def test_its_records_and_masks_give_its_frames(old):
    pool = BackgroundPool(old.scenes)
    for row in old.rows():
        video, record = media.Video(old.corpus / row["source"]), check_record(row["parameters"])
        frames, matte = video.read(), Matte.load(old.out / row["mask"])
        matte.check(frames)
        again = apply(record, frames, matte, pool.frames(record, video.times, "cpu"), times=video.times)
        assert difference(again, media.read_video(old.out / row["output"])).mean() < 0.05


@pytest.mark.parametrize("packed_again", [False, True])
def test_its_pack_rebuilds_its_frames(old, packed_again):
    packed, new = old.folder / "pack.zip", old.folder / "new"
    if packed_again:
        pack(old.out, packed := old.folder / "again.zip")
    with order_from(packed, old.corpus, new) as order:
        assert not run.build(order, device="cpu", workers=0).problems
    for name in ("ann/one.mkv", "bob/one.mkv"):
        assert difference(media.read_video(new / name), media.read_video(old.out / name)).mean() < 0.05
    assert (new / "ann/one.txt").read_text() == "bin blue at f two now\n"


def test_its_build_is_read_and_is_up_to_date(old):
    [sample] = BuiltClips(old.out, "test")
    assert torch.equal(sample["video"], media.read_video(old.out / "bob/one.mkv")) and sample["matte"].alpha.any()
    before, recipe = contents(old.out), json.loads((old.out / "build.json").read_text())["settings"]["recipe"]
    records = [row["parameters"] for row in old.rows()]
    assert old.rebuilt_by(recipe=recipe, format="lossless", splits=["test=bob/*"]) == set()
    assert [row["parameters"] for row in old.rows()] == records
    assert all(contents(old.out)[name] == before[name] for name in before if name != "manifest.jsonl")


def test_its_hints_give_its_mask(old):
    hints = Hints.load(old.corpus / "ann/one.hints.toml")
    assert hints == Hints(person=[(40, 40)], backdrop=[(4, 4)])
    matte = segment(media.read_video(old.corpus / "ann/one.mp4"), "plate", hints=hints)
    assert difference(matte.alpha, Matte.load(old.out / "masks/ann/one.mp4.dxm").alpha).mean() < 3
