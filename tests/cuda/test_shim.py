"""The launcher, and the host shim's likeness to a GPU: with a GPU, the same expectations run on both."""

import numpy as np
import pytest
import torch

from dxm2vts.backend import cuda
from dxm2vts.errors import InputError
from tests.support.shim import KernelError
from tests.support.traffic import count_traffic

SOURCE = r"""
extern "C" __global__ void coordinates(int* out) {
    const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    out[block * blockDim.x * blockDim.y * blockDim.z + thread] += block * 100 + thread;
}
extern "C" __global__ void scalars(double* out, const int* none, int a, float b, long long c, unsigned char d) {
    out[0] = none == nullptr, out[1] = a, out[2] = b, out[3] = c, out[4] = d;
}
extern "C" __global__ void __launch_bounds__(64) together(int* out, int* total) {
    __shared__ int fixed[64];
    extern __shared__ int sized[];
    const int i = threadIdx.x;
    out += (blockIdx.x * 64 + i) * 8;
    fixed[i] = i, sized[i] = 2 * i;
    out[0] = __syncthreads_count(i % 3 == 0) + 100 * !!__syncthreads_or(i == 5) + 1000 * !!__syncthreads_and(i > 0);
    out[1] = fixed[63 - i] + sized[63 - i];
    out[2] = __shfl_sync(~0u, i, 3);
    out[3] = __shfl_up_sync(~0u, i, 2, 16);
    out[4] = __shfl_down_sync(~0u, i, 2);
    out[5] = __shfl_xor_sync(~0u, i, 1);
    out[6] = __ballot_sync(~0u, i % 32 < 4);
    if (i % 32 >= 8) return;
    out[7] = __shfl_sync(0xffu, i, 7);
    atomicAdd(total, i);
}
extern "C" __global__ void misaligned(unsigned char* bytes) { *(uint4*)(bytes + 4) = make_uint4(1, 2, 3, 4); }
extern "C" __global__ void overrun(int* out) {
    __shared__ int few[4];
    out[0] = few[threadIdx.x];
}
extern "C" __global__ void past_the_end(int* out) { out[threadIdx.x + 57] = 1; }
extern "C" __global__ void past_shared(int* out) {
    extern __shared__ int none[];
    out[0] = none[threadIdx.x];
}
extern "C" __global__ void deadlock(int* out) {
    if (threadIdx.x == 0) __syncthreads(); else __syncwarp();
}
"""
only_on_the_shim = pytest.mark.parametrize("cuda_backend", ["shim"], indirect=True)


@pytest.fixture(autouse=True)
def sample_kernels(monkeypatch):
    monkeypatch.setattr(cuda, "source", lambda stem: SOURCE)


def test_every_thread_of_a_three_dimensional_grid_runs_once(cuda_backend):
    out = torch.zeros(24, 30, dtype=torch.int32, device=cuda_backend)
    cuda.launch("sample", "coordinates", (2, 3, 4), (5, 3, 2), out)
    assert out.tolist() == [[block * 100 + thread for thread in range(30)] for block in range(24)]


def test_scalars_arrive_in_their_types(cuda_backend):
    out = torch.zeros(5, dtype=torch.float64, device=cuda_backend)
    cuda.launch("sample", "scalars", 1, 1, out, None, -7, 0.25, np.int64(2**40), np.uint8(200))
    assert out.tolist() == [1, -7, 0.25, 2**40, 200]


def test_threads_work_together(cuda_backend):
    out = torch.zeros(2, 64, 8, dtype=torch.int32, device=cuda_backend)
    total = out.new_zeros(1)
    cuda.launch("sample", "together", 2, 64, out, total, shared=256)
    for i in range(64):
        lane, first = i % 32, i & 32
        up, down = i - 2 * (i % 16 >= 2), i + 2 * (lane < 30)
        assert out[:, i].tolist() == [[122, 3 * (63 - i), first + 3, up, down, i ^ 1, 15, (first + 7) * (lane < 8)]] * 2
    assert total.item() == 2 * (28 + 28 + 8 * 32)


def test_an_empty_grid_runs_nothing_and_traffic_is_counted(cuda_backend):
    out = torch.zeros(4, dtype=torch.int32, device=cuda_backend)
    with count_traffic() as traffic:
        cuda.launch("sample", "coordinates", (3, 0), 4, out)
        cuda.launch("sample", "coordinates", 1, 4, out)
        assert out[out > 1].tolist() == [2, 3]
    assert (traffic.launches, traffic.syncs) == (["coordinates"], ["__getitem__", "tolist"])


def test_the_launcher_refuses_what_a_kernel_would_misread(cuda_backend):
    out = torch.zeros(4, 4, dtype=torch.int32, device=cuda_backend)
    with pytest.raises(ValueError, match="not contiguous"):
        cuda.launch("sample", "coordinates", 1, 4, out.T)
    with pytest.raises(InputError, match="too many"):
        cuda.launch("sample", "coordinates", (1, 1, 70000), 4, out)
    with pytest.raises(InputError, match="on one GPU"):
        cuda.launch("sample", "coordinates", 1, 4, out.cpu())


@only_on_the_shim
@pytest.mark.parametrize(
    ("name", "dtype", "more", "message"),
    [
        ("coordinates", torch.int32, [1], "takes 1 arguments, not 2"),
        ("coordinates", torch.int64, [], "argument 1 is torch.int64"),
        ("scalars", torch.float64, [None, 1, 1, np.int64(1), np.uint8(1)], "argument 4 is int32"),
        ("misaligned", torch.uint8, [], "misaligned"),
        ("overrun", torch.int32, [], "index outside"),
        ("past_the_end", torch.int32, [], "outside the tensors"),
        ("past_shared", torch.int32, [], "past the dynamic shared"),
        ("deadlock", torch.int32, [], "wait for each other"),
        ("absent", torch.int32, [], "no kernel"),
    ],
)
def test_the_shim_reports_faults_and_carries_on(cuda_backend, name, dtype, more, message):
    with pytest.raises(KernelError, match=message):
        cuda.launch("sample", name, 1, 8, torch.zeros(64, dtype=dtype, device=cuda_backend), *more)
    test_threads_work_together(cuda_backend)


def test_tensors_keep_to_their_device(cuda_backend):
    here = torch.arange(4)
    there = here.to(cuda_backend)
    there += 1
    derived = [there[1:], there * here[1], there[here], there.new_zeros(2), torch.ones(2, device=cuda_backend)]
    assert all(tensor.device == cuda_backend for tensor in [*derived, there.max(0).values, here.to(there)])
    assert (here.tolist(), there.cpu().numpy().tolist(), there.to(here).is_cpu) == ([0, 1, 2, 3], [1, 2, 3, 4], True)
    for mistake in (lambda: there + here, lambda: here[there - 1], lambda: there @ there, there.numpy):
        with pytest.raises((RuntimeError, TypeError)):
            mistake()


def test_blocking_uploads_count_as_waits(cuda_backend):
    with count_traffic() as traffic:
        torch.ones(2).to(cuda_backend, non_blocking=True).to(torch.int32)
        assert not traffic.syncs
        torch.tensor([1, 2], device=cuda_backend)[[0]].to("cpu")
    assert traffic.syncs == ["tensor", "__getitem__", "to"]


def test_modules_and_autocast_work_on_the_device(cuda_backend):
    layer = torch.nn.Linear(2, 3).to(cuda_backend)
    with torch.autocast(cuda_backend.type, torch.bfloat16):
        result = layer(torch.ones(2, device=cuda_backend))
    assert (result.device, result.dtype) == (cuda_backend, torch.bfloat16)
