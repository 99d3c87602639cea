"""A mask of any depth is read right or refused, and no command loses a user's file."""

import cv2
import numpy as np
import PIL.Image
import pytest
import torch

pytest.importorskip("av")

from typer.testing import CliRunner

from dxm2vts import InputError, Matte, demo
from dxm2vts.cli import app
from dxm2vts.masks.exporting import export
from dxm2vts.masks.importing import import_matte
from tests.media.files import difference, encode, ffmpeg

ROWS, COLUMNS = np.mgrid[:48, :64]
SOFT = ((18 - np.hypot(ROWS - 28, COLUMNS - 24)) / 6).clip(0, 1)
HARD = SOFT > 0.5


def levels(share, white, kind):
    return np.rint(share * white).astype(kind)


def palette(colours):
    picture = PIL.Image.fromarray(HARD.astype(np.uint8))
    picture.putpalette(colours)
    return picture


def saved(path, picture):
    picture.save(path) if isinstance(picture, PIL.Image.Image) else cv2.imwrite(str(path), picture)
    return path


PICTURES = {
    "16 bits.png": (levels(SOFT, 65535, "u2"), SOFT),
    "16 bits.tif": (levels(SOFT, 65535, "u2"), SOFT),
    "floats.tif": (PIL.Image.fromarray(SOFT.astype("f4")), SOFT),
    "floats to 255.tif": (PIL.Image.fromarray(SOFT.astype("f4") * 255), SOFT),
    "float alpha.tif": (np.dstack([SOFT * 0 + 0.3] * 3 + [SOFT]).astype("f4"), SOFT),
    "0 and 1 in 32.tif": (PIL.Image.fromarray(HARD.astype("i4")), HARD),
    "10 bits in 16.png": (levels(SOFT, 1023, "u2"), SOFT),
    "8 bits in 16.png": (levels(SOFT, 255, "u2"), SOFT),
    "16-bit alpha.png": (levels(np.dstack([SOFT * 0 + 0.3] * 3 + [SOFT]), 65535, "u2"), SOFT),
    "grey and alpha.png": (PIL.Image.fromarray(levels(np.dstack([1 - SOFT, SOFT]), 255, "u1")), SOFT),
    "0 and 1.png": (HARD.astype("u1"), HARD),
    "0 and 1 in 16.png": (HARD.astype("u2"), HARD),
    "1 bit.png": (PIL.Image.fromarray(HARD), HARD),
    "palette.png": (palette([0, 0, 0, 0, 128, 0]), HARD),
    "grey palette.png": (palette([0, 0, 0, 255, 255, 255]), HARD),
}


@pytest.mark.parametrize("name", PICTURES)
def test_pictures_of_every_mode_and_depth(tmp_path, name):
    picture, share = PICTURES[name]
    assert difference(import_matte(saved(tmp_path / name, picture)).alpha[0], share * 255.0).max() <= 1


@pytest.mark.parametrize("precision", ["half", "float"])
def test_floats(tmp_path, precision):
    (tmp_path / "raw").write_bytes(SOFT.astype("<f4").tobytes() * 3)
    raw = ["-f", "rawvideo", "-pix_fmt", "gbrpf32le", "-s", "64x48", "-i", tmp_path / "raw"]
    ffmpeg(*raw, "-format", precision, tmp_path / "matte.exr")
    assert difference(import_matte(tmp_path / "matte.exr").alpha[0], SOFT * 255).max() <= 1


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (levels(HARD, 15, "u1"), "values reach 15"),
        (levels(SOFT, 3000, "u2"), "values reach 3000"),
        (levels(0.2 + 0.8 * SOFT, 255, "u1"), "nothing is clear"),
    ],
)
def test_a_range_that_has_two_readings_is_refused(tmp_path, picture, cause):
    with pytest.raises(InputError, match=cause):
        import_matte(saved(tmp_path / "matte.png", picture))


def test_the_two_colours_of_a_matte_need_not_be_quite_flat(tmp_path):
    share = SOFT * 0.98 + 0.02 * (ROWS % 2)
    path = saved(tmp_path / "tinted.png", levels(np.dstack([share, 0.5 + share / 2, share]), 255, "u1"))
    with pytest.warns(UserWarning, match="two colours"):
        assert difference(import_matte(path).alpha[0], share * 255).max() <= 2


