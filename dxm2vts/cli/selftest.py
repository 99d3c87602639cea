"""Short runs of each stage on drawn footage with a known matte, for `dxm2vts doctor`."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor

from dxm2vts import demo
from dxm2vts.masks.matte import Matte
from dxm2vts.segmentation import paper, segment
from dxm2vts.transforms import Damascene

Finding = tuple[bool, str]

_SIZE = (144, 180)
_RECIPE = {"scale": 1.1, "rotation": 3, "gain": 0.9, "horizontal_blur": 5, "salt_and_pepper": 0.01}


@cache
def _footage() -> tuple[Tensor, Tensor]:
    return demo.studio_clip(0, 4, _SIZE)


def _error(found: Tensor, wanted: Tensor) -> float:
    return (found.cpu().float() - wanted).abs().mean().item()


def _keying(device: torch.device) -> Finding:
    frames, alpha = _footage()
    matte = segment(frames.to(device))
    error = _error(matte.alpha, alpha)
    return error < 4, f"with `{matte.method}`, alpha is {error:.2f} levels from the truth"


def _clustering(device: torch.device) -> Finding:
    frame = _footage()[0][0]
    table = paper.cluster_table(frame.to(device))
    counted = torch.bincount(table.labels.flatten().cpu())
    right = torch.equal(counted, table.sizes.cpu()) and torch.equal(
        table.labels.cpu(), paper.cluster_table(frame).labels
    )
    return right and len(table) > 1, f"{len(table)} clusters hold {counted.sum()} pixels"


def _compositing(device: torch.device) -> Finding:
    (frames, alpha), scene = _footage(), demo.scene(0, 1, _SIZE)

    def render(recipe: dict[str, float], where: torch.device | str) -> Tensor:
        return Damascene([scene], recipe=recipe, seed=0)(frames.to(where), Matte(alpha).to(where))

    share = alpha[:, None] / 255
    plain = _error(render({}, device), frames * share + scene * (1 - share))
    distorted = _error(render(_RECIPE, device), render(_RECIPE, "cpu"))
    return max(plain, distorted) < 1, f"{plain:.2f} levels from the formula; distorted, {distorted:.2f} from the CPU's"


def _files(device: torch.device) -> Finding:
    from dxm2vts.media import read_video, write_video

    frames, alpha = _footage()
    with TemporaryDirectory() as folder:
        write_video(Path(folder, "clip.mp4"), frames.to(device))
        Matte(alpha).to(device).save(Path(folder, "clip.dxm"))
        error = _error(read_video(Path(folder, "clip.mp4")), frames)
        exact = torch.equal(Matte.load(Path(folder, "clip.dxm")).alpha, alpha)
    return exact and error < 5, f"H.264 reads back {error:.2f} levels off, the mask {'exactly' if exact else 'wrongly'}"


CHECKS: dict[str, Callable[[torch.device], Finding]] = {
    "keying": _keying,
    "clustering": _clustering,
    "compositing": _compositing,
    "files": _files,
}
