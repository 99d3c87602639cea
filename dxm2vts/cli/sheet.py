"""The contact sheet of `compose`."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dxm2vts.files import make_folder_for
from dxm2vts.masks.matte import Matte
from dxm2vts.media import MediaInfo, write_image
from dxm2vts.media.stills import check_still_format
from dxm2vts.ops.resize import resize
from dxm2vts.reports.sheet import contact_sheet

_COLUMNS, _HEIGHT = 6, 240


class ContactSheet:
    """Keeps small copies of a few evenly spaced frames as they stream past."""

    def __init__(self, path: Path, source: MediaInfo) -> None:
        check_still_format(path, path.suffix)
        make_folder_for(path)  # Fails now, not after the video has been written.
        self._path = path
        self._size = _HEIGHT, max(1, round(_HEIGHT * source.width * source.aspect / source.height))
        self._wanted = np.unique(np.linspace(0, source.frames - 1, _COLUMNS).round().astype(int))
        self._rows: dict[str, list[Tensor]] = {"source": [], "matte": [], "result": []}

    def __call__(self, first: int, frames: Tensor, matte: Matte, results: list[Tensor]) -> None:
        if chosen := [number - first for number in self._wanted.tolist() if 0 <= number - first < len(frames)]:
            for row, pictures in zip(self._rows.values(), (frames, matte.alpha[:, None], results[0]), strict=True):
                row.append(resize(pictures[chosen].cpu(), self._size))

    def save(self) -> None:
        rows = {label: torch.cat(row) for label, row in self._rows.items()}
        write_image(self._path, contact_sheet(rows, _COLUMNS, _HEIGHT))
