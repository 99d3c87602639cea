"""Devices, threads, CUDA launches and SIMD: the only importer of CuPy and llvmlite."""
