import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from dxm2vts import InputError
from dxm2vts.verification import Scores, read_scores
from dxm2vts.verification.pictures import read_eyes
from dxm2vts.verification.scores import Identities

CLAIMS = [("a", "a", 2.5), ("a", "c", -0.25), ("b", "b", 1.125), ("b", "c", 0.5), ("b", "d", 0.0)]
TABLES = {
    "bob4": [[c, t, f"x{n}", s] for n, (c, t, s) in enumerate(CLAIMS)],
    "bob5": [[c, "m", t, f"x{n}", s] for n, (c, t, s) in enumerate(CLAIMS)],
    "csv": [["score", "probe_subject_id", "bio_ref_subject_id"], *([s, t, c] for c, t, s in CLAIMS)],
    "named": [["true_id", "claimed_id", "probe", "score"], *([t, c, "x", s] for c, t, s in CLAIMS)],
    "poh": [[t, c, s] for c, t, s in CLAIMS],
}


def text(rows, separator=" ", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows)


SAVED_AS = {
    "blanks": text,
    "aligned": lambda rows: text([["", *row] for row in rows], "   "),
    "commas": lambda rows: text(rows, ","),
    "commas and blanks": lambda rows: text(rows, ", "),
    "tabs": lambda rows: text(rows, "\t"),
    "semicolons and decimal commas": lambda rows: text(rows, ";").replace(".", ","),
    "blanks and decimal commas": lambda rows: text(rows).replace(".", ","),
    "windows": lambda rows: "\ufeff" + text(rows, ",", "\r\n"),
    "blank lines": lambda rows: "\n" + text(rows, end="\n \n"),
    "empty rows and columns": lambda rows: text(rows, ",", ",,\n,,,,\n"),
    "quoted": lambda rows: text([[f'"{field}"' for field in row] for row in rows], ","),
    "capitals": lambda rows: text(rows, ",").replace("score", "Score").replace("_subject_id", "_SUBJECT_ID"),
    "titled": lambda rows: "Scores of run 12\n\n# a comment\n" + text(rows, ";"),
}


def write(tmp_path, content, name="scores.txt"):
    (tmp_path / name).write_bytes(content.encode())
    return tmp_path / name


def claims_of(scores):
    who = scores.identities
    return [(who.people[c], who.people[t], s) for c, t, s in zip(who.claimed, who.true, scores.values, strict=True)]


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_layout_reads_alike_however_it_is_saved(tmp_path, form):
    for layout, rows in TABLES.items():
        scores = read_scores(write(tmp_path, SAVED_AS[form](rows)), layout="poh" if layout == "poh" else None)
        assert claims_of(scores) == CLAIMS, layout
        assert scores.genuine.tolist() == [True, False, True, False, False]
    eyes = read_eyes(write(tmp_path, SAVED_AS[form]([[400.5, 290, 301.25, 288]])))
    assert eyes.tolist() == [[[301.25, 288], [400.5, 290]]]


def test_a_row_of_units_does_not_hide_the_header(tmp_path):
    content = "score,true_id,claimed_id\n(points),,(id)\n2,a,a\n1,b,a\n"
    assert claims_of(read_scores(write(tmp_path, content))) == [("a", "a", 2), ("a", "b", 1)]


def test_spoofs_are_left_out(tmp_path):
    content = "bio_ref_subject_id,probe_subject_id,probe_attack_type,score\na,a,,2\na,a,print,9\na,b,,1\n"
    assert claims_of(read_scores(write(tmp_path, content))) == [("a", "a", 2), ("a", "b", 1)]


