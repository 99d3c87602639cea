"""The methods `auto` and `plate`: fit a clean plate, and tell the person from it. docs/keyer.md has the steps."""

from collections.abc import Iterable, Iterator

from torch import Tensor

from dxm2vts.masks.matte import Matte
from dxm2vts.models import checkpoint
from dxm2vts.segmentation.hints import Hints
from dxm2vts.segmentation.plate.keyer import Keyer
from dxm2vts.segmentation.plate.windows import in_windows


def key(chunks: Iterable[Tensor], hints: Hints, method: str, ends_clip: bool) -> Iterator[tuple[Tensor, Matte]]:
    """Yield a clip's frames, in windows, with their mattes. `ends_clip` says that there is just one chunk."""
    keyer = None
    for (frames,) in in_windows(((chunk,) for chunk in chunks), ends_clip):
        keyer = keyer or Keyer(frames, hints, knows_people=method == "auto" and checkpoint.available())
        yield frames, keyer.key(frames)
        del frames  # A window is large, and the next one is about to be filled.


def assess(keyed: Iterable[tuple[Tensor, Tensor]], hints: Hints, method: str) -> Iterator[tuple[Tensor, Matte]]:
    """Give the hard masks of `method` a confidence, by how well they agree with the cells that `plate` is sure of."""
    keyer = None
    for frames, alpha in in_windows(keyed, ends_clip=False):
        keyer = keyer or Keyer(frames, hints, knows_people=False)
        yield frames, Matte(alpha, *keyer.assess(frames, alpha), method=method)
