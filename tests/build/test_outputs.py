import io
import json
import os
import shutil
import tarfile

import numpy as np
import pytest
import torch

from dxm2vts import Matte, media, synthesis
from dxm2vts.build import work
from dxm2vts.build.estimate import estimate
from dxm2vts.corpus import manifest
from dxm2vts.demo.files import write_scene, write_studio_clip
from dxm2vts.errors import InputError
from tests.build.helpers import CLIPS, FRAMES, SIZE, contents, files


def test_the_tree_is_mirrored_with_variants_sound_and_sidecars(reference):
    outputs = ["ann/one", "ann/one.v1", "ann/two", "ann/two.v1", "bob/one", "bob/one.v1"]
    outputs = [f"{name}.mp4" for name in outputs] + ["bob/portrait.png", "bob/portrait.v1.png"]
    masks = [f"masks/{clip}.dxm" for clip in CLIPS]
    assert set(files(reference.out)) == {
        *outputs,
        *masks,
        "ann/one.txt",
        "ann/one.v1.txt",
        "manifest.jsonl",
        "README.md",
    }
    assert [row["output"] for row in reference.rows()] == outputs
    assert (reference.out / "ann/one.v1.txt").read_text() == "bin blue at f two now\n"
    assert media.probe(reference.out / "bob/one.v1.mp4").has_audio
    assert len({json.dumps(row["parameters"]) for row in reference.rows()}) == len(outputs)
    assert manifest.source_paths(reference.out)("ann/two.mp4") == reference.corpus / "ann/two.mp4"


@pytest.mark.parametrize("format", ["lossless", "frames"])
def test_a_row_says_exactly_how_its_frames_were_made(lab, format):
    lab.build(lab.corpus / "ann", recipe="handheld", format=format)
    pool = synthesis.BackgroundPool(lab.scenes)
    for row in lab.rows():
        clip, times = media.read_video(lab.corpus / "ann" / row["source"]), np.arange(FRAMES) / 25
        background = pool.frames(row["parameters"], times)
        expected = synthesis.apply(row["parameters"], clip, Matte.load(lab.out / row["mask"]), background, times=times)
        parts = sorted((lab.out / row["output"]).glob("*.png")) or [lab.out / row["output"]]
        assert torch.equal(torch.cat([media.read_video(part) for part in parts]), expected)
    assert lab.rebuilt_by(sources=lab.corpus / "ann", recipe="handheld", format=format) == set()


def test_each_source_is_decoded_and_keyed_once(lab, monkeypatch):
    calls, compose = [], work.compose
    monkeypatch.setattr(work, "compose", lambda *given, **named: calls.append(given[1]) or compose(*given, **named))
    lab.build(lab.corpus / "bob", variants=3)
    assert [len(outputs) for outputs in calls] == [3, 3]


