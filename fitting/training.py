"""The losses, and the loop that lowers them."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor, nn

from dxm2vts.models.backbone import precision
from dxm2vts.models.matting import CoarseNet, Refiner
from dxm2vts.models.person import PersonHead
from dxm2vts.ops.blocks import AT_ALPHA, BLOCK
from fitting.examples import STEP

Examples = dict[str, Tensor]  # of one size
Loss = Callable[[Generator, Examples], Tensor]  # gives terms that are already weighted
BATCH = 16
RATE = 1.5e-3
_DTYPE = precision(torch.device("cpu"))


def head_loss(head: PersonHead, rng: Generator, batch: Examples) -> Tensor:
    """The cross-entropy of person and of face. Dropping features keeps it from leaning on what marks a few people."""
    features = _unpacked(batch["features"])
    kept = torch.from_numpy(rng.random((*features.shape[:2], 1, 1)) > 0.15).to(_DTYPE) / 0.85
    with torch.autocast("cpu", enabled=torch.float32 != _DTYPE):
        logits, answers = head(features * kept).float(), batch["answers"].float()
    entropy = F.binary_cross_entropy_with_logits(logits, answers.relu(), reduction="none") * (answers >= 0)
    return entropy.mean((0, 2, 3)) * torch.tensor([1, 0.3])


def matting_loss(coarse: CoarseNet, refiner: Refiner, rng: Generator, batch: Examples) -> Tensor:
    """The cross-entropy of the cells' alpha and of its risk, and the blocks' absolute and squared error."""
    cell = int(batch["cell"][0])
    batch = _mirrored(batch, cell) if rng.random() < 0.5 else batch
    if rng.random() < 0.25:  # Few people lie on their side, but it is that much harder to learn the takes by heart.
        batch = _transposed(batch)
        batch = _mirrored(batch, cell) if rng.random() < 0.5 else batch
    with torch.autocast("cpu", enabled=torch.float32 != _DTYPE):
        logits, risk, context = coarse(_unpacked(batch["contrast"]), _unpacked(batch["cues"]))
        learned = surroundings(logits.detach().sigmoid(), context.float(), batch["places"], cell)
        rows = torch.cat([batch["pixels"].flatten(2).float(), learned, batch["scales"].float()], 2)
        alpha = refiner(rows.flatten(0, 1)).unflatten(0, rows.shape[:2])
    truth = batch["answers"] / 255
    # Beyond 0 or 1 is no error where the truth is that bound, so flat areas come out exactly clear or opaque.
    error = torch.where(truth == 0, alpha.relu(), torch.where(truth == 1, (1 - alpha).relu(), (alpha - truth).abs()))
    error = error * ((rows[..., AT_ALPHA + 4, None] - 0.5).abs() < 0.497)
    # Takes in which little can be seen would otherwise outweigh those in which every strand can.
    weight = 0.12 / (error.detach().mean((1, 2), keepdim=True) + 0.05)
    cover = batch["alpha"] / 255
    # Only a fault that fills a pair of cells each way is a hole or a blob, and not an outline that is a little off.
    wrong = F.avg_pool2d(((logits.detach().sigmoid() - cover).abs() > 0.5).float(), 2) == 1
    entropies = map(F.binary_cross_entropy_with_logits, (logits, risk), (cover, wrong.float()))
    return torch.stack([*entropies, (weight * error).mean(), (weight * error**2).mean()]) * torch.tensor(
        [1.5, 0.3, 1, 1.2]
    )


def surroundings(alpha: Tensor, context: Tensor, places: Tensor, cell: int) -> Tensor:
    """The context and the 3x3 alpha of `block_rows`, with a gradient, for `places` (N, n, 2)."""
    last = torch.tensor(alpha.shape[2:]) * cell // BLOCK - 1
    steps = torch.cartesian_prod(*[torch.arange(-1, 2)] * 2)
    blocks = (places[:, :, None] + steps).clamp(min=0).minimum(last)
    at = ((2 * blocks + 1) / (last + 1) - 1).flip(3)
    sample = partial(F.grid_sample, padding_mode="border", align_corners=False)
    return torch.cat([sample(context, at[:, :, 4:5])[..., 0].mT, sample(alpha, at)[:, 0]], 2)


def _unpacked(maps: Tensor) -> Tensor:
    return maps.permute(0, 3, 1, 2).to(_DTYPE, memory_format=torch.channels_last) * STEP


def _mirrored(batch: Examples, cell: int) -> Examples:
    last = batch["alpha"].shape[3] * cell // BLOCK - 1
    places = torch.stack([batch["places"][..., 0], last - batch["places"][..., 1]], -1)
    answers = batch["answers"].unflatten(2, (BLOCK, BLOCK)).flip(3).flatten(2)
    axes = {"contrast": 2, "cues": 2, "alpha": 3, "pixels": 4}
    return (
        batch | {name: batch[name].flip(axis) for name, axis in axes.items()} | {"places": places, "answers": answers}
    )


def _transposed(batch: Examples) -> Examples:
    answers = batch["answers"].unflatten(2, (BLOCK, BLOCK)).mT.flatten(2)
    axes = {"contrast": 1, "cues": 1, "alpha": 2, "pixels": 3}
    turned = {name: batch[name].transpose(axis, axis + 1) for name, axis in axes.items()}
    return batch | turned | {"places": batch["places"].flip(2), "answers": answers}


class Trainer:
    """Muon for the weights and Adam for the biases, which needs far fewer steps than Adam alone."""

    def __init__(self, networks: Sequence[nn.Module], loss: Loss, steps: int, rate: float = RATE) -> None:
        self._parameters = [parameter for network in networks for parameter in network.parameters()]
        self._weights = [parameter for parameter in self._parameters if parameter.ndim > 1]
        # Muon takes matrices, so it is given views of the same memory.
        self._matrices = [nn.Parameter(_matrix(weight.data)) for weight in self._weights]
        self._optimisers = (
            torch.optim.Muon(self._matrices, rate, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam([parameter for parameter in self._parameters if parameter.ndim == 1], rate),
        )
        self._loss, self._steps, self._rate = loss, steps, rate
        self._done, self._rng = 0, np.random.default_rng(0)

    def step(self, buckets: Sequence[Examples]) -> Tensor:
        """Learn from one batch of one bucket, and give its loss."""
        sizes = np.array([len(bucket["answers"]) for bucket in buckets])
        bucket = buckets[self._rng.choice(len(buckets), p=sizes / sizes.sum())]
        chosen = torch.from_numpy(self._rng.integers(len(bucket["answers"]), size=BATCH))
        terms = self._loss(self._rng, {name: values[chosen] for name, values in bucket.items()})
        for parameter in self._parameters:
            parameter.grad = None
        terms.sum().backward()
        nn.utils.clip_grad_norm_(self._parameters, 1)
        for matrix, weight in zip(self._matrices, self._weights, strict=True):
            matrix.grad = _matrix(weight.grad)
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = self._rate * min(
                (self._done + 1) / 100, 1, (1 - self._done / self._steps) / 0.8
            )
            optimiser.step()
        self._done += 1
        return terms.detach()


def _matrix(weight: Tensor) -> Tensor:
    """A view, since convolutions' weights lie channels last."""
    return weight.movedim(1, -1).flatten(1)
