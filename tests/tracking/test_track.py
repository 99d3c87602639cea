"""`track` on clips of a red square, whose place a tracker can read from the pixels."""

import csv
import gc
import json
import re
import shutil
import sys
import tracemalloc

import numpy as np
import pytest
import torch
from torchvision.ops import box_convert, box_iou
from typer.testing import CliRunner

from dxm2vts import InputError, Matte
from dxm2vts.cli import app
from dxm2vts.demo.files import write_studio_clip
from dxm2vts.media import Decoding, write_image
from dxm2vts.reports.sweep import Sweep, amounts_of, unit_of
from dxm2vts.synthesis import PRESETS, SEVERITIES
from dxm2vts.tracking import track

T, NAMES = 8, ("ann/one", "ann/two", "=bob<b>/one")
BOXES = np.array([30, 20, 54, 44]) + np.arange(T)[:, None] * [2, 0, 2, 0]
FOLDERS = {"frame_folders": True, "distortions": "none", "device": "cpu", "resamples": 50}


def red(clip):
    boxes = torch.full((len(clip), 4), torch.nan)
    for box, frame in zip(boxes, clip.int(), strict=True):
        redness = frame[0] - frame[1]
        if len(where := (redness > max(30, redness.max() // 2)).nonzero().flip(1)):
            box[:] = torch.cat([where.amin(0), where.amax(0) + 1])
    return boxes


def corners(clip):
    """The centres of the two upper corner pixels, from the picture's left."""
    return red(clip)[:, [[0, 1], [2, 1]]] - torch.tensor([[0, 0], [1, 0]])


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """`clips/` as folders of frames, their `truth/` and `masks/`, and `scenes/`."""
    root, alpha = tmp_path_factory.mktemp("squares"), torch.zeros(T, 64, 96, dtype=torch.uint8)
    for mask, (x1, y1, x2, y2) in zip(alpha, BOXES, strict=True):
        mask[y1:y2, x1:x2] = 255
    frames = torch.where(alpha[:, None] > 0, *torch.tensor([[220, 20, 20], [90, 90, 90]]).byte()[:, :, None, None])
    for name in NAMES:
        for number, frame in enumerate(frames):
            write_image(root / f"clips/{name}/{number}.png", frame)
        Matte(alpha).save(root / f"masks/{name}.dxm")
        (root / "truth" / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(root / f"truth/{name}.npy", BOXES)
    write_image(root / "scenes/blue.png", frames[0].flip(0))
    return root


def run(*arguments, status=0):
    done = CliRunner().invoke(app, ["track", *map(str, arguments), "--json"], catch_exceptions=False)
    assert done.exit_code == status
    return json.loads(done.stdout), done.stderr


@pytest.mark.parametrize("truth", ["own", "truth"])
def test_the_true_moved_box_scores_1_and_a_still_one_does_not(root, truth):
    trackers = {"red": red, "unmoved": lambda clip: BOXES, "points": corners}
    if truth == "truth":
        del trackers["points"]
    recipes = [{"shift_x": 0.125}, {"mirror": 1}, {"frozen_time": 0.6, "stretch_time": 0.1}]
    options = {"masks": root / "masks", "truth": "own" if truth == "own" else root / "truth"}
    result = track(root / "clips", trackers, root / "scenes", recipes, **options, **FOLDERS)
    assert result["red"].truth == ("own" if truth == "own" else "annotation")
    assert (result.clips, result.people, result.mean_iou) == (3, 2, 1)
    for recipe in result.sweep.recipes:
        assert result["red"][recipe]["mean_iou"] == 1 > result["unmoved"][recipe]["mean_iou"]
        assert truth != "own" or result["points"][recipe]["mean_error"] == pytest.approx(0, abs=1e-9)
    assert result["unmoved"]["recipe"]["mean_iou"] == pytest.approx(12 / 36)


def test_truth_follows_every_preset_and_every_camera_movement(root):
    visible = [name for name, keys in PRESETS.items() if not {"occlusion", "bit_rate"} & keys.keys()]
    result = track(root / "clips/ann", red, None, visible, **FOLDERS | {"distortions": "pan,Shake,zoom,rotation,scale"})
    assert {name: own["mean_iou"] for name, own in result["red"].conditions.items() if own["mean_iou"] < 0.8} == {}


def test_blanked_frames_and_points_that_cannot_be_mirrored_have_no_truth(root):
    crooked = np.array([[[30, 20], [80, 25], [34, 50], [50, 22], [38, 30], [31, 38]]] * T)
    recipes = [{"masked_time": 0.5, "stretch_time": 0.08}, {"mirror": 1}]
    result = track(root / "clips", {"red": red, "crooked": lambda clip: crooked}, None, recipes, **FOLDERS)
    assert result.mean_iou == 1 and result["red"]["recipe"]["frames_without_truth"] > 0
    assert result["crooked"]["recipe'"]["frames_without_truth"] == 3 * T and not result.skipped


def test_known_faults_against_an_annotation(root):
    def dropping(clip):
        clip.zero_()  # No other tracker, and no later condition, may see this.
        return [None if 2 <= number < 5 else box for number, box in enumerate(BOXES.tolist())]

    trackers = {
        "dropping": dropping,
        "offset": lambda clip: red(clip) + 6,
        "lag": lambda clip: red(clip)[[0, *range(T - 1)]],
    }
    result = track(root / "clips", trackers, None, "clean", truth=root / "truth", decoding=Decoding(fps=10), **FOLDERS)
    found = {name: result[name]["clean"] for name in trackers}
    assert [own["mean_iou"] for own in found.values()] == pytest.approx([5 / 8, 324 / 828, (1 + 7 * 22 / 26) / 8])
    assert (found["dropping"]["frames_lost"], found["dropping"]["recovery_seconds"]) == (9, pytest.approx(0.3))
    own = track(root / "clips", dropping, None, "clean", **FOLDERS)["dropping"]["clean"]
    assert (own["mean_iou"], own["frames"], own["frames_without_truth"]) == (1, 15, 9)


@pytest.mark.parametrize(
    ("tracker", "message"),
    [
        (lambda clip: 1 / 0, r"failed: ZeroDivisionError.*test_track\.py, line"),
        (lambda clip: None, "gave None"),
        (lambda clip: red(clip)[1:], r"gave the shape \(7, 4\), not boxes \(8, 4\) or points"),
        (lambda clip: np.zeros((T, 5, 3)), r"gave the shape \(8, 5, 3\)"),
        (lambda clip: {"boxes": BOXES}, "gave a dict"),
        (lambda clip: BOXES / 96, "gave fractions of the frame"),
        (lambda clip: box_convert(red(clip), "xyxy", "xywh"), "gave boxes that end before they start"),
    ],
)
def test_a_faulty_tracker_is_named_with_the_clip_and_nothing_is_written(root, tmp_path, tracker, message):
    with pytest.raises(InputError, match=rf"the tracker mine, on =bob<b>/one \(untouched\), {message}"):
        track(root / "clips", {"mine": tracker}, output=tmp_path / "out", **FOLDERS)
    assert not list(tmp_path.iterdir())


def test_annotations_beside_the_clips_and_bad_clips(root, tmp_path):
    clips = shutil.copytree(root / "clips", tmp_path / "clips")
    rows = "".join(f"{n},{x1},{y1},{x2 - x1},{y2 - y1}\n" for n, (x1, y1, x2, y2) in enumerate(BOXES) if n % 2 == 0)
    (clips / "ann/one.boxes.csv").write_text("frame,x,y,w,h\n" + rows)
    (clips / "ann/two.boxes.txt").write_text("30 20 24 24\n" * T)
    (clips / "ann/broken.mp4").write_text("no video")
    result = track(clips, [red, corners], None, "clean", **FOLDERS)
    assert [result["red"]["clean"][name] for name in ("mean_iou", "frames", "frames_without_truth")] == [1, 4, 4]
    assert (result["red"].truth, result["corners"].truth) == ("annotation", "own")
    assert list(result.skipped) == ["=bob<b>/one", "ann/broken.mp4", "ann/two"]
    assert "has no annotation" in result.skipped["=bob<b>/one"] and ".xywh" in result.skipped["ann/two"]
    assert any("corners gives points" in note for note in result.notes)
    (tmp_path / "people.csv").write_text("clip,speaker\nann/one,a\nann/two,b\n=bob<b>/one,c\n")
    assert track(root / "clips", red, None, "clean", people=tmp_path / "people.csv", **FOLDERS).people == 3


def test_the_command_its_report_and_its_files(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    code = "calls = []\ndef still(clip):\n    print('hello')\n    calls.append(1)\n    assert len(calls) != 27\n"
    code += f"    return {BOXES.tolist()}\n"
    (tmp_path / "my_trackers.py").write_text(code)
    options = "--frame-folders", "--recipe", "shift_x:3", "--distortion", "noise", "--distortion", "shift-x"
    result, printed = run(root / "clips", "--tracker", "my_trackers:still", *options, status=3)
    assert "my_trackers:still, on ann/two" in printed and list(result["skipped"]) == ["ann/two"]
    assert result["mean_iou"] == pytest.approx((24 - 8.64) / (24 + 8.64))
    assert result["worst_distortion"] == "shift_x" and result == json.loads(
        (tmp_path / "tracking-1/result.json").read_text()
    )
    home = tmp_path / "tracking-1/mot/my_trackers-still/shift_x-3"
    truth, found = (np.loadtxt(home / name, delimiter=",") for name in ("gt/ann-one/gt/gt.txt", "results/ann-one.txt"))
    assert found[0].tolist() == [1, 1, 31, 21, 24, 24, 1, -1, -1, -1] and truth[:, 0].tolist() == [*range(1, T + 1)]
    again = box_iou(*(box_convert(torch.tensor(each[:, 2:6]), "xywh", "xyxy") for each in (truth, found))).diagonal()
    assert again.mean() == pytest.approx(result["mean_iou"])
    assert next(csv.DictReader((tmp_path / "tracking-1/clips.csv").read_text().splitlines()))["clip"] == "'=bob<b>/one"
    page = (tmp_path / "tracking-1/report.html").read_text()
    assert "<b>" not in page and set(re.findall(r'src="(.{11})', page)) == {"data:image/"}
    assert re.search(
        r'"result">[^<]*mean IoU of 0\.471[^<]*own result[^<]*worst distortion is shift_x at level 5', page
    )


def test_memory_does_not_grow_with_the_corpus(root, tmp_path):
    for number in range(24):
        shutil.copytree(root / "clips/ann/one", tmp_path / f"{number}")
    held = []

    def watching(clip):
        if len(held) in (12, 47):
            gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
        return BOXES

    tracemalloc.start()
    try:
        track(tmp_path, watching, None, "noise:1", **FOLDERS)
    finally:
        tracemalloc.stop()
    assert held[47] - held[12] < 8 * 3 * 64 * 96 + 8 * 3 * 240 * 360 + 500_000  # A clip, and the worst moments.


def test_every_distortion_has_units_and_sound_is_not_swept():
    names = Sweep.of("all", "all").distortions
    assert set(names) == {name for name in SEVERITIES if not name.startswith("audio_")}
    assert all(unit_of(name) and len(amounts_of(name)) == 6 for name in names)
    for wrong, message in (("nois", "did you mean 'noise'"), ("audio_babble", "sound"), ("noise:3", "is a recipe")):
        with pytest.raises(InputError, match=message):
            Sweep.of("clean", wrong)


def test_the_built_in_trackers_need_no_code(tmp_path, model):
    footage = write_studio_clip(tmp_path / "clips/a.mp4", 1, 3, (144, 180))
    result, _ = run(tmp_path / "clips", "--recipe", "shift_x:3", "--distortion", "none", "-o", tmp_path / "out")
    assert list(result["trackers"]) == ["find_face", "cascade"]
    for name, tracker in result["trackers"].items():
        assert tracker["recipes"]["shift_x:3"]["mean_iou"] > 0.75
        _, _, left, top, width, height, *_ = np.loadtxt(
            tmp_path / f"out/mot/{name}/untouched/results/a.txt", delimiter=","
        )[0]
        assert (
            (footage.eyes[0].numpy() > (left, top)) & (footage.eyes[0].numpy() < (left + width, top + height))
        ).all()
