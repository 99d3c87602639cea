"""The CPU's kernels for `unmix`; `kernels/unmix.cu` has the same steps under the same names."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dxm2vts.ops.cpu import inline, kernel
from dxm2vts.ops.grid import CLEAR, DEEP, EMPTY, INNER, OUTER, SOLID, Grid
from dxm2vts.ops.lanes import WIDTH, Lanes, load, ramp, store, total

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Colour = tuple[float, float, float]
Symmetric = tuple[float, float, float, float, float, float]  # rr, gg, bb, rg, rb, gb
Tuning = Any

F = np.float32
_RED, _GREEN, _BLUE = F(0.299), F(0.587), F(0.114)
_SUMS = 16  # weight, three colours and six products, padded to whole lanes


@kernel
def unmix_frames(frames: Bytes, guide: Bytes, alpha: Bytes, grid: Grid, tunings: Tuning) -> None:
    """`alpha` comes zeroed."""
    rows, columns = guide.shape[1:3]
    tuning = tunings[0]
    sums = np.zeros((rows + 2, columns + 2, 2, _SUMS), np.float32)
    pooled = np.zeros((2, _SUMS), np.float32)
    lines = np.zeros((rows, columns, 4), np.float32)
    # Raw alpha and luma of the last four rows of cells, which stay in the cache, with room to read and write past.
    recent = np.zeros((2, 4 * grid.cell, columns * grid.cell + 3 * WIDTH), np.float32)
    line = np.zeros(columns * grid.cell + WIDTH, np.uint8)
    for t in range(len(frames)):
        frame, cells, out = frames[t], guide[t], alpha[t]
        # Each step runs a row of cells behind the one before, whose neighbours it needs.
        for y in range(rows + 3):
            if y < rows:
                _moments(frame, cells, y, grid, tuning, sums)
            if 0 <= y - 1 < rows:
                _solve(cells, y - 1, tuning, sums, pooled, lines)
            if 0 <= y - 2 < rows:
                _raw_alpha(frame, cells, y - 2, grid, tuning, lines, recent)
            if y >= 3:
                _alpha(cells, y - 3, grid, tuning, recent, line, out)


@inline
def _luma(r: Any, g: Any, b: Any) -> Any:
    return _RED * r + _GREEN * g + _BLUE * b


@inline
def _plus(matrix: Symmetric, weight: float, v: Colour) -> Symmetric:
    """`matrix` + `weight` v v'."""
    r, g, b = weight * v[0], weight * v[1], weight * v[2]
    rr, gg, bb, rg, rb, gb = matrix
    return rr + r * v[0], gg + g * v[1], bb + b * v[2], rg + r * v[1], rb + r * v[2], gb + g * v[2]


@inline
def _expected(luma: float, chroma: float, spill: float, shading: float, folds: float, person: Colour, backdrop: Colour) -> Symmetric:
    """The covariance of what no sample need show: noise, spill, shading of the person, folds in the backdrop."""
    # The products of the Cb and Cr axes in RGB, by BT.601.
    rr, gg, bb, rg, gb = F(1.966) * chroma, F(0.628) * chroma, F(3.140) * chroma, F(-1.001) * chroma, F(-0.610) * chroma
    matrix = rr + luma, gg + luma, bb + luma, rg + luma, luma, gb + luma
    grey = _luma(backdrop[0], backdrop[1], backdrop[2])
    matrix = _plus(matrix, spill, (backdrop[0] - grey, backdrop[1] - grey, backdrop[2] - grey))
    return _plus(_plus(matrix, shading, person), folds, backdrop)


@inline
def _separator(matrix: Symmetric, step: Colour) -> Colour:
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
def _guessed(cells: Bytes, y: int, x: int) -> tuple[Colour, Colour, float]:
    person = F(cells[y, x, 1]), F(cells[y, x, 2]), F(cells[y, x, 3])
    backdrop = F(cells[y, x, 4]), F(cells[y, x, 5]), F(cells[y, x, 6])
    doubt = F(cells[y, x, 7]) * F(1 / 255)
    return person, backdrop, doubt * doubt


