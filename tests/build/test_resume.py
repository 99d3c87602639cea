import errno
import os
import shutil
import signal
import time
from pathlib import Path

import psutil
import pytest

from dxm2vts.build import ledger, run, work
from dxm2vts.corpus import manifest
from dxm2vts.errors import InputError
from tests.build.helpers import AS_REFERENCE, CLIPS, Lab, contents, identities, wait_for

OUTPUTS = {"ann/one.mp4", "ann/one.txt", "ann/two.mp4", "bob/one.mp4", "bob/portrait.png"}


@pytest.fixture(scope="module")
def finished(originals, tmp_path_factory):
    lab = Lab(shutil.copytree(originals, tmp_path_factory.mktemp("finished") / "lab"))
    lab.build()
    return lab


@pytest.fixture
def built(finished, tmp_path):
    """A finished build, copied elsewhere with its corpus in a way that keeps no file's time."""
    return Lab(shutil.copytree(finished.folder, tmp_path / "moved", copy_function=shutil.copyfile))


def test_nothing_is_redone_after_a_move(built):
    assert built.rebuilt_by() == set()


def test_only_what_is_missing_is_made(built, finished):
    (built.out / "ann/two.mp4").unlink()
    (built.out / "masks/bob/one.mp4.dxm").unlink()
    assert built.rebuilt_by() == {"ann/two.mp4", "masks/bob/one.mp4.dxm"}
    assert contents(built.out) == contents(finished.out)
    assert built.rebuilt_by(variants=2) == {name.replace(".", ".v1.") for name in OUTPUTS}


@pytest.mark.parametrize("change", [{"recipe": {"gain": 0.5}}, {"seed": 1}, {"crf": 30}])
def test_changed_settings_redo_the_outputs_from_the_stored_masks(built, change):
    assert built.rebuilt_by(**change) == OUTPUTS


def test_a_changed_source_is_noticed_even_with_its_old_size_and_time(built):
    built.build()
    source = built.corpus / "ann/two.mp4"
    before, data = source.stat(), source.read_bytes()
    time.sleep(0.02)  # Longer than a tick of the file system's clock.
    source.write_bytes(data.replace(b"isom", b"mp42", 1))
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert built.rebuilt_by() == {"ann/two.mp4", "masks/ann/two.mp4.dxm"}


@pytest.mark.parametrize("place", ["corpus/bob/one.mp4.hints.toml", "out/hints/bob__one.mp4.hints.toml"])
def test_hints_that_come_change_or_go_are_noticed(built, place, monkeypatch):
    seen, compose = [], work.compose
    monkeypatch.setattr(
        work, "compose", lambda *given, **named: seen.append(named["hints"]) or compose(*given, **named)
    )
    hints = built.folder / place
    hints.parent.mkdir(exist_ok=True)
    for text in ("person = [[60, 60]]", "person = [[60, 61]]", None):
        hints.write_text(text) if text else hints.unlink()
        assert built.rebuilt_by() == {"bob/one.mp4", "masks/bob/one.mp4.dxm"}
    assert [hints.person for hints in seen] == [((60, 60),), ((60, 61),), ()]


def test_backgrounds_that_change_or_come_redo_only_their_outputs(built):
    def using(background):
        return {name for r in built.rows() if r["background"] == background for name in (r["output"], *r["sidecars"])}

    built.build(variants=3)
    shutil.copy(built.scenes / "indoors/hall.png", built.scenes / "park.jpg")
    assert built.rebuilt_by(variants=3) == using("park.jpg") != set()
    shutil.copy(built.scenes / "street.mp4", built.scenes / "avenue.mp4")
    assert built.rebuilt_by(variants=3) == using("avenue.mp4") != set()