def test_odd_names_twins_and_stray_files(lab, originals):
    clip, corpus = originals / "corpus/ann/two.mp4", lab.folder / "odd"
    names = ["a b/Ζωή 名.MP4", "twin.mp4", "twin.mov", "Twin.v1.mp4", "build.mp4", "100%d.mp4", "-x.mp4"]
    for name in names:
        (corpus / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(clip, corpus / name)
    for stray in ("Thumbs.db", ".DS_Store", "._twin.mp4", "README", "a b/notes.txt", "twin.trimap.png", "-x.txt~"):
        (corpus / stray).write_text("stray")
    for sidecar in ("twin.txt", "twin.mov.txt", "build.json", "Twin.v1.txt", "-x_eyes.txt"):
        (corpus / sidecar).write_text(sidecar)
    assert not lab.build(corpus, variants=2).problems
    assert {row["source"]: row["output"] for row in lab.rows() if row["variant"] == 0} == {
        "a b/Ζωή 名.MP4": "a b/Ζωή 名.mp4",
        "twin.mp4": "twin.mp4.mp4",
        "twin.mov": "twin.mov.mp4",
        "Twin.v1.mp4": "Twin.v1.mp4.mp4",
        "build.mp4": "build.mp4.mp4",
        "100%d.mp4": "100%d.mp4",
        "-x.mp4": "-x.mp4",
    }
    sidecars = {name: (lab.out / name).read_text() for row in lab.rows()[::2] for name in row["sidecars"]}
    expected = {"twin.mp4.txt": "twin.txt", "twin.mov.txt": "twin.mov.txt", "build.mp4.json": "build.json"}
    assert sidecars == expected | {"Twin.v1.mp4.txt": "Twin.v1.txt", "-x_eyes.txt": "-x_eyes.txt"}


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8(lab):
    name = os.fsdecode(b"Ren\xe9.mp4")
    (lab.corpus / "ann/two.mp4").rename(lab.corpus / "bob" / name)
    assert not lab.build(lab.corpus / "bob").problems
    assert manifest.read_rows(lab.out)[0].output == name
    assert lab.rebuilt_by(sources=lab.corpus / "bob") == set()


def test_bad_and_doubtful_clips_are_recorded_and_the_rest_go_on(lab):
    (lab.corpus / "empty.mp4").touch()
    write_scene(lab.corpus / "no backdrop.mp4", 5, FRAMES, SIZE)
    (lab.scenes / "broken.mp4").write_text("not a video")
    result = lab.command("--variants", "3")
    assert result.exit_code == 3
    assert "empty.mp4: failed" in result.stderr and "no backdrop.mp4: doubtful" in result.stderr
    assert "left out of the backgrounds" in result.stderr
    rows = {row["source"]: row for row in lab.rows()}
    assert {name: row["status"] for name, row in rows.items()} == dict.fromkeys(CLIPS, "done") | {
        "empty.mp4": "failed",
        "no backdrop.mp4": "doubtful",
    }
    assert rows["no backdrop.mp4"]["confidence"] < 0.5 and not (lab.out / "no backdrop.mp4").exists()
    assert str(lab.folder) not in (lab.out / "manifest.jsonl").read_text()
    assert lab.rebuilt_by(variants=3) == set()
    assert lab.command("--variants", "3").exit_code == 3
    assert lab.rebuilt_by(variants=3, force=True) == {f"no backdrop{v}.mp4" for v in ("", ".v1", ".v2")}
    assert lab.rebuilt_by(variants=3) == set() and len(list(lab.out.glob("*.mp4"))) == 3
    lab.build(variants=3, prune=True)
    assert not list(lab.out.glob("*.mp4"))


def test_a_build_with_no_readable_background_stops(lab):
    shutil.rmtree(lab.scenes)
    lab.scenes.mkdir()
    (lab.scenes / "broken.mp4").touch()
    with pytest.raises(InputError, match=r"none of the backgrounds can be read.*broken\.mp4"):
        lab.build()


def test_stored_masks_are_used_and_a_wrong_one_is_refused(lab, reference):
    masks = shutil.copytree(reference.out / "masks", lab.folder / "masks")
    (masks / "ann/one.mp4.dxm").rename(masks / "ann/one.dxm")
    shutil.copy(masks / "ann/one.dxm", masks / "bob/one.mp4.dxm")
    report = lab.build(masks=masks, recipe="handheld", method="threshold")
    assert [(row.source, row.status) for row in report.problems] == [("bob/one.mp4", "failed")]
    assert (lab.out / "ann/one.mp4").read_bytes() == (reference.out / "ann/one.mp4").read_bytes()


def test_eye_positions_land_on_the_eyes(lab):
    """A white dot painted at each eye is found again where the moved file says."""
    still = lab.folder / "stills/007_1_1.png"
    footage = write_studio_clip(still, 3, 1, (192, 240))
    picture, eyes = footage.frames[0].clone(), np.round(np.asarray(footage.eyes[0])).astype(int)
    for x, y in eyes:
        picture[:, y - 2 : y + 3, x - 2 : x + 3] = torch.tensor([255, 0, 255], dtype=torch.uint8)[:, None, None]
    media.write_image(still, picture)
    (lab.folder / "eyes").mkdir()
    (lab.folder / "eyes/007_1_1.pos").write_text(" ".join(map(str, eyes.flat)) + "\n")
    lab.build(still.parent, labels=lab.folder / "eyes", recipe={"scale": 1.3, "rotation": 9}, force=True)
    moved, result = np.loadtxt(lab.out / "007_1_1.pos").reshape(2, 2), media.read_image(lab.out / "007_1_1.png").float()
    ys, xs = np.nonzero((torch.minimum(result[0], result[2]) - result[1] > 110).numpy())
    found = [[xs[side].mean(), ys[side].mean()] for side in (xs < xs.mean(), xs > xs.mean())]
    assert np.abs(moved - eyes).max() > 3
    assert np.abs(moved - found).max() < 0.5


def samples(folder):
    """Read as WebDataset does: runs of members that share a name up to its first dot."""
    found = {}
    for shard in sorted(folder.glob("shards/*.tar")):
        with tarfile.open(shard, "r|") as tar:
            for member in tar:
                branch, _, name = member.name.rpartition("/")
                key, _, field = name.partition(".")
                key = f"{branch}/{key}"
                assert key not in found or key == list(found)[-1]
                found.setdefault(key, {})[field] = tar.extractfile(member).read()
    return found


def test_webdataset_shards_hold_the_same_files_and_follow_changes(lab, reference):
    options = {"recipe": "handheld", "variants": 2, "format": "webdataset", "shard_size": 4}
    lab.build(**options)
    found = samples(lab.out)
    assert len(found) == 8 and len(list(lab.out.glob("shards/*"))) == 2
    assert found["ann/one_v1"]["mp4"] == (reference.out / "ann/one.v1.mp4").read_bytes()
    assert found["ann/one_v1"]["txt"] == b"bin blue at f two now\n"
    assert json.load(io.BytesIO(found["ann/one_v1"]["row.json"])) == lab.rows()[1]
    assert lab.rebuilt_by(**options) == set()

    shard = lab.rows()[0]["output"]
    (lab.corpus / "ann/one.txt").write_text("corrected")
    shutil.copy(lab.corpus / "ann/two.mp4", lab.corpus / "ann/take.3.mp4")
    assert lab.rebuilt_by(**options) == {shard, "shards/shard-000002.tar", "masks/ann/take.3.mp4.dxm"}
    assert samples(lab.out)["ann/one_v0"]["txt"] == b"corrected"
    assert samples(lab.out).keys() == found.keys() | {"ann/take%2E3_v0", "ann/take%2E3_v1"}

    (lab.corpus / "ann/take.3.mp4").unlink()
    (lab.corpus / "bob/one.mp4").unlink()
    lab.build(prune=True, **options)
    assert samples(lab.out).keys() == found.keys() - {"bob/one_v0", "bob/one_v1"}
    lab.build(prune=True)
    assert not (lab.out / "shards").exists()


@pytest.mark.parametrize("format", ["video", "frames"])
def test_a_dry_run_writes_nothing_and_foresees_the_size(lab, format):
    result = lab.command("--dry-run", "--variants", "2")
    assert "4 sources, 8 outputs: 8 to build, 0 already there" in result.output and not lab.out.exists()
    foreseen = estimate(lab.order(variants=2, format=format), "cpu")
    lab.build(variants=2, format=format)
    written = sum(len(data) for name, data in contents(lab.out).items() if name != "manifest.jsonl")
    assert foreseen.frames == 2 * (3 * FRAMES + 1)
    assert foreseen.bytes == pytest.approx(written, rel=0.3)
    assert estimate(lab.order(variants=3, format=format), "cpu").to_build == 4


def test_the_batch_shrinks_until_it_fits_and_the_frames_stay_the_same(lab, reference, monkeypatch):
    tried, compose = [], work.compose

    def cramped(*given, chunk_length, **named):
        tried.append(chunk_length)
        outcome = compose(*given, chunk_length=chunk_length, **named) if chunk_length in (4, 2) else None
        if chunk_length != 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return outcome

    monkeypatch.setattr(work, "compose", cramped)
    lab.build(recipe="handheld", variants=2)
    assert tried == [None, 8, 4, 2, 2, 2, 2]
    assert contents(lab.out) == contents(reference.out)


def test_masks_and_labels_that_do_not_fit_are_reported_without_local_folders(lab):
    (given := lab.folder / "given").mkdir()
    (given / "one.dxm").write_text("no mask")
    report = lab.build(lab.corpus / "ann", masks=given)
    assert report.notes == [f"{given}: has no mask, or one older than the hints, for two.mp4; they are keyed"]
    assert [row.reason.partition(":")[0] for row in report.problems] == ["one.dxm"]
    with pytest.raises(InputError, match="given: holds no sidecar that is named after a source"):
        lab.order(labels=given)
