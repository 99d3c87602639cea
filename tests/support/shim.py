"""Compile the CUDA sources with the host's C++ compiler, and run them under the real launchers."""

import ctypes
import hashlib
import math
import os
import re
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import torch

from dxm2vts.backend import cuda
from tests.support.pretend_device import DEVICE, Autocast, PretendDevice

HERE = Path(__file__).parent
CACHE = HERE / "__pycache__"
COMPILER = ["g++", "-std=c++17", "-x", "c++"]
FLAGS = ["-O1", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", "-ffp-contract=off", "-fwrapv"]
FLAGS += ["-U_FORTIFY_SOURCE", "-fcf-protection=none"]  # Both forbid jumping between stacks.
FLAGS += ["-fsanitize=alignment,null,bounds,kernel-address", "--param=asan-instrumentation-with-call-threshold=0"]
FLAGS += ["--param=asan-stack=0", "--param=asan-globals=0"]
KERNEL = re.compile(r"__global__\s+(?:(?:void|__launch_bounds__\s*\(.*?\))\s+)+(\w+)\s*\(")
DYNAMIC_SHARED = re.compile(r"extern\s+__shared__\s+(?:__align__\(\d+\)\s+)?([\w ]+?)\s+(\w+)\[\];")


class KernelError(AssertionError):
    """The kernel, or its launch, would fail or misbehave on a GPU."""


@contextmanager
def host_shim():
    """Yield a pretend device, whose tensors take the CUDA path."""
    launcher = mock.patch.multiple(cuda, _device_type=DEVICE.type, _run=_run)
    with launcher, mock.patch.object(torch, "autocast", Autocast), PretendDevice():
        yield DEVICE


def _compiler(arguments, text=None):
    done = subprocess.run(arguments, input=text, capture_output=True, text=True)
    if done.returncode:
        raise KernelError(done.stderr[:4000])
    return done.stdout


@cache
def _library(source):
    tools = "".join(path.read_text() for path in sorted(HERE.glob("shim*.*")))
    path = CACHE / f"shim-{hashlib.sha256((tools + source).encode()).hexdigest()[:24]}.so"
    if not path.exists():
        CACHE.mkdir(exist_ok=True)
        names = KERNEL.findall(_compiler([*COMPILER, "-E", "-P", "-"], source))
        source = DYNAMIC_SHARED.sub(r"\1* const \2 = (\1*)shim::dynamic_shared;", source).replace('extern "C"', "")
        exports = " ".join(f"EXPORT({name})" for name in names)
        text = f'#include "shim_exports.h"\nnamespace device {{\n#line 1\n{source}\n}}\n{exports}\n'
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:  # Other test processes may build the same file.
            _compiler([*COMPILER, *FLAGS, f"-I{HERE}", "-c", "-", "-o", f"{scratch}/shim.o"], text)
            _compiler([COMPILER[0], "-shared", f"{scratch}/shim.o", "-o", f"{scratch}/shim.so"])
            Path(scratch, "shim.so").replace(path)
    return ctypes.PyDLL(os.fspath(path))  # PyDLL keeps the GIL, so one kernel runs at a time.


def _fits(parameter, value):
    pointer, kind, size = parameter[0] == "*", parameter[1], int(parameter[2])
    if isinstance(value, np.generic):
        return not pointer and size == value.itemsize and (kind == "f") == (value.dtype.kind == "f")
    if not pointer or value is None or kind == "?":
        return pointer
    bytes_as_words = value.dtype == torch.uint8 and kind == "u"
    return bytes_as_words or (size == value.element_size() and (kind == "f") == value.is_floating_point())


def _run(stem, name, grid, block, arguments, shared, device):
    library = _library(cuda.source(stem))
    if not hasattr(library, f"run_{name}"):
        raise KernelError(f"{stem}.cu has no kernel {name}")
    signature, run = getattr(library, f"signature_{name}"), getattr(library, f"run_{name}")
    signature.restype = run.restype = ctypes.c_char_p
    parameters = re.findall("...", signature().decode())
    if len(parameters) != len(arguments):
        raise KernelError(f"{name} takes {len(parameters)} arguments, not {len(arguments)}")
    for position, (parameter, value) in enumerate(zip(parameters, arguments, strict=True), 1):
        if not _fits(parameter, value):
            given = getattr(value, "dtype", None)
            raise KernelError(f"{name}: argument {position} is {given}, but the kernel takes {parameter.strip()}")
    if not 0 < math.prod(block) <= 1024 or block[2] > 64 or not 0 <= shared <= 48 << 10:
        raise KernelError(f"{name}: no GPU runs a block of {block} with {shared} bytes of shared memory")
    values = [
        np.array(value if isinstance(value, np.generic) else np.uint64(0 if value is None else value.data_ptr()))
        for value in arguments
    ]
    addresses = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
    tensors = [value for value in arguments if isinstance(value, torch.Tensor)]
    regions = np.array([(tensor.data_ptr(), tensor.nbytes) for tensor in tensors], np.uint64)
    if failure := run((ctypes.c_uint * 6)(*grid, *block), shared, addresses, len(tensors), regions.ctypes):
        raise KernelError(f"{name}: {failure.decode()}")
