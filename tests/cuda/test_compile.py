"""Every kernel compiles for every supported GPU, within its registers."""

import re

import pytest

from dxm2vts.backend import cuda
from tests.support.nvrtc import compile_report


@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90"])
@pytest.mark.parametrize("stem", sorted(path.stem for path in cuda.KERNELS.glob("*.cu")))
def test_compiles_without_spills(stem, architecture):
    report = compile_report(cuda.source(stem), architecture)
    names = re.findall(r"Compiling entry function '(\w+)'", report)
    assert names, report
    assert not any(name.startswith("_Z") for name in names), 'CuPy finds only extern "C" kernels'
    assert set(re.findall(r"(\d+) bytes spill", report)) == {"0"}, report
