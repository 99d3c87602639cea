"""The CPU kernels of `ops.cluster`.

A pixel's label depends on every pixel before it, but only through the centres, which seldom move. So a block of pixels
is labelled with vector instructions, and the labels are kept up to the first pixel that moves a centre.
"""

import numpy as np
from numpy import int16, ndarray, uint8, uint64

from dxm2vts.backend.cpu import inline, kernel

NONE = 255  # the label of a pixel not yet visited
_TOO_FAR = 512  # added to the distance of a cluster beyond a limit
_NO_MATCH = 1023  # more than any distance, yet a run of them sums within 16 bits
_RUN = 32  # pixels that may join one cluster in one step
_LONGEST = 128  # a block is as long as the centres have rested, from one run up to this


@inline
def _distance(red: int16, green: int16, blue: int16, limits: tuple) -> int16:
    """From the differences to a centre. Numba widens every result, so each is cast back to keep 16-bit lanes."""
    high, low = max(red, max(green, blue)), min(red, min(green, blue))
    rgb, hue = max(high, int16(-low)), int16(high - low)
    return int16(max(rgb, hue) | (int16(_TOO_FAR) if (rgb > limits[0]) | (hue > limits[1]) else int16(0)))


@inline
def _choose(red: int, green: int, blue: int, table: ndarray, centres: ndarray, used: int, limits: tuple) -> int:
    """The cluster that one colour joins: `used` for a new one."""
    best = _NO_MATCH << 8
    for k in range(used):
        if table[k, 3]:
            r, g, b = int16(red - centres[k, 0]), int16(green - centres[k, 1]), int16(blue - centres[k, 2])
            best = min(best, _distance(r, g, b, limits) << 8 | k)
    return used if best >= _TOO_FAR << 8 and used < len(table) else best & 255


@inline
def _mean(total: int, count: int) -> int:
    return (2 * total + count) // (2 * count)


@inline
def _add(table: ndarray, centres: ndarray, k: int, red: int, green: int, blue: int, count: int) -> bool:
    """Add members to cluster `k`, or take them away, and tell whether its centre moved."""
    count += table[k, 3]
    table[k, 3] = count
    moved = count == 0
    for channel, amount in enumerate((red, green, blue)):
        total = table[k, channel] + amount
        table[k, channel] = total
        if count and uint64(2 * (total - count * centres[k, channel]) + count) >= uint64(2 * count):
            centres[k, channel] = _mean(total, count)
            moved = True
    return moved


@inline
def _choose_block(
    pixels: ndarray,
    at: uint64,
    count: uint64,
    table: ndarray,
    centres: ndarray,
    used: int,
    limits: tuple,
    work: ndarray,
) -> None:
    """`_choose` for `count` pixels, into `work[0]`."""
    red_low = green_low = blue_low = uint8(255)
    red_high = green_high = blue_high = uint8(0)
    for i in range(count):
        red_low, red_high = min(red_low, pixels[0, at + i]), max(red_high, pixels[0, at + i])
        green_low, green_high = min(green_low, pixels[1, at + i]), max(green_high, pixels[1, at + i])
        blue_low, blue_high = min(blue_low, pixels[2, at + i]), max(blue_high, pixels[2, at + i])
    for i in range(count):
        work[1, i] = _NO_MATCH
    for k in range(used):
        red, green, blue = centres[k, 0], centres[k, 1], centres[k, 2]
        # Every pixel has a channel at least `above` the centre's, and one at least `below` it.
        above = max(red_low - red, green_low - green, blue_low - blue)
        below = max(red - red_high, green - green_high, blue - blue_high)
        in_reach = max(above, below) <= limits[0] and above + below <= limits[1]
        if table[k, 3] and (in_reach or used == len(table)):
            for i in range(count):
                r, g = int16(pixels[0, at + i] - red), int16(pixels[1, at + i] - green)
                b = int16(pixels[2, at + i] - blue)
                distance, best, label = _distance(r, g, b, limits), work[1, i], work[0, i]
                work[0, i] = int16(k) if distance < best else label
                work[1, i] = min(distance, best)
    if used < len(table):
        for i in range(count):
            label = work[0, i]
            work[0, i] = int16(used) if work[1, i] >= _TOO_FAR else label


