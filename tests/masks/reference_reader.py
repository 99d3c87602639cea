"""A slow reader that follows docs/mask-format.md, and uses nothing of the package."""

import hashlib
import struct
import zlib
from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate

BITS = [max(c // 2 - 1, 0) for c in range(32)]
START = [0, *accumulate(1 << bits for bits in BITS)]
ERROR_CLASS = [max(s - 1, 0) // 2 for s in range(32)]


def read(data):
    """Gives the alphas and the RGB plates as nested lists, and a dict for each frame."""
    magic, version, flags, width, height, plate_width, plate_height = struct.unpack("<4sBBHHBB", data[:12])
    count, chunk_count, index_length, checksum = struct.unpack("<4I", data[-16:])
    assert (magic, version, checksum) == (
        b"\x89DXM",
        1 + (flags > 1),
        zlib.crc32(data[:12] + data[-16 - index_length : -4]),
    )
    index = zlib.decompress(data[-16 - index_length : -16], -15)
    alphas, plates, frames, offset = [], [], [], 12
    for record in records(index[: 9 * chunk_count], chunk_count):
        kind, length, checksum = struct.unpack("<BII", record)
        chunk, offset = data[offset : offset + length], offset + length
        assert zlib.crc32(chunk) == checksum
        if kind < 2:
            alphas += pictures(chunk, kind % 2, min(8, count - len(alphas)), height, width)
        else:
            green, red, blue = pictures(chunk, kind % 2, 3, plate_height, plate_width)
            red, blue = (
                [[(c + g - 128) % 256 for c, g in zip(*rows, strict=True)] for rows in zip(plane, green, strict=True)]
                for plane in (red, blue)
            )
            plates.append([red, green, blue])
    for record in records(index[9 * chunk_count :], count):
        frames.append({"confidence": record[0] / 255, "doubt": record[1]})
        if plate_width:
            frames[-1] |= {"new_plate": record[2], "gain": list(struct.unpack("<3e", record[3:9]))}
        if flags >> 1:
            frames[-1]["method"] = ["auto", "plate", "paper", "threshold"][(flags >> 1) - 1]
        if flags & 1:
            frames[-1]["fingerprint"] = list(record[-8:])
    return alphas, plates, frames


def records(table, count):
    columns = (accumulate(table[at : at + count], lambda a, b: (a + b) % 256) for at in range(0, len(table), count))
    return map(bytes, zip(*columns, strict=True))


def class_of(number):
    return bisect_right(START, number) - 1


def first_model(kind, *key):
    if kind == "run":
        count, weights = 7, [2048] + [max(256 >> s, 2) for s in range(1, 32)]
    elif kind == "hard":
        weight = (1, 4, 12, 15)[sum(key[:3]) // 255]
        count, weights = 2, [16 - weight, weight] + [0] * 30
    else:
        k = START[key[0]] + 2
        weights = [(k**3 << (BITS[c] + 12)) // (k + 2 * START[c]) ** 3 for c in ERROR_CLASS[2:]]
        count, weights = 23, [4 * sum(weights) >> 3 * key[1], sum(weights) >> 7, *weights]
    return [(32736 * sum(weights[:i]) // sum(weights) + i) << 8 for i in range(33)], count


class Decoder:
    def __init__(self, chunk):
        self.bits, self.models = "".join(f"{byte:08b}" for byte in chunk), {}
        self.value, self.span = self.take(60), 2**60 - 1

    def take(self, count):
        taken, self.bits = self.bits[:count], self.bits[count:]
        return int(taken.ljust(count, "0"), 2)

    def read(self, model, widths, learning):
        bounds, count = self.models.get(model) or first_model(*model)
        unit = self.span >> 15
        s = max(s for s in range(32) if bounds[s] >> 8 <= self.value // unit)
        self.span = unit * ((bounds[s + 1] >> 8) - (bounds[s] >> 8)) >> widths[s]
        bits, self.value = divmod(self.value - unit * (bounds[s] >> 8), self.span)
        if self.span < 2**28:
            self.span, self.value = self.span << 32, self.value << 32 | self.take(32)
        if learning:
            for i in range(32):
                bounds[i] += (((i if i <= s else i + 32736) << 8) - bounds[i]) * (512 // (count + 1)) >> 9
            self.models[model] = bounds, min(count + 1, 255)
        return s, bits


def pictures(chunk, hard, count, height, width):
    decoder, found = Decoder(chunk), defaultdict(lambda: [[0] * width] * 2)
    for line in range(count * height):
        rows = found[line // height]
        rows.append(next_row(decoder, hard, line < height or line % 4 == 0, rows[-1], rows[-2]))
    return [rows[2:] for rows in found.values()]


def next_row(decoder, hard, learning, above, higher):
    def around(row, x):
        return [row[min(max(x + offset, 0), width - 1)] for offset in range(-2, 3)]

    row, width, w, ww, missed = [], len(above), above[0], above[0], 0
    while (x := len(row)) < width:
        if around(above, x)[1:4] == [w] * 3:
            stop = next((later for later in range(x + 1, width) if around(above, later)[3] != w), width)
            model = "run", min(class_of(stop - x) // 2, 3) + 4 * (stop == width)
            c, bits = decoder.read(model, [min(bits, 12) for bits in BITS], learning)
            row, ww, missed = row + [w] * (stop - START[c] - bits - x), w, 0
            if (x := len(row)) == width:
                break
        (nww, nw, n, ne, nee), (_, nnw, nn, nne, _) = around(above, x), around(higher, x)
        if hard:
            pixel = 255 * decoder.read(("hard", w, n, ne, nw, ww, nn, nne, nnw, nee, nww), [0] * 32, learning)[0]
        else:
            guess = min(max((14 * w + 10 * n - 7 * nw + 6 * ne - 3 * ww - 4 * nne + 8) >> 4, 0), 255)
            g = min(guess, 255 - guess)
            model = "soft", class_of((abs(w - nw) + abs(ne - nw) + 3 * missed + 5) // 6), bisect_right([1, 6, 40], g)
            s, bits = decoder.read(model, [BITS[c] for c in ERROR_CLASS], learning)
            v = 255 * s if s < 2 else g + (START[ERROR_CLASS[s]] + bits) * (1 if s % 2 else -1)
            pixel = v if guess < 128 else 255 - v
            missed = abs(pixel - guess)
        row.append(pixel)
        w, ww = pixel, w
    return row


def fingerprint(frame):
    """Of one frame as nested lists: red, green and blue."""
    height, width = len(frame[0]), len(frame[0][0])
    cell, cells = max(width // 64, 1), min(64, width // 2 * 2)
    signs, sums = hashlib.shake_128(b"dxm2vts").digest(512), [0] * 8
    for band in range(16):
        for y in (min((2 * band + 1) * height // 32 + row, height - 1) for row in range(3)):
            for column in range(cell * cells):
                red, green, blue = (plane[y][(width - cell * cells) // 2 + column] for plane in frame)
                pair, second = divmod(column // cell, 2)
                for j in range(8):
                    positive = (signs[32 * band + pair] >> 7 - j & 1) != second
                    sums[j] += (2 * red + 5 * green + blue) * (1 if positive else -1)
    return [total // (96 * cell) % 256 for total in sums]
