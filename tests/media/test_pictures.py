"""Fields, folders of frames and huge pictures are read right, or refused for the true cause."""

import struct
import zlib

import numpy as np
import PIL.Image
import pytest
import torch

pytest.importorskip("av")

import av
from typer.testing import CliRunner

from dxm2vts import InputError, media
from dxm2vts.cli import app
from tests.media.files import difference, ffmpeg, numbered, numbers_in, tone

# Orange in one field and teal in the other, as where something moves fast. Chroma shared by the two would be grey.
COMBED = np.tile(np.array([[220, 120, 30], [20, 140, 190]], np.uint8).T[None, :, :, None], (4, 1, 24, 64))
COMBED[1::2] = COMBED[1::2, :, ::-1]


@pytest.fixture(scope="module", params=["top", "bottom"])
def interlaced(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fields")
    (folder / "raw").write_bytes(COMBED.transpose(0, 2, 3, 1).tobytes())
    filters = f"setfield={request.param[0]}ff,scale=interl=1,format=yuv420p"
    coding = ["-vf", filters, "-c:v", "mpeg2video", "-q:v", "1", "-flags", "+ildct+ilme"]
    ffmpeg("-f", "rawvideo", "-pix_fmt", "rgb24", "-s", "64x48", "-i", folder / "raw", *coding, folder / "combed.mkv")
    return folder / "combed.mkv", request.param


def composed(source, output, *options):
    result = CliRunner().invoke(app, ["compose", str(source), "-o", str(output), *options], catch_exceptions=False)
    with av.open(output) as written:
        return result.output, [frame.interlaced_frame for frame in written.decode(video=0)]


def test_each_field_has_its_own_colours(interlaced):
    path, first = interlaced
    assert media.probe(path).first_field == first
    assert difference(media.read_video(path), COMBED).max() <= 6


def test_a_result_keeps_the_fields_of_its_source_and_says_so(interlaced, tmp_path):
    (path, first), recipe, output = interlaced, tmp_path / "recipe.toml", tmp_path / "out.mp4"
    recipe.write_text("gain = 0.9")
    said, flags = composed(path, output, "--recipe", str(recipe))
    assert "is interlaced" in said and flags == [True] * 4 and media.probe(output).first_field == first
    shown = ffmpeg("-i", output, "-vf", "scale=interl=-1", "-f", "rawvideo", "-pix_fmt", "rgb24", "-")
    assert (
        difference(np.frombuffer(shown, np.uint8).reshape(4, 48, 64, 3), 0.9 * COMBED.transpose(0, 2, 3, 1)).max() < 12
    )


@pytest.mark.parametrize(("key", "options"), [("gain = 0.9", ["--deinterlace"]), ("shift_y = 0.02", [])])
def test_a_result_that_is_tagged_progressive_has_no_comb(interlaced, tmp_path, key, options):
    (recipe := tmp_path / "recipe.toml").write_text(key)
    _, flags = composed(interlaced[0], tmp_path / "out.mp4", "--recipe", str(recipe), *options)
    frames = media.read_video(tmp_path / "out.mp4")[1:-1, :, 8:-8]
    assert flags == [False] * 4 and difference(frames[:, :, 1:], frames[:, :, :-1]).mean() < 4


@pytest.fixture
def folder(tmp_path):
    for number, frame in enumerate(numbered(12)):
        PIL.Image.fromarray(frame.transpose(1, 2, 0)).save(tmp_path / f"take2_{number + 1}.png")
    return tmp_path


def test_a_folder_of_frames_is_a_clip_in_the_order_of_its_numbers(folder):
    assert np.array_equal(media.read_video(folder), numbered(12))
    assert numbers_in(media.Video(folder).take([10, 1])) == [10, 1]
    assert "--fps" in media.Video(folder).notes[0]
    assert media.Video(folder, fps=10).times == pytest.approx(np.arange(12) / 10)


def test_a_written_folder_comes_back_with_its_times_and_sound(tmp_path):
    times, sound = np.array([0, 0.04, 0.2, 0.25]), media.Sound(torch.from_numpy(tone(500, 0.3))[None], 48_000)
    with media.open_writer(tmp_path / "frames", sequence=".png", sound=sound) as writer:
        writer.write(torch.from_numpy(numbered(4)), times)
    video = media.Video(tmp_path / "frames")
    assert video.times == pytest.approx(times) and torch.equal(media.read_audio(video.info).samples, sound.samples)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: (folder / "take2_7.png").unlink(), "missing after take2_6.png"),
        (lambda folder: PIL.Image.new("RGB", (20, 20)).save(folder / "take2_7.png"), "take2_7.png: is 20x20"),
        (lambda folder: PIL.Image.new("RGB", (64, 32)).save(folder / "poster.png"), "not one numbered series"),
        (lambda folder: (folder / "times.txt").write_text("0\n0.1\n"), "expected 12 rising times"),
    ],
)
def test_a_folder_that_is_no_whole_clip_is_refused(folder, spoil, cause):
    spoil(folder)
    with pytest.raises(InputError, match=cause):
        media.read_video(folder)


@pytest.mark.parametrize("size", [(17_000, 16_500), (60_000, 9_000)])
def test_a_huge_picture_is_refused_for_its_size(tmp_path, size):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", *size, 1, 0, 0, 0, 0), b"IDAT" + zlib.compress(bytes(9999)), b"IEND"]
    body = b"".join(struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    (tmp_path / "panorama.png").write_bytes(b"\x89PNG\r\n\x1a\n" + body)
    with pytest.raises(InputError, match=r"panorama\.png: .*million pixels"):
        media.read_image(tmp_path / "panorama.png")
