import json
import shutil
import subprocess

import cv2
import numpy as np
import pytest
import torch
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from typer.testing import CliRunner

from dxm2vts import InputError, Matte, composite, demo, media
from dxm2vts.cli import app
from dxm2vts.masks import coco, runs
from dxm2vts.masks.exporting import export
from dxm2vts.masks.importing import import_matte

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")
RAMP = torch.arange(256, dtype=torch.uint8).expand(3, 32, 256).contiguous()


def hard(alpha):
    return (alpha >= 128).byte() * 255


def random_masks():
    rng = np.random.default_rng(0)
    yield from (np.full((3, 5), level, np.uint8) for level in (0, 255))
    for _ in range(60):
        coarse = (rng.random(rng.integers(1, 12, 2)) < rng.random()).astype(np.uint8) * 255
        yield cv2.resize(coarse, rng.integers(1, 400, 2).tolist(), interpolation=cv2.INTER_NEAREST)


@pytest.fixture
def saved(matte, tmp_path):
    matte.save(tmp_path / "m.dxm")
    return tmp_path / "m.dxm"


@pytest.fixture
def source(footage, tmp_path):
    media.write_video(tmp_path / "source.mkv", footage.frames, 30, encoding=media.Encoding(lossless=True))
    return tmp_path / "source.mkv"


def test_the_vector_is_the_papers():
    alpha = torch.tensor([[[0, 0, 200], [255, 0, 127]], [[255, 255, 255], [255, 255, 0]]], dtype=torch.uint8)
    assert runs.to_vector(alpha).tolist() == [1, 2, 2, 2, 0, 0, 5, 1, 0]
    assert torch.equal(runs.from_vector([1, 2, 2, 2, 0, 0, 5, 1, 0], (2, 3)), hard(alpha))


def test_runs_agree_with_pycocotools_and_come_back():
    for alpha in random_masks():
        theirs = coco_masks.encode(np.asfortranarray(alpha // 255))
        assert coco.to_rle(alpha) == {"size": theirs["size"], "counts": theirs["counts"].decode()}
        assert np.array_equal(coco.from_rle(theirs), alpha)
        pair = torch.from_numpy(np.stack([alpha, ~alpha]))
        assert torch.equal(runs.from_vector(runs.to_vector(pair), alpha.shape), pair)


def test_pycocotools_opens_the_export(saved, matte, tmp_path):
    export(saved, tmp_path / "m.json")
    dataset = COCO(tmp_path / "m.json")
    assert len(dataset.imgs) == len(matte)
    for frame, alpha in enumerate(matte.alpha):
        (annotation,) = dataset.loadAnns(dataset.getAnnIds(imgIds=[frame]))
        assert np.array_equal(dataset.annToMask(annotation), alpha >= 128)
        assert annotation["area"] == coco_masks.area(annotation["segmentation"])
        assert annotation["bbox"] == coco_masks.toBbox(annotation["segmentation"]).tolist()


@pytest.mark.parametrize("name", ["m.json", "m.txt", "m.npy", "folder", "m.mkv"])
def test_commands_export_and_import(saved, matte, tmp_path, name):
    out, back = str(tmp_path / name), str(tmp_path / "back.dxm")
    assert CliRunner().invoke(app, ["export", str(saved), "-o", out]).exit_code == 0
    assert CliRunner().invoke(app, ["import-mask", out, "-o", back, "--size", "180x144"]).exit_code == 0
    assert torch.equal(Matte.load(back).alpha, matte.alpha if name in ("folder", "m.mkv") else hard(matte.alpha))


@pytest.mark.parametrize("name", ["r.mov", "r.mkv", "r.webm", "r"])
def test_a_ramp_survives_every_alpha_format(tmp_path, name):
    Matte(RAMP).save(tmp_path / "r.dxm")
    export(tmp_path / "r.dxm", tmp_path / name)
    assert (import_matte(tmp_path / name).alpha.int() - RAMP).abs().max() <= 1
    if shutil.which("ffmpeg") and name != "r":
        decoder = ["-c:v", "libvpx-vp9"] * (name == "r.webm")
        command = ["ffmpeg", "-v", "error", *decoder, "-i", tmp_path / name, "-f", "rawvideo", "-pix_fmt", "rgba", "-"]
        theirs = np.frombuffer(subprocess.check_output(command), np.uint8)[3::4].reshape(RAMP.shape)
        assert np.abs(theirs - RAMP.int().numpy()).max() <= 1


@pytest.mark.parametrize("name", ["r.mov", "r.mkv", "r.webm"])
def test_fine_detail_survives_every_alpha_video(tmp_path, name):
    alpha = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (3, 33, 47), np.uint8))
    Matte(alpha).save(tmp_path / "r.dxm")
    export(tmp_path / "r.dxm", tmp_path / name)
    assert (import_matte(tmp_path / name).alpha.int() - alpha).abs().max() <= (name == "r.mov")


