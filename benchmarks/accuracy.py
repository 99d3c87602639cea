"""How right the mattes are: `python -m benchmarks.accuracy [CUTOUTS]` keys filmed people whose true alpha is known."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

import dxm2vts
from dxm2vts.masks.doubt import TRUSTED
from dxm2vts.masks.methods import METHODS
from fitting.footage import backdrops, people
from fitting.footage.brushes import Size, resized, rgb, warped
from fitting.footage.camera import Camera, recorded

# None is dyed like the person's clothes.
STUDIOS = {
    "screens": {"blue": (0.2, 0.3, 0.7), "green": (0.25, 0.7, 0.25), "dark green": (0.15, 0.27, 0.2)},
    "walls": {"white": (0.95,) * 3, "grey": (0.5,) * 3, "black": (0.07,) * 3, "tan": (0.8, 0.6, 0.45), "dyed": None},
}
CLEAN, GROSS = 0.001, 0.005  # the largest wrong patch, as a share of the frame
GREY = 128


@dataclass(frozen=True)
class Score:
    patch: float
    confidence: float
    mad: float
    flicker: float
    fringe: float


def film(
    cutout: people.Cutout, colour: Sequence[float] | None, size: Size, frames: int, seed: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """A person who sways before an uneven backdrop, through a codec; and the truth, as premultiplied RGBA."""
    rng, (height, width) = np.random.default_rng(seed), size
    scale = rng.uniform(0.85, 1) * height / cutout.layer.shape[1]
    layer = resized(cutout.layer, tuple(round(side * scale) for side in cutout.layer.shape[1:])) / np.float32(255)
    chest = layer[:, layer.shape[1] * 5 // 6 :]
    paper = rgb(colour or 1.15 * np.median(chest[:3, chest[people.ALPHA] > 0.9], axis=1) + 0.03)
    backdrop, camera = backdrops.plain(rng, size, paper), replace(Camera.draw(rng), noise=0.008)
    sway, pictures, truths = rng.choice([0.01, 0.01, 0.1]) * width, [], []
    for phase in rng.uniform(0, 6) + 0.25 * np.arange(frames):
        shift = (width - layer.shape[2]) / 2 + sway * np.sin(phase), 1.02 * height - layer.shape[1]
        picture, truth = camera.shoot(rng, warped(layer, np.column_stack([np.eye(2), shift]), size), backdrop, 1)
        pictures.append(picture)
        truths.append(truth[:4])
    return torch.from_numpy(np.stack(recorded(rng, pictures))).permute(0, 3, 1, 2), 255 * torch.tensor(np.stack(truths))


def score(clip: Tensor, truth: Tensor, method: str) -> Score:
    matte, alpha = dxm2vts.segment(clip, method), truth[:, 3]
    error = (matte.alpha - alpha) / 255
    side = 2 * max(2, round(0.005 * clip.shape[2])) + 1
    outline = (torch.max_pool2d(alpha, side, 1, side // 2) > 25) & (torch.max_pool2d(-alpha, side, 1, side // 2) > -230)
    wrong = (((matte.alpha > 127) != (alpha > 127)) & ~outline).byte().numpy()
    patch = max(cv2.connectedComponentsWithStats(frame)[2][1:, cv2.CC_STAT_AREA].max(initial=0) for frame in wrong)
    over_grey = dxm2vts.composite(clip, matte, torch.full_like(clip[0], GREY))
    fringe = (over_grey - truth[:, :3] - GREY * (1 - truth[:, 3:] / 255)).abs().mean(1)[outline].mean()
    flicker = error.diff(dim=0).square().mean((1, 2)).sqrt().mean()
    return Score(
        patch / wrong[0].size, matte.confidence, 1e3 * float(error.abs().mean()), 1e2 * float(flicker), float(fringe)
    )


def scores(
    cutouts: Sequence[people.Cutout], kind: str, method: str, size: Size, frames: int, seed: int
) -> Iterator[Score]:
    for person, cutout in enumerate(cutouts):
        for studio, colour in enumerate(STUDIOS[kind].values()):
            yield score(*film(cutout, colour, size, frames, [seed, person, studio]), method)


def summary(found: Sequence[Score]) -> dict[str, float]:
    return {
        "clips": len(found),
        "clean": sum(clip.patch <= CLEAN for clip in found),
        "misled": sum(clip.patch > GROSS and clip.confidence >= TRUSTED for clip in found),
        "refused": sum(clip.confidence < TRUSTED for clip in found),
        **{
            name: round(float(np.mean([getattr(clip, name) for clip in found])), 2)
            for name in ("mad", "flicker", "fringe")
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cutouts", type=Path, nargs="?", help="a folder of RGBA portraits; by default, eight drawn people"
    )
    parser.add_argument("--method", choices=METHODS, default="auto")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.cutouts is None:
        cutouts = [people.drawn_cutout(seed) for seed in range(100, 108)]
    else:
        cutouts = [people.read_cutout(path) for path in people.cutout_files(arguments.cutouts)]
    for kind in STUDIOS:
        figures = summary(list(scores(cutouts, kind, arguments.method, (480, 640), 12, arguments.seed)))
        print(f"{kind:8}", *(f"{name} {value}" for name, value in figures.items()), sep="  ")


if __name__ == "__main__":
    try:
        main()
    except dxm2vts.InputError as error:
        raise SystemExit(error) from None