def test_adding_a_source_changes_no_other_output(built, finished):
    shutil.copy(built.corpus / "ann/two.mp4", built.corpus / "ann/aaa.mp4")
    shutil.copy(built.corpus / "ann/two.mp4", built.corpus / "bob/one.mov")
    new = {"ann/aaa.mp4", "masks/ann/aaa.mp4.dxm", "bob/one.mov.mp4", "masks/bob/one.mov.dxm"}
    assert built.rebuilt_by() == new
    shutil.rmtree(built.out)
    built.build()
    fresh = {row["source"]: (built.out / row["output"]).read_bytes() for row in built.rows()}
    assert all(fresh[row["source"]] == (finished.out / row["output"]).read_bytes() for row in finished.rows())


def test_outputs_no_longer_asked_for_stay_until_pruned(built):
    (built.corpus / "ann/one.mp4").unlink()
    (built.out / "ann/one.txt").write_text("edited, so now the user's")
    assert "--prune" in built.build().notes[0]
    assert (built.out / "ann/one.mp4").exists() and [row["source"] for row in built.rows()] == list(CLIPS[1:])
    built.build(prune=True)
    assert sorted(path.name for path in (built.out / "ann").iterdir()) == ["one.txt", "two.mp4"]


def test_the_users_files_are_never_overwritten(lab):
    theirs = {"ann/two.mp4": b"a holiday film", "ann/one.txt": b"notes", "other.mp4": b"unrelated"}
    (lab.out / "ann").mkdir(parents=True)
    for name, data in theirs.items():
        (lab.out / name).write_bytes(data)
    assert [row.source for row in lab.build().problems] == ["ann/one.mp4", "ann/two.mp4"]
    theirs["bob/one.mp4"] = b"an output that was edited"
    (lab.out / "bob/one.mp4").write_bytes(theirs["bob/one.mp4"])
    report = lab.build(seed=1, prune=True)
    assert len(report.problems) == 3 and all("is in the way" in row.reason for row in report.problems)
    assert {name: (lab.out / name).read_bytes() for name in theirs} == theirs


def test_an_edited_image_sequence_is_the_users(lab):
    lab.build(lab.corpus / "ann/two.mp4", format="frames")
    (lab.out / "two.frames/000001.png").write_bytes(b"retouched")
    assert lab.build(lab.corpus / "ann/two.mp4", format="frames", seed=1).problems
    assert (lab.out / "two.frames/000001.png").read_bytes() == b"retouched"


def test_masks_that_lie_in_the_output_stay_the_users(lab, finished):
    masks = shutil.copytree(finished.out / "masks", lab.out / "masks")
    before = identities(masks)
    assert lab.rebuilt_by(masks=masks) == OUTPUTS
    lab.build(lab.corpus / "ann/one.mp4", prune=True)
    assert before.items() <= identities(masks).items()


def test_folders_that_are_not_ours_are_refused(lab):
    lab.out.mkdir()
    (lab.out / "manifest.jsonl").write_text("theirs")
    with pytest.raises(InputError, match="was not written by a build"):
        lab.build()
    with pytest.raises(InputError, match="is also an input"):
        lab.build(lab.out)
    assert [path.name for path in lab.out.iterdir()] == ["manifest.jsonl"]


def test_an_output_and_backgrounds_inside_the_corpus_are_not_sources(built):
    built.build(built.folder)
    assert [row.source for row in built.build(built.folder).rows] == [f"corpus/{clip}" for clip in CLIPS]


def test_a_second_build_into_the_folder_is_refused(lab):
    with ledger.locked(lab.out):
        second = lab.start()
        assert "another build is writing" in second.communicate()[0] and second.returncode == 1


def test_a_full_disk_stops_the_build_and_blames_no_clip(lab, finished, monkeypatch):
    stage = work._stage

    def filling(result, folder, name):
        if name == "ann/two.mp4":
            raise OSError(errno.ENOSPC, "No space left on device")
        stage(result, folder, name)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="the disk is full"):
        patch.setattr(work, "_stage", filling)
        lab.build()
    assert "failed" not in {row["status"] for row in lab.rows()} and not (lab.out / "ann/two.mp4").exists()
    with (lab.out / ".dxm2vts/journal.jsonl").open("ab") as journal:
        journal.write(b'\n{"version":1,"entries":[{"sour')
    before = identities(lab.out)
    assert not lab.rebuilt_by() & before.keys()
    assert contents(lab.out) == contents(finished.out)
    assert lab.rebuilt_by() == set()


