import pickle
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import torch

from dxm2vts import InputError, media
from tests.media.files import difference, encode, ffmpeg, ffmpeg_frames, numbered, numbers_in

UNEVEN = np.cumsum(np.random.default_rng(0).integers(5, 120, 161))
UNTIDY = {
    "b-frames.mp4": {"g": "30", "bf": "3"},
    "open-groups.mp4": {"x264-params": "open-gop=1:keyint=24:bframes=3:b-adapt=0:scenecut=0"},
    "intra-refresh.mkv": {"x264-params": "intra-refresh=1:keyint=20"},
    "hevc.mp4": {"codec": "libx265", "preset": "ultrafast", "x265-params": "keyint=25:log-level=none:pools=none"},
    "variable.mp4": {"pts": UNEVEN, "g": "20"},
    "variable.mkv": {"pts": UNEVEN, "g": "20"},
    "vp8.webm": {"codec": "libvpx", "g": "30"},
    "program.mpg": {"codec": "mpeg2video", "bf": "2"},
    "transport.ts": {"g": "30"},
    "reordered.avi": {"g": "30"},
    "mpeg4.avi": {"codec": "mpeg4"},
    "bare.h264": {"g": "30"},
    "animation.gif": {"codec": "gif", "layout": "rgb8"},
}


@pytest.mark.parametrize("name", UNTIDY)
def test_random_access_gives_the_frames_of_a_straight_decode(tmp_path, name):
    video = media.Video(encode(tmp_path / name, numbered(161), **UNTIDY[name]))
    chunks = list(video.chunks())
    straight = torch.cat([chunk.frames for chunk in chunks])
    assert numbers_in(straight) == list(range(161)) == list(range(len(video)))
    times = (UNEVEN - UNEVEN[0]) / 1000 if "pts" in UNTIDY[name] else np.arange(161) / 25
    np.testing.assert_allclose(video.times, times, atol=1e-9)
    np.testing.assert_array_equal(np.concatenate([chunk.times for chunk in chunks]), video.times)
    shuffle = np.random.default_rng(1).permutation(161)
    for number in [159, 35, 160, 0, *shuffle[:24]]:
        assert torch.equal(video.read(number, number + 3), straight[number : number + 3])
    for numbers in (shuffle, [150, 3, 150, 77]):
        assert torch.equal(video.take(numbers), straight[numbers])
    late = next(video.chunks(100, 105))
    assert (late.start, numbers_in(late.frames)) == (100, [100, 101, 102, 103, 104])
    np.testing.assert_array_equal(late.times, video.times[100:105])


@pytest.fixture(scope="module")
def ten(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("ten") / "ten.mp4", numbered(10))


@pytest.mark.parametrize(("start", "stop"), [(0, None), (3, 6), (-2, None), (0, -7), (8, 99), (5, 5), (40, 50)])
def test_ranges_count_as_slices_do(ten, start, stop):
    wanted = list(range(10))[start:stop]
    assert numbers_in(media.read_video(ten, start, stop)) == wanted
    assert [n for chunk in media.Video(ten).chunks(start, stop, 4) for n in numbers_in(chunk.frames)] == wanted


def test_a_frame_beyond_the_end_is_refused(ten):
    with pytest.raises(InputError, match="has frames 0 to 9, not frame 10"):
        pickle.loads(pickle.dumps(media.Video(ten))).take([2, 10])


def test_joined_recordings_play_on_when_their_clock_restarts(tmp_path):
    halves = [encode(tmp_path / f"{i}.ts", half, g="10") for i, half in enumerate(np.split(numbered(60), [25]))]
    (tmp_path / "both.ts").write_bytes(b"".join(half.read_bytes() for half in halves))
    video = media.Video(tmp_path / "both.ts")
    np.testing.assert_allclose(video.times, np.arange(60) / 25)
    assert numbers_in(video.take([50, 24, 25])) == [50, 24, 25]


def test_frames_dropped_from_a_reordered_avi_do_not_speed_it_up(tmp_path):
    source = encode(tmp_path / "source.mkv", numbered(50))
    ffmpeg("-i", source, "-r", "30", "-c:v", "mpeg4", "-bf", "2", tmp_path / "gaps.avi")
    np.testing.assert_allclose(media.Video(tmp_path / "gaps.avi").times, np.arange(50) / 25, atol=0.04)


def test_a_capture_that_begins_inside_a_group_starts_at_its_first_whole_frame(tmp_path):
    whole = encode(tmp_path / "whole.ts", numbered(90), **{"x264-params": "keyint=30:scenecut=0"}).read_bytes()
    (tmp_path / "late.ts").write_bytes(whole[188 * 12 :])
    video = media.Video(tmp_path / "late.ts")
    assert numbers_in(video.read()) == list(range(30, 90))
    assert numbers_in(video.read(45, 46)) == [75]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_rotated_video_arrives_upright_and_is_not_turned_twice(tmp_path, degrees, mirrored):
    stored = np.full((2, 3, 32, 64), 40, np.uint8)
    stored[:, 0, :16, :16] = 255

    def tag(stream):
        stream.set_display_rotation(degrees, hflip=mirrored)
        stream.cctx.sample_aspect_ratio = Fraction(4, 3)

    video = media.Video(encode(tmp_path / "phone.mp4", stored, setup=tag))
    upright = np.rot90(stored, degrees // 90, (2, 3))[..., :: -1 if mirrored else 1]
    frames = video.read()
    assert (video.info.height, video.info.width) == upright.shape[2:]
    assert video.info.aspect == (Fraction(3, 4) if degrees % 180 else Fraction(4, 3))
    assert difference(frames, upright).mean() < 3
    with media.open_writer(tmp_path / "out.mp4", video.info) as writer:
        writer.write(frames)
    assert difference(media.read_video(tmp_path / "out.mp4"), upright).mean() < 3
    assert media.probe(tmp_path / "out.mp4").aspect == video.info.aspect
    assert difference(frames, ffmpeg_frames(video.info.path, frames.shape)).mean() < 2


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_follow_their_exif_orientation(tmp_path, orientation, suffix):
    from PIL import Image, ImageOps

    stored = np.full((32, 64, 3), 40, np.uint8)
    stored[:16, :16] = 220
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored).save(path := tmp_path / f"photo{suffix}", exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(path.open("rb"))))
    assert media.probe(path).is_still
    assert difference(media.read_image(path).permute(1, 2, 0), upright).mean() < 2


