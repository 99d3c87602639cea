import json

import PIL.Image
import pytest
import torch
from torch.utils.data import default_collate
from torchvision import tv_tensors
from torchvision.ops import masks_to_boxes
from torchvision.transforms import v2

from dxm2vts import InputError, composite, demo, segment, transforms
from dxm2vts.masks.matte import Matte, MatteBatch
from dxm2vts.synthesis import draw
from dxm2vts.transforms import Damascene, Distort
from tests.support.traffic import count_traffic
from tests.synthesis.helpers import centroid, difference, distorted

SIZE = (72, 90)
FRAMES, ALPHA = demo.studio_clip(0, 4, SIZE)
MATTE, SCENE = Matte(ALPHA), demo.scene(0, 4, SIZE)
BLACK = torch.zeros(3, *SIZE, dtype=torch.uint8)


def spot(count=1):
    """A white person, in a sample with every kind of label."""
    mask = torch.zeros(count, *SIZE, dtype=torch.uint8)
    mask[:, 24:40, 30:50] = 1
    return {
        "video": torch.full((count, 3, *SIZE), 255, dtype=torch.uint8),
        "matte": Matte(mask * 255),
        "points": tv_tensors.KeyPoints([[[39.5, 31.5]]] * count, canvas_size=SIZE),
        "boxes": tv_tensors.BoundingBoxes([[30, 24, 20, 16]] * count, format="XYWH", canvas_size=SIZE),
        "mask": tv_tensors.Mask(mask),
        "label": 7,
    }


def assert_labels_fit(sample, clip=...):
    shown = sample["video"][clip][:, 0].cpu()
    points, mask = sample["points"][clip].cpu(), sample["mask"][clip].cpu()
    assert max(abs(centroid(frame) - point.numpy()).max() for frame, point in zip(shown, points, strict=True)) < 0.25
    assert (
        difference(
            v2.functional.convert_bounding_box_format(
                sample["boxes"][clip].as_subclass(torch.Tensor).cpu(), "XYWH", "XYXY"
            ),
            masks_to_boxes(mask) + torch.tensor([0, 0, 1, 1]),
        ).max()
        <= 1
    )
    assert difference(sample["matte"].alpha[clip], shown).mean() < 0.5


def test_the_default_only_replaces_the_background(backend):
    result = Damascene([SCENE])(FRAMES.to(backend), MATTE.to(backend))
    assert result.device.type == backend.type and difference(result, composite(FRAMES, MATTE, SCENE)).max() <= 1


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.float64])
def test_images_clips_and_batches_come_back_alike(backend, dtype):
    clip = (FRAMES if dtype == torch.uint8 else (FRAMES / 255).to(dtype)).to(backend)
    matte, transform = MATTE.to(backend), Damascene(SCENE, "handheld")
    for frames, mattes in ((clip[0], matte[0]), (clip, matte), (torch.stack([clip, clip]), [matte, matte])):
        result = transform(frames, mattes)
        assert (result.shape, result.dtype, result.device) == (frames.shape, dtype, frames.device)
        assert result.cpu().float().max() > 0.5 and result.is_contiguous()


def test_a_clip_has_one_draw_and_a_batch_has_several():
    grey, gain = torch.full((5, 3, 8, 8), 0.4), transforms.Gain((0.5, 2))
    assert len(gain(grey).unique()) == len(gain(tv_tensors.Video(grey)).unique()) == 1
    assert len(gain(tv_tensors.Image(grey)).unique()) == len(gain(torch.stack([grey] * 5)).unique()) == 5
    assert len(gain({"image": grey})["image"].unique()) == 5


def test_a_collated_batch_waits_for_the_gpu_only_to_check_its_mattes(cuda_backend):
    batch = default_collate([spot(2)] * 3)
    batch = {"video": batch["video"].to(cuda_backend), "matte": batch["matte"].to(cuda_backend)}
    transform = Damascene(SCENE, "vehicle")
    with count_traffic() as traffic:
        result = transform(batch)
    assert len(traffic.syncs) == 1 and isinstance(result["matte"], MatteBatch) and len(result["record"]) == 3


def test_a_logged_record_replays():
    transform = Damascene([SCENE, BLACK], "atm")
    result = transform({"video": FRAMES, "matte": MATTE})
    assert torch.equal(transform(FRAMES, MATTE, record=json.loads(json.dumps(result["record"]))), result["video"])
    record = transform.draw(FRAMES)
    assert torch.equal(transform(FRAMES, matte=MATTE, record=record), transform(FRAMES, MATTE, record=record))


