"""Why a frame's matte may be wrong."""

from enum import IntEnum


class Doubt(IntEnum):
    """Stored in `.dxm` files: add values, never renumber them."""

    NONE = 0
    NO_BACKDROP = 1
    NOBODY = 2
    CLUTTER = 3
    LOW_CONTRAST = 4
    LITTLE_BACKDROP = 5
    MISFIT = 6


WORDS = {
    Doubt.NONE: "the person stands clear of a plain backdrop",
    Doubt.NO_BACKDROP: "no plain backdrop is in view",
    Doubt.NOBODY: "nobody is in front of the backdrop",
    Doubt.CLUTTER: "much of the picture is neither backdrop nor person",
    Doubt.LOW_CONTRAST: "the person is hard to tell from the backdrop",
    Doubt.LITTLE_BACKDROP: "too little of the backdrop is in view",
    Doubt.MISFIT: "the mask does not follow the backdrop's outline; try the plate method",
}