@pytest.mark.parametrize(
    "name", ["L.png", "L.jpg", "L.pgm", "1.png", "P.png", "RGBA.png", "CMYK.jpg", "RGB.bmp", "RGB.ppm", "RGB.avif"]
)
@pytest.mark.parametrize("size", [(1, 1), (37, 20)])
def test_stills_of_every_kind(tmp_path, name, size):
    from PIL import Image

    path = tmp_path / name
    Image.new("RGB", size, (204, 153, 51)).convert(path.stem).save(path)
    wanted = np.asarray(Image.open(path).convert("RGB")).transpose(2, 0, 1)[None]
    frames = media.read_video(path)
    assert frames.shape == wanted.shape
    assert media.probe(path).is_still
    assert difference(frames, wanted).max() <= (2 if path.suffix in (".jpg", ".avif") else 0)


def test_deinterlacing_removes_combs_and_keeps_count_and_times(tmp_path):
    fields = np.full((80, 3, 32, 192), 30, np.uint8)
    for number, field in enumerate(fields):
        field[..., 2 * number : 2 * number + 16] = 220
    woven = fields[::2].copy()
    woven[:, :, ::2] = fields[1::2, :, ::2]
    path = encode(tmp_path / "fields.mp4", woven, crf="1", **{"x264-params": "bff=1:keyint=10"})
    assert media.probe(path).interlaced
    assert difference(media.read_video(path), woven).mean() < 2
    video = media.Video(path, deinterlace=True)
    frames = video.read()
    assert difference(frames, fields[::2]).mean() < 0.2 * difference(woven, fields[::2]).mean()
    np.testing.assert_allclose(np.concatenate([chunk.times for chunk in video.chunks()]), np.arange(40) / 25)
    for start in (10, 21, 39):
        assert torch.equal(video.read(start, start + 2), frames[start : start + 2])


@pytest.mark.parametrize("name", ["A B.MP4", "話者 №1.mp4", "take:1.mp4", "pipe:0.mp4", "100%d.jpg", "-i [*].png"])
def test_odd_names_are_plain_files(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    media.write_video(name, torch.from_numpy(numbered(6)[5:]))
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert numbers_in(media.read_video(name)) == [5]


def test_find_media_skips_stray_files(tmp_path):
    wanted = ["a.MOV", "a.mp4", "s1/b c.JPG", "s1/話.mpg"]
    for name in [*wanted, ".DS_Store", "s1/._b c.JPG", "s1/b.align", "mp4", "__MACOSX/a.mp4", "lost+found/x.png"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "s1" / "loop").symlink_to(tmp_path)
    assert media.find_media(tmp_path) == [tmp_path / name for name in wanted]
    assert media.find_media(tmp_path, media.IMAGE_SUFFIXES) == [tmp_path / "s1/b c.JPG"]
    with pytest.raises(InputError, match="no such file or folder"):
        media.find_media(tmp_path / "absent")


def test_agrees_with_ffmpeg_on_ordinary_files(shared_data):
    paths = [
        p for p in media.find_media(shared_data / "formats") if not p.match("*audio_only*") and "hdr" not in p.name
    ]
    assert len(paths) >= 13
    for path in paths:
        video = media.Video(path)
        frames = video.read(0, 3)
        assert difference(frames, ffmpeg_frames(path, frames.shape)).mean() < 2.5, path.name
        if video.info.width * video.info.height < 500_000:
            listing = ffmpeg("-i", path, "-an", "-sn", "-vsync", "0", "-f", "framecrc", "-").splitlines()
            assert len(video) == sum(not line.startswith(b"#") for line in listing), path.name


def test_rates_and_clocks_are_plain_fractions(tmp_path):
    info = media.probe(encode(tmp_path / "clip.mp4", numbered(3)))
    assert {type(ratio) for ratio in (info.rate, info.aspect, info.time_base, info.first_frame_time)} == {Fraction}


def test_tags_that_are_not_utf_8_are_read_past_in_silence(tmp_path):
    path = tmp_path / "tagged.mkv"
    ffmpeg("-i", encode(tmp_path / "clip.mp4", numbered(3)), "-c", "copy", "-metadata:s", "title=cafX", path)
    path.write_bytes(path.read_bytes().replace(b"cafX", b"caf\xe9"))
    code = "import sys, dxm2vts.media as media; print(media.probe(sys.argv[1]).frames)"
    run = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("3\n", "")
