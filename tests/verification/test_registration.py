import cv2
import numpy as np
import pytest
import torch

import dxm2vts
from dxm2vts.demo import film, scene
from dxm2vts.verification import poses
from dxm2vts.verification.face_search import robust_correlation
from dxm2vts.verification.methods import fractal

ndimage = pytest.importorskip("scipy.ndimage")
Registration = pytest.importorskip("dxm2vts.verification.registration").Registration


def test_eyes_land_on_their_places(backend):
    eyes, picture = torch.tensor([[[130.0, 90], [190, 110]]]), np.zeros((240, 320), np.uint8)
    for x, y in eyes[0].int().tolist():
        cv2.circle(picture, (x, y), 4, 255, -1)
    pictures = torch.from_numpy(picture).expand(1, 3, -1, -1).to(backend)
    face = poses.cut_faces(pictures, poses.from_eyes(eyes, (240, 320)).to(backend))[0, 0].cpu().numpy()
    found = ndimage.center_of_mass(face, ndimage.label(face)[0], [1, 2])
    assert np.allclose(sorted(place[::-1] for place in found), 92 * np.array(poses.EYES) + (45.5, 55.5), atol=0.15)


@pytest.mark.parametrize("likeness", [robust_correlation, fractal.fractal_likeness])
def test_faces_are_found_anywhere_in_a_scene(likeness, backend):
    size = (128, 160)
    training = torch.cat([film(person, 1, size).frames for person in range(16)])
    registration = Registration([training.to(backend)])
    pictures, eyes = [], []
    for person, shift in enumerate(range(-40, 40, 10), 50):
        still = film(person, 1, size)
        moved, alpha = still.person.roll(shift, -1), still.alpha.roll(shift, -1) / 255
        pictures.append((moved + (1 - alpha) * scene(person, 1, size)).clamp(0, 255).byte())
        eyes.append(still.eyes[0].mean(dim=0) + torch.tensor([shift, 0]))
    found = registration(torch.cat(pictures).to(backend), likeness).cpu()
    misses = (found @ torch.tensor([0, poses.EYES[0][1], 1]) * 128 + torch.tensor([79.5, 63.5])) - torch.stack(eyes)
    assert misses.norm(dim=1).sort().values[-2] < 3  # Of a face 40 pixels wide; one may be lost in the clutter.


def test_real_faces_are_found_below_any_hair(shared_data):
    """The middle between the eyes in each clip's first frame, in shares of the height; model-labelled."""
    eyes = {
        "s01_bbaf2n": (0.55, 0.55),
        "s02_id2_vcd_swwp2s": (0.62, 0.54),
        "s23_lrwp9a": (0.66, 0.55),
        "s25_bbwx8n": (0.6, 0.47),
    }
    frames = torch.cat([dxm2vts.read_video(shared_data / "real" / f"{name}.mpg", stop=1) for name in eyes])
    found = Registration([frames])(frames) @ torch.tensor([0, poses.EYES[0][1], 1]) + torch.tensor([0.625, 0.5])
    assert (found - torch.tensor(list(eyes.values()))).norm(dim=1).max() < 0.04


def test_faces_that_the_detector_misses_are_placed_by_their_outline():
    pictures = np.full((4, 120, 160, 3), (40, 70, 180), np.uint8)
    centres = [(60, 55), (80, 60), (95, 50), (70, 65)]
    for picture, (x, y) in zip(pictures, centres, strict=True):
        cv2.ellipse(picture, (x, y), (24, 32), 0, 0, 360, (200, 150, 120), -1)
        cv2.line(picture, (x - 12, y - 14), (x + 12, y + 14), (20, 20, 20), 3)
    pictures = torch.from_numpy(pictures).permute(0, 3, 1, 2)
    found = Registration([pictures])(pictures)[:, :, 2] * 120 + torch.tensor([80, 60])
    assert (found - torch.tensor(centres)).norm(dim=1).max() < 3
