"""Sydney: the fractal neighbour distance (Tan and Yan), for verification and for finding the head."""

from collections.abc import Callable
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from dxm2vts.verification.face_search import Likeness
from dxm2vts.verification.methods.base import GreyMethod, best_per_client, with_mirror_images

BLOCK = 2
CONTRAST = 0.5
_SHIFTS = (-1, 0, 1)
_FACES_AT_ONCE = 16


class FractalCodes:
    """For each of some pictures (N, H, W), the map that rebuilds each of its blocks from one of twice the size."""

    def __init__(self, pictures: Tensor) -> None:
        ranges, domains = _blocks(pictures)
        range_means, domain_means = ranges.mean(dim=2, keepdim=True), domains.mean(dim=2, keepdim=True)
        parts = zip((ranges - range_means).split(64), (domains - domain_means).split(64), strict=True)
        self._domain = torch.cat([torch.cdist(*part).argmin(dim=2) for part in parts])
        self._offset = range_means[..., 0] - domain_means[..., 0].gather(1, self._domain)

    def first_by_pixel(self, size: torch.Size) -> tuple[Tensor, Tensor]:
        """The first code as, for each pixel, the pixel of the halved picture that it is made from, and the offset."""
        width = size[1]
        y, x = (torch.arange(length, device=self._domain.device) for length in size)
        block = y[:, None] // BLOCK * (width // BLOCK) + x // BLOCK
        domain, across = self._domain[0, block], width // 2 - BLOCK + 1
        source = (domain // across + y[:, None] % BLOCK) * (width // 2) + domain % across + x % BLOCK
        return source.flatten(), self._offset[0, block].flatten()

    def distances(self, pictures: Tensor) -> Tensor:
        """(pictures, codes): the root mean square change of each picture under one pass of each code."""
        ranges, domains = _blocks(pictures)
        # |D + o - R|^2 expanded: the products of blocks are shared by all codes, which then only look them up.
        products = (ranges @ domains.mT).flatten(1).T.contiguous()
        pair = self._domain + domains.shape[1] * torch.arange(ranges.shape[1], device=ranges.device)
        squares = (
            ranges.square().sum((1, 2))
            + BLOCK**2 * self._offset.square().sum(dim=1, keepdim=True)
            + F.embedding_bag(self._domain, domains.square().sum(dim=2).T.contiguous(), mode="sum")
            - 2 * F.embedding_bag(pair, products, mode="sum")
            + 2
            * F.embedding_bag(
                self._domain, domains.sum(dim=2).T.contiguous(), mode="sum", per_sample_weights=self._offset
            )
            - 2 * self._offset @ ranges.sum(dim=2).T
        )
        return (squares.T.clamp(min=0) / pictures[0].numel()).sqrt()


def _blocks(pictures: Tensor) -> tuple[Tensor, ...]:
    """Range blocks, and domain blocks at every second pixel, halved and times CONTRAST: (N, blocks, pixels)."""
    halved = CONTRAST * F.avg_pool2d(pictures, 2)
    return tuple(
        each.unfold(1, BLOCK, step).unfold(2, BLOCK, step).flatten(3).flatten(1, 2)
        for each, step in ((pictures, BLOCK), (halved, 1))
    )


def fractal_likeness(generic: Tensor) -> Callable[[Tensor], Tensor]:
    """The head search: a candidate is rated by how little the generic face's code changes it."""
    source, offset = FractalCodes(generic[None]).first_by_pixel(generic.shape)

    def rate(candidates: Tensor) -> Tensor:
        row_pairs = candidates[..., ::2, :] + candidates[..., 1::2, :]
        sums = (row_pairs[..., ::2] + row_pairs[..., 1::2]).flatten(-2)
        change = (offset - candidates.flatten(-2)).add_(
            sums.gather(-1, source.expand(*sums.shape[:-1], -1)), alpha=CONTRAST / 4
        )
        return -change.square_().mean(dim=-1).sqrt_()

    return rate


class Fractal(GreyMethod):
    usual_normalisation = "zero-mean"

    @property
    def likeness(self) -> Likeness:
        return fractal_likeness

    def prepare(self, faces: Tensor) -> Tensor:
        return F.avg_pool2d(super().prepare(faces), 2)

    def enrol(self, faces: Tensor, clients: Tensor) -> None:
        self._count = int(clients.max()) + 1
        prepared, self._clients = with_mirror_images(self.prepare(faces), clients)
        self._codes = FractalCodes(_window(prepared, 0, 0))

    def score(self, faces: Tensor) -> Tensor:
        nearest = []
        for part in self.prepare(faces).split(_FACES_AT_ONCE):
            windows = torch.cat([_window(part, *shift) for shift in product(_SHIFTS, repeat=2)])
            nearest.append(self._codes.distances(windows).unflatten(0, (-1, len(part))).amin(dim=0))
        return best_per_client(-torch.cat(nearest), self._clients, self._count)


def _window(faces: Tensor, down: int, across: int) -> Tensor:
    """Whole blocks from the middle of each face, moved by a shift."""
    height, width = ((length - 2 * max(_SHIFTS)) // BLOCK * BLOCK for length in faces.shape[1:])
    top, left = (faces.shape[1] - height) // 2 + down, (faces.shape[2] - width) // 2 + across
    return faces[:, top : top + height, left : left + width]
