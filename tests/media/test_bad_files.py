import numpy as np
import pytest
import torch

from dxm2vts import InputError, media
from tests.media.files import encode, numbered, tone

NOISE = np.random.default_rng(0).integers(0, 256, (20, 3, 32, 64), np.uint8)
KINDS = {
    "index-last.mp4": {},
    "index-first.mp4": {"muxer": {"movflags": "faststart"}},
    "clip.mkv": {},
    "clip.avi": {"codec": "mpeg4"},
    "clip.mpg": {"codec": "mpeg1video"},
    "clip.ts": {},
    "clip.gif": {"codec": "gif", "layout": "rgb8"},
}


@pytest.mark.parametrize("share", [0.02, 0.5, 0.93])
@pytest.mark.parametrize("name", [*KINDS, "still.jpg", "still.png"])
def test_truncated_files_are_refused(tmp_path, name, share):
    path = tmp_path / name
    if name in KINDS:
        encode(path, NOISE, **KINDS[name])
    else:
        media.write_image(path, torch.from_numpy(NOISE[0]))
    assert len(media.read_video(path)) == (20 if name in KINDS else 1)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match=f"{name}: .*truncated"):
        media.read_video(path)
    with pytest.raises(InputError, match="truncated"):
        list(media.Video(path).chunks())


def test_a_live_recording_without_a_length_is_not_truncated(tmp_path):
    assert len(media.read_video(encode(tmp_path / "live.mkv", NOISE, muxer={"live": "1"}))) == 20


def test_each_cause_is_named(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "folder.mp4").mkdir()
    (tmp_path / "notes.txt").write_text("Not a film.\n" * 400)
    encode(tmp_path / "sound.mp4", NOISE[:0], sound=("aac", tone(440, 0.3), 0))
    causes = {"absent.mp4": "no such file", "empty.mp4": "empty", "folder.mp4": "is a folder"}
    for name, cause in {**causes, "notes.txt": "not a video", "sound.mp4": "only audio"}.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            media.read_video(tmp_path / name)


def test_names_and_playlists_cannot_reach_other_files(tmp_path):
    clip = encode(tmp_path / "clip.ts", numbered(5))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile clip.ts\n")
    (tmp_path / "list.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nclip.ts\n#EXT-X-ENDLIST\n")
    for name in ("list.mp4", "list.m3u8"):
        with pytest.raises(InputError, match="not a video"):
            media.read_video(tmp_path / name)
    with pytest.raises(InputError, match="no such file"):
        media.read_video(f"concat:{clip}|{clip}")


def test_an_absurd_size_is_refused_before_decoding(tmp_path):
    (tmp_path / "huge.pgm").write_bytes(b"P5 16000 30000 255\n" + bytes(100))
    with pytest.raises(InputError, match=r"huge\.pgm"):
        media.read_video(tmp_path / "huge.pgm")


@pytest.mark.parametrize("name", ["index-first.mp4", "clip.mkv", "clip.avi", "clip.mpg"])
def test_damage_gives_frames_or_an_input_error(tmp_path, name):
    path = encode(tmp_path / name, numbered(20), sound=("mp2", tone(440, 0.8), 0), **KINDS[name])
    whole, random, readable = np.fromfile(path, np.uint8), np.random.default_rng(0), 0
    for _ in range(40):
        damaged = whole.copy()
        damaged[random.integers(0, min(len(whole), 3000), 3)] = random.integers(0, 256, 3)
        damaged.tofile(path)
        try:
            readable += media.read_video(path).ndim == 4
            media.read_audio(path)
        except InputError as error:
            assert name in str(error)
    assert readable
