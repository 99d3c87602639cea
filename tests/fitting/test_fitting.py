"""The script that fits the shipped weights, at a tiny size."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from dxm2vts.models.loading import WEIGHTS
from dxm2vts.ops.blocks import AT_CONTEXT, AT_SCALES, block_rows
from dxm2vts.ops.grid import Grid
from dxm2vts.segmentation.plate.refining import maps_of
from fitting.training import surroundings

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("cell", [2, 3, 4, 7])
def test_the_refiner_is_fitted_on_what_the_keyer_gives_it(cell):
    random = torch.Generator().manual_seed(cell)
    alpha, context = torch.rand(1, 1, 8, 12, generator=random), torch.randn(1, 16, 4, 6, generator=random)
    grid, maps = (
        Grid(0, 0, 8 * cell, 12 * cell, cell),
        maps_of(alpha, context, torch.eye(3)[None], context[:, :4], cell),
    )
    places = torch.ones(maps.alpha.shape).nonzero()
    rows = block_rows(torch.zeros(1, 3, *grid[2:4], dtype=torch.uint8), grid, maps, places)
    assert torch.allclose(
        surroundings(alpha, context, places[None, :, 1:], cell)[0], rows[:, AT_CONTEXT:AT_SCALES], atol=1e-5
    )


def test_a_clip_becomes_cutouts_and_they_become_weights(model, tmp_path):
    from dxm2vts.demo.files import write_studio_clip

    write_studio_clip(tmp_path / "clip.mp4", 0, 2, (144, 180))
    for command in (
        ["fitting.cutouts", tmp_path / "clip.mp4", "0", "1", "-o", tmp_path / "people"],
        ["fitting", tmp_path / "people", "--leave-out", "clip_1", "--effort", "0.0001", "-o", tmp_path / "weights"],
    ):
        subprocess.run([sys.executable, "-m", *command], cwd=ROOT, check=True)
    for shipped in set(WEIGHTS.iterdir()) - {WEIGHTS / "face.safetensors"}:  # `fitting.faces` makes that.
        fitted = load_file(tmp_path / "weights" / shipped.name)
        assert {name: value.shape for name, value in load_file(shipped).items()} == {
            n: v.shape for n, v in fitted.items()
        }
        assert all(value.isfinite().all() for value in fitted.values())
