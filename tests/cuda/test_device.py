"""Choosing a device, and launching on the right stream and card."""

import sys
from contextlib import nullcontext
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch

from dxm2vts.backend import cuda, device
from dxm2vts.backend.device import choose_device
from dxm2vts.errors import InputError

BROKEN_CUPY = {
    "No module named 'cupy'": "raise ModuleNotFoundError(\"No module named 'cupy'\")",
    "Failed to import CuPy.": "raise ImportError('\\n========\\nFailed to import CuPy.\\n\\nIf you installed...')",
    "failed to load libnvrtc": "def RawKernel(*a, **k): raise RuntimeError('CuPy failed to load libnvrtc.so.12')",
}


@pytest.fixture
def one_gpu(monkeypatch):
    """Torch as on a machine with one GPU and CUDA 12."""
    caches = (cuda.compiled, device.cuda_obstacle, device._say_once)
    monkeypatch.setattr(torch.version, "cuda", "12.8")
    answers = {"is_available": lambda: True, "device_count": lambda: 1, "device": nullcontext}
    with mock.patch.multiple(torch.cuda, **answers), mock.patch.dict(sys.modules):
        sys.modules.pop("cupy", None)
        for cache in caches:
            cache.cache_clear()
        yield
    for cache in caches:
        cache.cache_clear()


@pytest.mark.parametrize("cause", BROKEN_CUPY)
def test_a_broken_cupy_means_the_cpu_or_an_error_naming_the_wheel(one_gpu, cause, tmp_path, monkeypatch, caplog):
    (tmp_path / "cupy.py").write_text(BROKEN_CUPY[cause])
    monkeypatch.syspath_prepend(tmp_path)
    assert [choose_device("auto"), choose_device()] == [torch.device("cpu")] * 2
    (notice,) = caplog.messages
    with pytest.raises(InputError) as refusal:
        choose_device("cuda")
    for message in (notice, str(refusal.value)):
        assert cause in message
        assert message.endswith("pip install cupy-cuda12x")
        assert "\n" not in message


def test_a_gpu_that_is_not_there_is_refused(one_gpu):
    with pytest.raises(InputError, match="cuda:3: the last GPU here is cuda:0"):
        choose_device("cuda:3")


def test_without_a_gpu_auto_is_silent_and_cuda_is_refused(one_gpu, caplog):
    torch.cuda.is_available = lambda: False
    assert (choose_device(" AUTO"), choose_device(torch.device("cpu"))) == (torch.device("cpu"),) * 2
    assert not caplog.messages
    with pytest.raises(InputError, match=r"no NVIDIA GPU.*cupy-cuda12x"):
        choose_device("cuda")


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "mps", ""])
def test_an_unknown_device_is_refused(name):
    with pytest.raises(InputError, match="expected auto, cpu, cuda or cuda:N"):
        choose_device(name)


@pytest.mark.parametrize("version", [13, 14])
def test_cupy_gets_the_address_inside_the_tensors_device_and_torchs_stream(one_gpu, version, monkeypatch):
    cupy = sys.modules["cupy"] = mock.MagicMock()
    stream = mock.Mock(cuda_stream=1234)
    monkeypatch.setattr(torch.cuda, "current_stream", {torch.device("cuda:1"): stream}.get)
    if version == 13:
        cupy.cuda.Stream = SimpleNamespace()
    tensor = torch.zeros(8)[2:]
    cuda.compiled("probe", "add_index", torch.device("cuda:1"))
    cupy.reset_mock()

    cuda._run("probe", "add_index", (2, 1, 1), (32, 1, 1), [tensor, None, np.int32(6)], 16, torch.device("cuda:1"))

    wrap = mock.call.cuda.ExternalStream(1234) if version == 13 else mock.call.cuda.Stream.from_external(stream)
    launch = mock.call.RawKernel()((2, 1, 1), (32, 1, 1), (tensor.data_ptr(), 0, 6), shared_mem=16)
    entries = [*mock.call.cuda.Device(1).__enter__().call_list(), *wrap.__enter__().call_list()]
    assert cupy.mock_calls[:5] == [*entries, launch]
    assert [value.itemsize for value in cupy.mock_calls[4].args[2]] == [8, 8, 4]


@pytest.mark.needs_cuda
@pytest.mark.parametrize("side_stream", [False, True])
def test_a_kernel_runs_in_order_with_torchs_work(side_stream):
    with torch.cuda.stream(torch.cuda.Stream()) if side_stream else nullcontext():
        results = []
        for turn in range(100):
            values = torch.zeros(4096, dtype=torch.int32, device="cuda")
            torch.cuda._sleep(2_000_000)
            values += turn
            cuda.launch("probe", "add_index", 16, 256, values, len(values))
            results.append(values * 2)
        assert torch.equal(torch.stack(results).cpu(), 2 * (torch.arange(100)[:, None] + torch.arange(4096)).int())


@pytest.mark.needs_cuda
def test_a_kernel_runs_on_its_tensors_gpu():
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    with torch.cuda.device(0):
        values = torch.ones(64, dtype=torch.int32, device="cuda:1")
        cuda.launch("probe", "add_index", 2, 32, values, len(values))
        assert (values.tolist(), values.device.index, torch.cuda.current_device()) == (list(range(1, 65)), 1, 0)


@pytest.mark.needs_cuda
def test_auto_takes_the_gpu():
    assert choose_device("auto") == torch.device("cuda", torch.cuda.current_device())
