"""Builds, shards, packs and the dataset obey the decisions."""

import tarfile

import pytest

from dxm2vts import InputError, media
from dxm2vts.build import run
from dxm2vts.build.pack import pack
from dxm2vts.build.replay import order_from
from dxm2vts.corpus import manifest
from dxm2vts.corpus.decisions import Decision, Decisions, withheld
from tests.build.reviewing import GOOD, HOLED, PALE, RUINED, decide, rebuild, statuses


def kept_out(folder):
    return withheld(folder, [row for row in manifest.read_rows(folder) if row.status == "done"])


def test_an_excluded_clip_stays_out_until_that_is_undone(reviewed):
    output = (reviewed.out / HOLED).read_bytes()
    assert decide(reviewed, "--exclude", HOLED).output == f"{HOLED}: Not in the dataset: excluded\n"
    assert kept_out(reviewed.out) == {HOLED}
    aside = reviewed.out / ".dxm2vts/set-aside" / HOLED
    for _ in range(2):
        assert rebuild(reviewed).built == 0 and statuses(reviewed)[HOLED] == "excluded"
        assert not list(reviewed.out.glob("ann/holed.*")) and aside.read_bytes() == output
    decide(reviewed, "--undo", HOLED)
    assert rebuild(reviewed, prune=True).built == 1
    assert (reviewed.out / HOLED).read_bytes() == output and not aside.exists()


def test_an_acceptance_holds_for_one_matte(reviewed):
    decide(reviewed, "--accept", PALE, "--exclude", RUINED)
    assert not rebuild(reviewed).problems and not kept_out(reviewed.out)
    (reviewed.out / f"masks/{PALE}.dxm").unlink()  # Keyed again, it is the same.
    assert not rebuild(reviewed).problems
    media.write_video(reviewed.corpus / PALE, media.read_video(reviewed.corpus / PALE).roll(9, 3))
    report = rebuild(reviewed)
    assert [row.source for row in report.problems] == [PALE] and "since it was accepted" in report.notes[-1]
    decide(reviewed, "--accept", PALE)
    assert rebuild(reviewed).built == 1
    decide(reviewed, "--undo", PALE)
    assert kept_out(reviewed.out) == {PALE}
    rebuild(reviewed)
    assert statuses(reviewed)[PALE] == "doubtful" and not (reviewed.out / PALE).exists()


def test_shards_obey(reviewed):
    def sharded():
        rebuild(reviewed, format="webdataset")
        with tarfile.open(reviewed.out / "shards/shard-000000.tar") as shard:
            return {name.partition("_v0")[0] for name in shard.getnames() if "<" not in name}

    decide(reviewed, "--accept", PALE)
    assert sharded() == {"ann/holed", "bob/pale"}
    decide(reviewed, "--exclude", HOLED, "--undo", PALE)
    assert sharded() == set()


def test_a_pack_obeys_before_the_next_build_and_carries_acceptances(reviewed, tmp_path):
    decide(reviewed, "--accept", PALE)
    with pytest.raises(InputError, match="run the build again"):
        pack(reviewed.out, tmp_path / "pack")
    rebuild(reviewed)
    decide(reviewed, "--exclude", HOLED)
    assert pack(reviewed.out, tmp_path / "pack").outputs == 2
    assert not list(tmp_path.glob("pack/masks/ann/holed*"))
    with order_from(tmp_path / "pack", reviewed.corpus, tmp_path / "theirs") as order:
        rows = run.build(order, device="cpu", workers=0).rows
    assert {row.source: row.status for row in rows} == {GOOD: "done", PALE: "done", RUINED: "doubtful"}
    assert (tmp_path / "theirs" / PALE).read_bytes() == (reviewed.out / PALE).read_bytes()
    assert not kept_out(tmp_path / "theirs")


def test_the_file_may_be_written_by_hand(reviewed):
    file = reviewed.out / "decisions.txt"
    file.write_bytes(
        b"\xef\xbb\xbf# mine\r\n\r\nACCEPT Bob\\Pale.mp4\r\nExcluded,bob/ruined.mp4,\r\nexclude gone.mp4\r\n"
    )
    report = rebuild(reviewed)
    assert not report.problems and "(gone.mp4)" in report.notes[-1]
    assert all(part in file.read_text() for part in ("# mine", "gone.mp4", f"accept {PALE}  matte="))
    for text, words in [("keep a.mp4", "line 1: expected accept"), (f"accept {PALE}\nexclude {PALE}", "line 2.*both")]:
        file.write_text(text)
        with pytest.raises(InputError, match=words):
            rebuild(reviewed)
        assert file.read_text() == text


def test_any_name_survives_the_file(tmp_path):
    names = [
        " a.mp4",
        "a.mp4",
        "A.mp4",
        'b\n"c".mp4',
        '"d".mp4',
        "e\udcff.mp4",
        "f matte=0123456789",
        "#g, é名;.mp4",
        "h,",
    ]
    changes = {name: Decision("accept", "0" * 16) if n % 2 else Decision("exclude") for n, name in enumerate(names)}
    Decisions(tmp_path, names).save(changes)
    assert Decisions(tmp_path, names).by_source == changes


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--exclude", GOOD, "--accept", "pale"], f"did you mean {PALE}"),
        (["--exclude", PALE, "--accept", PALE], "two different decisions"),
        (["--exclude", PALE, "--limit", "3"], "static page"),
    ],
)
def test_a_bad_command_decides_nothing(studio, options, words):
    assert words in str(decide(studio, *options).exception)
    assert not (studio.out / "decisions.txt").exists()
