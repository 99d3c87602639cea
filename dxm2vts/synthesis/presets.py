"""Ready-made recipes. Their lengths are for XM2VTS's 576 rows, and scale with the frame's height."""

from typing import Any

_SCALED = {"reference_height": 576}
# The person's own white balance leans to blue and magenta, as lamps and screens leave footage yellow and green.
_REAL = {**_SCALED, "person_temperature": [5000, 12000], "person_tint": [-0.08, 0.02], "match_camera": 1}

PRESETS: dict[str, dict[str, Any]] = {
    "clean": {},
    "paper": {
        **_SCALED,
        "salt_and_pepper": [0.002, 0.01],
        "one_of": [
            {"horizontal_blur": [12, 24]},
            {"vertical_blur": [12, 24]},
            {"zoom_blur": [0.06, 0.12]},
            {"affine_blur": {"shift": [10, 18], "angle": [0, 180], "rotation": [-3, 3], "scale": [-0.04, 0.04]}},
        ],
    },
    "webcam": {
        **_REAL,
        "scale": [0.9, 1.1],
        "rotation": [-2, 2],
        "shift_x": [-0.08, 0.08],
        "match_light": [0.5, 0.9],
        "side_light": [-0.2, 0.2],
        "background_defocus": [1, 5],
        "gain": [0.85, 1.15],
        "temperature": [5200, 8000],
        "flicker": [0, 0.01],
        "gamma": [0.9, 1.15],
        "resolution": [0.6, 0.85],
        "noise": [2, 5],
        "jpeg_quality": [55, 85],
    },
    "atm": {
        **_REAL,
        "scale": [0.85, 1.15],
        "rotation": [-4, 4],
        "shift_x": [-0.15, 0.15],
        "shift_y": [0, 0.08],
        "match_light": [0.6, 1],
        "side_light": [-0.35, 0.35],
        "gain": [0.7, 1.25],
        "temperature": [4300, 9000],
        "flicker": [0.005, 0.03],
        "flicker_rate": [2, 10],
        "gamma": [0.85, 1.3],
        "defocus": [0, 4],
        "resolution": [0.4, 0.55],
        "noise": [4, 9],
        "jpeg_quality": [35, 65],
    },
    "handheld": {
        **_REAL,
        "scale": [0.82, 1],
        "rotation": [-5, 5],
        "shift_x": [-0.08, 0.08],
        "match_light": [0.5, 0.9],
        "side_light": [-0.25, 0.25],
        "background_defocus": [3, 10],
        "pan": [-60, 60],
        "tilt": [-20, 20],
        "zoom": [-0.06, 0.06],
        "sweep_time": [2, 5],
        "shake": [3, 7],
        "roll": [0.2, 0.7],
        "shake_rate": [0.8, 1.8],
        "shutter": [0.015, 0.035],
        "tracking": [0.2, 0.7],
        "gain": [0.85, 1.15],
        "temperature": [5200, 8000],
        "gamma": [0.9, 1.1],
        "noise": [1, 4],
        "jpeg_quality": [70, 90],
    },
    "vehicle": {
        **_REAL,
        "scale": [0.88, 1.05],
        "rotation": [-3, 3],
        "shift_x": [-0.12, 0.12],
        "match_light": [0.6, 1],
        "side_light": [-0.4, 0.4],
        "background_defocus": [2, 6],
        "background_blur": {"shift": [20, 55], "angle": [-4, 4]},
        "shake": [1.5, 4],
        "roll": [0.05, 0.2],
        "shake_rate": [2.5, 5],
        "shutter": [0.008, 0.02],
        "tracking": [0.4, 0.8],
        "gain": [0.8, 1.15],
        "temperature": [5200, 8000],
        "flicker": [0.02, 0.08],
        "flicker_rate": [0.4, 1.5],
        "gamma": [0.9, 1.2],
        "noise": [2, 5],
        "jpeg_quality": [55, 85],
    },
}
PRESETS["call"] = {key: value for key, value in PRESETS["webcam"].items() if key != "jpeg_quality"} | {
    "bit_rate": [90, 400],
    "dropped_frames": [0, 0.2],
    "frozen_time": [0, 0.1],
    "audio_offset": [-0.12, 0.06],
    "audio_reverb": [0.1, 0.5],
    "audio_band": [3400, 8000],
}
PRESETS["lipreading"] = {
    **{key: value for key, value in PRESETS["webcam"].items() if key not in ("noise", "jpeg_quality", "resolution")},
    "rotation": [-6, 6],
    "mirror": 0.5,
    "occlusion": [0, 0.4],
    "occlusion_place": "mouth",
    "occlusion_size": [0.35, 0.7],
    "masked_time": [0, 0.12],
    "stretch_time": [0.2, 0.6],
    "audio_babble": [-5, 20],
    "audio_reverb": [0, 0.4],
    "one_of": [{}, {"defocus": [2, 9]}, {"noise": [3, 14]}, {"resolution": [0.2, 0.6]}, {"bit_rate": [80, 300]}],
}

