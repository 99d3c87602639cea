from pathlib import Path

import numpy as np
import pytest
from torch.utils.data import DataLoader

from dxm2vts import InputError
from dxm2vts.datasets import DamascenedClips
from dxm2vts.datasets.labels import Labels

CLIPS = [Path("/data/grid/video", name) for name in ("s1/bbaf2n.mpg", "s1/lrwp9a.mpg", "s10/bbaf2n.mpg")]
TABLE = (
    'file,mood,Level\ns1/bbaf2n.mpg,"sad, very",10\ns7/other.mpg,calm,1\ns1/lrwp9a.mpg,glad,2\ns10/bbaf2n.mpg,glad,2\n'
)
ALIGN = "0 2000 sil\n2000 5250 bin\n5250 5500 sp\n5500 9000 blue\n9000 74500 sil\n"


def labels_of(source):
    labels = Labels(CLIPS, source)
    return [labels.of(clip, np.zeros(2))["labels"] for clip in range(3)]


def test_a_pattern_names_parts_of_the_path():
    assert labels_of("s{speaker}/{utterance}")[2] == {"speaker": "10", "utterance": "bbaf2n"}
    assert labels_of("video/{speaker}/*.MPG") == [{"speaker": name} for name in ("s1", "s1", "s10")]
    with pytest.raises(InputError, match=r"does not match .*bbaf2n\.mpg and 2 more"):
        labels_of("{speaker}_{take}")


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "clip,values,\n" + TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace(",", ";").replace("; very", ", very"),
        TABLE.replace(",", "\t").replace("\t very", ", very"),
        "Moods of the corpus,,\n,,\n# made in May, by hand\n" + TABLE.replace("\ns1/l", "\n\n,,\ns1/l"),
        TABLE.replace("/", "\\").replace(".mpg", ".MPG"),
        TABLE.replace(".mpg", "").replace("\ns", "\nvideo/s").replace(",glad,", " , glad, "),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "labels.csv").write_text(text, newline="")
    glad = {"mood": "glad", "level": "2"}
    assert labels_of(tmp_path / "labels.csv") == [{"mood": "sad, very", "level": "10"}, glad, glad]
    assert Labels(CLIPS, tmp_path / "labels.csv").classes["level"] == ["2", "10"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.partition("\n")[2], "expected a header"),
        (TABLE.replace("s10/", "s11/"), r"has no row for .*s10/bbaf2n"),
        ("file,mood\nbbaf2n,sad\nlrwp9a,glad\n", "bbaf2n could be .* give its folder too"),
        (TABLE + "s1/lrwp9a.mpg,sad,2\n", "line 6: s1/lrwp9a.mpg has other labels"),
        (TABLE.replace('"', ""), "line 2: has more cells"),
        ("a,b\n1,2\n", "expected a column of clips"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, text, message):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        labels_of(tmp_path / "labels.csv")


def write_alignments(root):
    for name, word in (("s1/align/bbaf2n", "bin"), ("s1/align/lrwp9a", "lay"), ("s2/align/bbaf2n", "set")):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / f"{name}.align").write_text(ALIGN.replace("bin", word))
    return root


def test_alignments_give_each_frame_its_word(studio, tmp_path):
    options = {"size": 16, "masks": studio / "masks", "labels": ["{speaker}/*", write_alignments(tmp_path)]}
    dataset = DamascenedClips(studio / "clips", frames=4, **options)
    assert dataset.classes == {"speaker": ["s1", "s2"], "word": ["bin", "blue", "lay", "set", "sil"]}
    assert [dataset[index]["text"] for index in range(4)] == ["bin", "blue", "", "lay"]
    assert dataset[1]["words"].tolist() == [0, 1, 1, 1]
    batch = next(iter(DataLoader(DamascenedClips(studio / "clips", frames=None, **options), 3)))
    assert batch["text"] == ["bin blue", "lay blue", "set blue"]
    assert batch["words"][2].tolist() == [4, 4, 3, 3, 3, 1, 1, 1, 1] + [-100] * 11
    assert batch["targets"]["speaker"].tolist() == [0, 0, 1]


def test_another_speakers_alignment_is_never_borrowed(tmp_path):
    with pytest.raises(InputError, match=r"has no words for .*s10/bbaf2n"):
        Labels(CLIPS, write_alignments(tmp_path))
    (tmp_path / "s1/align/bbaf2n.align").write_text("0 2000 sil\n2000 bin\n")
    with pytest.raises(InputError, match="line 2: expected a start, an end and a word"):
        Labels(CLIPS[:2], tmp_path)
