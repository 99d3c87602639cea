"""The keyer's kernels, against their formulas in plain torch."""

import re

import pytest
import torch
import torch.nn.functional as F

from dxm2vts.backend.cpu import serial
from dxm2vts.ops.blocks import Maps, block_rows
from dxm2vts.ops.grid import Grid
from dxm2vts.ops.steady import steady
from dxm2vts.ops.thumbnails import thumbnails

GRIDS = [Grid(0, 0, 8, 8, 2), Grid(1, 3, 29, 41, 3), Grid(2, 0, 32, 48, 4), Grid(0, 5, 23, 40, 7), Grid(0, 0, 3, 50, 5)]


def random_frames(grid):
    random = torch.Generator().manual_seed(0)
    frames = torch.randint(0, 256, (2, 3, grid.top + grid.height + 1, grid.left + grid.width), generator=random).byte()
    return frames, frames[..., grid.top : -1, grid.left :].float(), random


@pytest.mark.parametrize("grid", GRIDS)
def test_thumbnails_are_the_cells_means(backend, grid):
    frames, picture, _ = random_frames(grid)
    green = picture[:, 1:2]
    detail = green.diff(dim=2, append=green[:, :, -1:]).abs() + green.diff(dim=3, append=green[..., -1:]).abs()
    means = F.avg_pool2d(torch.cat([picture, detail], 1), grid.cell, ceil_mode=True)
    expected = F.pad(means, (0, grid.shape[1] - means.shape[3], 0, grid.shape[0] - means.shape[2]), "replicate")
    assert torch.allclose(thumbnails(frames.to(backend), grid).cpu(), expected, atol=1e-3)


@pytest.mark.parametrize("grid", GRIDS)
def test_a_row_holds_its_blocks_pixels_and_surroundings(backend, grid):
    frames, picture, random = random_frames(grid)
    pairs, blocks = [side // 2 for side in grid.shape], [side * grid.cell // 4 for side in grid.shape]
    shapes = (2, 3, 3), (*pairs, 3), (2, *pairs, 16), (2, *blocks)
    maps = Maps(
        *(scale * torch.rand(shape, generator=random) for scale, shape in zip((1, 255, 1, 1), shapes, strict=True))
    )

    def at_blocks(values):
        return F.interpolate(values.permute(0, 3, 1, 2), blocks, mode="bilinear").flatten(2).mT

    whole = F.pad(picture, (2, 4 * blocks[1] - grid.width + 2, 2, 4 * blocks[0] - grid.height + 2), "replicate")
    windows = F.unfold(whole, 8, stride=4).mT.unflatten(2, (3, 64))
    pixels = (maps.axes[:, None] @ windows - at_blocks(maps.plate[None])[..., None]).flatten(2)
    contrast = (pixels.square().sum(2, keepdim=True) / 64).sqrt() + 3
    around = F.unfold(F.pad(maps.alpha[:, None], (1, 1, 1, 1), "replicate"), 3).mT
    parts = pixels / contrast, at_blocks(maps.context), around, contrast.log() - 3, 0 * contrast + grid.cell / 4 - 1
    expected = F.pad(torch.cat(parts, 2).flatten(0, 1), (0, 5))
    places = torch.ones(2, *blocks).nonzero()
    found = block_rows(frames.to(backend), grid, Maps(*(part.to(backend) for part in maps)), places.to(backend))
    assert torch.allclose(found.cpu(), expected, atol=1e-4)


@pytest.mark.parametrize("shape", [(2, 3, 3), (11, 7, 9), (9, 70, 61)])
def test_steadying_equals_its_formula(backend, shape):
    alpha = torch.randint(-40, 41, shape, generator=torch.Generator().manual_seed(0))
    alpha = (alpha + torch.linspace(0, 255, shape[2])).clamp(0, 255).byte()
    expected = alpha.double()
    for t in range(1, len(alpha) - 1):
        back, ahead = alpha[t - 1].double() - alpha[t], alpha[t + 1].double() - alpha[t]
        trust = (1 - torch.maximum(back**2, ahead**2) / 64**2).clamp(min=0) * (alpha[t] % 255 != 0)
        expected[t] += trust * (back + ahead) / 3
    found = alpha.to(backend, copy=True)
    steady(found)
    assert (found.cpu() - expected).abs().max() < 0.6


def test_serial_holds_every_library_of_torch_to_this_thread_and_lets_go():
    def limits():
        return set(re.findall(r"(?:omp|mkl)_get_max_threads\(\) : (\d+)", torch.__config__.parallel_info()))

    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        with serial():
            assert limits() == {"1"}
        assert limits() == {"3"}
    finally:
        torch.set_num_threads(before)
