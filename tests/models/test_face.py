"""`find_face` on drawn people, whose points are known, and on real ones that it was not fitted on."""

import json

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import dxm2vts
from dxm2vts import InputError, demo, find_face
from dxm2vts.models import loading
from dxm2vts.models.face import find_face_in_chunks
from dxm2vts.models.landmarks import View

SIZE = 144, 180


def filmed(seed, frames, size=SIZE):
    footage = demo.film(seed, frames, size)
    return footage.frames, torch.cat([footage.eyes, footage.mouth[:, ::2]], 1)


def errors(face, truth):
    """Of the eyes and the mouth's corners, (T, 4, 2), over the first frame's eye distance."""
    return (face.points.cpu()[:, [0, 1, 3, 4]] - truth) / (truth[0, 0] - truth[0, 1]).norm()


@pytest.fixture(scope="module")
def speaker(model):
    return filmed(3, 50)


@pytest.fixture(scope="module")
def story(speaker):
    """Nobody, a speaker, a cut to another at the side, nobody, and the first again. Absent points are NaN."""
    (clip, truth), (other, others) = speaker, filmed(4, 4)
    empty, absent = clip[:1, :, :, :1].expand(5, -1, -1, SIZE[1]), torch.full((5, 4, 2), torch.nan)
    frames = torch.cat([empty, clip[:8], other.roll(45, 3), empty, clip[8:10]])
    return (
        frames,
        torch.cat([absent, truth[:8], others + torch.tensor([45, 0]), absent, truth[8:10]]),
        find_face(frames),
    )


def test_a_turning_head_is_followed_steadily(speaker):
    clip, truth = speaker
    face = find_face(clip)
    assert (face.points.shape, face.boxes.shape, face.confidence.shape) == ((50, 5, 2), (50, 4), (50,))
    assert face.points.dtype == face.boxes.dtype == face.confidence.dtype == torch.float32
    assert ((face.confidence > 0.9) & (face.confidence <= 1)).all()
    assert ((face.points > face.boxes[:, None, :2]) & (face.points < face.boxes[:, None, 2:])).all()
    assert errors(face, truth).norm(dim=2).mean() < 0.04
    assert errors(face, truth)[:, 2:].mean(1).diff(dim=0).norm(dim=1).mean() < 0.012


def test_shaken_blurred_noisy_and_mirrored(speaker):
    random = torch.Generator().manual_seed(0)
    clip, truth = (part[:14] for part in speaker)
    shakes = torch.randint(-6, 7, (14, 2), generator=random)
    clip = torch.stack([frame.roll(shake.tolist(), (2, 1)) for frame, shake in zip(clip, shakes, strict=True)])
    clip = F.avg_pool2d(clip / 255, 3, 1, 1) + 0.04 * torch.randn(clip.shape, generator=random)
    truth = (truth + shakes[:, None])[:, [1, 0, 3, 2]] * torch.tensor([-1, 1]) + torch.tensor([SIZE[1] - 1, 0])
    assert errors(find_face(clip.clamp(0, 1).flip(3)), truth).norm(dim=2).mean() < 0.06


def test_cuts_exits_and_returns(story):
    _, truth, face = story
    absent = truth[:, 0, 0].isnan()
    assert torch.equal(face.confidence == 0, absent)
    assert face.points[absent].isnan().all() and face.boxes[absent].isnan().all()
    assert (face.points[:, [0, 1, 3, 4]] - truth)[~absent].norm(dim=2).max() < 2


def test_a_face_that_slides_out_and_back(speaker):
    clip, truth = speaker
    shifts = [*range(0, 168, 14), *range(168, -1, -14)]
    wide = F.pad(clip[:1].float(), (168, 0, 0, 0), "replicate")[0].byte()
    face = find_face(torch.stack([wide[..., 168 - shift :][..., : SIZE[1]] for shift in shifts]))
    truth = truth[:1] + torch.tensor([[[shift, 0]] for shift in shifts])
    assert errors(face, truth)[truth[..., 0].amax(1) < SIZE[1] - 10].norm(dim=2).mean() < 0.06
    assert face.points[truth[..., 0].amin(1) > SIZE[1]].isnan().all()


def test_a_stream_gives_the_same_though_it_reuses_its_memory(story):
    frames, _, whole = story
    buffer = torch.empty_like(frames[:2])
    face = find_face_in_chunks(buffer[: len(part)].copy_(part) for part in frames.tensor_split([0, *range(1, 24, 2)]))
    torch.testing.assert_close(vars(face), vars(whole), rtol=0, atol=0, equal_nan=True)


def test_a_small_face_in_a_wide_still(speaker):
    clip, truth = speaker
    still = F.pad(clip[:1].float(), (400, 60, 40, 100), "replicate")[0].byte()
    assert errors(find_face(still), truth[:1] + torch.tensor([400, 40])).norm(dim=2).mean() < 0.05


@pytest.mark.parametrize("scene", [demo.scene(0)[:1], torch.zeros(30, 3, 8, 8)], ids=["street", "black"])
def test_an_empty_scene(model, scene):
    face = find_face(scene)
    assert face.points.isnan().all() and not face.confidence.any()


def test_devices_and_a_callers_modes(speaker, backend):
    clip, truth = (part[:2] for part in speaker)
    with torch.inference_mode(), torch.autocast(backend.type):
        face = find_face(clip.to(backend))
    assert {part.device for part in vars(face).values()} == {backend}
    assert errors(face, truth).norm(dim=2).mean() < 0.04


@pytest.mark.parametrize("across", [20 + 5j, 90 - 40j, 130])
def test_a_view_puts_pixel_centres_at_whole_numbers(across):
    ramps, view = np.indices((200, 200), np.uint8)[::-1], View(100.3 + 90.8j, across)
    assert view.cut(ramps, 32).mean((1, 2)) == pytest.approx([100.3, 90.8], abs=0.55)


def test_bad_input(speaker):
    clip, _ = speaker
    with pytest.raises(InputError, match="no frames"):
        find_face(clip[:0])
    with pytest.raises(InputError, match="expected an RGB tensor"):
        find_face(clip.permute(0, 2, 3, 1))
    with pytest.raises(InputError, match="change size"):
        find_face_in_chunks([clip[:1], clip[:1, :, 1:]])


def test_without_the_model(no_model):
    loading.backbone.__wrapped__.cache_clear()
    with pytest.raises(InputError, match="the hub is off"):
        find_face(torch.zeros(3, 32, 32))


@pytest.mark.parametrize(("pattern", "target"), [("real/M0", 0.035), ("wild/wlasl_teal", 0.06)])
def test_people_left_out_of_the_fitting(model, shared_data, pattern, target):
    pytest.importorskip("av")
    misses = []
    for name, labels in json.loads((shared_data / "face_points.json").read_text()).items():
        if name.startswith(pattern):
            points = find_face(dxm2vts.read_video(shared_data / name, stop=40)).points
            for frame, truth in ((int(frame), torch.tensor(five)) for frame, five in labels.items() if int(frame) < 40):
                misses.append((points[frame] - truth).norm(dim=1).mean() / (truth[0] - truth[1]).norm())
    assert torch.stack(misses).mean() <= target