def test_samples_with_different_keys_drawn_still_collate():
    transform = Damascene(SCENE, "paper", seed=0)
    samples = [transform({"video": FRAMES, "matte": MATTE}) for _ in range(6)]
    assert default_collate(samples)["record"] == [sample["record"] for sample in samples]


@pytest.mark.parametrize(
    "recipe", [{"scale": 0.5}, {"scale": 1.7, "shift_x": 0.1}, {"pan": 20, "sweep_time": 0.2, "shutter": 0}]
)
def test_labels_follow(backend, recipe):
    sample = {key: item.to(backend) if key != "label" else item for key, item in spot(3).items()}
    result = Damascene(BLACK, recipe)(sample)
    assert_labels_fit(result)
    assert result["label"] == 7 and all(type(result[key]) is type(sample[key]) for key in sample)


def test_labels_follow_their_own_clip_in_a_batch():
    samples = [spot(2)] * 3
    batch = {key: default_collate([sample[key] for sample in samples]) for key in ("video", "matte")}
    listed = batch | {key: [sample[key] for sample in samples] for key in ("points", "boxes", "mask")}
    transform = Damascene(BLACK, {"scale": [0.6, 1.5], "shift_x": [-0.1, 0.1]})
    result = transform(listed)
    for clip in range(3):
        assert_labels_fit(result, clip)
    stacked = transform(
        batch | {"points": tv_tensors.KeyPoints(torch.stack(listed["points"]), canvas_size=SIZE)},
        record=result["record"],
    )
    assert torch.equal(stacked["points"], torch.stack(result["points"]))


def test_labels_outside_the_picture_keep_their_coordinates():
    result = Damascene(BLACK, {"shift_x": 1})(spot())
    assert result["points"].tolist() == [[[129.5, 31.5]]] and result["boxes"].tolist() == [[120, 24, 20, 16]]


def test_a_rotated_box_turns():
    box = tv_tensors.BoundingBoxes([[45.0, 36, 20, 10, 5]], format="CXCYWHR", canvas_size=SIZE)
    assert transforms.Placement(2, 30)(FRAMES[0], box)[1][0].tolist() == pytest.approx([45, 36, 40, 20, 35], abs=1e-3)


def test_a_moving_camera_asks_for_labels_of_every_frame():
    with pytest.raises(InputError, match="each of their 4 frames"):
        transforms.CameraMotion(pan=20)(FRAMES, tv_tensors.KeyPoints([[5.0, 5.0]] * 68, canvas_size=SIZE))


def test_it_composes_with_torchvision():
    steps = v2.Compose([Damascene(SCENE, "webcam"), v2.CenterCrop(32), v2.ToDtype(torch.float32, scale=True)])
    result = steps({"video": tv_tensors.Video(FRAMES), "matte": MATTE})["video"]
    assert isinstance(result, tv_tensors.Video) and result.shape == (4, 3, 32, 32)
    assert transforms.Gain(2)(PIL.Image.new("RGB", (5, 4), (10, 20, 30))).getpixel((0, 0)) == (20, 40, 60)


def test_without_a_matte_it_segments():
    frames = demo.studio_clip(0, 3, (144, 180))[0]
    assert torch.equal(Damascene(BLACK)(frames), composite(frames, segment(frames), BLACK))


def test_a_doubtful_matte_is_refused_unless_accepted(backend):
    doubtful = Matte(MATTE.alpha, torch.full((len(MATTE),), 0.2), torch.full((len(MATTE),), 4, dtype=torch.uint8))
    frames, transform = FRAMES.to(backend), Damascene(BLACK)
    wanted = transform(frames, MATTE.to(backend))
    with pytest.raises(InputError, match=r"clip 1 of the batch: .*doubtful.*hard to tell"):
        transform(torch.stack([frames] * 2), [MATTE.to(backend), doubtful.to(backend)])
    assert torch.equal(Damascene(BLACK, min_confidence=0)(frames, doubtful.to(backend)), wanted)


def test_a_clip_that_cannot_be_keyed_is_refused():
    with pytest.raises(InputError, match="no plain backdrop"):
        Damascene(BLACK)(demo.scene(3, 3, (144, 180)))