_STREAKS = (6, 12, 20, 32, 48)
_DISCS = (4, 8, 14, 22, 32)

# The value of a key at levels 1 to 5.
SEVERITIES: dict[str, tuple[Any, ...]] = {
    "horizontal_blur": _STREAKS,
    "vertical_blur": _STREAKS,
    "zoom_blur": (0.03, 0.06, 0.1, 0.16, 0.24),
    "affine_blur": tuple(
        {"shift": 0.75 * length, "angle": [0, 180], "rotation": length / 8, "scale": length / 500}
        for length in _STREAKS
    ),
    "salt_and_pepper": (0.005, 0.02, 0.05, 0.1, 0.2),
    "person_blur": _STREAKS,
    "background_blur": _STREAKS,
    "defocus": _DISCS,
    "background_defocus": _DISCS,
    "scale": (0.95, 0.9, 0.8, 0.7, 0.55),
    "rotation": (2, 5, 9, 14, 20),
    "shift_x": (0.02, 0.05, 0.09, 0.14, 0.2),
    "shift_y": (0.02, 0.05, 0.09, 0.14, 0.2),
    "pan": (30, 60, 100, 160, 240),
    "tilt": (25, 50, 80, 130, 190),
    "zoom": (0.05, 0.1, 0.2, 0.35, 0.5),
    "shake": (2, 4, 8, 14, 22),
    "roll": (0.3, 0.7, 1.3, 2.2, 3.5),
    "gain": (0.8, 0.6, 0.42, 0.27, 0.15),
    "gamma": (1.2, 1.5, 1.9, 2.4, 3),
    "temperature": (5500, 4600, 3800, 3000, 2300),
    "side_light": (0.15, 0.3, 0.5, 0.7, 0.9),
    "flicker": (0.03, 0.07, 0.13, 0.22, 0.35),
    "resolution": (0.5, 0.33, 0.2, 0.125, 0.08),
    "noise": (4, 8, 16, 28, 45),
    "jpeg_quality": (50, 30, 18, 10, 5),
    "person_temperature": (5500, 4600, 3800, 3000, 2300),
    "person_tint": (0.02, 0.04, 0.07, 0.11, 0.16),
    "mirror": (0.2, 0.4, 0.6, 0.8, 1),
    "occlusion": (0.1, 0.25, 0.45, 0.7, 1),
    "bit_rate": (500, 250, 120, 60, 30),
    "dropped_frames": (0.1, 0.25, 0.45, 0.65, 0.85),
    "frozen_time": (0.05, 0.12, 0.25, 0.45, 0.7),
    "masked_time": (0.05, 0.1, 0.2, 0.35, 0.5),
    "audio_offset": (0.04, 0.08, 0.16, 0.28, 0.48),
    "audio_reverb": (0.2, 0.4, 0.7, 1.1, 1.8),
    "audio_babble": (15, 10, 5, 0, -5),
    "audio_band": (7000, 5000, 3400, 2400, 1500),
}


def severity_table(name: str, level: int) -> dict[str, Any]:
    return {**_SCALED, name: SEVERITIES[name][level - 1]}
