"""The default method: fit a clean plate, decide by cells, and unmix the band along the outline."""

from collections.abc import Iterable, Iterator

from torch import Tensor

from dxm2vts.masks.matte import Matte
from dxm2vts.segmentation.hints import Hints
from dxm2vts.segmentation.plate.keyer import Keyer
from dxm2vts.segmentation.plate.windows import in_windows


def key(chunks: Iterable[Tensor], hints: Hints, ends_clip: bool) -> Iterator[tuple[Tensor, Matte]]:
    """Yield a clip's frames, in stretches, with their mattes. `ends_clip` says that there is just one chunk."""
    keyer = None
    for (frames,) in in_windows(((chunk,) for chunk in chunks), ends_clip):
        keyer = keyer or Keyer(hints, frames)
        yield frames, keyer.key(frames)
        del frames  # A window is large, and the next one is about to be filled.


def assess(keyed: Iterable[tuple[Tensor, Tensor]], hints: Hints) -> Iterator[tuple[Tensor, Matte]]:
    """Give another method's hard masks a confidence, by how well they agree with the cells that this one is sure of."""
    keyer = None
    for frames, alpha in in_windows(keyed, ends_clip=False):
        keyer = keyer or Keyer(hints, frames)
        yield frames, keyer.assess(frames, alpha)