@inline
def _minus(a: Colour, b: Colour) -> Colour:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def _moments(frame: Bytes, cells: Bytes, y: int, grid: Grid, tuning: Tuning, sums: Floats) -> None:
    """Colours are summed as differences from the cell's backdrop, which takes its gradients out of the spread."""
    plane, stride = frame.shape[1] * frame.shape[2], frame.shape[2]
    cell, zero = grid.cell, ramp() * 0
    tall = min(cell, grid.height - y * cell)
    for x in range(cells.shape[1]):
        kind = cells[y, x, 0]
        if kind == EMPTY or kind == SOLID:
            continue
        person, backdrop, doubt = _guessed(cells, y, x)
        step = _minus(person, backdrop)
        prior = _expected(tuning.guess_luma, tuning.guess_chroma, tuning.guess_spill, tuning.guess_shading, tuning.guess_folds * doubt, person, backdrop)
        w = _separator(prior, step)
        wide = min(cell, grid.width - x * cell)
        corner = (grid.top + y * cell) * stride + grid.left + x * cell
        for side in range(2):
            if side:
                weight, slope, limit, guess = tuning.person_weight[kind], tuning.person_ramp, tuning.person_limit[kind], tuning.person_prior
            else:
                weight, slope, limit, guess = tuning.backdrop_weight[kind], -tuning.backdrop_ramp, tuning.backdrop_limit, tuning.backdrop_prior
                weight = F(weight)
            n = sr = sg = sb = rr = gg = bb = rg = rb = gb = zero
            for across in range(0, wide if weight else 0, WIDTH):
                most = min(max(F(wide - across) - ramp(), 0), 1)
                at = corner + across
                for _ in range(tall):
                    r = load(frame, at) - backdrop[0]
                    g = load(frame, at + plane) - backdrop[1]
                    b = load(frame, at + 2 * plane) - backdrop[2]
                    pure = min(max(r * (slope * w[0]) - slope * limit + g * (slope * w[1]) + b * (slope * w[2]), 0), most)
                    pr, pg, pb = pure * r, pure * g, pure * b
                    n, sr, sg, sb = n + pure, sr + pr, sg + pg, sb + pb
                    rr, gg, bb, rg, rb, gb = rr + pr * r, gg + pg * g, bb + pb * b, rg + pr * g, rb + pr * b, gb + pg * b
                    at += stride
            share = weight / F(cell * cell)
            pull = guess if side else F(0)
            squares = total(rr) * share, total(gg) * share, total(bb) * share, total(rg) * share, total(rb) * share, total(gb) * share
            squares = _plus(squares, pull, step)
            firsts = total(sr), total(sg), total(sb)
            sums[y + 1, x + 1, side, 0] = total(n) * share + guess
            for i in range(3):
                sums[y + 1, x + 1, side, 1 + i] = firsts[i] * share + pull * step[i]
            for i in range(6):
                sums[y + 1, x + 1, side, 4 + i] = squares[i]


@inline
def _cloud(pooled: Floats, side: int) -> tuple[Colour, Symmetric]:
    """Mean and covariance."""
    k = F(1) / pooled[side, 0]
    mean = pooled[side, 1] * k, pooled[side, 2] * k, pooled[side, 3] * k
    squares = pooled[side, 4] * k, pooled[side, 5] * k, pooled[side, 6] * k, pooled[side, 7] * k, pooled[side, 8] * k, pooled[side, 9] * k
    return mean, _plus(squares, F(-1), mean)


@inline
def _spread(matrix: Symmetric, w: Colour) -> float:
    """The deviation of w . colour in a cloud."""
    rr, gg, bb, rg, rb, gb = matrix
    x, y, z = w
    return math.sqrt(max(F(0), x * (x * rr + F(2) * (y * rg + z * rb)) + y * (y * gg + F(2) * z * gb) + z * z * bb))