def test_a_smaller_mask_is_scaled_only_if_it_has_the_frames_shape(tmp_path):
    source, mask = saved(tmp_path / "photo.png", np.full((96, 128, 3), 90, "u1")), levels(SOFT, 255, "u1")
    alpha = import_matte(saved(tmp_path / "half.png", mask), source).alpha[0]
    assert difference(alpha, cv2.resize(mask, (128, 96))).mean() < 1
    with pytest.raises(InputError, match="is 48x48, not 128x96"):
        import_matte(saved(tmp_path / "square.png", mask[:, :48]), source)


@pytest.mark.parametrize(
    ("alpha", "share"),
    [(HARD.astype(kind), HARD) for kind in (bool, "u1", "i8", "f4")]
    + [(SOFT.astype(kind), SOFT) for kind in ("f2", "f8")]
    + [(SOFT * 255, SOFT), (levels(SOFT, 255, "u1"), SOFT), (levels(SOFT, 65535, "i4"), SOFT), (SOFT * 0, SOFT * 0)],
)
def test_a_matte_takes_any_usual_range(alpha, share):
    matte = Matte(torch.from_numpy(alpha)[None])
    assert matte.alpha.dtype == torch.uint8 and difference(matte.alpha[0], share * 255.0).max() < 0.6


@pytest.mark.parametrize("alpha", [SOFT * 12 - 6, SOFT * 100, SOFT * np.nan, levels(SOFT, 7, "u1")])
def test_a_matte_refuses_logits_percentages_and_labels(alpha):
    with pytest.raises(InputError, match="alpha: "):
        Matte(torch.from_numpy(alpha)[None])


@pytest.fixture
def mask(tmp_path):
    Matte(torch.from_numpy(SOFT)[None]).save(tmp_path / "person.dxm")
    return tmp_path / "person.dxm"


USERS_FILES = {
    "take.mov": lambda path: encode(path, demo.scene(1, 1, (48, 64)).numpy()),
    "photo.png": lambda path: saved(path, demo.scene(1, 1, (48, 64))[0].permute(1, 2, 0).numpy()),
    "grey photo.png": lambda path: saved(path, demo.scene(1, 1, (48, 64))[0, 1].numpy()),
    "words.txt": lambda path: path.write_text("set blue at f two now"),
    "boxes.txt": lambda path: path.write_text("1 12 30 25 0\n"),
    "notes.json": lambda path: path.write_text('{"images": [], "annotations": []}'),
    "points.npy": lambda path: np.save(path, np.ones((1, 5, 2))),
}


@pytest.mark.parametrize("name", USERS_FILES)
def test_export_replaces_an_earlier_export_and_nothing_else(mask, tmp_path, name):
    USERS_FILES[name](path := tmp_path / name)
    before = path.read_bytes()
    with pytest.raises(InputError, match="no earlier export"):
        export(mask, path)
    assert path.read_bytes() == before
    path.unlink()
    export(mask, path)
    export(mask, path)


def test_export_keeps_the_cut_out_that_is_the_masks_source(tmp_path):
    colours = demo.scene(2, 1, (48, 64))[0].permute(1, 2, 0).numpy()
    source = saved(tmp_path / "cut-out.png", np.dstack([colours, levels(SOFT, 255, "u1")]))
    before = source.read_bytes()
    import_matte(source, source).save(tmp_path / "person.dxm")
    (tmp_path / "link.png").symlink_to(source)
    for output, given in ((source, None), (source, source), (tmp_path / "link.png", source)):
        with pytest.raises(InputError, match=r"overwrite the input|no earlier export"):
            export(tmp_path / "person.dxm", output, source=given)
    assert source.read_bytes() == before


def test_segment_replaces_a_trusted_mask_with_a_doubtful_one_only_by_force(mask, tmp_path):
    nobody, before = saved(tmp_path / "wall.png", np.full((48, 64, 3), (200, 80, 30), "u1")), mask.read_bytes()
    command = ["segment", str(nobody), "-o", str(mask), "--method", "plate", "--device", "cpu"]
    result = CliRunner().invoke(app, command)
    assert result.exit_code == 3 and "--force" in result.output and mask.read_bytes() == before
    assert CliRunner().invoke(app, [*command, "--force"]).exit_code == 3 and Matte.load(mask).confidence < 0.5
