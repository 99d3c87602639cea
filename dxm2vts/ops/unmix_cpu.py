"""The CPU's kernels for `unmix`; `kernels/unmix.cu` has the same steps under the same names."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dxm2vts.ops.colour_clouds import (
    Colour,
    F,
    Symmetric,
    dot,
    expected,
    luma_of,
    minus,
    plus,
    plus_square,
    separator,
    spread,
)
from dxm2vts.ops.cpu import inline, kernel
from dxm2vts.ops.grid import CLEAR, DEEP, EMPTY, INNER, OUTER, SOLID, Grid
from dxm2vts.ops.lanes import WIDTH, Lanes, load, ramp, store, total

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Tuning = Any

_SUMS = 16  # weight, three colours and six products, padded to whole lanes


@kernel
def unmix_frames(frames: Bytes, guide: Bytes, alpha: Bytes, grid: Grid, tunings: Tuning) -> None:
    """`alpha` comes zeroed."""
    rows, columns = guide.shape[1:3]
    tuning = tunings[0]
    sums = np.zeros((rows, columns, 2, _SUMS), np.float32)
    pooled = np.zeros(_SUMS, np.float32)
    lines = np.zeros((rows, columns, 4), np.float32)
    # Raw alpha and luma of the last four rows of cells, which stay in the cache, with room to read and write past.
    recent = np.zeros((2, 4 * grid.cell, columns * grid.cell + 3 * WIDTH), np.float32)
    spare = np.zeros(WIDTH, np.uint8)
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
                _alpha(cells, y - 3, grid, tuning, recent, spare, out)


@inline
def _guessed(cells: Bytes, y: int, x: int) -> tuple[Colour, Colour, Any]:
    """The person's colour, the backdrop's, and the plate's roughness."""
    person = F(cells[y, x, 1]), F(cells[y, x, 2]), F(cells[y, x, 3])
    backdrop = F(cells[y, x, 4]), F(cells[y, x, 5]), F(cells[y, x, 6])
    return person, backdrop, F(cells[y, x, 7]) * F(1 / 255)


@inline
def _pixels(frame: Bytes, at: int) -> Colour:
    plane = frame.shape[1] * frame.shape[2]
    return load(frame, at), load(frame, at + plane), load(frame, at + 2 * plane)


@kernel
def _moments(frame: Bytes, cells: Bytes, y: int, grid: Grid, tuning: Tuning, sums: Floats) -> None:
    """Colours are summed as differences from the cell's backdrop, which takes its gradients out of the spread."""
    stride, cell, zero = frame.shape[2], grid.cell, ramp() * 0
    tall = min(cell, grid.height - y * cell)
    for x in range(cells.shape[1]):
        kind = cells[y, x, 0]
        if not EMPTY < kind < SOLID:
            continue
        person, backdrop, roughness = _guessed(cells, y, x)
        step = minus(person, backdrop)
        w = separator(expected(tuning.guess, person, backdrop, roughness), step)
        wide = min(cell, grid.width - x * cell)
        for index in range(2):
            side = tuning.person if index else tuning.backdrop
            weight, limit = side.weight[kind], side.ramp * side.limit[kind]
            slope = side.ramp * w[0], side.ramp * w[1], side.ramp * w[2]
            count = red = green = blue = zero
            squares = zero, zero, zero, zero, zero, zero
            for across in range(0, wide if weight else 0, WIDTH):
                inside = min(max(F(wide - across) - ramp(), 0), 1)
                at = (grid.top + y * cell) * stride + grid.left + x * cell + across
                for _ in range(tall):
                    offset = minus(_pixels(frame, at), backdrop)
                    pure = min(max(dot(offset, slope) - limit, 0), inside)
                    count = count + pure
                    red, green, blue = red + pure * offset[0], green + pure * offset[1], blue + pure * offset[2]
                    squares = plus_square(squares, pure, offset)
                    at += stride
            share, pull = weight / F(cell * cell), side.prior if index else F(0)
            guessed = plus_square((F(0), F(0), F(0), F(0), F(0), F(0)), pull, step)
            sums[y, x, index, 0] = total(count) * share + side.prior
            for i, lanes in enumerate((red, green, blue)):
                sums[y, x, index, 1 + i] = total(lanes) * share + pull * step[i]
            for i, lanes in enumerate(squares):
                sums[y, x, index, 4 + i] = total(lanes) * share + guessed[i]


@inline
def _cloud(
    cells: Bytes, sums: Floats, y: int, x: int, index: int, reach: float, pooled: Floats
) -> tuple[Colour, Symmetric]:
    """The mean and covariance of one side's pure pixels in a cell and its neighbours."""
    rows, columns = cells.shape[:2]
    low = high = ramp() * 0
    for row in range(max(0, y - 1), min(rows, y + 2)):
        for column in range(max(0, x - 1), min(columns, x + 2)):
            if EMPTY < cells[row, column, 0] < SOLID:
                weight = (F(1) if row == y else reach) * (F(1) if column == x else reach)
                at = ((row * columns + column) * 2 + index) * _SUMS
                low, high = low + weight * load(sums, at), high + weight * load(sums, at + WIDTH)
    store(pooled, 0, low)
    store(pooled, WIDTH, high)
    k = F(1) / pooled[0]
    mean = pooled[1] * k, pooled[2] * k, pooled[3] * k
    squares = pooled[4] * k, pooled[5] * k, pooled[6] * k, pooled[7] * k, pooled[8] * k, pooled[9] * k
    return mean, plus_square(squares, F(-1), mean)