@kernel
def _solve(cells: Bytes, y: int, tuning: Tuning, sums: Floats, pooled: Floats, lines: Floats) -> None:
    rows, columns = cells.shape[:2]
    for x in range(columns):
        kind = cells[y, x, 0]
        if kind == EMPTY or kind == SOLID:
            continue
        back_low = back_high = front_low = front_high = ramp() * 0
        for row in range(max(0, y - 1), min(rows, y + 2)):
            for column in range(max(0, x - 1), min(columns, x + 2)):
                if EMPTY < cells[row, column, 0] < SOLID:
                    back = (F(1) if row == y else tuning.backdrop_reach) * (F(1) if column == x else tuning.backdrop_reach)
                    front = (F(1) if row == y else tuning.person_reach) * (F(1) if column == x else tuning.person_reach)
                    at = ((row + 1) * (columns + 2) + column + 1) * 2 * _SUMS
                    back_low, back_high = back_low + back * load(sums, at), back_high + back * load(sums, at + WIDTH)
                    at += _SUMS
                    front_low, front_high = front_low + front * load(sums, at), front_high + front * load(sums, at + WIDTH)
        store(pooled, 0, back_low)
        store(pooled, WIDTH, back_high)
        store(pooled, _SUMS, front_low)
        store(pooled, _SUMS + WIDTH, front_high)
        (behind, scatter), (ahead, texture) = _cloud(pooled, 0), _cloud(pooled, 1)
        _, backdrop, doubt = _guessed(cells, y, x)
        person = backdrop[0] + ahead[0], backdrop[1] + ahead[1], backdrop[2] + ahead[2]
        e, s, k = _expected(tuning.luma, tuning.chroma, tuning.spill, tuning.shading, tuning.folds * doubt, person, backdrop), scatter, tuning.backdrop_spread
        t = texture
        w = _separator((e[0] + t[0] + k * s[0], e[1] + t[1] + k * s[1], e[2] + t[2] + k * s[2], e[3] + t[3] + k * s[3], e[4] + t[4] + k * s[4], e[5] + t[5] + k * s[5]), _minus(ahead, behind))
        # Stretch the function, so that noise and texture stay at 0 and 1.
        low = min(tuning.low * _spread(scatter, w) + F(0.005), F(0.3))
        high = F(1) - min(tuning.high * _spread(texture, w) + tuning.high_margin, F(0.4))
        stretch, offset = F(1) / (high - low), low
        for c in range(3):
            lines[y, x, c] = w[c] * stretch
            offset += w[c] * (backdrop[c] + behind[c])
        lines[y, x, 3] = tuning.bias[kind] - offset * stretch


@inline
def _along(lines: Floats, y: int, x: int, c: int, before: int, after: int, behind: Lanes, ahead: Lanes) -> Lanes:
    here = lines[y, x, c]
    return here + behind * (lines[y, before, c] - here) + ahead * (lines[y, after, c] - here)


