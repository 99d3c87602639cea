import json

import numpy as np
import pytest
import torch

from dxm2vts import InputError, composite, demo, segment
from dxm2vts.masks.matte import Matte, MatteBatch
from dxm2vts.synthesis import PRESETS, SEVERITIES, Recipe, apply, apply_batch, check_record, draw
from dxm2vts.synthesis.occlusion import anchored
from tests.support.traffic import count_traffic
from tests.synthesis.helpers import difference, noise_frames

SIZE = (72, 90)
RACE = {"scale": [1, 1.2], "rotation": [-5, 5], "gain": [0.7, 1.3], "horizontal_blur": 9, "salt_and_pepper": 0.01}
EVERYTHING = {name: levels[1] for name, levels in SEVERITIES.items()} | {"match_light": 1, "reference_height": 200}
EVERYTHING |= {"match_camera": 1, "occlusion": 0.8, "occlusion_place": "anywhere", "stretch_time": 0.1}
ON_THE_DEVICE = {name: value for name, value in EVERYTHING.items() if name != "bit_rate"}
FACE = np.array([[[35, 25], [55, 25], [45, 35], [38, 45], [52, 45]]] * 6, float)


@pytest.fixture(scope="module")
def take():
    frames, alpha = demo.studio_clip(0, 6, SIZE)
    return frames, Matte(alpha), demo.scene(0, 6, SIZE)


@pytest.mark.parametrize("recipe", [*PRESETS, EVERYTHING])
def test_chunks_and_a_saved_record_give_the_same_frames(backend, take, recipe):
    frames, matte, scene = (part.to(backend) for part in take)
    record, memory = anchored(draw(recipe, 1, "clip", SIZE), FACE, np.arange(6) / 25), {}
    whole, saved = apply(record, frames, matte, scene), check_record(json.loads(json.dumps(record)))
    spans = (0, 1), (1, 4), (4, 6)
    parts = [apply(saved, frames[a:b], matte[a:b], scene[a:b], first=a, memory=memory) for a, b in spans]
    assert torch.equal(torch.cat(parts).cpu(), whole.cpu())
    assert all(torch.equal(now.cpu(), was) for now, was in ((frames, take[0]), (scene, take[2])))


@pytest.mark.parametrize("recipe", [*PRESETS, RACE, EVERYTHING])
def test_a_batch_on_cuda_matches_each_clip_on_the_cpu(cuda_backend, take, recipe):
    frames, matte, scene = take
    records = [draw(recipe, seed, "clip", SIZE) for seed in range(3)] + [draw("clean", 0, "clip", SIZE)]
    records = [anchored(record, FACE, np.arange(6) / 25) for record in records]
    scenes = [scene, scene[:1], scene.flip(0), scene]
    for compressed in (True, False):
        records = [{k: v for k, v in record.items() if compressed or k != "jpeg_quality"} for record in records]
        records = [{k: v for k, v in record.items() if k != "bit_rate"} for record in records]
        wanted = torch.stack([apply(r, frames, matte, s) for r, s in zip(records, scenes, strict=True)])
        mattes, clips = MatteBatch.stack([matte] * 4).to(cuda_backend), torch.stack([frames] * 4).to(cuda_backend)
        error = difference(apply_batch(records, clips, mattes, [s.to(cuda_backend) for s in scenes]), wanted)
        # One level more or less can tip a coefficient of a compressed block over.
        assert error.mean() < 0.5 and (error > 2).double().mean() <= (0.03 if compressed else 0)


@pytest.mark.parametrize(("recipe", "launches"), [("clean", 1), (RACE, 5)])
def test_a_batch_takes_a_few_launches_and_never_waits(cuda_backend, take, recipe, launches):
    frames, matte, scene = (part.to(cuda_backend) for part in take)
    records = [draw(recipe, seed, "clip", SIZE) for seed in range(8)]
    clips, mattes = torch.stack([frames] * 8), MatteBatch.stack([matte] * 8)
    with count_traffic() as traffic:
        apply_batch(records, clips, mattes, [scene] * 8)
    assert len(traffic.launches) == launches and not traffic.syncs


def test_a_batch_on_many_threads_equals_its_clips_on_one(take, monkeypatch):
    frames, matte, scene = take
    records = [draw(EVERYTHING, seed, "clip", SIZE) for seed in range(3)]
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    wanted = torch.stack([apply(record, frames, matte, scene) for record in records])
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    result = apply_batch(records, torch.stack([frames] * 3), MatteBatch.stack([matte] * 3), [scene] * 3)
    assert torch.equal(result, wanted)