@pytest.mark.parametrize("format", [None, "video", "png", "coco"])
def test_mp4_is_refused_before_any_work(saved, tmp_path, format):
    with pytest.raises(InputError, match=r"\.mov"):
        export(saved, tmp_path / "m.mp4", format, progress=pytest.fail)
    assert list(tmp_path.iterdir()) == [saved]


def test_export_keeps_the_users_files(saved, tmp_path):
    with pytest.raises(InputError, match="already holds"):
        export(saved, tmp_path, "png")
    with pytest.raises(InputError, match="one frame, not 21"):
        export(saved, tmp_path / "m.png")
    (tmp_path / "link.txt").symlink_to(saved)
    with pytest.raises(InputError, match="overwrite"):
        export(saved, tmp_path / "link.txt")


def test_a_cutout_over_a_background_is_the_composite(footage, source, tmp_path):
    Matte(footage.alpha).save(tmp_path / "bare.dxm")
    export(tmp_path / "bare.dxm", tmp_path / "bare")
    matte = import_matte(tmp_path / "bare", source)
    matte.save(tmp_path / "m.dxm")
    export(tmp_path / "m.dxm", tmp_path / "cut.mkv", source=source)
    video = media.Video(tmp_path / "cut.mkv")
    rgba = torch.cat([chunk.frames for chunk in video.chunks(alpha=True)]).float()
    expected = composite(footage.frames, matte, torch.full_like(footage.frames[0], 128))
    assert (torch.lerp(torch.tensor(128.0), rgba[:, :3], rgba[:, 3:] / 255) - expected).abs().max() <= 2
    assert video.info.rate == 30


def test_an_import_knows_its_video_and_backdrop(saved, footage, source, tmp_path):
    export(saved, tmp_path / "m.mkv")
    matte = import_matte(tmp_path / "m.mkv", source)
    with pytest.raises(InputError, match="different video"):
        matte.check(demo.studio_clip(3, 21, (144, 180), take=1)[0])
    plate = torch.nn.functional.interpolate(matte.backdrop.plates[:1].float(), (144, 180), mode="bilinear")[0]
    assert (plate - footage.frames[0]).abs()[:, footage.alpha[0] == 0].mean() < 3
    assert (plate[2] > plate[0] + 50).all()  # Blue behind the person, too.

    busy = composite(footage.frames, Matte(footage.alpha), demo.scene(0, 1, (144, 180))[0])
    media.write_video(tmp_path / "busy.mp4", busy)
    assert import_matte(tmp_path / "m.mkv", tmp_path / "busy.mp4").backdrop is None


@pytest.mark.parametrize("count", [20, 22])
def test_a_matte_of_another_length_is_refused(source, tmp_path, count):
    (tmp_path / "m.txt").write_text(f"1 {144 * 180} 0\n" * count)
    with pytest.raises(InputError, match=f"has {count} frames, but .* has 21"):
        import_matte(tmp_path / "m.txt", source)


