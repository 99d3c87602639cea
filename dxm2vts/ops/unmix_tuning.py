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
    (1450, 45, 0.036, 0.02, 3),
    (2.4, 6.8, 0.01, 0.0004, 0.01),
    #                          EMPTY CLEAR  OUTER  VEIL  EDGE  INNER  DEEP  SOLID
    (-2.6, 0.01, 0.6, 0.005, 1.1,
                              [0,    1.9,   1,     0.6,  0.6 , 0,     0,    0],
                              [0.2] * 8),
    (1.1, 0.006, 0.5, 0.008, 0.03,
                              [0,    0,     1,     1,    1,    0.44,  0.56, 0],
                              [1,    1,     0.95,  0.76, 0.63, 0.67,  0.52, 1]),
    0.09, 1.5, 0.065, 0.005, 0.6, 20,
                              [0,    -0.05, -0.035, 0,   0,    0.03,  0.35, 0],
)], _LAYOUT)
# fmt: on
