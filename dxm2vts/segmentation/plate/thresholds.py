"""Every limit by which the keyer decides something. docs/keyer.md says what each rule is worth.

An *area* is a share of the picture. A *pair* is two cells, about 1/80 of the picture's side. *Light* is log luma, and
*hue* is chroma over luma. A triple gives the values at which confidence is 1, 0.5 and 0.
"""

# Shots. A cell looks the same if, exposure aside, each channel is within the noise plus the drift.
SAME_NOISE = 4  # levels
SAME_DRIFT = 0.07  # of the channel's value
PHOTO_DRIFT = 0.15  # the same, for a photo of the empty backdrop
MATCHING_PROBES = 0.45  # the share of the backdrop that must look the same for a shot to go on
EXPOSURE_CHANGE = 0.35  # log gain past which a new shot begins

# The clean plate.
PRIOR_SLACK = 2  # pairs by which the prior may miss the outline
PLAIN = 0.25  # light or hue within which two places on the backdrop look alike
PLAIN_REACH = 3  # fours of cells over which they are compared

# Keyframes. A frame needs the prior if it exceeds the keyframes beside it by this much.
ASK_RISK = 0.00015  # area that the coarse network expects to have wrong
ASK_NOVELTY = 0.02  # area in which it contradicts the prior
ASK_EVERY = 250  # frames, after which the prior is asked in any case

# Inbetweens.
STRIDES = (9, 3, 1)  # frames between those that are keyed, tried in turn
JUMP = 96  # levels of alpha by which a pixel changes where the outline moves by more than its own width
MOVED = 0.5  # such pixels from end to end of a gap, in lengths of the picture's side
UNEXPLAINED = 0.001  # area outside the person that does not look the same as a cross-fade of the gap's ends

SURE_ALPHA = 0.025  # A block whose coarse alpha is this near to 0 or 1 is not refined.
RIM, RIM_PIXELS = 0.03, 10  # how far a screen's colour reaches inside the outline: of the picture's side, and at most
RIM_TINT = (0.02, 0.5)  # of the screen's chroma: what is left there as noise, and the most that is taken
INSIDE = (6.0, 10.0)  # the prior's logits over which a print or a strap is ever more surely no gap
INSIDE_ODDS = 5.0  # the logit that this adds
SURE_PRIOR = 2.0  # as a logit
UNCHANGED = 1.0  # summed contrast with a keyframe, under which the prior saw a pair as it is

# Confidence.
PATCH = 12  # pairs a side of the worst place
RISK = (0.0005, 0.003, 0.008)  # area in that place
RISK_BY_COLOUR = (0.001, 0.0026, 0.008)
DISPUTE = (0.001, 0.004, 0.012)  # area in that place
CLUTTER = (0.2, 0.3, 0.5)  # share of the backdrop that is unlike its surroundings
CLUTTER_BY_COLOUR = (0.1, 0.18, 0.4)
REMOVED = (0.2, 0.27, 0.5)  # area that, by colour alone, is neither backdrop nor person
BACKDROP = (0.08, 0.03, 0)  # area in view
NOBODY = 0.002  # area of person
MASK_SLACK = 3  # cells by which the mask of `paper` or `threshold` may miss the outline
MISFIT = (0.001, 0.01, 0.1)  # area in which it is wrong beyond that

# Without the person prior: the backdrop is smooth, frames the picture, and must be a coloured screen.
SMOOTH_STEPS = 4  # times the median step between pairs along the picture's top and sides, kept within these:
SMOOTH_LIGHT, SMOOTH_HUE = (0.04, 0.11), (0.02, 0.06)
FRAMING_PAIRS = 2  # of the top and sides, that another region must line to be more of the backdrop
SAME_LIGHT, SAME_HUE = 0.4, 0.12  # and its distance from some part of the first
LIMB = 2  # pairs: what is thinner than twice this is no body, unless it is this near to one
LEDGE_WIDTH, LEDGE_HEIGHT = 1 / 8, 1 / 5  # of the picture: a low, level edge is a table or the backdrop's end
COMPANY = 0.1  # the least share of the largest body that another has
SCREEN_SATURATION = 0.2
SCREEN_CHROMA = 14  # levels between the largest channel and the least
SCREEN_HUES = (50, 330)  # degrees: all but those of skin and hair
FOOTING = 0.3  # the person's least share of the lower edge, over their share of the picture
UNPROVEN = 0.4  # the confidence before any other backdrop, or with less footing

# Hints.
HINT_PATCH = (16, 10, 6, 3, 1)  # levels from a point's colour, tried in turn
HINT_COLOUR = 20  # levels
HINT_OPAQUE = 0.97  # alpha above which the inside of the person needs no mending
HINT_MASK_SLACK = 0.05  # of the picture's side
HINT_PIECE = 0.005  # the least area that a rough mask gives back to the person
HINT_ENCLOSED = 0.7  # the share of a removed piece's border at which the person surrounds it
HINT_PIN, HINT_PIN_FRAMES = 3, 8  # pairs and frames round a later point, which stay as that frame alone has them
HINT_CUT = (0, 0.0005, 0.005)  # area taken out of the person
