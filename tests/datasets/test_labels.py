from pathlib import Path

import numpy as np
import pytest
from torch.utils.data import DataLoader

from dxm2vts import InputError
from dxm2vts.corpus.sources import Corpus, Source
from dxm2vts.datasets import DamascenedClips
from dxm2vts.datasets.labels import Labels

CLIPS = [Path("/data/grid/video", name) for name in ("s1/bbaf2n.mpg", "s1/lrwp9a.mpg", "s10/bbaf2n.mpg")]
TABLE = (
    'file,mood,Level\ns1/bbaf2n.mpg,"sad, very",10\ns7/other.mpg,calm,1\ns1/lrwp9a.mpg,glad,2\ns10/bbaf2n.mpg,glad,2\n'
)
ALIGN = "0 2000 sil\n2000 5250 bin\n5250 5500 sp\n5500 9000 blue\n9000 10000 sil\n"


def corpus(clips=CLIPS):
    return Corpus(CLIPS[0].parents[1], [Source("/".join(clip.parts[-2:]), str(clip)) for clip in clips])


def labels_of(source, clips=CLIPS):
    labels = Labels(corpus(clips), source)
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
    assert Labels(corpus(CLIPS[:1]), tmp_path / "labels.csv").classes["level"] == ["1", "2", "10"]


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


NUMBERED = [Path(f"/data/c/{number}.mp4") for number in (1, 2, 3)]


@pytest.mark.parametrize(
    "text",
    [
        "id,file,mood\n1,3,c\n2,1,a\n3,2,b\n",
        "id,take,mood\n1,3.mp4,c\n2,1.mp4,a\n3,2.mp4,b\n",
        ",file,mood\n0,1,a\n1,2,b\n2,3,c\n",
        "#,file,mood\n1,3,c\n2,1,a\n3,2,b\n",
    ],
)
def test_row_numbers_are_not_taken_for_clips(tmp_path, text):
    (tmp_path / "labels.csv").write_text(text)
    assert [labels["mood"] for labels in labels_of(tmp_path / "labels.csv", NUMBERED)] == ["a", "b", "c"]


def test_two_columns_that_could_name_the_clips_are_both_named(tmp_path):
    (tmp_path / "labels.csv").write_text("id,take,mood\n1,3,c\n2,1,a\n3,2,b\n")
    with pytest.raises(InputError, match="column 1 or 2"):
        labels_of(tmp_path / "labels.csv", NUMBERED)


def test_an_empty_cell_is_no_class_and_every_row_is_accounted_for(tmp_path):
    clips = [Path("/data/c/Jose\u0301.mp4"), Path("/data/c/b.mp4")]
    (tmp_path / "labels.csv").write_text("file,mood\nJos\xe9,\nb,sad\ntypo,glad\n", "utf-8")
    with pytest.warns(UserWarning) as said:
        labels = Labels(corpus(clips), tmp_path / "labels.csv")
    assert "'typo' (line 4)" in str(said[0].message) and "no mood for c/Jos" in str(said[1].message)
    assert [labels.of(clip, np.zeros(2))["targets"]["mood"] for clip in (0, 1)] == [-100, 1]


def test_classes_can_be_those_of_another_dataset():
    train = Labels(corpus(), "{speaker}/*")
    assert Labels(corpus(CLIPS[2:]), "{speaker}/*", train.classes).of(0, np.zeros(2))["targets"] == {"speaker": 1}
    with pytest.raises(InputError, match="lack s10"):
        Labels(corpus(), "{speaker}/*", {"speaker": ["s1"]})


@pytest.mark.parametrize("rate", [25_000, 1000, 10**7, 1, 100])
def test_the_unit_of_an_alignment_follows_from_the_clips_length(tmp_path, rate):
    (tmp_path / "bbaf2n.align").write_text(f"0 {rate * 0.5:f} sil\n{rate * 0.5:f} {rate * 3} bin\n")
    labels = Labels(corpus(CLIPS[:1]), tmp_path)
    if rate == 100:
        with pytest.raises(InputError, match=r"bbaf2n.align: ends at 300, .* 3.00 s"):
            labels.fit(0, 3)
    else:
        labels.fit(0, 3)
        assert labels.of(0, np.array([0.4, 0.5, 0.6]))["words"].tolist() == [1, 0]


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
        Labels(corpus(), write_alignments(tmp_path))
    (tmp_path / "s1/align/bbaf2n.align").write_text("0 2000 sil\n2000 bin\n")
    with pytest.raises(InputError, match="line 2: expected a start, an end and a word"):
        Labels(corpus(CLIPS[:2]), tmp_path)
