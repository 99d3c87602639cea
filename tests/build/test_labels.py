import numpy as np
import pytest

from dxm2vts.build.labels import carry, may_hold_points
from dxm2vts.errors import InputError


def move(points, frames):
    """Twice the size, and 100 px further right in each later frame."""
    return 2 * points + np.array([100, 0]) * frames[:, None, None]


def carried(tmp_path, tail, content, frames=2, move=move):
    (tmp_path / "in").write_bytes(content.encode())
    carry(tmp_path / "in", tail, tmp_path / "out", frames, move)
    return (tmp_path / "out").read_bytes().decode()


@pytest.mark.parametrize(
    ("tail", "frames", "content", "expected"),
    [
        (".pos", 1, "10 20 30 40.3\n", "20 40 60 80.6\n"),
        (".POS", 2, "\ufeff10 20 30 40\r\n\r\n10 20 30 40\r\n", "20 40 60 80\r\n\r\n120 40 160 80\r\n"),
        (".pos", 1, "10,5 20 30,25 40\n", "21 40 60.5 80\n"),
        (".pos", 1, "10,5 20,5 30,5 40,5\n", "21 41 61 81\n"),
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
    assert carried(tmp_path, tail, content, frames, move=None) == content


@pytest.mark.parametrize(
    ("tail", "content"),
    [(".align", "0 23750 sil\n"), (".txt", "0 1 2 3 4 5 6 7\n"), (".csv", "max,may\n1,2\n"), (".json", "[[1, 2]]")],
)
def test_other_labels_are_copied(tmp_path, tail, content):
    assert carried(tmp_path, tail, content) == content


def test_bare_numbers_are_pointed_out_unless_they_are_spoken_digits(tmp_path):
    for text, expected in [("301 288 402 290", True), ("0 1 2 3 4 5 6 7 8 9", False), ("0 23750 sil", False)]:
        (tmp_path / "a.txt").write_text(text)
        assert may_hold_points(tmp_path / "a.txt", ".txt") == expected


def test_arrays(tmp_path):
    points = np.arange(12).reshape(2, 3, 2) + 5
    np.save(tmp_path / "a.npy", points)
    np.savez(tmp_path / "a.npz", marks=points, features=np.ones((2, 5)))
    for name in ("a.npy", "a.npz"):
        carry(tmp_path / name, name[1:], tmp_path / "out" / name, 2, move)
    with np.load(tmp_path / "out/a.npz") as arrays:
        assert (
            arrays["marks"].tolist() == np.load(tmp_path / "out/a.npy").tolist() == move(points, np.arange(2)).tolist()
        )
        assert (arrays["features"] == 1).all()


@pytest.mark.parametrize(
    ("tail", "content", "message"),
    [
        (".pos", "1 2 3 4\n" * 3, "for all 2"),
        (".pos", "1 2 3 4\n5 6\n", "of one length"),
        (".pos", "0.25 0.5 0.75 0.5\n", "fractions"),
        (".landmarks.txt", "10,5 20,5\n", "commas may be"),
        (".landmarks.json", '{"eyes": 1}', "cannot be moved"),
        (".csv", "frame,x,y\n7,1,2\n", "not among"),
        (".csv", "frame,x,y,w,h\n0,10,20,5,5\n", "boxes"),
    ],
)
def test_points_that_cannot_be_moved_are_not_passed_on(tmp_path, tail, content, message):
    with pytest.raises(InputError, match=message):
        carried(tmp_path, tail, content)
    assert not (tmp_path / "out").exists()
