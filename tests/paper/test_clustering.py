"""The clustering against the slow reference, label for label, and the Gaussian against its definition."""

from functools import cache
from itertools import pairwise

import numpy as np
import pytest
import torch

from dxm2vts.ops.smooth import smooth
from dxm2vts.segmentation.paper import PaperOptions, cluster_table
from dxm2vts.segmentation.paper.options import TRAVERSALS
from dxm2vts.segmentation.paper.route import plan
from tests.paper.reference import cluster_frame


def noise(seed, *shape):
    return torch.randint(0, 256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(seed))


def blotches(seed, height, width, grain=6):
    """Smooth fields of colour under noise: long quiet runs, and many pixels on the edge between two clusters."""
    fields = torch.nn.functional.interpolate(noise(seed, 1, 3, 3, 4).float(), (height, width), mode="bilinear")[0]
    return (fields + (noise(seed, 3, height, width) / 255 - 0.5) * grain).clamp(0, 255).byte()


CASES = {
    "published": (blotches(0, 45, 70), {}),
    "heavy clusters": (blotches(1, 70, 150) // 8 + torch.arange(150).ge(110).byte() * 120, {}),
    "one pass": (blotches(2, 33, 20), {"passes": 1, "seed": 5}),
    "many clusters": (noise(3, 3, 13, 37), {"passes": 3, "thresholds": (0.12, 0.2), "cap": 255}),
    "full table": (blotches(4, 20, 41, 60), {"passes": 4, "thresholds": (0.1, 0.05), "cap": 5}),
    "ties, emptied by scan": (noise(262, 3, 6, 9) % 4, {"passes": 5, "thresholds": (1 / 255, 1 / 255)}),
    "ties, emptied by rows": (noise(139, 3, 6, 9) % 4, {"passes": 5, "thresholds": (1 / 255, 1 / 255)}),
    "extremes": (noise(6, 3, 9, 40) // 128 * 255, {"thresholds": (1, 1.5)}),
    "one pixel": (noise(7, 3, 1, 1), {}),
    "one column": (noise(8, 3, 35, 1), {}),
}


@cache
def expected(case, traversal):
    frame, settings = CASES[case]
    return cluster_frame(frame, traversal, **settings)


def assert_equals_reference(frame, traversal, answer, thresholds=(0.35, 0.23), cap=64, **options):
    labels, clusters = answer
    options |= {"rgb_threshold": thresholds[0], "hue_threshold": thresholds[1], "max_clusters": cap}
    options = PaperOptions(traversal=traversal, **options)
    frames = torch.stack([255 - frame, frame])
    route = plan(frames, options)
    found = route.cluster(frames, options)
    assert np.array_equal(route.spread(found.labels, frame[0])[1].cpu(), labels)
    rows = [[*cluster.total, cluster.count] for cluster in clusters]
    assert found.tables[1].tolist() == rows + [[0] * 4] * (cap - len(rows))


@pytest.mark.parametrize("traversal", TRAVERSALS)
@pytest.mark.parametrize("case", CASES)
def test_labels_and_table_equal_the_reference(backend, case, traversal):
    frame, settings = CASES[case]
    assert_equals_reference(frame.to(backend), traversal, expected(case, traversal), **settings)


@pytest.mark.parametrize("traversal", ["scan", "rows"])
def test_an_emptied_cluster_leaves_the_table(backend, traversal):
    case = f"ties, emptied by {traversal}"
    labels, clusters = expected(case, traversal)
    options = {"filter_size": 1, "passes": 5, "rgb_threshold": 1 / 255, "hue_threshold": 1 / 255}
    table = cluster_table(CASES[case][0].to(backend), traversal=traversal, **options)
    assert len(table) == len(clusters) - 1
    assert np.array_equal(table.labels.cpu(), np.searchsorted(np.unique(labels), labels))


@pytest.mark.parametrize("seed", range(24))
def test_drawn_settings_equal_the_reference(backend, seed):
    draw = np.random.default_rng(seed)
    frame = noise(seed, 3, *draw.integers(1, 24, 2)) % int(draw.choice([3, 8, 40, 255]))
    limits = draw.integers(0, 1 + int(frame.max()), 2)
    settings = {
        "thresholds": (limits / 255).tolist(),
        "passes": int(draw.integers(1, 5)),
        "cap": int(draw.integers(2, 40)),
    }
    traversal = TRAVERSALS[seed % 4]
    assert_equals_reference(frame.to(backend), traversal, cluster_frame(frame, traversal, **settings), **settings)


def test_a_full_size_frame_gets_the_same_table_on_both_paths(cuda_backend):
    frame = blotches(9, 576, 720)
    table = cluster_table(frame.to(cuda_backend))
    wanted = cluster_table(frame)
    assert torch.equal(table.labels.cpu(), wanted.labels)
    assert torch.equal(table.sizes.cpu(), wanted.sizes)


def test_sums_do_not_overflow_on_a_white_8k_frame():
    table = cluster_table(torch.full((3, 4320, 7680), 255, dtype=torch.uint8), passes=1)
    assert (table.colours.tolist(), table.sizes.tolist()) == ([[1, 1, 1]], [4320 * 7680])


def test_the_hilbert_route_moves_one_pixel_at_a_time():
    order = plan(torch.empty(32, 32), PaperOptions(traversal="hilbert")).order.tolist()
    assert sorted(order) == list(range(1024))
    assert all(abs(a // 32 - b // 32) + abs(a % 32 - b % 32) == 1 for a, b in pairwise(order))


@pytest.mark.parametrize(
    ("size", "sigma", "shape"), [(7, 2.5, (70, 150)), (7, 2.5, (2, 1)), (31, 9.0, (40, 131)), (1, 1.0, (4, 4))]
)
def test_smoothing_is_the_rounded_gaussian_and_alike_on_every_device(backend, size, sigma, shape):
    frames = torch.stack([blotches(0, *shape, grain=100), (blotches(1, *shape) > 128).byte() * 255])
    steps = torch.arange(size, dtype=torch.float64) - size // 2
    gaussian = torch.exp(-(steps[:, None] ** 2 + steps**2) / (2 * sigma**2))
    padded = torch.nn.functional.pad(frames.double(), [size // 2] * 4, mode="replicate")
    wanted = torch.conv2d(padded, (gaussian / gaussian.sum()).expand(3, 1, -1, -1), groups=3)
    found = smooth(frames.to(backend, memory_format=torch.channels_last), size, sigma).cpu()
    assert (found - wanted).abs().max() < 0.6
    assert torch.equal(found, smooth(frames, size, sigma))


def test_rows_give_the_same_labels_when_memory_allows_one_frame_at_a_time(cuda_backend, monkeypatch):
    monkeypatch.setattr("dxm2vts.ops.cluster._STRETCH_TABLE_BYTES", 1)
    frame, settings = CASES["one pass"]
    assert_equals_reference(frame.to(cuda_backend), "rows", expected("one pass", "rows"), **settings)
