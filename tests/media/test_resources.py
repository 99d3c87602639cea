import gc
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

from dxm2vts import media
from dxm2vts.media.encoding import Encoding
from tests.media.files import encode, numbered, numbers_in, tone

MB = 2**20


def usage():
    process = psutil.Process()
    return process.memory_info().rss, process.num_threads(), process.num_fds()


def test_an_idle_reader_does_not_run_ahead(tmp_path):
    path = encode(tmp_path / "long.mp4", numbered(3000, 96, 128), preset="ultrafast")  # 110 MB once decoded
    chunks = media.Video(path, threads=2).chunks(100)
    assert numbers_in(next(chunks).frames)[0] == 100
    before = usage()[0]
    time.sleep(2)
    assert usage()[0] - before < 5 * MB
    assert max(usage()[0] for _ in chunks) - before < 20 * MB


def test_opening_and_closing_leaks_nothing_even_without_the_collector(tmp_path):
    path = encode(tmp_path / "clip.mp4", numbered(30, 144, 192), sound=("aac", tone(440, 1.2), 0), g="10")

    def rounds(count):
        for _ in range(count):
            media.Video(path, threads=2).read(12, 14)
            media.read_audio(path, 0, 0.1)
        return usage()

    gc.collect()
    gc.disable()
    try:
        before, after = rounds(10), rounds(300)
    finally:
        gc.enable()
    assert after[0] - before[0] < 20 * MB
    assert after[1] <= before[1]
    assert after[2] <= before[2]


@contextmanager
def leaves_no_thread():
    """A forked worker hangs when its collector frees something whose threads stayed in the parent."""
    gc.collect()
    gc.disable()
    try:
        before = {thread.id for thread in psutil.Process().threads()}
        yield
        time.sleep(0.02)  # The system lists a joined thread for a moment longer.
        assert {thread.id for thread in psutil.Process().threads()} <= before
    finally:
        gc.enable()


@pytest.mark.parametrize(("name", "codec"), [("clip.mkv", "mp2"), ("clip.mov", "pcm_s16le"), ("clip.mp4", "aac")])
def test_no_thread_outlives_a_read(tmp_path, name, codec):
    path = encode(tmp_path / name, numbered(12), sound=(codec, tone(440, 0.5), 0))
    media.read_video(path)  # Starts the package's own pool, which a fork replaces.
    with leaves_no_thread():
        assert media.read_audio(path, rate=8000).rate == 8000
        assert media.read_audio(path, 0.1, 0.1).samples.numel()
        assert len(media.Video(path, threads=2).read(2, 5)) == 3
        assert len(media.Video(path, deinterlace=True, threads=2).read(2, 5)) == 3


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize(
    ("name", "lossless"), [("out.mp4", False), ("out.webm", False), ("out.mov", True), ("out.mkv", True)]
)
def test_no_thread_outlives_a_write(tmp_path, name, lossless, fails):
    source = encode(tmp_path / "clip.mkv", numbered(12), sound=("mp2", tone(440, 0.5), 0))
    frames, info, encoding = media.read_video(source), media.probe(source), Encoding(lossless=lossless, threads=2)
    with leaves_no_thread(), suppress(KeyError), media.open_writer(tmp_path / name, info, encoding=encoding) as writer:
        writer.write(frames)
        if fails:
            raise KeyError
    assert (tmp_path / name).exists() != fails
