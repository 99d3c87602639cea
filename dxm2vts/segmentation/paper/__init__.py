"""The DXM2VTS paper's segmentation: smooth, cluster the colours, and remove the background's cluster."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.ops.cluster import Clustering, batch_length
from dxm2vts.ops.hard_key import look_up
from dxm2vts.ops.smooth import smooth
from dxm2vts.segmentation.hints import Hints
from dxm2vts.segmentation.paper.background import Criteria, Precedent, mostly_outside
from dxm2vts.segmentation.paper.options import PaperOptions
from dxm2vts.segmentation.paper.route import narrow_band, plan
from dxm2vts.segmentation.paper.table import ClusterTable

__all__ = ["ClusterTable", "PaperOptions", "cluster_table", "key"]


def key(chunks: Iterable[Tensor], hints: Hints | None = None, **options: Any) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield a clip's uint8 (T, 3, H, W) frames, in stretches, with their hard alpha: 255 on the person."""
    return _key(chunks, hints or Hints(), PaperOptions.given(options))


def cluster_table(frame: Tensor, **options: Any) -> ClusterTable:
    """Cluster one uint8 (3, H, W) frame."""
    if not isinstance(frame, Tensor) or frame.dtype != torch.uint8 or frame.ndim != 3 or len(frame) != 3:
        raise InputError("frame: expected a uint8 tensor of shape (3, H, W)")
    if not frame.numel():
        raise InputError("frame: has no pixels")
    clustering, labels, background = _Keyer(frame[None], Hints(), PaperOptions.given(options)).whole(frame[None])
    kept = clustering.counts[0] > 0
    rows = clustering.tables[0, kept]
    numbers = (kept.cumsum(0) - 1).byte()
    return ClusterTable(
        rows[:, :3].double() / (255 * rows[:, 3:]), rows[:, 3], background[0, kept], numbers[labels[0].long()]
    )


def _key(chunks: Iterable[Tensor], hints: Hints, options: PaperOptions) -> Iterator[tuple[Tensor, Tensor]]:
    keyer = None
    for chunk in filter(len, chunks):
        if keyer is None:
            keyer = _Keyer(chunk[:1], hints, options)
            if options.shot == "speaking":
                yield chunk[:1], keyer.narrow(chunk[:1])
                chunk = chunk[1:]
        if chunk.shape[2:] != keyer.size:
            raise InputError(f"the frames change size from {tuple(keyer.size)} to {tuple(chunk.shape[2:])}")
        for frames in filter(len, chunk.split(batch_length(chunk))):
            yield frames, keyer.alpha(frames)


class _Keyer:
    """What one clip's first frame settles for the rest."""

    def __init__(self, first: Tensor, hints: Hints, options: PaperOptions) -> None:
        self.options, self.size = options, first.shape[2:]
        self.route = plan(first, options)
        later = {n: self._smooth(frame[None].to(first.device).contiguous())[0] for n, frame in hints.shown.items()}
        self.criteria = Criteria.gather(self._smooth(first)[0], options, hints, later)
        self.precedent: Precedent | None = None
        self.outside_band: Tensor | None = None
        self.drawn: Tensor | None = None
        if (mask := hints.picture("mask")) is not None:
            mask = torch.nn.functional.interpolate(mask[None, :1], first.shape[2:], mode="nearest-exact")
            self.drawn = (mask[0, 0] > 127).to(first.device)
            clustering, labels, _ = self.whole(first)
            self.precedent = Precedent(clustering, mostly_outside(clustering, labels, self.drawn)[0])

    def whole(self, frames: Tensor) -> tuple[Clustering, Tensor, Tensor]:
        """Cluster whole frames: the tables, the labels (T, H, W), and which clusters are the background."""
        clustering = self.route.cluster(self._smooth(frames), self.options)
        labels = self.route.spread(clustering.labels, frames[0, 0])
        background = self.precedent.choose(clustering) if self.precedent else self.criteria.choose(clustering, labels)
        return clustering, labels, background

    def narrow(self, first: Tensor) -> Tensor:
        """Key the first frame, and from now on only the band round its outline, or round the user's."""
        clustering, labels, background = self.whole(first)
        self.precedent = Precedent(clustering, background[0])
        alpha = _paint(labels, background)
        self.outside_band = alpha[0].clone() if self.drawn is None else self.drawn.byte() * 255
        self.route = plan(first, self.options, narrow_band(self.outside_band.cpu().numpy(), self.options.band))
        return alpha if self.drawn is None else self.alpha(first)

    def alpha(self, frames: Tensor) -> Tensor:
        if self.precedent is None or self.outside_band is None:
            return _paint(*self.whole(frames)[1:])
        clustering = self.route.cluster(self._smooth(frames), self.options)
        return self.route.spread(_paint(clustering.labels, self.precedent.choose(clustering)), self.outside_band)

    def _smooth(self, frames: Tensor) -> Tensor:
        return smooth(frames, self.options.filter_size, self.options.sigma)


def _paint(labels: Tensor, background: Tensor) -> Tensor:
    return look_up(labels.flatten(1), (~background).byte() * 255).view(labels.shape)
