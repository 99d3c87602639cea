"""Takes, turned into what the keyer's networks read and what they should answer."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from dxm2vts.models.backbone import Backbone
from dxm2vts.models.person import STEPS, PersonHead, patch_features
from dxm2vts.ops.blocks import AT_CONTEXT, AT_SCALES, BLOCK, CONTEXT, SPAN, block_rows
from dxm2vts.ops.grid import Grid
from dxm2vts.ops.thumbnails import thumbnails
from dxm2vts.segmentation.plate import evidence
from dxm2vts.segmentation.plate.clean_plate import fit_plate, surely_backdrop
from dxm2vts.segmentation.plate.colour_prior import colour_prior
from dxm2vts.segmentation.plate.features import contrast, halved, key_axes, light_and_hue
from dxm2vts.segmentation.plate.refining import maps_of
from dxm2vts.synthesis.drawn.paint import clouds
from fitting.footage.brushes import Size, between, blurred, oval, polygon
from fitting.footage.takes import Stock, take

BLOCKS = 384  # of a frame, for the refiner
STEP = 1 / 20  # of the inputs that are kept as bytes


@torch.no_grad()
def for_head(rng: Generator, stock: Stock, size: Size, backbone: Backbone) -> dict[str, Tensor]:
    """One picture's features, and its person and face. The face is -1 where it is not known."""
    filmed = take(rng, stock, size, frames=1, scenery=0.18)
    features = patch_features(backbone, filmed.frames)
    face = filmed.alpha * 0 - 1 if filmed.face is None else filmed.face
    answers = F.adaptive_avg_pool2d(torch.stack([filmed.alpha, face], 1), [STEPS * side for side in features.shape[2:]])
    return {"features": _packed(features), "answers": answers.half()}


@torch.no_grad()
def for_matting(rng: Generator, stock: Stock, grid: Grid, backbone: Backbone, head: PersonHead) -> dict[str, Tensor]:
    """Two of them: a keyframe, and a later frame to which its prior is carried."""
    knows_people, photographed = rng.random() < 0.72, rng.random() < 0.05
    screen = rng.random() < (0.1 if knows_people else 0.75)  # Colour alone is trusted before nothing else.
    filmed = take(
        rng,
        stock,
        (grid.height, grid.width),
        scenery=0.6 if photographed else 0.04 if knows_people else 0.02,
        screen=screen,
    )
    alpha = filmed.alpha
    small, half = thumbnails(filmed.frames, grid), [side // 2 for side in grid.shape]
    truth = F.avg_pool2d(alpha[:, None], grid.cell)
    if knows_people:
        logits = _mistaken(rng, F.interpolate(head(patch_features(backbone, filmed.frames[:1])), half, mode="bilinear"))
    else:
        logits = colour_prior(small[:1])
    weight = surely_backdrop(logits[:, :1])
    colours = (F.avg_pool2d(small[:, :3], 4) * weight).sum((2, 3)) / weight.sum()
    # The keyer's gain is a median, which the person does not sway: here the truth stands in for it.
    clear = (truth.amax(0) == 0) + 1e-6
    levels = (small[:, :3] * clear).sum((2, 3)) / clear.sum() + 1
    axes = key_axes(colours[0]) * (levels[0] / levels)[:, None]
    features = light_and_hue(small, axes)
    photo = light_and_hue(thumbnails(filmed.empty[None], grid), axes[:1]) if photographed else None
    plate = fit_plate(features[:1], weight, photo)
    half_plate = halved(plate)
    logits, change = evidence.carried(halved(features), [(halved(features[:1]), logits, torch.ones(2))])

    inputs = {"contrast": contrast(features, plate), "cues": evidence.cues(logits, change, half_plate, knows_people)}
    unlike = inputs["contrast"][:, :3].norm(dim=1, keepdim=True).div(2).tanh()
    places = _places(rng, alpha, logits[:, :1].sigmoid(), unlike)
    # The context and the coarse alpha are filled in as the coarse network learns them.
    maps = maps_of(truth * 0, torch.zeros(2, CONTEXT, *half), axes, half_plate, grid.cell)
    rows = block_rows(filmed.frames, grid, maps, places).half()
    answers = alpha.unfold(1, BLOCK, BLOCK).unfold(2, BLOCK, BLOCK)[places.unbind(1)].flatten(1)
    by_block = {
        "places": places[:, 1:].short(),
        "pixels": rows[:, :AT_CONTEXT].unflatten(1, (3, SPAN, SPAN)),
        "scales": rows[:, AT_SCALES:],
        "answers": _bytes(answers),
    }
    return {
        **{name: _packed(values) for name, values in inputs.items()},
        **{name: values.unflatten(0, (2, BLOCKS)) for name, values in by_block.items()},
        "alpha": _bytes(truth),
        "cell": torch.tensor([grid.cell] * 2),
    }


def _packed(maps: Tensor) -> Tensor:
    return (maps / STEP).round().clamp(-127, 127).char().permute(0, 2, 3, 1)


def _bytes(alpha: Tensor) -> Tensor:
    return (alpha * 255).round().byte()


def _mistaken(rng: Generator, logits: Tensor) -> Tensor:
    """The prior errs more on new people and things than on those that it was fitted on."""
    person = logits[0, 0]
    if rng.random() < 0.3:
        noise = torch.from_numpy(clouds(rng, (int(rng.integers(4, 16)),) * 2, person.shape))
        person.mul_(rng.uniform(0.6, 1)).add_(noise * rng.uniform(0.3, 1.8))
    outline = (person.abs() < 3).nonzero().numpy()
    if rng.random() < 0.2 and len(outline):  # It fills a nook, or misses a piece.
        for y, x in rng.choice(outline, rng.integers(1, 3)):
            radii = len(person) * between(rng, 0.02, 0.12) * rng.uniform(0.4, 1, 2)
            cover = blurred(polygon(tuple(person.shape), oval((x, y), radii, rng.uniform(0, np.pi))), 1.2)
            person.lerp_(torch.tensor(float(rng.choice([-3, 2, 4.5]))), torch.from_numpy(cover))
    return logits


def _places(rng: Generator, alpha: Tensor, *guesses: Tensor) -> Tensor:
    """Blocks near the true outline, and some where the prior or the colours mislead."""
    cover = F.avg_pool2d(alpha[:, None], BLOCK)
    mixed = ((cover > 0.004) & (cover < 0.996)).float()
    astray = sum((F.interpolate(guess, cover.shape[2:], mode="bilinear") - cover).square() for guess in guesses)
    odds = (mixed + 0.5 * F.max_pool2d(mixed, 3, 1, 1) + 0.3 * astray + 0.005).flatten(1).double().numpy()
    chosen = np.stack([rng.choice(len(row), BLOCKS, p=row / row.sum()) for row in odds])
    frames = np.arange(len(alpha)).repeat(BLOCKS)
    return torch.from_numpy(np.stack([frames, *np.divmod(chosen.ravel(), cover.shape[3])], 1))
