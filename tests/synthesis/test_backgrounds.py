import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import partial

import cv2
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from dxm2vts import InputError, composite
from dxm2vts.masks.matte import Matte
from dxm2vts.synthesis import BackgroundPool, draw
from dxm2vts.synthesis import background as scenery
from tests.support.traffic import count_traffic
from tests.synthesis.helpers import noise_frames

SIZE = (24, 32)
FRAME_BYTES = 3 * 24 * 32


def numbered(count, size=(30, 50)):
    return torch.arange(count, dtype=torch.uint8)[:, None, None, None].expand(-1, 3, *size).contiguous()


def shown(pool, times, device="cpu", **changes):
    record = draw("clean", 0, "clip", SIZE, backgrounds=pool) | changes
    return pool.frames(record, times, device).cpu()[:, 1, 9, 9].tolist()


@pytest.fixture
def video(tmp_path):
    """Writes frames that show their number."""
    pytest.importorskip("av")
    from dxm2vts.media import Encoding, write_video

    def write(count, rate, name="scene.mkv"):
        write_video(tmp_path / name, numbered(count), rate, encoding=Encoding(lossless=True))
        return tmp_path / name

    return write


@pytest.fixture
def fits(monkeypatch):
    """The number of each frame that is fitted."""
    seen, fill = [], scenery._fill
    monkeypatch.setattr(
        scenery, "_fill", lambda frames, *rest: seen.append(int(frames[0, 0, 0, 0])) or fill(frames, *rest)
    )
    return seen


