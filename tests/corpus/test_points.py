import io

import numpy as np
import pytest

from dxm2vts.corpus.points import moved, read_coordinates
from dxm2vts.errors import InputError


def move(values, frames):
    """Twice the size, and 100 px further right in each later frame."""
    return 2 * values + np.resize([100, 0], values.shape[-1]) * frames[:, None, None]


def carried(tmp_path, tail, content, frames=2, kept=None):
    path = tmp_path / f"clip{tail}"
    if isinstance(content, str):
        path.write_bytes(content.encode(errors="surrogateescape"))
        result = moved(path, tail, frames, (300, 400), move, kept)
        return content if result is None else result.decode(errors="surrogateescape")
    np.savez(path, **content) if tail.endswith("z") else np.save(path, content)
    return np.load(io.BytesIO(moved(path, tail, frames, (300, 400), move, kept) or path.read_bytes()))


@pytest.mark.parametrize(
    ("tail", "frames", "content", "expected"),
    [
        (".pos", 1, "10 20 30 40.3\n", "20 40 60 80.6\n"),
        (".POS", 2, "\ufeff10 20 30 40\r\n\r\n10 20 30 40\r\n", "20 40 60 80\r\n\r\n120 40 160 80\r\n"),
        (".pos", 1, "10,5 20 30,25 40\n", "21 40 60.5 80\n"),
        (".pos", 1, "10,5 20,5 30,5 40,5\n", "21 41 61 81\n"),
        (".landmarks.txt", 3, "1 5 6\n2 5 6\n3 5 6\n", "1 10 12\n2 110 12\n3 210 12\n"),
        (".landmarks.txt", 3, "0 5 6\n0.04 5 6\n0.08 5 6\n", "0 10 12\n0.04 110 12\n0.08 210 12\n"),
        (".csv", 1, "x,y,who\n5,6,Jos\udce9\n", "x,y,who\n10,12,Jos\udce9\n"),
        (".csv", 2, "frame,x,y,w,h\n1,10,20,5,6\n", "frame,x,y,w,h\n1,120,40,10,12\n"),
        (".txt", 2, "FRAME X Y W H\n1 10 20 5 6\n", "FRAME X Y W H\n1 120 40 10 12\n"),
        (
            ".json",
            1,
            '{"left": 3, "top": 4, "right": 5, "bottom": 6}',
            '{"left": 6.0, "top": 8.0, "right": 10.0, "bottom": 12.0}',
        ),
        (".pos", 1, "10, 20, 30, 40\n", "20, 40, 60, 80\n"),
        (".pos", 1, "10,20 30,40\n", "20,40 60,80\n"),
        (".eye", 1, "#LX\tLY\tRX\tRY\n30\t40\t10\t20\n", "#LX\tLY\tRX\tRY\n60\t80\t20\t40\n"),
        (".pts", 2, "version: 1\nn_points: 2\n{\n11 21\n31 41\n}\n", "version: 1\nn_points: 2\n{\n21 41\n61 81\n}\n"),
        (".landmarks.txt", 1, "2\n10 20\n30 40\n", "2\n20 40\n60 80\n"),
        (".landmarks.txt", 2, "0 0 0 0\n5 6 nan nan\n", "0 0 0 0\n110 12 nan nan\n"),
        (".landmarks.json", 2, "[[[1, 2]], [[3, 4]]]", "[[[2.0, 4.0]], [[106.0, 8.0]]]"),
        (".json", 1, '{"size": [9, 9], "left_eye": [3, 4]}', '{"size": [9, 9], "left_eye": [6.0, 8.0]}'),
        (
            ".json",
            2,
            '[{"eye": [3, 4]}, {"eye": {"x": 3, "y": 4}}]',
            '[{"eye": [6.0, 8.0]}, {"eye": {"x": 106.0, "y": 8.0}}]',
        ),
        (".csv", 2, "Eyes\nframe;Left X;Left Y\n\n1;5,5;6\n", "Eyes\nframe;Left X;Left Y\n\n1;111;12\n"),
        (".csv", 2, "name,x,y\nnose,5,6\nchin,7,8\n", "name,x,y\nnose,10,12\nchin,14,16\n"),
        (".csv", 2, "x0,y0,z0,x1,y1,z1\n5,6,1,7,8,1\n", "x0,y0,z0,x1,y1,z1\n10,12,1,14,16,1\n"),
        (
            ".csv",
            2,
            "frame, success, gaze_angle_x, gaze_angle_y, x_0, y_0, X_0, Y_0, Z_0\n2, 1, .1, .2, 5, 6, 7, 8, 9\n",
            "frame, success, gaze_angle_x, gaze_angle_y, x_0, y_0, X_0, Y_0, Z_0\n2, 1, .1, .2,110,12, 7, 8, 9\n",
        ),
    ],
)
def test_points_move_and_the_rest_stays(tmp_path, tail, frames, content, expected):
    assert carried(tmp_path, tail, content, frames) == expected


