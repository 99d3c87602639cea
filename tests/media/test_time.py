"""Sound and picture keep their times, however a file was recorded or joined."""

import io
from fractions import Fraction

import numpy as np
import pytest
import torch

pytest.importorskip("av")

import av

from dxm2vts import InputError, media
from tests.media.files import difference, encode, ffmpeg, ffmpeg_frames, numbered, numbers_in, tone


def beep_at(start, seconds):
    samples = np.zeros(round(seconds * 48_000), np.float32)
    samples[round(start * 48_000) :][:2400] = tone(900, 0.05)
    return samples


def beeps_in(sound):
    loud = np.flatnonzero(sound.samples[0].abs() > 0.2) / sound.rate
    return loud[np.diff(loud, prepend=-1) > 0.1].tolist()


def pitch(samples, rate):
    return np.abs(np.fft.rfft(np.asarray(samples))).argmax() * rate / len(samples)


@pytest.mark.parametrize("sound_lasts", [0.45, 1.1], ids=["short sound", "long sound"])
def test_each_joined_take_keeps_its_sound_against_its_picture(tmp_path, sound_lasts):
    take = encode(tmp_path / "take.ts", numbered(25), "mpeg2video", sound=("mp2", beep_at(0.32, sound_lasts), 0))
    (joined := tmp_path / "joined.ts").write_bytes(take.read_bytes() * 3)
    video = media.Video(joined)
    assert numbers_in(video.read()) == [*range(25)] * 3
    assert video.times == pytest.approx(np.arange(75) / 25)
    assert beeps_in(media.read_audio(joined)) == pytest.approx([0.32, 1.32, 2.32], abs=0.02)
    assert beeps_in(media.read_audio(joined, 2, 1)) == pytest.approx([0.32], abs=0.02)
    with media.open_writer(tmp_path / "out.mp4", like=video.info) as writer:
        writer.write(video.read())
    assert beeps_in(media.read_audio(tmp_path / "out.mp4")) == pytest.approx([0.32, 1.32, 2.32], abs=0.02)


@pytest.mark.parametrize("gap", [0.03, 0.7, -0.04])
def test_sound_waits_in_a_gap_and_is_cut_where_it_overlaps(tmp_path, gap):
    starts = [number * (0.4 + gap) for number in range(4)]
    with av.open(tmp_path / "gaps.mka", "w") as output:
        track = output.add_stream("pcm_s16le", 48_000, layout="mono")
        for start in starts:
            block = av.AudioFrame.from_ndarray((beep_at(0.2, 0.4) * 32767).astype(np.int16)[None], "s16", "mono")
            block.rate, block.pts, block.time_base = 48_000, round(start * 48_000), Fraction(1, 48_000)
            output.mux(track.encode(block))
    whole = media.read_audio(tmp_path / "gaps.mka", rate=16_000)
    assert beeps_in(whole) == pytest.approx([start + 0.2 for start in starts], abs=0.003)
    assert beeps_in(media.read_audio(tmp_path / "gaps.mka", starts[3], 0.4)) == pytest.approx([0.2], abs=0.003)


@pytest.mark.parametrize("name", ["slow.mkv", "slow.mp4"])
def test_the_rate_is_that_of_the_frames_and_not_the_headers(tmp_path, name):
    video = media.Video(encode(tmp_path / name, numbered(30), rate=60, pts=np.arange(30) * 125))
    assert video.info.rate == pytest.approx(8, rel=0.03)
    assert video.times == pytest.approx(np.arange(30) / 8)


@pytest.mark.parametrize("fps", [12, 25, 50])
def test_fps_shows_the_frames_that_ffmpeg_does(tmp_path, fps):
    path = encode(tmp_path / "thirty.mp4", numbered(30), rate=30)
    wanted, video = numbers_in(ffmpeg_frames(path, (fps, 3, 32, 64), "-vf", f"fps={fps}")), media.Video(path, fps=fps)
    assert numbers_in(media.read_video(path, fps=fps)) == wanted
    assert numbers_in(torch.cat([chunk.frames for chunk in video.chunks(3, length=4)])) == wanted[3:]
    assert video.info.rate == fps and video.times == pytest.approx(np.arange(fps) / fps)


@pytest.mark.parametrize("fps", [0, -25, float("nan"), "25"])
def test_a_rate_that_is_none_is_refused(fps):
    with pytest.raises(InputError, match="fps: expected"):
        media.Video("unopened.mp4", fps=fps)


def test_the_chosen_track_is_read_and_written(tmp_path):
    pitches, path = (300, 700, 1100), tmp_path / "dubbed.mkv"
    inputs = [word for hertz in pitches for word in ("-f", "lavfi", "-i", f"sine={hertz}:r=48000:d=0.4")]
    maps = [word for number in range(4) for word in ("-map", str(number))]
    ffmpeg("-i", encode(tmp_path / "mute.mp4", numbered(10)), *inputs, *maps, "-c:v", "copy", "-c:a", "flac", path)
    assert "3 sound tracks" in media.Video(path).notes[0]
    for track, hertz in enumerate(pitches):
        assert pitch(media.read_audio(path, track=track).samples[0], 48_000) == pytest.approx(hertz, abs=5)
    video = media.Video(path, audio_track=2)
    with media.open_writer(tmp_path / "out.mp4", like=video.info) as writer:
        writer.write(video.read())
    with av.open(tmp_path / "out.mp4") as written:
        samples = np.concatenate([block.to_ndarray()[0] for block in written.decode(audio=0)])
    assert not video.notes and pitch(samples, 48_000) == pytest.approx(1100, abs=5)
    with pytest.raises(InputError, match=r"has 3 sound tracks.*no track 3"):
        media.Video(path, audio_track=3)


def test_bytes_and_file_objects_are_read_as_files_are(tmp_path):
    path = encode(tmp_path / "clip.mp4", numbered(12))
    data, archive = path.read_bytes(), io.BytesIO(b"header" + path.read_bytes())
    archive.seek(6)
    with path.open("rb") as file:
        for given in (data, memoryview(data), file, archive):
            assert difference(media.read_video(given, 4, 9), numbered(12)[4:9]).mean() < 3


@pytest.mark.parametrize(
    ("given", "cause"),
    [(b"", "the bytes given: .*empty"), (b"no video", "the bytes given: not a video"), (io.StringIO("a"), "binary")],
)
def test_bad_bytes_are_refused_without_naming_a_temporary_file(given, cause):
    with pytest.raises(InputError, match=cause):
        media.read_video(given)
