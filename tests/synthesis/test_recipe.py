import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from dxm2vts import InputError
from dxm2vts.synthesis import PRESETS, SEVERITIES, Recipe, chance, check_record, draw, severity
from dxm2vts.synthesis.keys import MOTION, MOTIONS, NUMBERS

SIZE = (576, 720)
VERSION_1 = """version = 1
reference_height = 288
gain = [0.5, 1.5]
horizontal_blur = 4
affine_blur = { shift = [2, 6], rotation = 1 }
[[one_of]]
noise = 3
[[one_of]]
jpeg_quality = [20, 40]
"""


def test_a_recipe_of_version_1_keeps_its_draws(tmp_path):
    (tmp_path / "recipe.toml").write_text(VERSION_1)
    assert draw(tmp_path / "recipe.toml", 5, "s1/clip.mpg", SIZE) == {
        "version": 2,
        "size": [576, 720],
        "aspect": 1.0,
        "noise_seed": 6077082604679357,
        "affine_blur": {"rotation": 1.0, "shift": 4.482972510310084},
        "gain": 1.2021352397925793,
        "horizontal_blur": 8.0,
        "noise": 3.0,
    }


@pytest.mark.parametrize(
    "retyped",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("horizontal_blur", "Horizontal-Blur").replace("shift", "SHIFT"),
    ],
)
def test_a_file_as_people_type_it(tmp_path, retyped):
    (tmp_path / "clean.toml").write_text(VERSION_1)
    (tmp_path / "typed.TOML").write_bytes(retyped(VERSION_1).encode())
    assert Recipe.load(tmp_path / "typed.TOML") == Recipe.load(tmp_path / "clean.toml")


@pytest.mark.parametrize("name", [*PRESETS, *(f"{name}:5" for name in SEVERITIES)])
def test_recipes_and_records_survive_json(tmp_path, name):
    recipe = Recipe.load(name.upper())
    (tmp_path / "recipe.json").write_text(json.dumps(recipe.to_dict()))
    record = draw(recipe, 0, "clip", (2160, 3840))
    assert Recipe.load(tmp_path / "recipe.json") == recipe and check_record(json.loads(json.dumps(record))) == record


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"horizontal_blurr": 3}, "unknown key 'horizontal_blurr'; did you mean 'horizontal_blur'"),
        ({"brightness": 2}, "did you mean 'gain'"),
        ({"affine_blur": {"sheer": 0.1}}, "affine_blur: unknown key 'sheer'; did you mean 'shear'"),
        ({"one_of": [{"nois": 1}]}, "did you mean 'noise'"),
        ({"occluder": "hnad"}, "hand"),
        ({"recipe": {"gain": 2}}, "keys go at the top"),
        ("web_cam", "did you mean 'webcam'"),
        ("noise:6", "1 to 5"),
        ("absent.toml", "absent.toml: No such file"),
        ({"salt_and_pepper": 5}, r"expected 0 to 1 \(a share"),
        ({"zoom_blur": 1.05}, "0.05 = 5%"),
        ({"gain": [2, 1]}, r"\[low, high\]"),
        ({"gain": [1, 2, 3]}, "a number or"),
        ({"gain": "1,2"}, "a number or"),
        ({"gain": True}, "a number or"),
        ({"gain": float("nan")}, "expected 0 to 16"),
        ({"gain": 1, "Gain": 2}, "given twice"),
        ({"affine_blur": [[1, 0], [0, 1]]}, "2 rows of 3"),
        ({"affine_blur": [[0, 0, 5], [0, 0, 0]]}, "a matrix near"),
        ({"audio_snr": 5}, "go together"),
        ({"version": 2}, "version 2"),
        (3, "expected a preset"),
    ],
)
def test_a_wrong_recipe_names_the_cause(recipe, message):
    with pytest.raises(InputError, match=message):
        Recipe.load(recipe)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"gain = 1\nnoise: 3", "line 2"),
        ("gain = 1".encode("utf-16"), "UTF-8"),
        (b"#" * (2 << 20), "1 MB"),
        (b"gain = " + b"[" * 5000, "cannot be read"),
        (b"\n", "empty"),
    ],
    ids=["syntax", "encoding", "size", "nesting", "empty"],
)
def test_a_wrong_file_is_named(tmp_path, content, message):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        Recipe.load(tmp_path / "mine.toml")


@pytest.mark.parametrize(
    "change",
    [
        {"version": 3},
        {"occlusion": 0.5},
        {"occlusion_path": [[0, 1, 2]]},
        {"audio_speech": "all"},
        {"occluder_file": "../hand.png"},
        {"size": [0, 5]},
        {"noise_seed": 0.5},
        {"gain": [1, 2]},
        {"horizontal_blur": 1e9},
        {"affine_blur": {"shift": [1, 2]}},
        {"background": "scene.mp4"},
        {"audio_file": "../secret.wav", "audio_start": 0},
        {"surprise": 1},
    ],
)
def test_a_record_that_draw_could_not_have_made_is_refused(change):
    with pytest.raises(InputError, match="row 3"):
        check_record(draw("clean", 0, "clip", SIZE) | change, "row 3")


def test_draws_are_even_and_independent_of_other_keys():
    records = [draw({"gain": [1, 2], "noise": [0, 1]}, 0, f"clip {n}", SIZE) for n in range(1000)]
    gains, noises = ([record[key] for record in records] for key in ("gain", "noise"))
    assert (
        np.histogram(gains, 4, (1, 2))[0] == pytest.approx(250, abs=45) and abs(np.corrcoef(gains, noises)[0, 1]) < 0.1
    )
    assert (
        draw({"gain": [1, 2]}, 0, "clip 0", SIZE)["gain"]
        == gains[0]
        != draw({"gain": [1, 2]}, 1, "clip 0", SIZE)["gain"]
    )


def test_the_paper_draws_one_of_its_four_blurs():
    blurs = [[key for key in draw("paper", seed, "clip", SIZE) if key.endswith("_blur")] for seed in range(200)]
    counts = Counter(only for (only,) in blurs)
    assert len(counts) == 4 and min(counts.values()) > 30


def test_lengths_are_pixels_unless_a_reference_height_is_given():
    assert draw({"horizontal_blur": 9}, 0, "clip", (100, 100))["horizontal_blur"] == 9
    assert draw(severity("horizontal_blur", 3), 0, "clip", (144, 180))["horizontal_blur"] == 20 / 4
    assert draw(severity("zoom_blur", 3), 0, "clip", (144, 180))["zoom_blur"] == 0.1


def test_own_keys_win_over_the_base():
    records = [draw({"base": "paper", "zoom_blur": 0}, seed, "clip", SIZE) for seed in range(20)]
    assert all(record["zoom_blur"] == 0 and record["salt_and_pepper"] > 0 for record in records)


def test_a_new_background_takes_only_its_share_of_the_draws():
    names = [f"{n}.mp4" for n in range(4)]
    before = [chance.pick(0, str(n), names) for n in range(2000)]
    after = [chance.pick(0, str(n), ["new.mp4", *names[::-1]]) for n in range(2000)]
    assert all(now in (was, "new.mp4") for was, now in zip(before, after, strict=True))
    assert list(Counter(after).values()) == pytest.approx([400] * 5, abs=60)


def test_drawing_needs_no_torch():
    code = (
        "import sys; from dxm2vts.synthesis import draw; draw('atm', 0, '', (9, 9)); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_manual_lists_every_key_and_preset():
    page = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text(encoding="utf-8")
    assert [name for name in (*NUMBERS, *MOTIONS, *MOTION, *PRESETS) if f"`{name}`" not in page] == []