@kernel
def _raw_alpha(frame: Bytes, cells: Bytes, y: int, grid: Grid, tuning: Tuning, lines: Floats, recent: Floats) -> None:
    rows, columns = cells.shape[:2]
    plane, stride = frame.shape[1] * frame.shape[2], frame.shape[2]
    cell, pitch, wrap = grid.cell, recent.shape[2], recent.shape[1] - 1
    lumas, unit = recent.shape[1] * pitch, F(1) / F(cell)
    tall, least, most = min(cell, grid.height - y * cell), -tuning.overshoot, F(1) + tuning.overshoot
    for x in range(columns):
        kind = cells[y, x, 0]
        if kind == EMPTY or kind == SOLID:
            continue
        before, after = max(x - 1, 0), min(x + 1, columns - 1)
        for across in range(0, min(cell, grid.width - x * cell), WIDTH):
            at = (grid.top + y * cell) * stride + grid.left + x * cell + across
            to = (y * cell & wrap) * pitch + WIDTH + x * cell + across
            if kind == CLEAR or kind == DEEP:
                level = ramp() * 0 + (least if kind == CLEAR else most)
                for _ in range(tall):
                    store(recent, to, level)
                    store(recent, to + lumas, _luma(load(frame, at), load(frame, at + plane), load(frame, at + 2 * plane)))
                    at, to = at + stride, to + pitch
                continue
            place = (ramp() + F(across + 0.5)) * unit - 0.5
            behind, ahead = max(0 - place, 0), max(place, 0)
            wr, wg = _along(lines, y, x, 0, before, after, behind, ahead), _along(lines, y, x, 1, before, after, behind, ahead)
            wb, w1 = _along(lines, y, x, 2, before, after, behind, ahead), _along(lines, y, x, 3, before, after, behind, ahead)
            for half in range(2):
                other = min(y + 1, rows - 1) if half else max(y - 1, 0)
                dr = _along(lines, other, x, 0, before, after, behind, ahead) - wr
                dg = _along(lines, other, x, 1, before, after, behind, ahead) - wg
                db = _along(lines, other, x, 2, before, after, behind, ahead) - wb
                d1 = _along(lines, other, x, 3, before, after, behind, ahead) - w1
                for row in range(half * cell // 2, min(tall, (half + 1) * cell // 2)):
                    far = abs((F(row) + F(0.5)) * unit - F(0.5))
                    r, g, b = load(frame, at), load(frame, at + plane), load(frame, at + 2 * plane)
                    level = w1 + far * d1 + r * (wr + far * dr) + g * (wg + far * dg) + b * (wb + far * db)
                    store(recent, to, min(max(level, least), most))
                    store(recent, to + lumas, _luma(r, g, b))
                    at, to = at + stride, to + pitch
    for layer in range(2):
        for row in range(y * cell, y * cell + tall):
            recent[layer, row & wrap, WIDTH - 1] = recent[layer, row & wrap, WIDTH]
            recent[layer, row & wrap, WIDTH + grid.width] = recent[layer, row & wrap, WIDTH + grid.width - 1]


@inline
def _three(recent: Floats, at: int, lumas: int, side: float, middle: float) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """Weighted sums over three columns of alpha, luma, their product and luma squared; and the middle luma."""
    a0, a1, a2 = load(recent, at - 1), load(recent, at), load(recent, at + 1)
    y0, y1, y2 = load(recent, at + lumas - 1), load(recent, at + lumas), load(recent, at + lumas + 1)
    s0, s1, s2 = y0 * side, y1 * middle, y2 * side
    return (a0 + a2) * side + a1 * middle, s0 + s1 + s2, a0 * s0 + a1 * s1 + a2 * s2, y0 * s0 + y1 * s1 + y2 * s2, y1


@kernel
def _alpha(cells: Bytes, y: int, grid: Grid, tuning: Tuning, recent: Floats, line: Bytes, alpha: Bytes) -> None:
    columns, cell, stride = cells.shape[1], grid.cell, alpha.shape[1]
    pitch, wrap = recent.shape[2], recent.shape[1] - 1
    lumas, first, last = recent.shape[1] * pitch, y * cell, min((y + 1) * cell, grid.height)
    middle = F(1) / (F(1) + F(2) * tuning.smoothing)
    side = tuning.smoothing * middle
    x = 0
    while x < columns:
        kind, start = cells[y, x, 0], x * cell
        low, high = (EMPTY, CLEAR) if kind < OUTER else (DEEP, SOLID) if kind > INNER else (OUTER, INNER)
        while x < columns and low <= cells[y, x, 0] <= high:
            x += 1
        stop = min(x * cell, grid.width)
        if kind > INNER:
            for row in range(first, last):
                alpha[grid.top + row, grid.left + start : grid.left + stop] = 255
        for across in range(start, stop if low == OUTER else start, WIDTH):
            above = _three(recent, (max(first - 1, 0) & wrap) * pitch + WIDTH + across, lumas, side, middle)
            here = _three(recent, (first & wrap) * pitch + WIDTH + across, lumas, side, middle)
            for row in range(first, last):
                below = _three(recent, (min(row + 1, grid.height - 1) & wrap) * pitch + WIDTH + across, lumas, side, middle)
                mean, luma = (above[0] + below[0]) * side + here[0] * middle, (above[1] + below[1]) * side + here[1] * middle
                together = (above[2] + below[2]) * side + here[2] * middle - mean * luma
                variance = (above[3] + below[3]) * side + here[3] * middle - luma * luma
                level = min(max(mean + together / (variance + tuning.luma_noise) * (here[4] - luma), 0), 1) * 255 + 0.5
                if across + WIDTH <= stop:
                    store(alpha, (grid.top + row) * stride + grid.left + across, level)
                else:
                    store(line, 0, level)
                    for lane in range(stop - across):
                        alpha[grid.top + row, grid.left + across + lane] = line[lane]
                above, here = here, below