def test_a_background_plays_at_its_own_speed_back_and_forth(video):
    cycle = [0, 1, 2, 3, 4, 5, 6, 5, 4, 3, 2, 1]
    wanted = [cycle[n * 10 // 25 % 12] for n in range(70)]
    assert shown(BackgroundPool(video(7, 10)), np.arange(70) / 25) == wanted
    assert shown(BackgroundPool(numbered(7), rate=10), np.arange(70) / 25) == wanted


def test_equal_rates_show_every_frame_despite_a_coarse_clock(video):
    pool = BackgroundPool(video(40, Fraction(30000, 1001)))
    assert shown(pool, np.arange(1000) * 1001 / 30000) == [39 - abs(n % 78 - 39) for n in range(1000)]


def test_a_single_pixel_fills_the_frame_behind_the_person():
    frames, alpha = numbered(30, SIZE), torch.zeros(30, *SIZE, dtype=torch.uint8)
    alpha[:, 8:] = 255
    result = composite(frames, Matte(alpha), torch.full((3, 1, 1), 200, dtype=torch.uint8))
    assert (result[:, :, :8] == 200).all() and torch.equal(result[:, :, 8:], frames[:, :, 8:])


def width_over_height(frame):
    rows, columns = np.nonzero(frame[0, 0].numpy() > 127)
    return (np.ptp(columns) + 1) / (np.ptp(rows) + 1)


@pytest.mark.parametrize(("shape", "aspect"), [((300, 900), 1), ((900, 300), 1), ((300, 300), 2), ((300, 400), 0.75)])
def test_a_circle_stays_round_and_central(shape, aspect):
    picture = cv2.circle(np.full(shape, 9, np.uint8), (shape[1] // 2, shape[0] // 2), 40, 255, -1)
    pool = BackgroundPool(torch.from_numpy(picture).expand(3, -1, -1))
    frame = pool.frames(draw("clean", 0, "clip", (200, 240), aspect=aspect, backgrounds=pool), [0])
    assert width_over_height(frame) * aspect == pytest.approx(1, abs=0.04)
    assert frame.min() == 9 and frame[0, 0, 100, 120] == 255


def test_a_background_with_wide_pixels_is_not_stretched(tmp_path):
    av = pytest.importorskip("av")
    picture = cv2.ellipse(np.zeros((200, 200, 3), np.uint8), (100, 100), (20, 40), 0, 0, 360, (255,) * 3, -1)
    with av.open(str(tmp_path / "wide.mp4"), "w") as file:
        stream = file.add_stream("libx264", 25, width=200, height=200)
        stream.cctx.sample_aspect_ratio = Fraction(2)
        file.mux([*stream.encode(av.VideoFrame.from_ndarray(picture)), *stream.encode()])
    pool = BackgroundPool(tmp_path)
    frame = pool.frames(draw("clean", 0, "clip", (200, 240), backgrounds=pool), [0])
    assert width_over_height(frame) == pytest.approx(1, abs=0.04)


def test_a_start_leaves_room_for_the_clip():
    pool = BackgroundPool(numbered(20))
    starts = {
        draw("clean", seed, "", SIZE, backgrounds=pool, duration=16 / 25)["background_start"] for seed in range(60)
    }
    assert starts == {n / 25 for n in range(5)}
    assert draw("clean", 0, "", SIZE, backgrounds=pool, duration=9)["background_start"] == 0


def test_threads_fit_each_frame_once(video, fits):
    pool = BackgroundPool(video(120, 25))

    def play(first):
        chunks = [shown(pool, np.arange(n, n + 8) / 25, background_start=first / 25) for n in range(0, 40, 8)]
        return np.concatenate(chunks).tolist() == list(range(first, first + 40))

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(play, np.random.default_rng(0).integers(0, 80, 24).tolist()))
    assert len(fits) == len(set(fits))


@pytest.fixture
def reads(monkeypatch):
    """The frame at which each decoder starts."""
    starts, frames_from = [], scenery.Background.frames_from
    monkeypatch.setattr(
        scenery.Background, "frames_from", lambda *given: starts.append(given[1]) or frames_from(*given)
    )
    return starts


def test_random_windows_decode_each_frame_once(tmp_path, reads):
    pytest.importorskip("av")
    from dxm2vts.media import Video, write_video

    write_video(tmp_path / "scene.mp4", numbered(100))
    pool = BackgroundPool(tmp_path)
    for start in (2.0, 3.5, 0.4, 1.2):
        shown(pool, np.arange(8) / 25, background_start=start)
    assert sorted(reads) == Video(tmp_path / "scene.mp4").keyframes.tolist() and pool.held == 100 * FRAME_BYTES


@pytest.mark.parametrize(("budget", "most"), [(1 << 30, 7), (8 * FRAME_BYTES, 1)])
def test_a_long_play_opens_the_file_a_few_times(video, reads, budget, most):
    pool = BackgroundPool(video(250, 50), budget)
    for first in range(0, 124, 4):
        assert shown(pool, np.arange(first, first + 4) / 25) == list(range(2 * first, 2 * first + 8, 2))
    assert len(reads) <= most


def test_a_fork_does_not_disturb_a_paused_decoder(tmp_path):
    pytest.importorskip("av")
    from dxm2vts.media import Encoding, write_video

    frames = noise_frames(200, size=SIZE)
    write_video(tmp_path / "scene.mkv", frames, encoding=Encoding(lossless=True))
    pool = BackgroundPool(tmp_path, budget=0)
    play = partial(pool.frames, draw("clean", 0, "clip", SIZE, backgrounds=pool))
    play([0])
    rest = [np.arange(1, 200) / 25]
    (forked,) = DataLoader(rest, None, num_workers=1, collate_fn=play, multiprocessing_context="fork", timeout=60)
    assert torch.equal(forked, frames[1:]) and torch.equal(play(rest[0]), frames[1:])


@pytest.mark.parametrize("frames_kept", [0, 3, 40])
def test_the_budget_holds_and_changes_no_frame(video, frames_kept):
    pool = BackgroundPool(video(60, 25), budget=frames_kept * FRAME_BYTES)
    for first in range(0, 160, 16):
        numbers = np.arange(first, first + 16)
        assert shown(pool, numbers / 25) == (59 - abs(numbers % 118 - 59)).tolist() and pool.held <= pool.budget
    assert pool.held == pool.budget


def test_frames_stay_on_the_device_that_asked(cuda_backend, fits):
    pool = BackgroundPool(numbered(5))
    record = draw("clean", 0, "clip", SIZE, backgrounds=pool)
    with count_traffic() as traffic:
        first, again = (pool.frames(record, np.arange(5) / 25, cuda_backend) for _ in range(2))
    assert first.device.type == again.device.type == cuda_backend.type and fits == [0, 1, 2, 3, 4] and not traffic.syncs


def test_a_pickled_pool_leaves_its_cache_behind(video):
    pool = BackgroundPool(video(9, 25))
    assert shown(pool, [0.2]) == [5]
    copy = pickle.loads(pickle.dumps(pool))
    assert copy.held == 0 < pool.held and shown(copy, [0.2]) == [5]


def test_names_are_paths_from_the_folder_and_files_open_only_when_drawn(video, tmp_path):
    video(3, 25, "rooms/a.mkv")
    (tmp_path / "broken.MP4").write_bytes(b"no video")
    (tmp_path / "notes.txt").write_text("stray")
    pool = BackgroundPool(tmp_path)
    assert pool.names == ("broken.MP4", "rooms/a.mkv") and shown(pool, [0.04], background="rooms/a.mkv") == [1]
    with pytest.raises(InputError, match=r"broken\.MP4"):
        shown(pool, [0], background="broken.MP4")


def test_wrong_backgrounds_name_the_cause(tmp_path):
    pytest.importorskip("av")
    wrong = [(tmp_path, "no videos"), (tmp_path / "absent", "no such"), ([], "at least one"), (None, "NoneType")]
    for given, message in [*wrong, (torch.zeros(9, 9, 3), "3 channels"), (torch.full((3, 9, 9), 200.0), "0 to 1")]:
        with pytest.raises(InputError, match=message):
            BackgroundPool(given)
