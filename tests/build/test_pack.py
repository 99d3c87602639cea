import json
import shutil
import zipfile

import pytest
import torch
from typer.testing import CliRunner

from dxm2vts import media
from dxm2vts.build import run
from dxm2vts.build.pack import pack
from dxm2vts.build.replay import order_from
from dxm2vts.build.settings import Settings
from dxm2vts.cli import app
from dxm2vts.corpus import manifest
from dxm2vts.errors import InputError
from tests.build.helpers import CLIPS, contents, files


def rebuild(packed, sources, output, **options):
    with order_from(packed, sources, output, **options) as order:
        return run.build(order, device="cpu", workers=0)


@pytest.fixture
def packed(reference, tmp_path):
    pack(reference.out, tmp_path / "pack")
    return tmp_path / "pack"


def edit_first_row(packed, change):
    first, *rest = (packed / "manifest.jsonl").read_text().splitlines()
    row = json.loads(first)
    row |= change(row) if callable(change) else change
    (packed / "manifest.jsonl").write_text("\n".join([json.dumps(row), *rest]))


@pytest.mark.parametrize("name", ["pack", "pack.zip"])
def test_another_lab_rebuilds_the_same_files(lab, reference, tmp_path, name):
    invoke = CliRunner().invoke
    assert invoke(app, ["pack", str(reference.out), "-o", str(tmp_path / name)]).exit_code == 0
    command = ["build", str(lab.corpus), "--from", str(tmp_path / name), "-o", str(lab.out), "--workers", "0"]
    command += ["--device", "cpu"]
    assert "8 to build" in invoke(app, [*command, "--dry-run"]).output and not lab.out.exists()
    assert "8 built" in invoke(app, command).output
    assert contents(lab.out) == contents(reference.out)
    assert "0 built" in invoke(app, command).output
    assert "--seed does not go with --from" in str(invoke(app, [*command, "--seed", "1"]).exception)


def test_a_pack_holds_no_source_and_no_local_path(reference, packed):
    used = {f"backgrounds/{row['background']}" for row in reference.rows()}
    assert set(files(packed)) == {"manifest.jsonl", "README.md", *used, *(f"masks/{clip}.dxm" for clip in CLIPS)}
    assert str(reference.folder) not in (packed / "build.json").read_text() + (packed / "manifest.jsonl").read_text()
    with pytest.raises(InputError, match="exists already"):
        pack(reference.out, packed)


def test_backgrounds_are_found_by_checksum_and_sources_in_another_layout(lab, reference, tmp_path):
    pack(reference.out, tmp_path / "pack", backgrounds=False)
    assert not (tmp_path / "pack/backgrounds").exists()
    with pytest.raises(InputError, match="--backgrounds"):
        rebuild(tmp_path / "pack", lab.corpus, lab.out)
    (lab.scenes / "street.mp4").rename(lab.scenes / "indoors/renamed.mp4")
    (lab.corpus / "ann").rename(lab.corpus / "s1")
    (lab.corpus / "bob").rename(lab.corpus / "s2")
    rebuild(tmp_path / "pack", lab.corpus, lab.out, backgrounds=lab.scenes)
    assert contents(lab.out) == contents(reference.out)


def test_missing_and_wrong_sources_and_damaged_masks_fail_alone(lab, packed):
    shutil.copy(lab.corpus / "ann/one.mp4", lab.corpus / "bob/one.mp4")
    (lab.corpus / "ann/two.mp4").unlink()
    shutil.copy(packed / "masks/ann/one.mp4.dxm", packed / "masks/bob/portrait.png.dxm")
    report = rebuild(packed, lab.corpus, lab.out)
    assert [row.source for row in report.problems] == list(CLIPS[1:]) and report.built == 2


def test_skipped_clips_noises_and_shards_come_through(lab, tmp_path):
    (lab.corpus / "ann/empty.mp4").touch()
    (lab.scenes / "park.jpg").rename(lab.corpus / "ann/no backdrop.jpg")
    noise = media.Sound(torch.rand(1, 8000, generator=torch.Generator().manual_seed(0)) - 0.5, 16000)
    with media.open_writer(tmp_path / "noise", sequence=".png", sound=noise) as writer:
        writer.write(torch.zeros(1, 3, 8, 8, dtype=torch.uint8))
    lab.build(lab.corpus / "ann", recipe={"audio_snr": 3, "audio_noise": tmp_path / "noise"}, format="webdataset")
    pack(lab.out, tmp_path / "pack.zip")
    shutil.rmtree(tmp_path / "noise")
    assert not rebuild(tmp_path / "pack.zip", lab.corpus / "ann", tmp_path / "again").problems
    assert contents(tmp_path / "again") == contents(lab.out)
    assert [row["status"] for row in lab.rows()] == ["failed", "doubtful", "done", "done"]
    assert lab.rows()[-1]["parameters"]["audio_file"] == "audio.wav"


