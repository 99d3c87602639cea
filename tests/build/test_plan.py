"""Finding sources, splits and draws: all on empty files, since planning opens none."""

from collections import Counter

import pytest
from scipy.stats import chi2_contingency

from dxm2vts.build import run
from dxm2vts.corpus.sources import find_corpus
from dxm2vts.errors import InputError
from tests.build.helpers import CLIPS


def tree(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return folder


@pytest.mark.parametrize(
    "text",
    [
        "a/1.avi\nb/x, y.MPG\n",
        "\ufeffa/1.avi\r\n\r\n# a comment\r\n  ./b/x, y.MPG  \r\na/1.avi",
        "a\\1.avi\nb\\x, y.MPG\n",
        '"{0}/a/1.avi"\n"{0}/b/x, y.MPG"\n',
        'Clips to build\n\nspeaker,PATH,words\n1,a/1.avi,set blue\n,,\n2,"b/x, y.MPG",bin red\n',
        "speaker;path\n1; a/1.avi\n2; b/x, y.MPG\n",
        "path\tspeaker\na/1.avi\t1\nb/x, y.MPG\t2\n",
    ],
)
def test_lists_as_people_write_them(tmp_path, text):
    names = ["a/1.avi", "b/x, y.MPG"]
    (tree(tmp_path, names) / "list.txt").write_bytes(text.format(tmp_path).encode())
    found = find_corpus(tmp_path / "list.txt").sources
    assert [(source.name, source.path) for source in found] == [(name, str(tmp_path / name)) for name in names]


def test_a_list_may_start_from_the_working_folder_or_name_files_anywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tree(tmp_path, ["corpus/1.avi", "other/2.avi", "lists/empty.txt"]))
    (tmp_path / "lists/list.txt").write_text("corpus/1.avi\n../other/2.avi\n")
    found = {source.name: source.path for source in find_corpus(tmp_path / "lists/list.txt").sources}
    elsewhere = str(tmp_path / "other/2.avi")
    assert found == {"corpus/1.avi": str(tmp_path / "corpus/1.avi"), "2.avi": elsewhere}


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"a.avi\nb.doc\n", "line 2"), ("a.avi".encode("utf-16"), "UTF-8"), (b"\n", "holds no videos")],
)
def test_bad_lists_are_refused_by_cause(tmp_path, content, message):
    (tmp_path / "list.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        find_corpus(tmp_path / "list.txt")


def test_a_listed_file_that_is_missing_fails_alone(lab):
    (lab.corpus / "list.txt").write_text("ann/two.mp4\ngone.mp4\n")
    assert [row.status for row in lab.build(lab.corpus / "list.txt").rows] == ["done", "failed"]


def test_pictures_named_by_hints_are_not_sources(lab):
    tree(lab.corpus, ["ann/wall.png"])
    (lab.corpus / "ann/one.hints.toml").write_text('empty = "wall.png"')
    assert [source.name for source in lab.order().corpus.sources] == list(CLIPS)


def drawn(tmp_path, splits=(), backgrounds=None):
    sources = tree(tmp_path / "corpus", [f"p{person}/{take}.avi" for person in range(6) for take in range(100)])
    scenes = tree(tmp_path / "scenes", backgrounds or [f"{number}.mp4" for number in range(6)])
    order = run.order(sources, tmp_path / "out", scenes, splits=splits)
    return [(source, next(order.setup.scenery.draws(source, 0, "background"))) for source in order.corpus.sources]


def test_a_background_says_nothing_about_the_person(tmp_path):
    counts = Counter((source.name[:2], background) for source, background in drawn(tmp_path))
    table = [[counts[f"p{person}", f"{number}.mp4"] for number in range(6)] for person in range(6)]
    assert chi2_contingency(table).pvalue > 0.01 and min(map(min, table)) > 0


def test_splits_share_no_background_even_under_another_name(tmp_path):
    (tree(tmp_path / "scenes", ["0.mp4"]) / "copy.mp4").write_text("0.mp4")
    (tmp_path / "held.txt").write_text("p2/0.avi\n" + "".join(f"corpus/p3/{take}.avi\n" for take in range(50)))
    used, sizes = {}, Counter()
    for source, background in drawn(tmp_path, ["test=p[01]/*", f"dev={tmp_path / 'held.txt'}", "test=p4"]):
        used.setdefault(background.replace("copy", "0"), set()).add(source.split)
        sizes[source.split] += 1
    assert sizes == {"test": 300, "dev": 51, "train": 249}
    assert set(map(tuple, used.values())) == {("train",), ("dev",), ("test",)} and len(used) == 6


def test_subfolders_named_after_the_splits_are_obeyed(tmp_path):
    pairs = drawn(tmp_path, ["test=p0"], ["Test/a.mp4", "train/a.mp4", "train/b.mp4"])
    assert all(background.lower().startswith(source.split) for source, background in pairs)
    (tmp_path / "scenes/train/b.mp4").write_text("Test/a.mp4")
    with pytest.raises(InputError, match="are the same file"):
        run.order(tmp_path / "corpus", tmp_path / "out", tmp_path / "scenes", splits=["test=p0"])


@pytest.mark.parametrize(
    ("splits", "message"),
    [
        (["test=nobody"], "matches no source"),
        (["a=ann", "b=*/one.mp4"], "in both"),
        (["a=ann/one.mp4", "b=ann/two.mp4", "bob"], "need 4 different backgrounds"),
    ],
)
def test_splits_that_cannot_be_kept_apart_are_refused(lab, splits, message):
    with pytest.raises(InputError, match=message):
        lab.order(splits=splits)


def test_a_source_that_changes_split_changes_background(lab):
    lab.build(splits=["test=ann"])
    before = {row["split"]: set() for row in lab.rows()}
    for row in lab.rows() + [vars(row) for row in lab.build(splits=["test=bob"]).rows]:
        before[row["split"]].add(row["background"])
    assert not before["train"] & before["test"]
    assert [row["split"] for row in lab.rows()] == ["train", "train", "test", "test"]
