"""A transform gives the same result inside any training step, and passes over no input in silence."""

import io
from contextlib import contextmanager

import numpy as np
import PIL.Image
import pytest
import torch
from torchvision import tv_tensors

from dxm2vts import InputError, Matte, demo
from dxm2vts.transforms import Damascene, Distort, Gain, Placement

SIZE = (40, 60)
FRAMES, ALPHA = demo.studio_clip(5, 2, SIZE)
RECIPE = {"scale": [0.8, 1.0], "gain": [0.6, 1.2], "noise": 3}


def damascene(seed=4):
    return Damascene(demo.scene(5, 2, SIZE), RECIPE, seed)


@contextmanager
def default_type(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_compiled_model_draws_anew_without_compiling_again():
    plain, inner = damascene(), damascene()
    step = torch.compile(lambda clip, matte: inner(clip, matte) * 2, backend="eager")
    clip, matte = FRAMES / 255, Matte(ALPHA)
    assert torch.equal(step(clip, matte), plain(clip, matte) * 2)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert torch.equal(step(clip, matte), plain(clip, matte) * 2)


@pytest.mark.parametrize(
    "mode", [torch.inference_mode, lambda: torch.autocast("cpu", torch.bfloat16), lambda: default_type(torch.float64)]
)
def test_a_mode_changes_neither_the_result_nor_later_training(mode):
    plain, inner, clip = damascene(), damascene(), FRAMES / 255
    with mode():
        result = inner(clip.clone(), Matte(ALPHA.clone()))
    assert torch.equal(result, plain(clip, Matte(ALPHA)))
    later, weight = inner(clip, Matte(ALPHA)), torch.ones((), requires_grad=True)
    (later * weight).sum().backward()
    assert torch.equal(later, plain(clip, Matte(ALPHA)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_a_model_and_its_batch_may_be_cast_to_a_true_precision(dtype):
    wanted = damascene()(FRAMES / 255, Matte(ALPHA))
    with default_type(dtype):
        batch = {"video": (FRAMES / 255).to(dtype), "matte": Matte(ALPHA), "times": torch.tensor([0, 0.04])}
        result = torch.nn.Sequential(damascene()).to(dtype)(batch)["video"]
        assert torch.get_default_dtype() == dtype
    assert result.dtype == dtype and (result - wanted).abs().mean() < 1 / 255


def gains(transform, count=3):
    return [transform({"video": FRAMES})["record"]["gain"] for _ in range(count)]


@pytest.mark.parametrize("seed", [9, None])
def test_a_resumed_run_does_not_draw_again_what_it_has_seen(seed):
    def started():
        torch.manual_seed(1)
        return torch.nn.Sequential(Gain((0.5, 1.5), seed))

    model, checkpoint = started(), io.BytesIO()
    seen = gains(model)
    torch.save(model.state_dict(), checkpoint)
    following, resumed = gains(model), started()
    resumed.load_state_dict(torch.load(io.BytesIO(checkpoint.getvalue())))
    drawn = gains(resumed)
    assert not model.state_dict() and not set(drawn) & set(seen)
    assert seed is None or drawn == following


def test_with_set_epoch_draws_follow_the_epoch_alone():
    running, restarted, epochs = Gain((0.5, 1.5), 9), Gain((0.5, 1.5), 9), []
    for epoch in range(3):
        running.set_epoch(epoch)
        epochs.append(gains(running))
    restarted.set_epoch(2)
    assert gains(restarted) == epochs[2] and len(np.unique(epochs)) == 9


PHOTO = PIL.Image.new("RGB", (60, 40))


@pytest.mark.parametrize(
    "given",
    [
        list(FRAMES),
        tuple(FRAMES),
        [FRAMES, FRAMES[:1]],
        [PHOTO, PHOTO],
        {"video": list(FRAMES)},
        {"video": FRAMES, "image": FRAMES[0]},
        {"pixels": FRAMES},
        FRAMES.numpy(),
        PHOTO.convert("P"),
        "clip.mp4",
        [],
    ],
)
def test_what_would_not_be_distorted_whole_is_refused(given):
    with pytest.raises(InputError, match="expected"):
        Gain(0.5)(given)


@pytest.mark.parametrize("kind", [torch.tensor, np.array])
def test_plain_landmarks_and_masks_move_with_the_picture(kind):
    clip = torch.zeros(1, 3, *SIZE, dtype=torch.uint8)
    clip[..., 11:14, 19:22] = 255
    sample = {"video": clip, "landmarks": kind([[20.0, 12.0]]), "mask": kind((clip[0, 0] // 255).tolist())}
    moved = Placement(shift_x=0.1, shift_y=0.25)(sample)
    assert type(moved["landmarks"]) is type(moved["mask"]) is type(sample["mask"])
    for spot in (moved["video"][0, 0] > 127, moved["mask"]):
        assert np.argwhere(np.asarray(spot)).mean(0)[::-1] == pytest.approx([26, 22])
    assert moved["landmarks"][0].tolist() == pytest.approx([26, 22])


def test_coordinates_that_cannot_be_moved_are_named():
    with pytest.raises(InputError, match="face_box: cannot be moved"):
        Placement(0.8)({"video": FRAMES, "face_box": torch.ones(2, 4)})
    with pytest.warns(UserWarning, match=r"gaze \(2, 2\) stays"):
        Placement(0.8)({"video": FRAMES, "gaze": torch.ones(2, 2)})


@pytest.mark.parametrize(
    ("points", "partners"),
    [
        ([[14, 10], [26, 11], [20, 17], [16, 24], [25, 25]], [1, 0, 2, 4, 3]),
        ([[20, 4], [8, 30], [15, 12], [32, 30], [25, 12], [20, 36]], [0, 3, 4, 1, 2, 5]),
    ],
    ids=["five points", "an unknown layout"],
)
def test_a_mirror_swaps_left_and_right(points, partners):
    sample = {"video": FRAMES, "face": tv_tensors.KeyPoints(points, canvas_size=SIZE)}
    result = Distort({"mirror": 1})(sample)
    assert torch.equal(result["video"], FRAMES.flip(-1))
    assert np.allclose(result["face"], [[59 - points[other][0], points[other][1]] for other in partners])
