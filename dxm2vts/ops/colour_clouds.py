"""Algebra on RGB colours and their covariances, as tuples, for Numba kernels."""

import math
from typing import Any

import numpy as np

from dxm2vts.ops.cpu import inline
from dxm2vts.ops.luma import BLUE, GREEN, RED

Colour = tuple[Any, Any, Any]
Symmetric = tuple[Any, Any, Any, Any, Any, Any]  # rr, gg, bb, rg, rb, gb

F = np.float32


@inline
def luma_of(r: Any, g: Any, b: Any) -> Any:
    return F(RED) * r + F(GREEN) * g + F(BLUE) * b


@inline
def minus(a: Colour, b: Colour) -> Colour:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def dot(a: Colour, b: Colour) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def plus(a: Symmetric, weight: Any, b: Symmetric) -> Symmetric:
    k = weight
    return a[0] + k * b[0], a[1] + k * b[1], a[2] + k * b[2], a[3] + k * b[3], a[4] + k * b[4], a[5] + k * b[5]


@inline
def plus_square(matrix: Symmetric, weight: Any, v: Colour) -> Symmetric:
    """`matrix` + `weight` v v'."""
    r, g, b = weight * v[0], weight * v[1], weight * v[2]
    rr, gg, bb, rg, rb, gb = matrix
    return rr + r * v[0], gg + g * v[1], bb + b * v[2], rg + r * v[1], rb + r * v[2], gb + g * v[2]


@inline
def expected(variances: Any, person: Colour, backdrop: Colour, roughness: Any) -> Symmetric:
    """The covariance of what no sample need show: noise, spill, shading of the person, folds in the backdrop."""
    luma, grey = variances.luma, luma_of(backdrop[0], backdrop[1], backdrop[2])
    matrix = plus_square((luma, luma, luma, luma, luma, luma), variances.chroma, (F(0), F(-0.344), F(1.772)))  # Cb
    matrix = plus_square(matrix, variances.chroma, (F(1.402), F(-0.714), F(0)))  # Cr
    matrix = plus_square(matrix, variances.spill, minus(backdrop, (grey, grey, grey)))
    matrix = plus_square(matrix, variances.shading, person)
    return plus_square(matrix, variances.folds * roughness * roughness, backdrop)


@inline
def separator(matrix: Symmetric, step: Colour) -> Colour:
    """The w of least w' `matrix` w for which w . `step` = 1."""
    rr, gg, bb, rg, rb, gb = matrix
    a, b = rg / rr, rb / rr
    gg, gb = gg - a * rg, gb - a * rb
    c = gb / gg
    second = step[1] - a * step[0]
    z = (step[2] - b * step[0] - c * second) / (bb - b * rb - c * gb)
    y = second / gg - c * z
    x = step[0] / rr - a * y - b * z
    scale = F(1) / (x * step[0] + y * step[1] + z * step[2] + F(1e-3))
    return x * scale, y * scale, z * scale


@inline
def spread(matrix: Symmetric, w: Colour) -> float:
    """The deviation of w . colour in a cloud."""
    rr, gg, bb, rg, rb, gb = matrix
    x, y, z = w
    return math.sqrt(max(F(0), x * (x * rr + F(2) * (y * rg + z * rb)) + y * (y * gg + F(2) * z * gb) + z * z * bb))