@pytest.mark.parametrize(
    ("transform", "recipe"),
    [
        (transforms.HorizontalBlur(5), {"horizontal_blur": 5}),
        (transforms.VerticalBlur(5), {"vertical_blur": 5}),
        (transforms.ZoomBlur(0.1), {"zoom_blur": 0.1}),
        (transforms.AffineBlur({"rotation": 5}), {"affine_blur": {"rotation": 5}}),
        (transforms.Defocus(5), {"defocus": 5}),
        (transforms.SaltAndPepper(0.1), {"salt_and_pepper": 0.1}),
        (transforms.SensorNoise(5), {"noise": 5}),
        (transforms.Gain((0.5, 0.6)), {"gain": [0.5, 0.6]}),
        (transforms.Gamma(2), {"gamma": 2}),
        (transforms.ColourTemperature(4000), {"temperature": 4000}),
        (transforms.SideLight(0.5), {"side_light": 0.5}),
        (transforms.Flicker(0.5, 3), {"flicker": 0.5, "flicker_rate": 3}),
        (transforms.LowResolution(0.5), {"resolution": 0.5}),
        (transforms.Compression(20), {"jpeg_quality": 20}),
        (transforms.Placement(0.8, 5), {"scale": 0.8, "rotation": 5}),
        (transforms.CameraMotion(shake=2), {"shake": 2}),
    ],
)
def test_each_distortion_is_its_recipe_key(transform, recipe):
    seeded = Distort(transform.recipe)(FRAMES, record=draw(transform.recipe, 0, "clip", SIZE, keyed=False))
    assert isinstance(transform, v2.Transform) and torch.equal(seeded, distorted(recipe, FRAMES))
    assert not torch.equal(transform(FRAMES), FRAMES)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ((FRAMES.permute(0, 2, 3, 1), MATTE), r"\(T, C, H, W\).* with 3 channels"),
        ((FRAMES.numpy(), MATTE), "expected a tensor"),
        ((FRAMES.long(), MATTE), "uint8, or float"),
        ((FRAMES.float(), MATTE), "floats from 0 to 1"),
        ((FRAMES / 0, MATTE), "floats from 0 to 1"),
        ((FRAMES, MATTE[:3]), r"matte: expected .*\(4, 72, 90\)"),
        ((FRAMES, ALPHA), r"Matte\(alpha\)"),
        (({"video": FRAMES, "matte": ALPHA},), r"Matte\(alpha\)"),
        (({"pixels": FRAMES},), "keys video, clip"),
        (({"video": FRAMES, "matte": MATTE, "times": [0, 1]},), "times: expected"),
        (({"video": FRAMES, "matte": MATTE, "aspect": 0},), "aspect: expected"),
    ],
)
def test_wrong_inputs_are_told_what_was_expected(inputs, message):
    with pytest.raises(InputError, match=message):
        Damascene(SCENE)(*inputs)


def test_what_belongs_to_another_clip_or_transform_is_refused():
    with pytest.raises(InputError, match="matte: expected"):
        transforms.Placement(2)(FRAMES, MATTE[:2])
    with pytest.raises(InputError, match="names no background"):
        Damascene(SCENE)(FRAMES, MATTE, record=transforms.Gain(2).draw(FRAMES))


def test_a_matte_on_another_device_is_refused(cuda_backend):
    with pytest.raises(InputError, match=r"matte\.to"):
        Damascene(SCENE)(FRAMES.to(cuda_backend), MATTE)


@pytest.mark.parametrize("floats", [False, True])
def test_a_clip_that_changed_since_it_was_keyed_is_refused(backend, floats):
    clip = demo.studio_clip(0, 2, (144, 180))[0]
    matte, clip = segment(clip).to(backend), (clip / 255 if floats else clip).to(backend)
    used = Damascene(SCENE)
    assert used(clip, matte).shape == clip.shape
    with pytest.raises(InputError, match="before any flip"):
        v2.Compose([v2.RandomHorizontalFlip(1), used])({"video": clip, "matte": matte})
    with pytest.raises(InputError, match="different video"):
        Damascene(SCENE)(torch.stack([clip, clip.roll(9, -1)]), [matte, matte])


def test_composite_gives_back_the_kind_of_tensor():
    result = composite(tv_tensors.Video(FRAMES), MATTE, BLACK)
    assert type(result) is tv_tensors.Video
    assert torch.equal(result, composite(FRAMES, MATTE, BLACK))


@pytest.mark.parametrize("clip", [FRAMES, FRAMES[0], FRAMES[::2, :, 1:, 3:]])
@pytest.mark.parametrize(
    ("kind", "amount"),
    [(transforms.Gain, (0.5, 2)), (transforms.Gamma, (0.5, 2)), (transforms.ColourTemperature, (3000, 9000))],
)
def test_a_bare_clip_is_graded_as_in_a_sample(kind, amount, clip):
    bare, in_sample = kind(amount, seed=1), kind(amount, seed=1)
    for _ in range(2):
        assert torch.equal(bare(clip), in_sample({"video": clip})["video"])