@pytest.mark.parametrize("column", ["source", "name", "output", "mask", "background", "split"])
@pytest.mark.parametrize("path", ["../escaped", "{}/escaped", "a/../../escaped", "..\\escaped", ".dxm2vts/escaped"])
def test_paths_in_a_pack_stay_inside(lab, packed, tmp_path, column, path):
    edit_first_row(packed, {column: path.format(tmp_path)})
    with pytest.raises(InputError):
        rebuild(packed, lab.corpus, lab.out)
    assert not lab.out.exists() and not list(tmp_path.rglob("escaped*"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: {"parameters": row["parameters"] | {"background": "../lab/scenes/park.jpg"}}, "not a path inside"),
        (lambda row: {"parameters": row["parameters"] | {"defocus": 1e9}}, "defocus"),
        ({"version": 2}, "upgrade"),
        ({"variant": 1}, "listed twice"),
        ({"variant": "0"}, "line 1: variant cannot be"),
    ],
)
def test_a_damaged_manifest_is_refused_by_cause(lab, packed, change, message):
    edit_first_row(packed, change)
    with pytest.raises(InputError, match=message):
        rebuild(packed, lab.corpus, lab.out)


def test_links_out_of_a_pack_and_zip_bombs_are_refused(lab, packed, tmp_path):
    (packed / "masks/ann/one.mp4.dxm").unlink()
    (packed / "masks/ann/one.mp4.dxm").symlink_to(lab.corpus / "ann/one.txt")
    with pytest.raises(InputError, match="leads out of the pack"):
        rebuild(packed, lab.corpus, lab.out)
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.jsonl", bytes(1 << 22))
    with pytest.raises(InputError, match="would grow"):
        rebuild(tmp_path / "bomb.zip", lab.corpus, lab.out)
    assert not lab.out.exists()


def test_version_1_still_opens(tmp_path):
    row = {
        "version": 1, "source": "342/342_2_1.avi", "variant": 1, "status": "done", "name": "342/342_2_1",
        "output": "342/342_2_1.v1.mp4", "member": None, "split": "test", "mask": "masks/342/342_2_1.avi.dxm",
        "confidence": 0.9, "reason": "fine", "frames": 75, "background": "a.mp4", "offset": 1.5, "seed": 7,
        "parameters": {"version": 1}, "sidecars": ["342/342_2_1.v1.txt"], "checksums": {"source": "00"},
    }  # fmt: skip
    settings = {
        "recipe": {"version": 1}, "seed": 7, "variants": 2, "method": "plate", "deinterlace": True, "force": False,
        "format": "video", "crf": 18, "preset": "veryfast", "shard_size": 500,
    }  # fmt: skip
    (tmp_path / "manifest.jsonl").write_text(json.dumps(row) + "\n")
    (tmp_path / "build.json").write_text(json.dumps({"version": 1, "settings": settings}))
    assert row.items() <= (vars(manifest.read_rows(tmp_path)[0]) | {"version": 1}).items()
    assert settings.items() <= Settings.from_table(manifest.read_description(tmp_path)["settings"]).to_table().items()


def test_a_pack_among_the_inputs_is_no_input(lab):
    lab.build()
    rows = lab.rows()
    for folder in (lab.corpus, lab.scenes):
        pack(lab.out, folder / "pack")
    order = lab.order()
    assert [source.name for source in order.corpus.sources] == [row["source"] for row in rows]
    assert sorted(order.setup.scenery.files["background"]) == ["indoors/hall.png", "park.jpg", "street.mp4"]


def test_an_old_build_that_drew_a_source_as_a_background_is_packed_only_without_backgrounds(reference, tmp_path):
    rows = manifest.read_rows(old := shutil.copytree(reference.out, tmp_path / "old"))
    rows[-1].checksums["source"] = rows[0].checksums["background"]
    manifest.write_rows(old, rows)
    with pytest.raises(InputError, match="is a copy of the source"):
        pack(old, tmp_path / "with")
    assert pack(old, tmp_path / "without", backgrounds=False).outputs == len(rows)
