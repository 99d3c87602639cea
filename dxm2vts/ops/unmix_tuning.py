"""The constants of `unmix`, as one record of floats that both devices read; `kernels/unmix.cu` mirrors its layout.

They were searched for the least alpha error on rendered clips, with other clips held out.
"""

import numpy as np

# Variances: of noise, in squared levels; and along the backdrop's tint, the person's colour and the backdrop's
# colour (for a roughness of 1), as shares of each.
_EXPECTATION = [(name, "f4") for name in ("luma", "chroma", "spill", "shading", "folds")]
_SIDE = [
    ("ramp", "f4"),  # a pixel's purity per unit of rough alpha past `limit`
    ("prior", "f4"),  # the weight of the guide's colour, where a cell of pure pixels has 1
    ("reach", "f4"),  # the weight of a neighbouring cell
    ("margin", "f4"),  # alpha this near to the side's own value snaps to it,
    ("stretch", "f4"),  # and so does alpha within this many deviations of it
    ("weight", "f4", 8),  # by the cell's label
    ("limit", "f4", 8),
]
_LAYOUT = [
    ("guess", _EXPECTATION),
    ("fit", _EXPECTATION),
    ("backdrop", _SIDE),
    ("person", _SIDE),
    ("backdrop_spread", "f4"),  # how much the backdrop's covariance counts beside the person's
    ("shadow", "f4"),  # how much more alpha snaps to 0 on a plate that is rougher than
    ("smooth_enough", "f4"),
    ("overshoot", "f4"),  # how far raw alpha may leave 0..1 before it is sharpened
    ("smoothing", "f4"),  # the weight of a neighbouring pixel
    ("luma_noise", "f4"),
    ("bias", "f4", 8),
]

# fmt: off
TUNING = np.array([(
    (1600, 60, 0.014, 0.02, 3),
    (4, 6, 0.01, 0.0006, 0.01),
    #                          EMPTY CLEAR  OUTER  VEIL  EDGE  INNER  DEEP  SOLID
    (-2.8, 0.014, 0.26, 0.005, 1.1,
                              [0,    1.9,   1,     0.27, 0.27, 0,     0,    0],
                              [0.16] * 8),
    (2.4, 0.015, 0.66, 0.008, 0.03,
                              [0,    0,     1,     1,    1,    0.25,  0.56, 0],
                              [1,    1,     0.85,  0.7,  0.62, 0.62,  0.52, 1]),
    0.13, 1.5, 0.065, 0.01, 0.5, 20,
                              [0,    -0.05, -0.03, 0,    0,    0.02,  0.35, 0],
)], _LAYOUT)
# fmt: on