@pytest.mark.parametrize("format", ["video", "frames", "webdataset"])
def test_stopping_between_the_journal_and_any_move_loses_nothing(lab, monkeypatch, format):
    """Over the outputs of another seed, each run is stopped one move later than the one before."""
    (lab.corpus / "ann/two.mp4").unlink()
    lab.build(lab.corpus / "ann", format=format, seed=1)
    expected = contents(lab.out)
    lab.build(lab.corpus / "ann", format=format)
    move, allowed, left = Path.replace, 0, 0

    def failing(path, target):
        nonlocal left
        if ("work" in path.parts[len(lab.out.parts) :]) != ("work" in target.parts[len(lab.out.parts) :]):
            if not left:
                raise KeyboardInterrupt
            left -= 1
        return move(path, target)

    monkeypatch.setattr(Path, "replace", failing)
    while True:
        try:
            assert not lab.build(lab.corpus / "ann", format=format, seed=1).problems
            break
        except KeyboardInterrupt:
            left = allowed = allowed + 1
    assert allowed and contents(lab.out) == expected


def test_several_workers_killed_in_every_way_give_the_same_dataset(lab, reference):
    def outputs():
        return len([path for path in lab.out.glob("[ab]*/*") if path.suffix != ".txt"])

    first = lab.start(*AS_REFERENCE, "--workers", "1")
    wait_for(outputs, first)
    workers = psutil.Process(first.pid).children()
    first.kill()
    first.communicate()
    assert wait_until_gone(workers)

    second = lab.start(*AS_REFERENCE, "--workers", "1")
    wait_for(psutil.Process(second.pid).children, second)
    second.send_signal(signal.SIGINT)
    assert "the same command will go on" in second.communicate()[0] and second.returncode == 130
    assert "pending" in {row.status for row in manifest.read_rows(lab.out)}

    third = lab.start(*AS_REFERENCE, "--workers", "2")
    wait_for(lambda: list(lab.out.glob(".dxm2vts/work/*")), third)
    psutil.Process(third.pid).children()[0].kill()
    said = third.communicate()[0]
    assert third.returncode == 0, said
    assert contents(lab.out) == contents(reference.out)


def wait_until_gone(processes):
    """A worker whose parent was killed may stay a zombie, where nothing adopts it."""
    for _ in range(600):
        try:
            if all(not process.is_running() or process.status() == psutil.STATUS_ZOMBIE for process in processes):
                return True
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.05)
    return False


def test_a_refused_build_leaves_nothing_new_and_loses_nothing(built):
    before = contents(built.out)
    for output in (built.folder / "new/out", built.folder, built.out):
        listed = sorted(built.folder.iterdir())
        with pytest.raises(InputError, match="gpu"):
            run.build(run.order(built.corpus, output, built.scenes, seed=1), device="gpu", workers=0)
        assert sorted(built.folder.iterdir()) == listed
    assert built.rebuilt_by() == set()
    assert contents(built.out) == before


def test_babble_is_made_again_when_a_clip_in_it_changes_or_is_excluded(lab):
    def heard():
        report = run.build(run.order(lab.corpus, lab.out, recipe={"audio_babble": 0}), device="cpu", workers=0)
        row = next(row for row in report.rows if row.source == "bob/one.mp4")
        return set(row.parameters["audio_speech"]), identities(lab.out)["bob/one.mp4"]

    names, first = heard()
    assert names == {"ann/one.mp4", "ann/two.mp4"} and heard()[1] == first
    shutil.copyfile(lab.corpus / "ann/one.mp4", lab.corpus / "ann/two.mp4")
    assert heard()[1] != first
    (lab.out / "decisions.txt").write_text("exclude ann/two.mp4\n")
    assert heard()[0] == {"ann/one.mp4"}
