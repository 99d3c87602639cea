"""Each intrinsic gives the values of its plain twin, and a damaged cache of kernels is made again."""

import importlib

import numba
import numpy as np
import pytest

from dxm2vts.backend import simd


def both(name, arguments, result):
    results = []
    for twin in simd.TWINS[name]:
        own = [argument.copy() if isinstance(argument, np.ndarray) else argument for argument in arguments]
        (five if len(own) == 5 else six)(twin)(*own)
        results.append(own[result])
    return results


def five(twin):
    return numba.njit(lambda a, b, c, d, e: twin(a, b, c, d, e))


def six(twin):
    return numba.njit(lambda a, b, c, d, e, f: twin(a, b, c, d, e, f))


def test_sample():
    random = np.random.default_rng(0)
    places = np.stack([random.integers(0, 80, 16), *random.integers(0, 256, (2, 16)) * 0x10001]).astype(np.uint32)
    packed = random.integers(0, 2**32, 100, np.uint32)
    fast, plain = both("sample", [packed, 10, places, np.zeros((4, 16), np.uint16), 8], 3)
    assert np.array_equal(fast, plain) and fast[:, 8:].all() and not fast[:, :8].any()


@pytest.mark.parametrize("kind", [np.uint16, np.float32])
def test_sum_taps(kind):
    random = np.random.default_rng(0)
    source, weights = random.integers(0, 2**15, 200).astype(kind), random.integers(0, 9000, 5).astype(kind)
    fast, plain = both(
        "sum_taps", [source, random.integers(0, 60, (5, 2)), weights, kind(9), np.zeros(128, kind), 64], 4
    )
    assert np.allclose(fast, plain, rtol=1e-6) and fast[64:].all()


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("content", [b"", b"not a pickle"])
def test_a_damaged_cache_is_made_again(tmp_path, monkeypatch, suffix, content):
    name = f"kernel_{suffix}_{len(content)}"
    (tmp_path / f"{name}.py").write_text(
        "from dxm2vts.backend.cpu import kernel\n@kernel\ndef f(x):\n    return x + 1\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    module = importlib.import_module(name)
    module.f(1)
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(content)
    assert importlib.reload(module).f(2) == 3
    assert importlib.reload(module).f(3) == 4 and module.f.stats.cache_hits
