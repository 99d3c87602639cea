"""Noise that is a hash of a frame's key and a pixel's place: the same on any device, in any chunk or order."""

import numpy as np
from numpy import float32, int32, uint32
from torch import Tensor

from dxm2vts.backend.cpu import inline, kernel
from dxm2vts.ops import framewise
from dxm2vts.ops.framewise import clamp, levels

_FOUR_BYTES_MEAN, _FOUR_BYTES_SIGMA = 510, 147.8005


def frame_keys(seeds: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """int32 (N, 2): the outputs of SplitMix64 at these positions of the streams `seeds`."""
    state = seeds.astype(np.uint64) + indices.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> 27) * np.uint64(0x94D049BB133111EB)
    return (state ^ state >> 31).view(int32).reshape(-1, 2)


def add_noise(frames: Tensor, keys: np.ndarray, sigmas: np.ndarray | Tensor) -> Tensor:
    """Add near-Gaussian noise, the sum of four uniform draws, of float32 `sigmas` (N, 1) in 255ths of white."""
    return framewise.run("noise", "add_noise", _add_noise, frames, keys, sigmas)


def salt_and_pepper(frames: Tensor, keys: np.ndarray, shares: np.ndarray) -> Tensor:
    """Turn float32 `shares` (N, 1) of the pixels white or black, half each."""
    return framewise.run("noise", "salt_and_pepper", _salt_and_pepper, frames, keys, shares)


@inline
def _hash(place: int, first: uint32, second: uint32) -> uint32:
    """Wellons's lowbias32. The second key enters midway, so that no two frames hold the same noise, moved."""
    bits = uint32(uint32(place) + first)
    bits = uint32(uint32(bits ^ bits >> 16) * uint32(0x7FEB352D))
    bits = uint32(uint32(bits ^ bits >> 15 ^ second) * uint32(0x846CA68B))
    return uint32(bits ^ bits >> 16)


@kernel
def _add_noise(frames: np.ndarray, keys: np.ndarray, sigmas: np.ndarray, out: np.ndarray) -> None:
    white, half = levels(frames)
    for n in range(len(frames)):
        values, result = frames[n].ravel(), out[n].ravel()
        first, second = uint32(keys[n, 0]), uint32(keys[n, 1])
        scale = sigmas[n, 0] * white * float32(1 / 255 / _FOUR_BYTES_SIGMA)
        for i in range(len(values)):
            bits = _hash(i, first, second)
            halves = uint32((bits & 0xFF00FF) + (bits >> 8 & 0xFF00FF))
            draw = float32(int32((halves & 0xFFFF) + (halves >> 16) - _FOUR_BYTES_MEAN))
            result[i] = clamp(float32(values[i]) + draw * scale, float32(0), white) + half


@kernel
def _salt_and_pepper(frames: np.ndarray, keys: np.ndarray, shares: np.ndarray, out: np.ndarray) -> None:
    count, channels, height, width = frames.shape
    white = frames.dtype.type(levels(frames)[0])
    kinds = np.empty(height * width, np.uint8)
    for n in range(count):
        first, second = uint32(keys[n, 0]), uint32(keys[n, 1])
        limit = int32(shares[n, 0] * float32(1 << 24))
        for i in range(len(kinds)):
            bits = _hash(i, first, second)
            kinds[i] = (bits & 1) + 1 if int32(bits >> 8) < limit else 0
        for channel in range(channels):
            values, result = frames[n, channel].ravel(), out[n, channel].ravel()
            for i in range(len(kinds)):
                value, speck = values[i], white if kinds[i] == 2 else frames.dtype.type(0)
                result[i] = speck if kinds[i] else value