def test_lists_and_histograms(tmp_path):
    genuine, impostor = write(tmp_path, "Score\n 3\n 4\n", "g"), write(tmp_path, "2\n0\n1\n", "i")
    assert read_scores(genuine, impostor, layout="list").values.tolist() == [3, 4, 2, 0, 1]
    assert read_scores(genuine, impostor, layout="histogram").values.tolist() == [3, 4, 0, 0, 2]
    with pytest.raises(InputError, match="--format list or histogram"):
        read_scores(genuine, impostor)
    assert read_scores(genuine, write(tmp_path, "0,25\n1,5\n")).values.tolist() == [3, 4, 0.25, 1.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a a x 1\n\n# note\na b x nan\n", "line 4: the score is NaN"),
        ("a a x NaN\na b x 1\n", "line 1: the score is NaN"),
        ("a a x 1\na b x -inf\n", "line 2: the score is infinite"),
        ("a a x 1\n\na b x high\na c x 2\n", "line 3: 'high' is not a plain number"),
        ("a a x None\na b x 1\na c x 2\n", "line 1: 'None' is not a plain number"),
        ("a a x 1\na b 2\na c x 2\n", "line 2: 3 fields, where the first row has 4"),
        ("a,a,x,\na,b,x,2\n", "line 1: '' is not a plain number"),
        ("a,a,x,1\na,,x,2\n", "line 2: an id is missing"),
        ("a a x 1,234\na b x 2,500\n", "decimals or thousands"),
        ("3 3 1.5 0.2\n4 3 0.1 0.3\n", "--format bob or poh"),
        ("0.5\n0.7\n", "--impostors"),
        ("a a x 1\n", "no impostor claims"),
        ("a b x 1\n", "no client claims"),
        ("bio_ref_subject_id,probe_subject_id,value\na,a,1\n", "one column named score"),
        ("", "no rows"),
        ("a\0a\0", "UTF-8"),
    ],
)
def test_faults_name_the_file_and_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"scores\.txt.*{message}"):
        read_scores(write(tmp_path, content))


def test_saved_scores_read_back_exactly_whatever_people_are_called(tmp_path):
    who = Identities(
        ["Ann Lee", "=1+1;é", "#3"], np.array([0, 0, 2]), np.array([0, 1, 2]), ["a b,c.png"], np.zeros(3, int)
    )
    scores = Scores(np.array([1 / 3, -1e-300, 7.0]), who.claimed == who.true, who)
    scores.save(tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text().splitlines()[1] == "Ann%20Lee %3D1%2B1%3B%C3%A9 a%20b%2Cc.png -1e-300"
    again = read_scores(tmp_path / "out.txt")
    assert (again.values.tolist(), again.genuine.tolist()) == (scores.values.tolist(), scores.genuine.tolist())


@pytest.mark.parametrize("content", ["1 2 3\n", "5 5 5 5\n", "1 2 nan 4\n", "10 20 30 20\n11 21 31 21\n"])
def test_unusable_eye_files_are_named(tmp_path, content):
    with pytest.raises(InputError, match=r"1\.pos: "):
        read_eyes(write(tmp_path, content, "1.pos"))


def test_a_pipe_gives_every_claim(tmp_path):
    claims = [("a", "ab"[n % 2], n / 8) for n in range(5000)]
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor() as writer:
        writer.submit(write, tmp_path, text([c, t, "x", s] for c, t, s in claims), "pipe")
        assert claims_of(read_scores(tmp_path / "pipe")) == claims


def test_counts_are_not_taken_for_scores_beside_fractional_ones(tmp_path):
    with pytest.raises(InputError, match=r"counts\.txt: whole numbers may be scores or counts"):
        read_scores(write(tmp_path, "1.5\n2.5\n"), write(tmp_path, "90\n8\n1\n", "counts.txt"))


def test_what_is_no_score_file_is_named(tmp_path):
    prose = write(tmp_path, "Copyright 2016 by us\nuse it well\nuse it often\nuse it now\n", "LICENSE")
    for path, cause in (
        (prose, "no rows of numbers"),
        (tmp_path, "cannot be read"),
        (tmp_path / "x", "cannot be read"),
    ):
        with pytest.raises(InputError, match=f"{path.name}: .*{cause}"):
            read_scores(path)
