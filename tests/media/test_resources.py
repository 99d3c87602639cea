import gc
import time

import psutil

from dxm2vts import media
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
