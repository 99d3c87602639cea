"""Primitives on plain tensors, each with a CPU and a CUDA path."""
