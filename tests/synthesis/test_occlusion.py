import cv2
import numpy as np
import pytest
import torch

from dxm2vts import InputError, Matte
from dxm2vts.ops.paste import paste
from dxm2vts.synthesis import SEVERITIES, Recipe, Take, apply, draw, synthesise
from tests.synthesis.helpers import centroid, difference, texture

SIZE, COUNT = (96, 128), 50
FACE = np.array([[44, 35], [64, 35], [54, 46], [47, 57], [61, 57]]) + np.arange(COUNT)[:, None, None] * [0.5, 0.1]


def hidden(recipe, device="cpu", seed=0):
    """A white clip with a drifting face, under `recipe`."""
    frames, recipe = torch.full((COUNT, 3, *SIZE), 255, dtype=torch.uint8, device=device), Recipe.load(recipe)
    take = Take(frames, np.arange(COUNT) / 25, Matte(frames[:, 0].clone()), points={"face": FACE}, face=FACE)
    return synthesise(draw(recipe, seed, "clip", SIZE, keyed=False), take, None, recipe, move_matte=True)


def test_pasting_matches_opencv(backend):
    frames, alpha = texture(2, (72, 96)), cv2.circle(np.zeros((40, 40), np.uint8), (20, 20), 15, 255, -1, cv2.LINE_AA)
    sprite = np.dstack([texture(1, (40, 40), 1)[0].permute(1, 2, 0).numpy() * (alpha[..., None] / 255), alpha]).astype(
        "u1"
    )
    views = np.array([[[0.8, 0.3, -30], [-0.3, 0.8, 5]], [[1, 0, 12.5], [0, 1, -50]]])
    paste(result := frames.clone().to(backend), sprite, views)
    for frame, view, got in zip(frames, views, result.cpu(), strict=True):
        over = cv2.warpAffine(sprite.astype("f4"), view, (96, 72), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        wanted = over[..., :3] + frame.permute(1, 2, 0).numpy() * (1 - over[..., 3:] / 255)
        error = difference(got.permute(1, 2, 0), torch.from_numpy(wanted))
        assert error.max() < 6 and error.mean() < 0.2 and not torch.equal(got, frame)


@pytest.mark.parametrize("occluder", ["hand", "mask", "microphone"])
def test_the_mouth_is_hidden_as_it_moves_and_the_labels_say_so(backend, occluder):
    result, record = hidden({"occlusion": 1, "occlusion_place": "mouth", "occluder": occluder}, backend)
    frames, alpha = result.frames.cpu(), result.matte.alpha.cpu()
    x, y = FACE[:, 3:].mean(1).round().astype(int).T
    assert (alpha[np.arange(COUNT), y, x] < 10).all() and (alpha[:, 0] == 255).all()
    assert (frames.amin(1)[alpha == 255] >= 254).all() and frames.amin(1)[alpha == 0].float().mean() < 235
    x, y = FACE.round().astype(int).transpose(2, 0, 1)
    assert (result.visible["face"] == (alpha[np.arange(COUNT)[:, None], y, x] > 127).numpy()).mean() > 0.95
    assert torch.equal(apply(record, torch.full_like(result.frames, 255)).cpu(), frames)


def test_each_severity_hides_the_face_for_its_share_of_the_time():
    for share in SEVERITIES["occlusion"]:
        takes = (
            hidden({"occlusion": share, "occlusion_place": "face", "stretch_time": 0.2}, seed=n)[0] for n in range(6)
        )
        assert np.mean([(take.matte.alpha < 255).any(2).any(1) for take in takes]) == pytest.approx(share, abs=0.06)


def test_a_cut_out_of_the_users_keeps_its_colour_and_moves_smoothly(tmp_path):
    pytest.importorskip("av")
    cv2.imwrite(
        str(tmp_path / "ball.png"), cv2.circle(np.zeros((300, 400, 4), np.uint8), (90, 90), 80, (0, 0, 200, 255), -1)
    )
    result, record = hidden(
        {"occlusion": 1, "occlusion_place": "mouth", "occluders": str(tmp_path), "occlusion_size": 0.5}
    )
    cover = 255 - result.matte.alpha.numpy()
    assert record["occluder_file"] == "ball.png"
    assert result.frames.permute(0, 2, 3, 1)[cover == 255].float().mean(0).tolist() == pytest.approx([200, 0, 0], abs=2)
    assert cover[0].sum() / 255 == pytest.approx(np.pi * (0.5 * 1.9 * 22 / 2) ** 2, rel=0.1)
    path = np.array([centroid(frame) for frame in cover])
    assert np.abs(path - FACE[:, 3:].mean(1)).max() < 3 and np.abs(np.diff(path, axis=0)).max() < 1.5
    with pytest.raises(InputError, match="pass the recipe"):
        apply(record, result.frames)


def test_a_mirror_flips_the_picture_and_swaps_left_and_right_points(backend):
    frames = texture(COUNT, SIZE)
    take = Take(frames.to(backend), np.arange(COUNT) / 25, points={"face": FACE})
    result, _ = synthesise(draw({"mirror": 1}, 0, "clip", SIZE, keyed=False), take, None)
    assert torch.equal(result.frames.cpu(), frames.flip(3))
    assert result.points["face"] == pytest.approx(FACE[:, [1, 0, 2, 4, 3]] * [-1, 1] + [SIZE[1] - 1, 0])
    assert np.mean([draw({"mirror": 0.2}, n, "clip", SIZE)["mirror"] for n in range(500)]) == pytest.approx(
        0.2, abs=0.05
    )


def test_a_transform_brings_visible_up_to_date():
    transforms = pytest.importorskip("dxm2vts.transforms")
    wanted, record = hidden(
        {"occlusion": 0.5, "occlusion_place": "mouth", "mirror": 1, "masked_time": 0.2, "dropped_frames": 0.3}
    )
    visible = torch.ones(COUNT, 5, dtype=torch.bool).index_fill_(1, torch.tensor([0]), False)
    sample = {"video": torch.zeros_like(wanted.frames), "landmarks": torch.from_numpy(FACE), "visible": visible}
    got = transforms.Distort("clean")(sample, record=record)["visible"].numpy()
    assert (got == wanted.visible["face"] & [True, False, True, True, True]).all() and 0.2 < got.mean() < 0.7
