"""A poor link: dropped, frozen and masked frames, and H.264."""

import numpy as np
import pytest
import torch

from dxm2vts import InputError, Matte, demo
from dxm2vts.synthesis import SEVERITIES, Take, apply, draw, severity, synthesise
from tests.synthesis.helpers import difference, distorted

COUNT = 2000
COUNTING = torch.arange(1.0, COUNT + 1).div(COUNT).view(-1, 1, 1, 1).expand(-1, 1, 2, 2)


def seen(recipe, device="cpu", seed=0):
    """The number of the frame that is shown in the place of each; -1 for black."""
    return (distorted(recipe, COUNTING, device, seed)[:, 0, 0, 0] * COUNT).round().long().numpy() - 1


def runs(flags):
    return np.diff(np.flatnonzero(np.diff(flags, prepend=False, append=False)))[::2]


@pytest.mark.parametrize("name", ["dropped_frames", "frozen_time", "masked_time"])
def test_each_severity_takes_the_share_of_frames_that_it_states(backend, name):
    for level, share in enumerate(SEVERITIES[name], 1):
        numbers = seen(severity(name, level), backend)
        lost = numbers != np.arange(COUNT)
        assert lost.mean() == pytest.approx(share, abs=0.03)
        assert (numbers[lost] == (-1 if name == "masked_time" else np.roll(numbers, 1)[lost])).all()


@pytest.mark.parametrize("name", ["frozen_time", "masked_time"])
def test_stretches_last_as_long_as_the_recipe_says(name):
    assert np.median(runs(seen({name: 0.2, "stretch_time": 0.4}) != np.arange(COUNT))) == 10


def test_a_short_clip_is_as_likely_to_be_masked_at_any_frame():
    frames = torch.ones(10, 1, 2, 2)
    black = np.mean([distorted({"masked_time": 0.2}, frames, seed=seed)[:, 0, 0, 0] == 0 for seed in range(600)], 0)
    assert black == pytest.approx(0.2, abs=0.05)


def test_matte_and_points_are_held_and_masked_with_the_picture():
    frames = torch.arange(1, 101, dtype=torch.uint8).view(-1, 1, 1, 1).expand(-1, 3, 8, 8)
    points = {"dot": np.arange(1, 101.0).repeat(2).reshape(-1, 1, 2) / 20}
    record = draw({"dropped_frames": 0.3, "frozen_time": 0.2, "masked_time": 0.2}, 0, "clip", (8, 8), keyed=False)
    take = Take(frames, np.arange(100) / 25, Matte(frames[:, 0].contiguous()), points=points)
    result, _ = synthesise(record, take, None, move_matte=True)
    levels = result.frames[:, 0, 0, 0].numpy()
    assert torch.equal(result.matte.alpha, result.frames[:, 0]) and 0 < (levels == 0).sum() < 40
    assert (result.visible["dot"][:, 0] == (levels > 0)).all()
    assert result.points["dot"][levels > 0, 0, 0] * 20 == pytest.approx(levels[levels > 0])


def test_a_later_chunk_without_the_earlier_ones_is_refused():
    with pytest.raises(InputError, match="memory"):
        apply(draw({"dropped_frames": 0.5}, 0, "clip", (2, 2)), COUNTING[:4], first=4)


def test_compression_matches_ffmpeg_at_the_same_rate_and_worsens_with_less(tmp_path):
    pytest.importorskip("av")
    from dxm2vts.media.link import Link
    from tests.media.files import encode, ffmpeg, ffmpeg_frames

    frames = demo.studio_clip(1, 40, (144, 176))[0]
    source, errors = encode(tmp_path / "in.mkv", frames.numpy(), "ffv1", layout="bgr0"), []
    for rate in (200, 60, 20):
        limits = ["-b:v", f"{rate}k", "-maxrate", f"{rate}k", "-bufsize", f"{rate // 2}k", "-pix_fmt", "yuv420p"]
        ffmpeg(
            "-i",
            source,
            "-c:v",
            "libx264",
            "-preset",
            "veryfast",
            "-tune",
            "zerolatency",
            *limits,
            tmp_path / "out.mp4",
        )
        theirs = difference(torch.tensor(ffmpeg_frames(tmp_path / "out.mp4", frames.shape)), frames).mean()
        errors.append(difference(distorted({"bit_rate": rate}, frames), frames).mean())
        (link := Link(176, 144, rate))(frames.numpy())
        assert errors[-1].item() == pytest.approx(theirs.item(), rel=0.3) and link.bytes * 8 / 1600 == pytest.approx(
            rate, rel=0.35
        )
    assert errors == sorted(errors)
