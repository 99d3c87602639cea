"""Nothing of the user's is lost, nothing leaks between splits, and one bad file stops no other."""

import json
import os
import shutil
import signal
import tarfile
import unicodedata
from collections import defaultdict

import pytest

from dxm2vts import InputError
from dxm2vts.build import run
from dxm2vts.build.pack import pack
from dxm2vts.demo.files import write_scene
from tests.build.helpers import CLIPS, contents, files, wait_for


@pytest.fixture
def stills(lab):
    """Eleven stills, which build quickly."""
    for number in range(10):
        shutil.copy(lab.corpus / "bob/portrait.png", lab.corpus / f"{'ann' if number < 5 else 'bob'}/{number}.png")
    for clip in CLIPS[:3]:
        (lab.corpus / clip).unlink()
    (lab.corpus / "ann/one.txt").unlink()
    return lab


def test_an_output_stays_until_its_replacement_is_whole(lab):
    lab.build(method="plate")
    before = (lab.out / "ann/two.mp4").read_bytes()
    (lab.corpus / "ann/two.hints.toml").write_text("persn = [[1, 1]]")
    [problem] = lab.build().problems
    assert "persn" in problem.reason and (lab.out / "ann/two.mp4").read_bytes() == before
    lab.build(prune=True)
    assert not (lab.out / "ann/two.mp4").exists()


def test_a_background_keeps_its_split_though_others_come_and_it_is_renamed(stills):
    splits = defaultdict(set)
    for step in range(4):
        stills.build(method="plate", splits=["test=bob"], variants=2)
        for row in stills.rows():
            splits[row["checksums"]["background"]].add(row["split"])
        write_scene(stills.scenes / f"a{step}.png", 10 + step, 1, (36, 64))
        next(stills.scenes.glob("*.jpg")).rename(stills.scenes / f"{step}.jpg")
    assert len(splits) > 3 and all(len(used) == 1 for used in splits.values())


def test_studio_clips_and_outputs_are_never_backgrounds(lab):
    shutil.copy(lab.corpus / "bob/one.mp4", lab.scenes / "holiday.mp4")
    report = lab.build(method="plate", variants=4)
    assert "holiday.mp4" not in {row["background"] for row in lab.rows()} and "holiday.mp4" in " ".join(report.notes)
    with pytest.raises(InputError):
        run.order(lab.corpus, lab.folder / "second", lab.out)


def test_nothing_that_is_published_names_a_local_folder(lab):
    (lab.corpus / "empty.mp4").touch()
    lab.build(method="plate")
    pack(lab.out, lab.folder / "pack")
    for folder in (lab.out, lab.folder / "pack"):
        texts = [*contents(folder).values(), (folder / "build.json").read_bytes()]
        assert not any(os.fsencode(lab.folder) in text for text in texts)


@pytest.mark.parametrize("saved", ["{}\n", "\ufeff{}\r\n\r\n", "clip;note\n{};x\n", "./{}\n"])
def test_a_split_list_fits_however_it_was_saved_and_a_stray_line_is_named(stills, saved):
    (stills.corpus / "ann/0.png").rename(stills.corpus / unicodedata.normalize("NFD", "ann/é.png"))
    (listed := stills.folder / "test.txt").write_text(saved.format("ann/é.png"), "utf-8")
    assert [source.split for source in stills.order(splits=[f"test={listed}"]).corpus.sources].count("test") == 1
    listed.write_text("ann/1.png\nann/l.png\n")
    assert "ann/l.png" in " ".join(stills.order(splits=[f"test={listed}"]).corpus.notes)


def test_shards_are_even_also_after_sources_come_and_fail(stills):
    for _ in range(2):
        stills.build(method="plate", format="webdataset", shard_size=5, prune=True)
        sizes = []
        for shard in stills.out.glob("shards/*.tar"):
            with tarfile.open(shard) as tar:
                sizes.append(sum(name.endswith(".row.json") for name in tar.getnames()))
        assert sum(sizes) == 11 and max(sizes) - min(sizes) <= 1
        shutil.copy(stills.corpus / "ann/1.png", stills.corpus / "late.png")
        (stills.corpus / "ann/2.png").write_bytes(b"not a picture")


@pytest.mark.parametrize("line", [b"\xff\x00", b"[]", json.dumps({"version": 1, "entries": [{"a": 1}]}).encode()])
def test_a_damaged_journal_loses_no_output(lab, line):
    lab.build(method="plate")
    before = contents(lab.out)
    with (lab.out / ".dxm2vts/journal.jsonl").open("ab") as journal:
        journal.write(line + b"\n")
    assert not lab.build().problems and contents(lab.out) == before


def test_bad_files_are_named_and_the_others_are_built(lab):
    (lab.corpus / "gone.mp4").symlink_to("nowhere.mp4")
    (lab.corpus / "cut.mp4").write_bytes((lab.corpus / "ann/one.mp4").read_bytes()[:900])
    (lab.corpus / "loop").symlink_to("loop")
    result = lab.command("--method", "plate")
    assert result.exit_code == 3 and "gone.mp4" in result.output and "cut.mp4" in result.output
    assert {"ann/one.mp4", "ann/two.mp4", "bob/one.mp4", "bob/portrait.png"} <= set(files(lab.out))


def test_sigterm_leaves_nothing_half_written_and_no_traceback(lab):
    process = lab.start("--method", "plate", "--variants", "200", "--workers", "0")
    wait_for(lambda: any(path.suffix == ".mp4" for path in lab.out.glob(".dxm2vts/**/*")), process)
    process.send_signal(signal.SIGTERM)
    assert "Traceback" not in process.communicate()[0] and process.returncode == 130
    assert not list(lab.out.rglob("*.mp4"))