@inline
def _join_run(
    pixels: ndarray, labels: ndarray, at: uint64, table: ndarray, centres: ndarray, work: ndarray, first: uint64
) -> bool:
    """Settle `_RUN` pixels at once if none changes its label, or if all join a cluster too heavy for them to move."""
    k = work[0, first]
    changes = others = reach = red = green = blue = int16(0)
    for i in range(uint64(_RUN)):
        label, former = work[0, first + i], int16(labels[at + i])
        changes, others = int16(changes | (label ^ former)), int16(others | (label ^ k) | (former ^ NONE))
    if not changes or others:
        return not changes
    for i in range(uint64(_RUN)):
        red, green = int16(red + pixels[0, at + i]), int16(green + pixels[1, at + i])
        blue, reach = int16(blue + pixels[2, at + i]), int16(reach + work[1, first + i])
    row = uint64(k)
    count = table[row, 3]
    for channel in range(3):
        if 2 * (abs(table[row, channel] - count * centres[row, channel]) + reach) >= count:
            return False
    for channel, amount in enumerate((red, green, blue, int16(_RUN))):
        table[row, channel] += amount
    for i in range(uint64(_RUN)):
        labels[at + i] = k
    return True


@kernel
def _walk(
    pixels: ndarray, labels: ndarray, start: int, stop: int, table: ndarray, centres: ndarray, used: int, limits: tuple
) -> int:
    """One pass over a stretch of a frame. Returns the new number of clusters."""
    work = np.zeros((2, _LONGEST), int16)  # each pixel's chosen cluster, and its distance
    rested = 0
    while start < stop:
        at, count = uint64(start), uint64(min(max(rested // _RUN, 1) * _RUN, _LONGEST, stop - start))
        _choose_block(pixels, at, count, table, centres, used, limits, work)
        done, moved = uint64(0), False
        while done < count and not moved:
            end = min(done + uint64(_RUN), count)
            if end - done == _RUN and _join_run(pixels, labels, at + done, table, centres, work, done):
                done = end
            while done < end and not moved:
                i = at + done
                label, former = uint8(work[0, done]), labels[i]
                done += uint64(1)
                if label != former:
                    red, green, blue = np.int64(pixels[0, i]), np.int64(pixels[1, i]), np.int64(pixels[2, i])
                    labels[i] = label
                    moved = _add(table, centres, label, red, green, blue, 1) | (label == used)
                    used += label == used
                    if former != NONE:
                        moved |= _add(table, centres, former, -red, -green, -blue, -1)
        settled = np.int64(done).item()
        start, rested = start + settled, (rested + settled) // (2 if moved else 1)
    return used


@kernel
def cluster_frames(
    frames: ndarray, labels: ndarray, tables: ndarray, starts: ndarray, passes: int, rgb_limit: int, hue_limit: int
) -> None:
    """Fill `labels` and `tables`. `starts` is empty where each frame is one stretch."""
    limits = int16(rgb_limit), int16(hue_limit)
    capacity, stretches = tables.shape[1], max(len(starts) - 1, 0)
    centres, own_centres = np.zeros((capacity, 3), int16), np.zeros((capacity, 3), int16)
    own_tables, own_sizes = np.empty((stretches, capacity, 4), np.int64), np.empty(stretches, np.int64)
    for t in range(len(frames)):
        used, table = np.int64(0), tables[t]
        for _ in range(passes):
            if not stretches:
                used = _walk(frames[t], labels[t], np.int64(0), frames.shape[2], table, centres, used, limits)
                continue
            for s in range(stretches):
                own = own_tables[s]
                for k in range(capacity):
                    for column in range(4):
                        own[k, column] = table[k, column]
                    for channel in range(3):
                        own_centres[k, channel] = centres[k, channel]
                start, stop = np.int64(starts[s]), np.int64(starts[s + 1])
                own_sizes[s] = _walk(frames[t], labels[t], start, stop, own, own_centres, used, limits)
            used = _merge(own_tables, own_sizes, starts, labels[t], table, centres, used, limits)


@kernel
def _merge(
    own_tables: ndarray,
    own_sizes: ndarray,
    starts: ndarray,
    labels: ndarray,
    table: ndarray,
    centres: ndarray,
    inherited: int,
    limits: tuple,
) -> int:
    """Fold the stretches' tables into the frame's, and rename their labels to match."""
    for k in range(inherited):
        red = green = blue = count = 0
        for own in own_tables:
            red, green = red + own[k, 0] - table[k, 0], green + own[k, 1] - table[k, 1]
            blue, count = blue + own[k, 2] - table[k, 2], count + own[k, 3] - table[k, 3]
        _add(table, centres, k, red, green, blue, count)
    used, renamed = inherited, np.arange(len(table))
    for s, own in enumerate(own_tables):
        for k in range(inherited, own_sizes[s]):
            red, green, blue, count = own[k, 0], own[k, 1], own[k, 2], own[k, 3]
            label = _choose(_mean(red, count), _mean(green, count), _mean(blue, count), table, centres, used, limits)
            _add(table, centres, label, red, green, blue, count)
            used += label == used
            renamed[k] = label
        if own_sizes[s] > inherited:
            for i in range(uint64(starts[s]), uint64(starts[s + 1])):
                labels[i] = renamed[labels[i]]
    return used
