import shutil

import numpy as np
import pytest
import torch

from dxm2vts import Matte, media
from dxm2vts.masks.fingerprint import fingerprint

# PyAV is imported inside the fixtures: the GPU check runs tests of this folder without it.


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    """Drawn people in clips/, of 12, 20 and 9 frames, with true masks/ and landmarks/, and backgrounds/."""
    from dxm2vts.demo.files import write_scene, write_studio_clip

    root = tmp_path_factory.mktemp("studio")
    for seed, (name, frames) in enumerate({"s1/bbaf2n": 12, "s1/lrwp9a": 20, "s2/bbaf2n": 9}.items()):
        footage = write_studio_clip(root / f"clips/{name}.mp4", seed, frames, (96, 128))
        Matte(footage.alpha).save(root / f"masks/{name}.dxm")
        (root / f"landmarks/{name}").parent.mkdir(parents=True, exist_ok=True)
        np.save(root / f"landmarks/{name}.npy", footage.mouth)
    write_scene(root / "backgrounds/moving.mp4", 0, 30, (48, 64))
    write_scene(root / "backgrounds/still.png", 1, 1, (48, 64))
    return root


@pytest.fixture(scope="session")
def counting(tmp_path_factory):
    """A clip of 161 frames whose pictures, alpha and sound all tell the frame's number; 40 to 44 are doubtful."""
    from tests.media.files import encode, numbered

    root = tmp_path_factory.mktemp("counting")
    sound = np.repeat(np.arange(161, dtype=np.float32) / 200, 1920)
    clip = encode(root / "clip.mkv", numbered(161), sound=("flac", sound, 0), g="30", bf="3")
    confidence = torch.ones(161).index_fill_(0, torch.arange(40, 45), 0.2)
    alpha = torch.from_numpy(numbered(161)[:, 0].copy())
    Matte(alpha, confidence, fingerprint=fingerprint(media.read_video(clip))).save(root / "clip.dxm")
    return root


@pytest.fixture(scope="session")
def twins(tmp_path_factory, studio):
    """16 identical clips of 9 frames, each beside its mask."""
    root = tmp_path_factory.mktemp("twins")
    for number in range(16):
        shutil.copy(studio / "clips/s2/bbaf2n.mp4", root / f"{number}.mp4")
        shutil.copy(studio / "masks/s2/bbaf2n.dxm", root / f"{number}.dxm")
    return root
