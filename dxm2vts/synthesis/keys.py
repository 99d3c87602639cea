"""Every number that a recipe can set, with its unit and limits."""

from typing import NamedTuple

from dxm2vts.media.find import AUDIO_SUFFIXES, IMAGE_SUFFIXES

PIXELS, KILOBITS = "pixels", "kilobits a second"


class Key(NamedTuple):
    default: float
    low: float
    high: float
    unit: str


NUMBERS = {
    # The person
    "scale": Key(1, 0.1, 10, "a factor"),
    "rotation": Key(0, -180, 180, "degrees"),
    "shift_x": Key(0, -2, 2, "a share of the width"),
    "shift_y": Key(0, -2, 2, "a share of the height"),
    "match_light": Key(0, 0, 1, "a strength"),
    "side_light": Key(0, -1, 1, "a change of brightness"),
    "person_temperature": Key(6500, 1500, 40000, "kelvin"),
    "person_tint": Key(0, -0.5, 0.5, "a change of green"),
    "mirror": Key(0, 0, 1, "a chance"),
    # What comes before the person
    "occlusion": Key(0, 0, 1, "a share of the time"),
    "occlusion_size": Key(0.6, 0.05, 3, "a share of the face's width"),
    # The background
    "match_camera": Key(0, 0, 1, "a strength"),
    "background_defocus": Key(0, 0, 200, PIXELS),
    # The camera
    "pan": Key(0, -4000, 4000, PIXELS),
    "tilt": Key(0, -4000, 4000, PIXELS),
    "zoom": Key(0, -2, 2, "a change of scale (0.2 = 20%)"),
    "sweep_time": Key(3, 0.1, 3600, "seconds"),
    "shake": Key(0, 0, 500, PIXELS),
    "roll": Key(0, 0, 10, "degrees"),
    "shake_rate": Key(1.5, 0.01, 50, "hertz"),
    "shutter": Key(0.02, 0, 0.25, "seconds"),
    "tracking": Key(0, 0, 1, "a share of the camera's motion"),
    # The frame
    "gain": Key(1, 0, 16, "a factor"),
    "temperature": Key(6500, 1500, 40000, "kelvin"),
    "flicker": Key(0, 0, 1, "a change of brightness"),
    "flicker_rate": Key(7, 0.01, 200, "hertz"),
    "gamma": Key(1, 0.1, 10, "an exponent"),
    "defocus": Key(0, 0, 200, PIXELS),
    "horizontal_blur": Key(0, 0, 1000, PIXELS),
    "vertical_blur": Key(0, 0, 1000, PIXELS),
    "zoom_blur": Key(0, 0, 0.9, "a change of scale (0.05 = 5%)"),
    "resolution": Key(1, 0.01, 1, "a share of the width and height"),
    "noise": Key(0, 0, 255, "grey levels of 255"),
    "jpeg_quality": Key(0, 1, 100, "as in libjpeg"),
    "salt_and_pepper": Key(0, 0, 1, "a share of the pixels (0.01 = 1%)"),
    # The link
    "bit_rate": Key(0, 10, 100_000, KILOBITS),
    "dropped_frames": Key(0, 0, 1, "a share of the frames"),
    "frozen_time": Key(0, 0, 1, "a share of the time"),
    "masked_time": Key(0, 0, 1, "a share of the time"),
    "stretch_time": Key(0.5, 0.02, 600, "seconds"),
    # The sound
    "audio_offset": Key(0, -5, 5, "seconds"),
    "audio_reverb": Key(0, 0, 5, "seconds"),
    "audio_babble": Key(0, -40, 100, "decibels"),
    "audio_voices": Key(6, 1, 50, "speakers"),
    "audio_band": Key(0, 600, 24_000, "hertz"),
    "audio_snr": Key(0, -40, 100, "decibels"),
}

# Each of these is a table of `MOTION`, a 2x3 matrix, or the length of a horizontal streak.
MOTIONS = ("person_blur", "background_blur", "affine_blur")
MOTION = {
    "shift": Key(0, -1000, 1000, PIXELS),
    "angle": Key(0, -360, 360, "degrees"),
    "rotation": Key(0, -45, 45, "degrees"),
    "scale": Key(0, -0.5, 0.9, "a change of scale (0.05 = 5%)"),
    "shear": Key(0, -0.9, 0.9, "a change of slant (0.05 = 5%)"),
}

# Each is one of its words, or a list to draw from. Left out, any is drawn.
WORDS = {"occlusion_place": ("mouth", "face", "anywhere"), "occluder": ("hand", "mask", "microphone")}

BACKGROUND_SOUND = "background"


class Folder(NamedTuple):
    key: str  # in a recipe
    what: str
    suffixes: frozenset[str]


# The user's files that a record may name, by their keys there.
FOLDERS = {
    "audio_file": Folder("audio_noise", "sounds", AUDIO_SUFFIXES),
    "audio_response": Folder("audio_responses", "responses", AUDIO_SUFFIXES),
    "occluder_file": Folder("occluders", "occluders", IMAGE_SUFFIXES),
}
