"""The figures, against torchvision and against values worked out by hand."""

import numpy as np
import pytest
import torch
from torchvision.ops import box_iou

from dxm2vts.reports.intervals import draws_of_people
from dxm2vts.tracking import iou
from dxm2vts.tracking.measures import Totals, figures, judge

SIZE, TIMES = (200, 300), np.arange(10) / 25
BOXES = np.array([20.0, 30, 60, 70]) + np.arange(10)[:, None] * [5, 0, 5, 0]  # 40 wide, 5 a frame to the right
FIVE = np.array([[80.0, 80], [120, 80], [100, 100], [85, 120], [115, 120]]) + np.arange(10)[:, None, None] * [2, 0]


def measured(truth, found, times=TIMES):
    return figures("boxes" if truth.ndim == 2 else "points", judge(truth, found, times, SIZE).sums)


def without(values, frames):
    values = values.copy()
    values[frames] = np.nan
    return values


def test_iou_equals_torchvisions_also_where_boxes_touch_or_are_equal():
    corners = np.random.default_rng(0).integers(0, 6, (200, 2))
    boxes = np.hstack([corners, corners + np.random.default_rng(1).integers(1, 5, (200, 2))]) / 3
    assert np.allclose(
        iou(boxes[:, None], boxes), box_iou(torch.tensor(boxes), torch.tensor(boxes)), rtol=0, atol=1e-12
    )
    assert iou([1, 1, 1, 1], [1, 1, 1, 1]) == iou([0, 0, 1, 1], [np.nan] * 4) == 0


def test_offset_and_lag():
    shifted = measured(BOXES, BOXES + np.array([10, 0, 10, 0]))
    assert (shifted["mean_iou"], shifted["success_auc"], shifted["success_rate"]) == pytest.approx((0.6, 0.6, 1))
    lagging = measured(BOXES, BOXES[[0, 0, 0, 0, 1, 2, 3, 4, 5, 6]])
    assert lagging["mean_iou"] == pytest.approx((1 + 35 / 45 + 30 / 50 + 7 * 25 / 55) / 10)
    assert (lagging["success_rate"], lagging["frames_lost"], lagging["recovery_seconds"]) == (0.3, 0, None)


def test_dropouts_and_recovery():
    found = without(BOXES, [1, 2, 3, 9])
    found[6] += 100
    result = measured(BOXES, found)
    assert [result[name] for name in ("frames_lost", "frames_unanswered", "losses", "recoveries")] == [5, 4, 3, 2]
    assert (result["mean_iou"], result["recovery_frames"], result["recovery_seconds"]) == pytest.approx((0.5, 2, 0.08))
    assert measured(BOXES, found, TIMES**2)["recovery_seconds"] == pytest.approx((15 + 13) / 625 / 2)


def test_frames_without_truth_count_in_nothing():
    truth = without(BOXES, [2, 3])
    truth[9] += 1000  # It has left the picture.
    result = measured(truth, without(BOXES, [1, 2, 9]))
    assert [result[name] for name in ("frames", "frames_without_truth", "frames_lost", "recovery_frames")] == [
        7,
        3,
        1,
        3,
    ]
    assert result["mean_iou"] == pytest.approx(6 / 7)
    assert measured(BOXES * np.nan, BOXES)["mean_iou"] is None


def test_points():
    offset = measured(FIVE, FIVE + np.array([1.2, 1.6]))
    assert (offset["mean_error"], offset["failure_rate"], offset["jitter"]) == pytest.approx((0.05, 0, 0))
    shaking = without(FIVE + np.array([1, -1] * 5)[:, None, None] * [1, 0], [4])
    shaking[9] += (9, 0)
    result = measured(FIVE, shaking)
    assert (result["mean_error"], result["failure_rate"]) == pytest.approx(((8 * 1 + 8) / 9 / 40, 0.2))
    assert result["jitter"] == pytest.approx((6 * 2 + 7) / 7 / 40)
    assert measured(FIVE[:, :3], FIVE[:, :3] + np.array([0, 1]))["mean_error"] == pytest.approx(1 / np.hypot(40, 20))


def test_intervals_resample_people_and_not_frames():
    def of(offsets, clips):
        totals = Totals(2000)
        for person, drawn in enumerate(draws_of_people(len(offsets), 2000, 0)):
            for _ in range(clips):
                totals.add(judge(BOXES, BOXES + offsets[person], TIMES, SIZE).sums, str(person), drawn)
        return totals.figures("boxes")

    offsets = np.random.default_rng(0).uniform(0, 12, 40)
    low, high = of(offsets, 1)["mean_iou_interval"]
    assert of(offsets, 3)["mean_iou_interval"] == pytest.approx((low, high))
    assert high - low == pytest.approx(2 * 1.96 * iou(BOXES[0], BOXES[0] + offsets[:, None]).std() / 40**0.5, rel=0.1)
    assert (sum(draws_of_people(7, 50, 0)) == 7).all()
    alone = of([0], 3)
    assert alone["mean_iou_interval"] is None and alone["success_curve"]["shares"] == [1] * 21
