"""`dxm2vts segment`."""

import pytest

import dxm2vts
from tests.segmentation.sets import BLUE, GREEN, TEAL, assert_clean, filmed, lit, sitter


@pytest.fixture
def run(monkeypatch, capsys):
    pytest.importorskip("av")
    from dxm2vts.cli import main

    def run(*arguments):
        """The error message, or a false value."""
        monkeypatch.setattr("sys.argv", ["dxm2vts", "segment", *map(str, arguments), "--device", "cpu"])
        with pytest.raises(SystemExit) as stop:
            main()
        return f"{stop.value.code}: {capsys.readouterr().err}" if stop.value.code else None

    return run


def write(path, picture):
    from dxm2vts.media import write_image, write_video

    if path.suffix.lower() == ".png":
        write_image(path, filmed([picture])[0])
    else:
        write_video(path, filmed([picture] * 3))


def test_a_folder_of_different_studios_needs_no_settings(run, tmp_path):
    studios = {"a.mp4": lit(BLUE), "sub/b.MP4": lit(GREEN) * 0.5, "c.mp4": lit(TEAL), "c.png": lit(BLUE, 0.4)}
    for name, backdrop in studios.items():
        write(tmp_path / "in" / name, sitter(backdrop)[0])
    (tmp_path / "in/notes.txt").write_text("not a clip")
    assert not run(tmp_path / "in", "-o", tmp_path / "out")
    masks = sorted(path.relative_to(tmp_path / "out").as_posix() for path in (tmp_path / "out").rglob("*.*"))
    assert masks == ["a.dxm", "c.mp4.dxm", "c.png.dxm", "sub/b.dxm"]
    for name in masks:
        assert_clean(dxm2vts.Matte.load(tmp_path / "out" / name).alpha[-1], sitter(lit(BLUE))[1], 0.01)


def test_doubtful_and_broken_clips_are_listed_and_the_rest_go_on(run, tmp_path):
    write(tmp_path / "in/empty studio.mp4", lit(BLUE))
    write(tmp_path / "in/good.mp4", sitter(lit(BLUE))[0])
    (tmp_path / "in/broken.mp4").write_bytes(b"")
    message = run(tmp_path / "in", "-o", tmp_path / "out")
    assert all(words in message for words in ("3: ", "2 of 3", "broken.mp4", "empty studio.mp4", "nobody"))
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["empty studio.dxm", "good.dxm"]


def test_hints_come_from_options_or_a_file_whose_pictures_are_not_clips(run, tmp_path):
    backdrop = lit(BLUE)
    backdrop[:120, 180:250] = (230, 200, 40)
    picture, truth = sitter(backdrop)
    write(tmp_path / "in/a.png", picture)
    assert not run(tmp_path / "in/a.png", "-o", tmp_path / "option.dxm", "--backdrop", "230,40")
    write(tmp_path / "in/wall.png", backdrop)
    (tmp_path / "in/a.hints.toml").write_text('empty = "wall.png"')
    assert not run(tmp_path / "in", "-o", tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["a.dxm"]
    for mask in ("option.dxm", "out/a.dxm"):
        assert_clean(dxm2vts.Matte.load(tmp_path / mask).alpha[0], truth, 0.006)


def test_the_papers_parameters_can_be_set(run, tmp_path):
    write(tmp_path / "a.png", sitter(lit(GREEN, 1))[0])
    settings = ("--set", "traversal=hilbert", "--set", "hue-threshold=0.2")
    assert not run(tmp_path / "a.png", "-o", tmp_path / "a.dxm", "--method", "paper", *settings)
    expected = dxm2vts.segment(dxm2vts.read_video(tmp_path / "a.png"), "paper", traversal="hilbert", hue_threshold=0.2)
    assert dxm2vts.Matte.load(tmp_path / "a.dxm") == expected
    assert "sigmaa" in run(tmp_path / "a.png", "-o", tmp_path / "b.dxm", "--method", "paper", "--set", "sigmaa=1")
    assert "folder" in run(tmp_path / "a.png", "-o", tmp_path / "a.png")
    assert not (tmp_path / "b.dxm").exists()
