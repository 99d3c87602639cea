"""Fixtures of every test. This file must import where only torch, Numba, OpenCV and pytest exist."""

import os
import shutil
import tempfile
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch

from dxm2vts.backend.device import cuda_obstacle
from dxm2vts.models import checkpoint
from tests.support.shim import COMPILER, host_shim

# Tests move the user's cache, and the model should not be fetched again each time.
os.environ.setdefault("HF_HOME", str(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "huggingface")))
os.environ["XDG_CACHE_HOME"] = (_cache := tempfile.TemporaryDirectory()).name

GPU = pytest.param("cuda", marks=pytest.mark.needs_cuda)


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_cuda") and (obstacle := cuda_obstacle()):
        if os.environ.get("DXM2VTS_REQUIRE_CUDA") == "1":
            pytest.fail(f"DXM2VTS_REQUIRE_CUDA=1, but {obstacle}", pytrace=False)
        pytest.skip(obstacle)


def _device(name):
    if name == "shim" and not shutil.which(COMPILER[0]):
        pytest.skip(f"the host shim needs {COMPILER[0]}")
    with host_shim() if name == "shim" else nullcontext(torch.device("cuda:0" if name == "cuda" else "cpu")) as device:
        yield device


@pytest.fixture(params=["cpu", "shim", GPU])
def backend(request):
    """The device to put tensors on: for the CPU path, the CUDA path on the host, and the CUDA path on a GPU."""
    yield from _device(request.param)


@pytest.fixture(params=["shim", GPU])
def cuda_backend(request):
    """The CUDA path only. In the same test, CPU tensors give the CPU path's answer."""
    yield from _device(request.param)


@pytest.fixture(scope="session")
def model():
    """The backbone's file. `.ci/run` fetches it first, so that nothing skips there."""
    try:
        return checkpoint.checkpoint()
    except checkpoint.NoModel as error:
        pytest.skip(str(error))


@pytest.fixture
def no_model(monkeypatch):
    """In this process, as if the hub could not be reached."""
    monkeypatch.delenv(checkpoint.VARIABLE, raising=False)
    monkeypatch.setattr(checkpoint, "_fetched_once", lambda: "the hub is off")
    checkpoint._say_once.cache_clear()


@pytest.fixture(params=["auto", "plate"])
def method(request):
    """Each of the two soft keyers."""
    if request.param == "auto":
        request.getfixturevalue("model")
    return request.param


@pytest.fixture(scope="session")
def shared_data():
    """Real footage and scores, which are not ours to distribute."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent")
    return folder