@pytest.mark.parametrize(
    ("tail", "content"),
    [
        (".align", "0 23750 sil\n"),
        (".txt", "0 1 2 3 4 5 6 7\n"),
        (".txt", "0 46797 She had your dark suit\n"),
        (".txt", "Text:  BIN BLUE\nConf:  4\n\nWORD START END ASDSCORE\nBIN 0.09 0.25 5.1\n"),
        (".csv", "start,end,word\n0.12,0.54,bin\n"),
        (".json", '{"size": [720, 576], "words": [{"start": 0.1, "end": 0.2}]}'),
    ],
)
def test_other_labels_are_copied(tmp_path, tail, content):
    assert carried(tmp_path, tail, content) == content


def test_arrays(tmp_path):
    points = np.arange(12).reshape(2, 3, 2) + 5
    wanted, scored = move(points, np.arange(2)), np.dstack([points, np.ones((2, 3))])
    arrays = carried(tmp_path, ".npz", {"marks": points, "confidence": np.ones((2, 5))})
    assert arrays["marks"].tolist() == carried(tmp_path, ".npy", points).tolist() == wanted.tolist()
    assert (arrays["confidence"] == 1).all()
    assert carried(tmp_path, ".npy", scored).tolist() == np.dstack([wanted, np.ones((2, 3))]).tolist()
    assert carried(tmp_path, ".npy", points, kept=np.array([1, 1, 1])).tolist() == wanted[[1, 1, 1]].tolist()
    assert carried(tmp_path, ".xywh.npy", [[10, 20, 5, 6]] * 2).tolist() == [[20, 40, 10, 12], [120, 40, 10, 12]]


@pytest.mark.parametrize(
    ("tail", "content", "message"),
    [
        (".pos", "1 2 3 4\n" * 3, "for all 2"),
        (".pos", "1 2 3 4\n5 6\n", "of one length"),
        (".pos", "0.25 0.5 0.75 0.5\n", "fractions"),
        (".landmarks.txt", "10,5 20,5\n", "commas may be"),
        (".landmarks.txt", "20 " * 204, "pairs or triples"),
        (".landmarks.json", '{"eyes": 1}', "no list of coordinates"),
        (".csv", "frame,x,y\n7,1,2\n", "not among"),
        (".csv", "frame,u,v\n0,10,20\n", "columns u, v may"),
        (".csv", "0,1,2\n10,20,30\n", "may hold coordinates"),
        (".txt", "301 288 402 290", "line 1 may"),
        (".txt", "left eye 30 28", "line 1 may"),
        (".json", '{"bbox": [50, 20, 110, 100]}', "x1 y1 x2 y2, or x y width height"),
        (".json", '{"face": [50, 20, 110, 100]}', "under 'face'"),
        (".json", '[{"eye": [3, 4]}, {"eye": [3, 4]}, {"eye": [3, 4]}]', "list of 3 for 2 frames"),
        (".bbox.npy", np.full((2, 4), 9), "put .xyxy or .xywh"),
        (".npy", np.ones((2, 136)), "may hold coordinates"),
        (".npy", np.full((2, 68, 3), -500), "outside the picture"),
        (".npy", np.array([None, {}]), "pickled"),
        (".pkl", "any", "is not opened"),
        (".xml", "<xmin>50</xmin>", "is not opened"),
    ],
)
def test_what_may_hold_coordinates_is_never_passed_on_stale(tmp_path, tail, content, message):
    with pytest.raises(InputError, match=f"clip{tail}: .*{message}"):
        carried(tmp_path, tail, content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "frame,x_0,y_0\n0,5,6\n2,7,8\n"),
        ("a.landmarks.txt", "0 5 6\n1 0 0\n2 7 8\n"),
        ("a.json", "[[[5, 6]], null, [[7, 8]]]"),
        ("a.json", '{"0": {"x": 5, "y": 6}, "2": {"x": 7, "y": 8}}'),
    ],
)
def test_reading_gives_every_frame_and_nan_for_none(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    np.testing.assert_equal(read_coordinates(tmp_path / name, 3), [[[5, 6]], [[np.nan] * 2], [[7, 8]]])
