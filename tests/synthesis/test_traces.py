"""What would give the studio away."""

import cv2
import numpy as np
import pytest
import torch

from dxm2vts import Matte, demo, segment
from dxm2vts.synthesis import apply, draw, move_masks
from tests.synthesis.helpers import difference, distorted, silhouette, texture

SIZE = (144, 180)


def test_the_rim_is_mended_alike_on_cuda_and_the_middle_is_left_alone(cuda_backend):
    frames = demo.studio_clip(3, 2, SIZE)[0]
    matte, scene, record = segment(frames, "plate"), demo.scene(0, 2, SIZE), draw("clean", 0, "clip", SIZE)
    mended, plain = (apply(record | {"version": version}, frames, matte, scene) for version in (2, 1))
    assert difference(apply(record, *(part.to(cuda_backend) for part in (frames, matte, scene))), mended).max() <= 1
    deep = cv2.erode(matte.alpha[0].numpy(), np.ones((15, 15))) == 255
    assert not difference(mended, plain)[0, :, deep].any() and difference(mended, plain).max() > 5
    assert difference(mended.float().mean(1), plain.float().mean(1)).mean() < 0.05


def test_a_rim_has_the_same_hue_from_a_blue_studio_and_from_a_green_one():
    def rim(person, backdrop, version):
        frames, alpha = demo.studio_clip(person, 1, SIZE, backdrop=backdrop)
        record = draw("clean", 0, "clip", SIZE) | {"version": version}
        picture = apply(record, frames, segment(frames, "plate"), torch.full_like(frames, 128))[0].double()
        inside = np.uint8(alpha[0] > 127)
        return (picture[1] - picture[2])[inside > cv2.erode(inside, np.ones((5, 5)))].mean().item()

    before, after = (
        np.mean([rim(n, "green", version) - rim(n, "blue", version) for n in range(4)]) for version in (1, 2)
    )
    assert before > 3 and abs(after) < 1.5


def test_wisps_at_the_side_are_not_carried_on_but_a_shoulder_is(backend):
    alpha = torch.zeros(1, *SIZE, dtype=torch.uint8)
    alpha[:, 20:, 60:120], alpha[:, 110:], alpha[:, 40:80:6, :60] = 255, 255, 200
    record, shown = silhouette({"shift_x": 0.2}, alpha, backend)
    assert shown[0, :105, :36].max() == 0 and shown[0, 135:, 24:36].min() == 1 and shown[0, 40, 60] > 0.7
    assert difference(move_masks(record, alpha.to(backend), soft=True), shown * 255).max() <= 1


def test_white_balance_changes_the_person_alone_as_the_frames_own_would(backend):
    grey = torch.full((1, 3, 16, 16), 120, dtype=torch.uint8)
    alpha = torch.zeros(1, 16, 16, dtype=torch.uint8).index_fill_(2, torch.arange(8), 255)
    parts = [part.to(backend) for part in (grey, Matte(alpha), grey)]
    warm = apply(draw({"person_temperature": 3500}, 0, "clip", (16, 16)), *parts).cpu()
    assert torch.equal(warm[..., 8:], grey[..., 8:])
    assert difference(warm, distorted({"temperature": 3500}, grey))[..., :8].max() <= 1
    red, green, blue = apply(draw({"person_tint": 0.2}, 0, "clip", (16, 16)), *parts)[0, :, 0, 0].tolist()
    assert red == blue and green / red == pytest.approx(1.2, abs=0.02)
    assert cv2.cvtColor(np.uint8([[[red, green, blue]]]), cv2.COLOR_RGB2GRAY)[0, 0] == pytest.approx(120, abs=1)


def side_by_side(person, scene, device):
    alpha = torch.zeros(1, *SIZE, dtype=torch.uint8).index_fill_(2, torch.arange(90), 255)
    parts = [
        torch.from_numpy(np.uint8(picture.round().clip(0, 255))).expand(1, 3, -1, -1) for picture in (person, scene)
    ]
    record = draw({"match_camera": 1}, 0, "clip", SIZE)
    result = (
        apply(record, parts[0].to(device), Matte(alpha).to(device), parts[1].to(device))[0, 1].cpu().double().numpy()
    )
    return result[:, :90], result[:, 90:]


@pytest.mark.parametrize("sigmas", [(5, 0), (1, 4)])
def test_the_cleaner_of_person_and_scene_gains_the_others_noise(backend, sigmas):
    pictures = (np.random.default_rng(n).normal(120, sigma, SIZE) for n, sigma in enumerate(sigmas))
    assert [half.std() for half in side_by_side(*pictures, backend)] == pytest.approx([max(sigmas)] * 2, rel=0.2)


def test_a_sharp_scene_is_softened_to_a_soft_person(backend):
    sharp = np.kron(texture(1, (48, 60))[0, 0, ::4, ::4].numpy(), np.ones((12, 12)))
    soft = cv2.GaussianBlur(sharp, (0, 0), 0.9)
    person, scene = side_by_side(soft, sharp, backend)
    assert np.abs(scene - soft[:, 90:]).mean() < 0.4 * np.abs(sharp - soft)[:, 90:].mean()
    assert np.abs(person - soft[:, :90]).mean() < 1