@pytest.mark.parametrize(
    "written",
    [
        lambda alpha: alpha,
        lambda alpha: alpha // 255,
        lambda alpha: alpha.astype(np.uint16) * 257,
        lambda alpha: np.dstack([alpha, alpha, alpha, alpha | 255]),
        lambda alpha: np.dstack([alpha * 0, alpha * 0 + 9, alpha | 255, alpha]),
        lambda alpha: np.dstack([alpha * 0, alpha * 0, alpha // 2]),
    ],
    ids=["grey", "0 and 1", "16 bits", "opaque grey", "rgba", "red labels"],
)
def test_picture_sequences_as_tools_write_them(footage, tmp_path, written):
    alpha = hard(footage.alpha[:11])
    alpha[0] = 0
    for number, frame in enumerate(alpha.numpy()):
        cv2.imwrite(str(tmp_path / f"frame{number}.PNG"), written(frame))
    assert torch.equal(import_matte(tmp_path).alpha, alpha)
    assert torch.equal(import_matte(tmp_path, invert=True).alpha, ~alpha)


def test_grey_video_is_read_and_footage_is_refused(footage, source, tmp_path):
    media.write_video(tmp_path / "grey.mp4", footage.alpha[:, None].expand(-1, 3, -1, -1))
    assert (import_matte(tmp_path / "grey.mp4").alpha.float() - footage.alpha).abs().mean() < 1
    with pytest.raises(InputError, match="not a matte"):
        import_matte(source)


@pytest.mark.parametrize("text", ["1 2 4 0", "\ufeff1,2,4,0\r\n\r\n", "1;2;4;0;;\n", "[1, 2, 4]", "1\n2.0\n4e+00\n0\n"])
def test_vectors_as_people_save_them(tmp_path, text):
    (tmp_path / "v.CSV").write_text(text, "utf-8")
    assert import_matte(tmp_path / "v.CSV", size=(2, 3)).alpha.tolist() == [[[0, 0, 255], [255, 255, 255]]]


def test_coco_in_its_other_shapes(tmp_path):
    left, right = {"size": [1, 3], "counts": [0, 1, 2]}, {"size": [1, 3], "counts": "21"}
    results = [{"image_id": image, "segmentation": mask} for image, mask in ((2, right), (1, left), (2, left))]
    shapes = [
        (left, [[255, 0, 0]]),
        ([left, right], [[255, 0, 0], [0, 0, 255]]),
        (results, [[255, 0, 0], [255, 0, 255]]),
    ]
    for document, rows in shapes:
        (tmp_path / "m.json").write_text(json.dumps(document))
        assert import_matte(tmp_path / "m.json").alpha[:, 0].tolist() == rows


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("v.txt", "", "whole numbers"),
        ("v.txt", "1 2.5 3.5 0", "whole numbers"),
        ("v.txt", "1 2 5 0", "covers 7 pixels"),
        ("v.txt", "1 6 0 2 4 0", "frame 1 begins with 2"),
        ("v.txt", "\nMask 7\n1 6 0", "line 2 holds 'Mask 7'"),
        ("v.npy", "1 6 0", "not a NumPy file"),
        ("m.json", "[]", "no frames"),
        ("m.json", "[" * 10**5, "not COCO"),
        ("m.json", '{"size": [2, 3]}', "'counts' is missing"),
        ("m.json", '{"size": [2, 3], "counts": "7"}', "do not cover"),
        ("m.json", '{"size": [2, 3], "counts": "o"}', "not a COCO string"),
        ("m.json", '{"size": [900000, 900000], "counts": [810000000000]}', "limit"),
        ("m.json", '{"size": [3, 2], "counts": [6]}', "2x3, not 3x2"),
        ("m.json", '[{"image_id": 1, "segmentation": [[0, 0, 1, 1, 2, 0]]}]', "polygons"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_run_files_are_refused_by_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        import_matte(tmp_path / name, size=(2, 3))


def test_a_matte_in_two_colours_is_read_and_said_to_be(footage, tmp_path):
    ends = torch.tensor([[0.0, 140, 20], [255, 255, 255]])[..., None, None]
    media.write_image(tmp_path / "m.png", torch.lerp(*ends, footage.alpha[0] / 255).round().byte())
    with pytest.warns(UserWarning, match="m.png: is in two colours"):
        assert (import_matte(tmp_path / "m.png").alpha[0].int() - footage.alpha[0]).abs().max() <= 2
