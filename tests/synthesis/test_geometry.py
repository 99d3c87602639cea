import cv2
import numpy as np
import pytest
import torch

from dxm2vts.masks.matte import Matte
from dxm2vts.synthesis import apply, draw, move_boxes, move_masks, move_points, moves
from tests.synthesis.helpers import centroid, difference, distorted, silhouette, texture

SIZE = (96, 120)
TIMES = np.arange(6) / 25


def blob(x=50, y=40, radius=9, count=1):
    rows, columns = np.indices(SIZE)
    cover = np.clip(radius + 0.5 - np.hypot(columns - x, rows - y), 0, 1)
    return torch.from_numpy(np.uint8(cover * 255)).expand(count, -1, -1).contiguous()


def torso(strip=2):
    """Cut by the bottom and both sides, which have blank strips."""
    alpha = blob(60, 40, 22)
    alpha[:, 60:, strip:-strip] = 255
    return alpha


@pytest.mark.parametrize(("scale", "rotation"), [(1.3, 0), (0.8, 17), (1, -100)])
def test_placing_a_frame_matches_opencv(backend, scale, rotation):
    frames = texture(size=SIZE)
    matrix = cv2.getRotationMatrix2D((59.5, 47.5), rotation, scale) + np.array([[0, 0, 12], [0, 0, -4.8]])
    image = frames[0].permute(1, 2, 0).float().numpy()
    wanted = torch.from_numpy(cv2.warpAffine(image, matrix, SIZE[::-1], borderMode=cv2.BORDER_REPLICATE)).movedim(2, 0)
    recipe = {"scale": scale, "rotation": rotation, "shift_x": 0.1, "shift_y": -0.05}
    for result in (distorted(recipe, frames, backend), distorted(recipe, frames / 255, backend) * 255):
        assert difference(result, wanted).mean() < 0.5 and difference(result, wanted).max() < 3


@pytest.mark.parametrize(
    "recipe",
    [
        {"scale": 0.5},
        {"scale": 1.7, "shift_x": 0.1, "shift_y": 0.1},
        {"rotation": 25, "shift_x": -0.2},
        {"rotation": 170},
        {"pan": 30, "tilt": -10, "zoom": 0.3, "sweep_time": 0.4, "shake": 2, "roll": 1, "tracking": 0.3, "shutter": 0},
    ],
)
def test_labels_follow_the_person(backend, recipe):
    record, shown = silhouette(recipe, blob(count=6), backend)
    points, boxes = move_points(record, [[[50, 40]]], TIMES), move_boxes(record, [[[41.5, 31.5, 59.5, 49.5]]], TIMES)
    masks = move_masks(record, (blob(count=6) > 127).to(backend), TIMES).cpu()
    assert moves(record) and masks[shown > 0.9].all() and not masks[shown < 0.1].any()
    for frame, point, box in zip(shown, points[:, 0], boxes[:, 0], strict=True):
        assert abs(centroid(frame) - point).max() < 0.06
        rows, columns = np.nonzero(frame.numpy() > 0.5)
        assert (
            "rotation" in recipe or abs(box - [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]).max() < 1
        )


def test_points_that_leave_the_picture_keep_their_place():
    record, shown = silhouette({"shift_x": 1}, blob())
    assert not shown.any() and move_points(record, [[[50, 40]]], [0]) == pytest.approx(np.array([[[170, 40]]]))


def test_a_turn_is_rigid_on_screen_where_pixels_are_wide():
    record = draw({"rotation": 90}, 0, "clip", SIZE, aspect=2)
    assert move_points(record, [[[69.5, 47.5]]], [0])[0, 0] == pytest.approx([59.5, 27.5])


@pytest.mark.parametrize("seed", range(10))
def test_no_cut_edge_of_the_body_shows(backend, seed):
    recipe = {"scale": [0.45, 1.1], "rotation": [-15, 15], "shift_x": [-0.2, 0.2], "shift_y": [-0.2, 0.1]}
    record, shown = silhouette(recipe | ({"person_blur": 8} if seed % 2 else {}), torso(), backend, seed)
    # The body goes on, for several pixels, past the middle of each side's cut and all along the bottom one.
    beyond = [(x, 90) for x in (-4, -2, 0, 119, 121, 123)] + [(x, y) for x in range(0, 120, 8) for y in (95, 99, 110)]
    places = move_points(record, [beyond], [0])[0].round().astype(int)
    assert all(shown[0, y, x] > 0.99 for x, y in places if 0 <= x < 120 and 0 <= y < 96)


def test_a_head_that_the_top_cuts_is_rounded_off(backend):
    alpha = blob(60, 18, 24)
    record, shown = silhouette({"shift_y": 0.5}, alpha, backend)
    widths = shown[0].sum(1)[:49]  # Row 48 is the source's first.
    assert not widths[:40].any() and (widths.diff() >= 0).all() and widths[47] > 0.75 * widths[48] > widths[46] > 0
    assert difference(move_masks(record, alpha.to(backend), soft=True), shown * 255).max() <= 1
    assert (move_masks(record, (alpha > 127).to(backend)).cpu() != (shown > 0.5)).sum() <= 2


