"""Eye positions: one `.pos` file per picture, holding x y x y in pixels."""

from pathlib import Path

import numpy as np

from dxm2vts.errors import InputError
from dxm2vts.verification.protocol import Picture
from dxm2vts.verification.text_table import TextTable


def find_eyes(folder: Path, picture: Picture) -> Path:
    """The file at the picture's own place below `folder`, or directly in it if its name tells the person."""
    name = Path(picture.name)
    places = [name, *[Path(name.name)] * name.name.startswith(f"{picture.person}_")]
    for place in places:
        for suffix in (".pos", ".POS", f"{name.suffix}.pos"):
            if (path := folder / place.with_suffix(suffix)).is_file():
                return path
    raise InputError(f"{folder / name.with_suffix('.pos')}: no such file of eye positions, for {picture.path}")


def read_eyes(path: Path) -> np.ndarray:
    """The two eyes as rows of (x, y), the one further left in the picture first, whichever the file has first."""
    table = TextTable(path)
    if (len(table.sample), table.width) not in ((1, 4), (2, 2)):
        raise table.fault(0, "expected four numbers: x and y of one eye, then of the other")
    eyes = np.stack(list(table.read(list(range(table.width)), {}).values()), axis=1).reshape(2, 2)
    if not np.isfinite(eyes).all() or np.linalg.norm(eyes[0] - eyes[1]) < 2:
        raise table.fault(0, "the eyes must be at two different places, in pixels")
    return eyes[eyes[:, 0].argsort()]
