"""The paper's clustering, one pixel at a time, written for reading rather than speed."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np


@dataclass
class Cluster:
    total: tuple = (0, 0, 0)
    count: int = 0

    def add(self, total, count):
        self.total = tuple(a + b for a, b in zip(self.total, total, strict=True))
        self.count += count

    @property
    def centre(self):
        return tuple((2 * channel + self.count) // (2 * self.count) for channel in self.total)


def hue(colour):
    red, green, blue = colour
    return red - green, green - blue, blue - red


def max_norm(a, b):
    return max(abs(a[0] - b[0]), abs(a[1] - b[1]), abs(a[2] - b[2]))


def choose(colour, clusters, thresholds, cap):
    """The index of the cluster that `colour` joins, founding it if need be."""
    everything, within = [], []
    for index, cluster in enumerate(clusters):
        if cluster.count:
            centre = cluster.centre
            delta = max_norm(colour, centre), max_norm(hue(colour), hue(centre))
            everything.append((max(delta), index))
            if delta[0] / 255 <= thresholds[0] and delta[1] / 255 <= thresholds[1]:
                within.append((max(delta), index))
    if within or len(clusters) == cap:
        return min(within or everything)[1]
    clusters.append(Cluster())
    return len(clusters) - 1


def visit(places, picture, labels, clusters, thresholds, cap):
    for place in places:
        colour = picture[place].tolist()
        label = choose(colour, clusters, thresholds, cap)
        clusters[label].add(colour, 1)
        if place in labels:
            clusters[labels[place]].add([-channel for channel in colour], -1)
        labels[place] = label


def visit_rows(places, picture, labels, clusters, thresholds, cap):
    rows = [[place for place in places if place[0] == y] for y in range(len(picture))]
    before, tables = deepcopy(clusters), [deepcopy(clusters) for _ in rows]
    for row, table in zip(rows, tables, strict=True):
        visit(row, picture, labels, table, thresholds, cap)
        for cluster, old, new in zip(clusters, before, table, strict=False):
            cluster.add(np.subtract(new.total, old.total).tolist(), new.count - old.count)
    for row, table in zip(rows, tables, strict=True):
        names = list(range(len(before)))
        for founded in table[len(before) :]:
            names.append(choose(founded.centre, clusters, thresholds, cap))
            clusters[names[-1]].add(founded.total, founded.count)
        labels.update({place: names[labels[place]] for place in row})


def hilbert_curve(side):
    """(row, column) pairs: four half-size curves, the first and last turned to meet their neighbours."""
    if side == 1:
        return [(0, 0)]
    half = side // 2
    part = hilbert_curve(half)
    lower = [(y + half, x) for y, x in part] + [(y + half, x + half) for y, x in part]
    return [(x, y) for y, x in part] + lower + [(half - 1 - x, side - 1 - y) for y, x in part]


def route(traversal, height, width, seed):
    if traversal == "hilbert":
        side = next(2**power for power in range(16) if 2**power >= max(height, width))
        return [(y, x) for y, x in hilbert_curve(side) if y < height and x < width]
    order = np.random.RandomState(seed).permutation(height * width) if traversal == "random" else range(height * width)
    return [divmod(int(index), width) for index in order]


def cluster_frame(smoothed, traversal="scan", thresholds=(0.35, 0.23), passes=2, cap=64, seed=0, within=None):
    """The labels (H, W) and clusters of a smoothed (3, H, W) frame; -1 outside the boolean picture `within`."""
    picture = smoothed.permute(1, 2, 0).numpy()
    places = [place for place in route(traversal, *picture.shape[:2], seed) if within is None or within[place]]
    labels, clusters = {}, []
    for _ in range(passes):
        (visit_rows if traversal == "rows" else visit)(places, picture, labels, clusters, thresholds, cap)
    result = np.full(picture.shape[:2], -1)
    for place, label in labels.items():
        result[place] = label
    return result, clusters