def test_no_distortion_waits_for_the_gpu(cuda_backend, take):
    frames, matte, scene = (part.to(cuda_backend) for part in take)
    with count_traffic() as traffic:
        apply(draw(ON_THE_DEVICE, 0, "clip", SIZE), frames, matte, scene)
        apply(draw(ON_THE_DEVICE, 0, "clip", SIZE), frames / 255)
    assert not traffic.syncs


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (7, 2), (17, 65)])
def test_tiny_and_odd_frames_agree_on_every_device(backend, size):
    frames, recipe = noise_frames(2, 3, size), {k: v for k, v in ON_THE_DEVICE.items() if k != "jpeg_quality"}
    record, matte = draw(recipe | {"reference_height": 16}, 0, "clip", size), Matte(frames[:, 0].contiguous())
    result = apply(record, frames.to(backend), matte.to(backend), frames.flip(0).to(backend))
    assert difference(result, apply(record, frames, matte, frames.flip(0))).max() <= 2
    grey, record = frames[:, :1].to(backend), record | {"jpeg_quality": 100}
    assert difference(apply(record, grey), apply(record, grey / 255) * 255).max() <= 4


def test_composite_is_the_weighted_mean(backend):
    frames, scene, alpha = noise_frames(seed=1), noise_frames(seed=2), noise_frames(seed=3)[:, 0]
    wanted = torch.lerp(scene.double(), frames.double(), alpha[:, None].double() / 255)
    matte, strided = Matte(alpha).to(backend), frames.contiguous(memory_format=torch.channels_last).to(backend)
    assert difference(composite(strided, matte, scene), wanted).max() <= 1
    assert difference(composite(strided[1], matte[1], scene[1]), wanted[1]).max() <= 1
    floats = composite((strided / 255).half(), matte, scene / 255)
    assert floats.dtype == torch.half and difference(floats * 255, wanted).max() <= 1.2


def test_composite_refuses_the_matte_of_another_clip(take):
    frames, _, scene = take
    with pytest.raises(InputError, match="matte"):
        composite(demo.studio_clip(5, 6, SIZE)[0], segment(frames), scene)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f, m, s: (f.permute(0, 2, 3, 1), m, s), r"\(T, C, H, W\) with 1 or 3 channels, got \(6, 72, 90, 3\)"),
        (lambda f, m, s: (f.numpy(), m, s), "expected a tensor"),
        (lambda f, m, s: (f.int(), m, s), "uint8, or float"),
        (lambda f, m, s: (f, m[:2], s), r"matte: expected .*\(6, 72, 90\)"),
        (lambda f, m, s: (f, m, s[:2]), r"background: expected \(6 or 1, 3, 72, 90\)"),
        (lambda f, m, s: (f, m, None), "together"),
        (lambda f, m, s: (f[..., 1:], None, None), "drawn for frames of"),
    ],
)
def test_wrong_inputs_are_told_what_was_expected(take, change, message):
    with pytest.raises(InputError, match=message):
        apply(draw("paper", 0, "clip", SIZE), *change(*take))


def test_a_record_of_version_1_keeps_its_frames():
    record = {"version": 1, "size": [24, 32], "aspect": 1.0, "noise_seed": 7, "scale": 0.9, "rotation": 4.0}
    record |= {"lowered": 0.07, "shake": 1.0, "flicker": 0.2, "horizontal_blur": 3.0, "noise": 20.0}
    y, x = np.indices((24, 32))
    frames = torch.from_numpy(np.uint8([x * 8, y * 10, x * y // 3]))[None]
    result = apply(check_record(record), frames, Matte(frames[:, 1].contiguous()), 255 - frames, first=3)
    pinned = [221, 118, 143, 155, 60, 109, 172, 164, 126, 133, 144, 146, 234, 220, 131, 120, 110, 109]
    assert result[0, :, 4::8, 5::16].flatten().tolist() == pytest.approx(pinned, abs=2)


@pytest.mark.parametrize("recipe", [{"gamma": 1.3, "gain": 0.9}, {"defocus": 5}, {"rotation": 4, "side_light": 0.3}])
def test_a_large_still_that_threads_share_equals_the_same_frame_in_a_clip(recipe):
    clip = torch.randint(0, 256, (2, 3, 720, 960), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    record = draw(Recipe.load(recipe), 0, "still", (720, 960), keyed=False)
    assert torch.equal(apply(record, clip[:1]), apply(record, clip)[:1])
