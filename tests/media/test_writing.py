import errno
import os
import resource
import signal
import wave
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest
import torch

from dxm2vts import InputError, media
from tests.media.files import difference, encode, numbered, numbers_in, tone

NOISE = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (12, 3, 33, 47), np.uint8))


def copy(source, target, **options):
    video = media.Video(source)
    with media.open_writer(target, video.info, **options) as writer:
        for chunk in video.chunks():
            writer.write(chunk.frames, chunk.times, chunk.durations)
    return target


def frame_times(path):
    with av.open(str(path)) as container:
        return [frame.pts * frame.time_base for frame in container.decode(video=0)]


def onset(path):
    """Seconds from the first frame to the first loud sample, by the file's own timestamps."""
    with av.open(str(path)) as container:
        for frame in container.decode(audio=0):
            samples = frame.to_ndarray()[0] / (1 if "flt" in frame.format.name else 2 ** (frame.format.bits - 1))
            if (np.abs(samples) > 0.2).any():
                return frame.time + np.argmax(np.abs(samples) > 0.2) / frame.rate - frame_times(path)[0]


@pytest.mark.parametrize(
    "rate", [Fraction(30000, 1001), Fraction(24000, 1001), Fraction(25, 2), Fraction(10**7, 333667)]
)
def test_the_exact_rate_and_count_are_kept(tmp_path, rate):
    written = copy(encode(tmp_path / "in.mp4", numbered(60), rate=rate), tmp_path / "out.mp4")
    media.write_video(tmp_path / "plain.mp4", torch.from_numpy(numbered(60)), rate)
    for path in (written, tmp_path / "plain.mp4"):
        with av.open(str(path)) as container:
            assert (container.streams.video[0].average_rate, container.streams.video[0].frames) == (rate, 60)
        assert frame_times(path) == [number / rate for number in range(60)]


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm"])
def test_variable_timing_is_kept(tmp_path, suffix):
    pts = np.cumsum([0, *np.random.default_rng(0).integers(1, 300, 19)])
    path = copy(encode(tmp_path / "in.mkv", numbered(20), pts=pts), tmp_path / f"out{suffix}")
    assert frame_times(path) == [Fraction(int(time), 1000) for time in pts]
    assert numbers_in(media.read_video(path)) == list(range(20))


@pytest.mark.parametrize("target", ["out.mp4", "out.mkv", "out.webm"])
@pytest.mark.parametrize(
    ("name", "codec", "picture_start", "sound_start"),
    [
        ("in.mp4", "aac", 0, 0),
        ("in.mp4", "aac", 0, 0.4),
        ("in.mkv", "aac", 0.4, 0),
        ("in.mkv", "libopus", 0, 0),
        ("in.mov", "pcm_mulaw", 0.4, 0),
        ("in.ts", "mp2", 10.4, 10),
        ("in.ts", "aac", 10, 10.4),
    ],
)
def test_the_beep_stays_on_the_flash(tmp_path, name, codec, picture_start, sound_start, target):
    silence = np.zeros(round((1 + picture_start - sound_start) * 48_000), np.float32)
    sound = (codec, np.concatenate([silence, tone(1000, 0.2), np.zeros(9600, np.float32)]), sound_start)
    source = encode(tmp_path / name, numbered(35), pts=np.arange(35) * 40 + round(picture_start * 1000), sound=sound)
    assert onset(source) == pytest.approx(1, abs=0.012)
    written = copy(source, tmp_path / target)
    assert onset(written) == pytest.approx(onset(source), abs=0.003)
    times = frame_times(written)
    assert [time - times[0] for time in times] == [Fraction(number, 25) for number in range(35)]
    for path in (source, written):
        samples, rate = media.read_audio(path)
        assert (samples[0].abs() > 0.2).byte().argmax() / rate == pytest.approx(onset(source), abs=0.003)


def test_sixteen_channels_keep_their_first_eight(tmp_path):
    samples = (torch.arange(16.0)[:, None] / 32).expand(16, 8000)
    media.write_video(
        tmp_path / "a.mkv", NOISE, sound=media.Sound(samples, 16_000), encoding=media.Encoding(lossless=True)
    )
    assert torch.equal(media.read_audio(tmp_path / "a.mkv").samples, samples[:8])


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp", ".bmp", ".ppm"])
def test_stills_other_than_jpeg_are_lossless(tmp_path, suffix):
    media.write_image(tmp_path / f"a{suffix}", NOISE[0])
    assert torch.equal(media.read_image(tmp_path / f"a{suffix}"), NOISE[0])


def test_sound_that_the_container_holds_is_copied_bit_for_bit(tmp_path):
    def packets(path):
        with av.open(str(path)) as container:
            return [bytes(packet) for packet in container.demux(audio=0)]

    source = encode(tmp_path / "in.mp4", numbered(25), sound=("aac", tone(440, 1), 0))
    assert packets(copy(source, tmp_path / "out.mp4")) == packets(source)


@pytest.mark.parametrize(("channels", "rate"), [(1, 25_000), (2, 44_100), (6, 48_000), (1, 8_000), (4, 192_000)])
def test_new_sound_replaces_the_source(tmp_path, channels, rate):
    source = encode(tmp_path / "in.mp4", numbered(25), sound=("aac", tone(440, 1), 0))
    sound = media.Sound(torch.from_numpy(tone(100, 1, rate)).expand(channels, -1), rate)
    heard = media.read_audio(copy(source, tmp_path / "out.mp4", sound=sound), duration=1, rate=rate)
    assert heard.samples.shape == sound.samples.shape
    assert (heard.samples - sound.samples).std() < 0.03
    assert media.read_audio(copy(source, tmp_path / "silent.mp4", sound=())) is None


