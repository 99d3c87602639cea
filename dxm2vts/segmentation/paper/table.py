"""The paper's cluster matrix."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class ClusterTable:
    """The clusters of one frame, in the order in which they were founded."""

    colours: Tensor  # float64 (K, 3): the members' mean, from 0 to 1
    sizes: Tensor  # int64 (K,)
    background: Tensor  # bool (K,)
    labels: Tensor  # uint8 (H, W): each pixel's row in this table

    def __len__(self) -> int:
        return len(self.sizes)

    def members(self, cluster: int) -> Tensor:
        """The (row, column) of each pixel in a cluster."""
        return (self.labels == cluster).nonzero()

    @property
    def mask(self) -> Tensor:
        """The paper's mask, bool (H, W): true on the *background*."""
        return self.background[self.labels.long()]

    def __str__(self) -> str:
        lines = ["Cluster    Red  Green   Blue    Pixels"]
        rows = zip(self.colours.tolist(), self.sizes.tolist(), self.background.tolist(), strict=True)
        for number, ((red, green, blue), size, background) in enumerate(rows):
            lines.append(f"{number:7} {red:6.3f} {green:6.3f} {blue:6.3f} {size:9}" + "  background" * background)
        return "\n".join(lines)