@kernel
def _solve(cells: Bytes, y: int, tuning: Tuning, sums: Floats, pooled: Floats, lines: Floats) -> None:
    back, front = tuning.backdrop, tuning.person
    for x in range(cells.shape[1]):
        kind = cells[y, x, 0]
        if not EMPTY < kind < SOLID:
            continue
        behind, scatter = _cloud(cells, sums, y, x, np.int64(0), back.reach, pooled)
        ahead, texture = _cloud(cells, sums, y, x, np.int64(1), front.reach, pooled)
        _, backdrop, roughness = _guessed(cells, y, x)
        person = backdrop[0] + ahead[0], backdrop[1] + ahead[1], backdrop[2] + ahead[2]
        covariance = plus(expected(tuning.fit, person, backdrop, roughness), F(1), texture)
        w = separator(plus(covariance, tuning.backdrop_spread, scatter), minus(ahead, behind))
        # Stretch the function, so that noise, creases and texture stay at 0 and 1.
        shadow = tuning.shadow * abs(dot(w, backdrop)) * max(F(0), roughness - tuning.smooth_enough)
        low = min(back.stretch * spread(scatter, w) + back.margin + shadow, F(0.5))
        high = F(1) - min(front.stretch * spread(texture, w) + front.margin, F(0.4))
        k = F(1) / (high - low)
        lines[y, x, 0], lines[y, x, 1], lines[y, x, 2] = w[0] * k, w[1] * k, w[2] * k
        lines[y, x, 3] = tuning.bias[kind] - (low + dot(w, backdrop) + dot(w, behind)) * k


@inline
def _along(lines: Floats, y: int, x: int, place: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """A row's function at `place`, in cells from the middle of cell x."""
    before, after = max(x - 1, 0), min(x + 1, lines.shape[1] - 1)
    behind, ahead = max(0 - place, 0), max(place, 0)
    here = 1 - behind - ahead
    return (
        behind * lines[y, before, 0] + here * lines[y, x, 0] + ahead * lines[y, after, 0],
        behind * lines[y, before, 1] + here * lines[y, x, 1] + ahead * lines[y, after, 1],
        behind * lines[y, before, 2] + here * lines[y, x, 2] + ahead * lines[y, after, 2],
        behind * lines[y, before, 3] + here * lines[y, x, 3] + ahead * lines[y, after, 3],
    )


@kernel
def _raw_alpha(frame: Bytes, cells: Bytes, y: int, grid: Grid, tuning: Tuning, lines: Floats, recent: Floats) -> None:
    rows, columns = cells.shape[:2]
    stride, cell, pitch, wrap = frame.shape[2], grid.cell, recent.shape[2], recent.shape[1] - 1
    lumas, unit = recent.shape[1] * pitch, F(1) / F(cell)
    tall, least, most = min(cell, grid.height - y * cell), -tuning.overshoot, F(1) + tuning.overshoot
    for x in range(columns):
        kind = cells[y, x, 0]
        if not EMPTY < kind < SOLID:
            continue
        for across in range(0, min(cell, grid.width - x * cell), WIDTH):
            at = (grid.top + y * cell) * stride + grid.left + x * cell + across
            to = (y * cell & wrap) * pitch + WIDTH + x * cell + across
            if not CLEAR < kind < DEEP:
                level = ramp() * 0 + (least if kind == CLEAR else most)
                for _ in range(tall):
                    r, g, b = _pixels(frame, at)
                    store(recent, to, level)
                    store(recent, to + lumas, luma_of(r, g, b))
                    at, to = at + stride, to + pitch
                continue
            place = (ramp() + F(across + 0.5)) * unit - 0.5
            own = _along(lines, y, x, place)
            for half in range(2):
                other = _along(lines, min(y + 1, rows - 1) if half else max(y - 1, 0), x, place)
                for row in range(half * cell // 2, min(tall, (half + 1) * cell // 2)):
                    r, g, b = _pixels(frame, at)
                    level = own[3] + r * own[0] + g * own[1] + b * own[2]
                    beyond = other[3] + r * other[0] + g * other[1] + b * other[2]
                    level = level + abs((F(row) + F(0.5)) * unit - F(0.5)) * (beyond - level)
                    store(recent, to, min(max(level, least), most))
                    store(recent, to + lumas, luma_of(r, g, b))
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
def _alpha(cells: Bytes, y: int, grid: Grid, tuning: Tuning, recent: Floats, spare: Bytes, alpha: Bytes) -> None:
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
                below = _three(
                    recent, (min(row + 1, grid.height - 1) & wrap) * pitch + WIDTH + across, lumas, side, middle
                )
                mean, luma = (
                    (above[0] + below[0]) * side + here[0] * middle,
                    (above[1] + below[1]) * side + here[1] * middle,
                )
                together = (above[2] + below[2]) * side + here[2] * middle - mean * luma
                variance = (above[3] + below[3]) * side + here[3] * middle - luma * luma
                level = min(max(mean + together / (variance + tuning.luma_noise) * (here[4] - luma), 0), 1) * 255 + 0.5
                if across + WIDTH <= stop:
                    store(alpha, (grid.top + row) * stride + grid.left + across, level)
                else:
                    store(spare, 0, level)
                    for lane in range(stop - across):
                        alpha[grid.top + row, grid.left + across + lane] = spare[lane]
                above, here = here, below
