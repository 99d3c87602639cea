import shutil
import subprocess

import numpy as np
import pytest
import torch

from dxm2vts import InputError, Matte, demo
from dxm2vts.masks.fingerprint import fingerprint
from tests.support.traffic import count_traffic


def matte_of(frames):
    return Matte(torch.zeros_like(frames[:, 0]), fingerprint=fingerprint(frames))


def disturbed(frames):
    """As other decoders and colour conversions would give them."""
    noise = torch.randint(-3, 4, frames.shape, generator=torch.Generator().manual_seed(0))
    offsets = torch.tensor([3, -2, 1])[:, None, None]
    return [changed.clamp(0, 255).byte() for changed in (frames + noise, frames + offsets, frames * 1.015 - 1)]


@pytest.mark.parametrize("size", [(1, 1), (2, 5), (40, 63), (97, 131)])
def test_devices_strides_and_chunks_agree(cuda_backend, size):
    frames = torch.randint(256, (3, *size, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(1))
    frames = frames.permute(0, 3, 1, 2)
    expected = torch.cat([fingerprint(frame[None].contiguous()) for frame in frames])
    assert torch.equal(fingerprint(frames), expected)
    there = frames.to(cuda_backend)
    assert torch.equal(fingerprint(there).cpu(), expected)
    with count_traffic() as traffic:
        fingerprint(there)
    assert not traffic.syncs


@pytest.mark.parametrize("count", [1, 4, 21])
def test_a_few_levels_of_difference_pass_and_another_take_does_not(footage, count):
    frames = footage.frames[:count]
    for changed in disturbed(frames):
        matte_of(frames).check(changed)
    for take in (1, 2):
        with pytest.raises(InputError, match=r"m\.dxm was made from a different video"):
            matte_of(frames).check(demo.studio_clip(3, count, (144, 180), take=take)[0], "m.dxm")


def test_a_shift_is_named(footage):
    with pytest.raises(InputError, match="starts 3 frames later"):
        matte_of(footage.frames[:16]).check(disturbed(footage.frames[3:19])[1])
    with pytest.raises(InputError, match="starts 1 frame earlier"):
        matte_of(footage.frames[1:17]).check(footage.frames[:16])


def test_size_and_length_are_checked_without_a_fingerprint(footage):
    with pytest.raises(InputError, match="is for 21 frames of 180x144, but the video has 20 frames of 180x144"):
        Matte(footage.alpha).check(footage.frames[1:])


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
@pytest.mark.parametrize(("name", "size"), [("x4_sgbc3n.mpg", (576, 720)), ("s01_bbaf2n.mpg", (288, 360))])
def test_real_footage_through_two_decoders(shared_data, name, size):
    def decoded(idct, scaler):
        command = ["ffmpeg", "-v", "error", "-idct", idct, "-i", shared_data / "real" / name, "-frames:v", "40"]
        data = subprocess.check_output([*command, "-sws_flags", scaler, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"])
        return torch.from_numpy(np.frombuffer(data, np.uint8).reshape(-1, *size, 3).copy()).permute(0, 3, 1, 2)

    matte, other = matte_of(decoded("auto", "neighbor")), decoded("int", "bicubic+accurate_rnd+full_chroma_int")
    matte.check(other)
    for shift in (3, 8, 24):
        with pytest.raises(InputError):
            matte[:16].check(other[shift : shift + 16])