@pytest.mark.parametrize(("name", "codec"), [("in.mp4", "aac"), ("in.mkv", "flac"), ("in.wav", "pcm_s16le")])
@pytest.mark.parametrize("rate", [None, 16_000])
def test_a_window_of_sound_equals_that_stretch_of_the_whole(tmp_path, name, codec, rate):
    sweep = (0.5 * np.sin(2000 * (np.arange(240_000) / 48_000) ** 2)).astype(np.float32)
    path = tmp_path / name
    if path.suffix == ".wav":
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, 48_000, 0, "NONE", ""))
            file.writeframes((sweep * 32768).astype("<i2").tobytes())
    else:
        encode(path, numbered(125), sound=(codec, sweep, 0))
    whole, rate = media.read_audio(path, rate=rate)
    assert whole.shape[1] == pytest.approx(5 * rate, abs=0.03 * rate)
    for start in (0.32, 3.52):
        window = media.read_audio(path, start, 0.64, rate=rate).samples
        torch.testing.assert_close(window, whole[:, round(start * rate) :][:, : round(0.64 * rate)], atol=0.01, rtol=0)
    beyond = media.read_audio(path, 6, 0.5, rate=rate).samples
    assert beyond.shape == (1, rate // 2)
    assert not beyond.any()


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv"])
def test_lossless_video_and_sound_read_back_exactly(tmp_path, suffix):
    samples = torch.randint(-9000, 9000, (2, 8000), generator=torch.Generator().manual_seed(0)) / 32768
    path, lossless = tmp_path / f"out{suffix}", media.Encoding(lossless=True)
    media.write_video(path, NOISE, sound=media.Sound(samples, 16_000), encoding=lossless)
    assert torch.equal(media.read_video(path), NOISE)
    assert torch.equal(media.read_audio(path).samples, samples)


@pytest.mark.parametrize(("suffix", "tolerance"), [(".mov", 1), (".mkv", 0), (".png", 0), (".webm", 0)])
def test_alpha_reads_back(tmp_path, suffix, tolerance):
    frames = torch.tensor([200, 120, 60, 0], dtype=torch.uint8)[None, :, None, None].repeat(1, 1, 16, 256)
    frames[:, 3] = torch.arange(256)
    media.write_video(tmp_path / f"out{suffix}", frames)
    assert media.probe(tmp_path / f"out{suffix}").has_alpha
    error = difference(media.read_image(tmp_path / f"out{suffix}", alpha=True), frames[0])
    assert error[3].max() <= tolerance
    assert error[:3].max() <= {".mov": 2, ".webm": 1}.get(suffix, 0)  # These hold YUV.


def test_a_sequence_holds_pictures_times_and_sound(tmp_path):
    source = encode(tmp_path / "in.mkv", numbered(3), pts=[0, 40, 130], sound=("flac", tone(440, 0.2), 0))
    folder = copy(source, tmp_path / "frames", sequence=".png")
    assert sorted(p.name for p in folder.iterdir()) == [
        "000000.png",
        "000001.png",
        "000002.png",
        "audio.wav",
        "times.txt",
    ]
    assert torch.equal(media.read_image(folder / "000002.png"), media.read_video(source)[2])
    assert np.loadtxt(folder / "times.txt").tolist() == [0, 0.04, 0.13]
    assert torch.equal(media.read_audio(folder / "audio.wav").samples, media.read_audio(source).samples)
    assert not (copy(source, tmp_path / "silent", sequence=".jpg", sound=()) / "audio.wav").exists()


def test_the_bytes_do_not_depend_on_chunks_strides_or_cores(tmp_path):
    frames = torch.from_numpy(numbered(40, 96, 128))
    media.write_video(tmp_path / "whole.mp4", frames)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        with media.open_writer(tmp_path / "parts.mp4") as writer:
            for part in frames.contiguous(memory_format=torch.channels_last).split(7):
                writer.write(part)
    finally:
        os.sched_setaffinity(0, cores)
    assert (tmp_path / "whole.mp4").read_bytes() == (tmp_path / "parts.mp4").read_bytes()


@pytest.mark.parametrize(
    ("name", "frames", "cause"),
    [
        ("out.mp4", NOISE[:, [0, 1, 2, 0]], r"with alpha cannot be written as '.mp4'; use \.mov"),
        ("out.xyz", NOISE, r"cannot be written as '.xyz'; use \.mp4"),
        ("out.png", NOISE, "holds one frame"),
        ("out.mp4", NOISE.float(), r"expected uint8 \(T, 3, H, W\), got torch.float32"),
        ("out.mp4", NOISE[:0], "no frames"),
    ],
)
def test_a_refusal_leaves_no_file(tmp_path, name, frames, cause):
    with pytest.raises(InputError, match=cause):
        media.write_video(tmp_path / name, frames)
    assert not list(tmp_path.iterdir())


def test_webm_is_refused_where_it_would_lose_the_aspect(tmp_path):
    wide = replace(media.probe(encode(tmp_path / "in.mp4", numbered(2))), aspect=Fraction(16, 15))
    with pytest.raises(InputError, match="not square"), media.open_writer(tmp_path / "out.webm", wide):
        pass


def test_a_full_disk_is_an_os_error_and_keeps_the_old_file(tmp_path):
    (tmp_path / "out.mp4").write_text("old")
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    media.write_video(tmp_path / "out.mkv", NOISE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"out\.mp4") as raised:
            media.write_video(tmp_path / "out.mp4", NOISE)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert raised.value.errno == errno.EFBIG
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.mkv", "out.mp4"]
    assert (tmp_path / "out.mp4").read_text() == "old"
