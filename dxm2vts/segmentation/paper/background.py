"""Which clusters are the background. Scores are whole numbers, so that every device agrees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.ops.cluster import Clustering, distance
from dxm2vts.ops.framewise import upload
from dxm2vts.segmentation.hints import Hints
from dxm2vts.segmentation.paper.options import PaperOptions

_WHOLE = 1 << 24  # the most that one criterion scores
_FARTHEST = 510
_EXAMPLES_A_SIDE = 8  # taken from a photo of the empty backdrop


@dataclass(frozen=True)
class Criteria:
    names: frozenset[str]
    examples: Tensor  # int64 (E, 3): colours of the background
    person: Tensor  # int64 (P, 3): colours whose clusters are never the background

    @classmethod
    def gather(cls, first: Tensor, options: PaperOptions, hints: Hints, later: Mapping[int, Tensor] = {}) -> Self:
        """From the options, and from the hints on the smoothed first frame (3, H, W) and `later` ones."""
        pointed = [(first, hints), *((later[number], points) for number, points in hints.frames.items())]
        examples = [torch.tensor([*options.colours, *hints.colours]).view(-1, 3)]
        examples += [_colours_at(frame, points.backdrop) for frame, points in pointed]
        if (empty := hints.picture("empty")) is not None:
            examples.append(torch.nn.functional.adaptive_avg_pool2d(empty.float(), _EXAMPLES_A_SIDE).flatten(1).T)
        colours = torch.cat([upload(part.float(), first.device) for part in examples]).round().long()
        names = frozenset(options.background or ["colours" if len(colours) else "size"])
        if "colours" in names and not len(colours):
            raise InputError("background: 'colours' needs example colours, such as colours=[[40, 60, 150]]")
        if "colours" not in names and len(colours):
            raise InputError("background: example colours are given, so add 'colours' to the criteria")
        return cls(names, colours, torch.cat([_colours_at(frame, points.person) for frame, points in pointed]))

    def choose(self, clustering: Clustering, labels: Tensor) -> Tensor:
        """bool (T, K): each frame's best cluster, or its best for each example colour. `labels` is (T, H, W)."""
        counts = clustering.counts
        score = torch.zeros_like(counts)
        if "size" in self.names:
            score += _WHOLE * counts // labels[0].numel()
        if "border" in self.names:
            edges = (labels[:, 0], labels[:, -1], labels[:, 1:-1, 0], labels[:, 1:-1, -1])
            border = torch.cat(edges, dim=1).long()
            score += (
                _WHOLE * torch.zeros_like(counts).scatter_add_(1, border, torch.ones_like(border)) // border.shape[1]
            )
        scores = score[:, None]
        if "colours" in self.names:
            scores = scores + (_FARTHEST - _distances(self.examples, clustering)) * (_WHOLE // 255)
        barred = counts == 0
        if len(self.person):
            barred = barred.scatter(1, _distances(self.person, clustering).argmin(2), True)
        best = scores.masked_fill(barred[:, None], -1).argmax(2)
        return torch.zeros_like(barred).scatter_(1, best, True) & ~barred


@dataclass(frozen=True)
class Precedent:
    """The first frame's clusters and their roles. A later cluster takes the role of the nearest."""

    clustering: Clustering
    background: Tensor  # bool (K,)

    def choose(self, clustering: Clustering) -> Tensor:
        nearest = _distances(clustering.centres.flatten(0, 1), self.clustering)[0].argmin(1)
        return self.background[nearest].view(clustering.counts.shape)


def mostly_outside(clustering: Clustering, labels: Tensor, person: Tensor) -> Tensor:
    """bool (1, K): the clusters of one frame that lie mostly outside the boolean picture `person`."""
    inside = torch.zeros_like(clustering.counts).scatter_add_(1, labels.flatten(1).long(), person.reshape(1, -1).long())
    return 2 * inside < clustering.counts


def _distances(colours: Tensor, clustering: Clustering) -> Tensor:
    """(T, E, K) from colours (E, 3) to each frame's clusters. An empty cluster is farther than any other."""
    apart = distance(colours.short()[:, None], clustering.centres.short()[:, None]).long()
    return apart.masked_fill(clustering.counts[:, None] == 0, _FARTHEST + 1)


def _colours_at(frame: Tensor, points: Sequence[Sequence[float]]) -> Tensor:
    height, width = frame.shape[1:]
    places = torch.tensor(points).view(-1, 2).long()
    for x, y in points:
        if x >= width or y >= height:
            raise InputError(f"hints: the point [{x:g}, {y:g}] is outside the {width}x{height} frame")
    columns, rows = upload(places, frame.device).T
    return frame[:, rows, columns].T.long()
