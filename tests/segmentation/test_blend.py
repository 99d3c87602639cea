"""Compositing, against the formula in plain torch."""

import pytest
import torch

from dxm2vts.masks.backdrop import Backdrop
from dxm2vts.ops.blend import blend


def noise(*shape, seed=0):
    return torch.randint(0, 256, shape, generator=torch.Generator().manual_seed(seed), dtype=torch.uint8)


def mixed_alpha(*shape):
    return (noise(*shape, seed=1).int() * 2 - 128).clamp(0, 255).byte()


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (5, 8), (13, 37), (16, 64)])
@pytest.mark.parametrize("backgrounds", [0, 1, 3])
def test_without_a_backdrop_it_is_a_plain_mix(backend, size, backgrounds):
    frames, alpha, behind = noise(3, 3, *size), mixed_alpha(3, *size), noise(backgrounds or 1, 3, *size, seed=2)
    share = alpha[:, None] / 255
    expected = frames * share + (1 - share) * (behind if backgrounds else 0)
    found = blend(frames.to(backend), alpha.to(backend), None, behind.to(backend) if backgrounds else None)
    assert (found.cpu() - expected).abs().max() <= 0.501


def test_a_known_backdrop_is_taken_out(backend):
    plates = torch.tensor([[40, 90, 200], [30, 200, 60]], dtype=torch.uint8)[..., None, None].repeat(1, 1, 4, 4)
    backdrop = Backdrop(
        plates, torch.tensor([0, 0, 1], dtype=torch.int32), torch.tensor([[1.0], [0.5], [1.0]]).repeat(1, 3)
    )
    person, alpha, behind = noise(3, 1, 20, 30), mixed_alpha(3, 20, 30), noise(1, 3, 20, 30, seed=2)
    share, wall = alpha[:, None] / 255, plates[backdrop.scene, :, :1, :1] * backdrop.gain[..., None, None]
    frames = (person * share + (1 - share) * wall).round().byte()
    found = blend(frames.to(backend), alpha.to(backend), backdrop.to(backend), behind.to(backend))
    assert (found.cpu() - (person * share + (1 - share) * behind)).abs().max() <= 1.5


def test_cuda_agrees_with_the_cpu(cuda_backend):
    backdrop = Backdrop(noise(2, 3, 5, 7), torch.tensor([0, 1], dtype=torch.int32), torch.full((2, 3), 1.25))
    inputs = noise(2, 3, 33, 71), mixed_alpha(2, 33, 71), backdrop, noise(2, 3, 33, 71, seed=2)
    found = blend(*(value.to(cuda_backend) for value in inputs))
    assert (found.cpu().int() - blend(*inputs)).abs().max() <= 1