def test_a_smaller_person_stays_on_the_bottom_edge_and_their_shoulders_end():
    record, shown = silhouette({"scale": 0.5}, torso())
    assert record["lowered"] == pytest.approx(0.25)
    assert (shown[0, -1, 25:95] == 1).all() and not shown[0, :, :15].any() and not shown[0, :55].any()


@pytest.mark.parametrize("seed", range(40))
def test_any_placement_of_any_shape_agrees_across_devices(cuda_backend, seed):
    random = np.random.default_rng(seed)
    alpha = torch.maximum(*(blob(*random.uniform(0, [120, 96, 30])) for _ in range(2)))
    recipe = {"scale": [0.3, 2.5], "rotation": [-180, 180] if seed % 2 else [-30, 30], "shift_x": [-0.4, 0.4]}
    record, shown = silhouette(recipe, alpha, cuda_backend, seed)
    assert difference(shown, silhouette(recipe, alpha, "cpu", seed)[1]).max() <= 2 / 255, record


@pytest.mark.parametrize("seed", range(4))
def test_the_camera_never_looks_past_the_frame(seed):
    recipe = {"pan": [-40, 40], "tilt": [-30, 30], "zoom": [-0.3, 0.3], "shake": [0, 4], "roll": [0, 3]}
    record = draw(recipe, seed, "clip", SIZE, aspect=1 + seed / 4)
    corners = move_points(record, [[[-0.5, -0.5], [119.5, -0.5], [119.5, 95.5], [-0.5, 95.5]]], np.arange(500) / 25)
    for quad in corners.astype(np.float32):
        assert all(cv2.pointPolygonTest(quad, corner, False) > 0 for corner in ((0, 0), (119, 0), (119, 95), (0, 95)))


def test_shake_has_its_size_and_is_smooth():
    path = move_points(draw({"shake": 3}, 0, "clip", (576, 720)), [[[359.5, 287.5]]], np.arange(5000) / 25)[:, 0]
    assert path.std(0) == pytest.approx(3, rel=0.03) and np.diff(path, axis=0).std() < 1.2


@pytest.mark.parametrize("motion", [{"pan": 60}, {"shake": 14, "shake_rate": 1}, {"zoom": 1}])
def test_the_camera_blurs_as_its_motion_would(backend, motion):
    frames = texture(size=SIZE)
    recipe = motion | {"sweep_time": 0.6, "shutter": 0.08}
    record, sharp = (draw(recipe | extra, 0, "clip", SIZE) for extra in ({}, {"shutter": 0}))
    path = move_points(record, [[[0, 0]]], np.arange(50) / 25)[:, 0]
    fastest = [np.hypot(*np.gradient(path, axis=0).T).argmax() / 25]
    moments = fastest + np.linspace(-0.039, 0.039, 40)
    wanted = apply(sharp, frames.expand(40, -1, -1, -1), times=moments).double().mean(0)
    effect = difference(apply(sharp, frames, times=fastest), wanted).mean()
    for alpha in (0, 255):
        matte = Matte(torch.full((1, *SIZE), alpha, dtype=torch.uint8)).to(backend)
        assert (
            difference(apply(record, frames.to(backend), matte, frames.to(backend), times=fastest), wanted).mean()
            < effect / 3
        )


@pytest.mark.parametrize(
    ("recipe", "changed"),
    [
        ({"background_blur": 9}, "background"),
        ({"background_defocus": 8}, "background"),
        ({"pan": 30, "shake": 3, "tracking": 1}, "background"),
        ({"person_blur": 9}, "person"),
        ({"side_light": 0.5}, "person"),
        ({"match_light": 1}, "person"),
    ],
)
def test_a_layer_is_changed_alone(backend, recipe, changed):
    frames, scene, alpha = texture(size=SIZE), texture(size=SIZE, seed=1) // 4, blob(40, 48, 25)
    result = apply(draw(recipe, 0, "clip", SIZE), frames.to(backend), Matte(alpha).to(backend), scene.to(backend))
    errors = {
        "person": difference(result, frames)[..., 38:58, 30:50],
        "background": difference(result, scene)[..., 80:],
    }
    assert {layer for layer, error in errors.items() if error.any()} == {changed} and errors[changed].mean() > 3


def test_the_person_takes_on_the_light_of_the_scene(backend):
    frames = torch.full((3, 3, 16, 16), 150, dtype=torch.uint8, device=backend)
    scenes = torch.tensor([[128, 128, 128], [20, 20, 20], [180, 120, 60]], dtype=torch.uint8)
    scenes = scenes[..., None, None].expand(frames.shape).contiguous().to(backend)
    record, matte = draw({"match_light": 1}, 0, "clip", (16, 16)), Matte(torch.full_like(frames[:, 0], 255))
    studio, night, sunset = apply(record, frames, matte, scenes).cpu()[..., 8, 8].tolist()
    assert studio == [150] * 3 and max(night) < 100 and sunset[0] > sunset[1] > sunset[2]
