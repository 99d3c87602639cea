"""Compile CUDA source as CuPy does, with the NVRTC that torch's wheel brings. It needs no driver."""

import pytest

from dxm2vts.backend import cuda

ADDED_BY_CUPY = ("-ftz=true", "--device-as-default-execution-space")


def compile_report(source, architecture):
    """The assembler's report on every kernel in `source`: registers, spills, stack and shared memory."""
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    options = [*cuda.OPTIONS, *ADDED_BY_CUPY, f"-arch={architecture}", "--ptxas-options=-v"]
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(program)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    return log.decode()
