"""A dataset has one keyer, and says which."""

import json
import shutil

import pytest
import torch

import dxm2vts
from dxm2vts import compose
from dxm2vts.build import run, work
from dxm2vts.models import checkpoint
from tests.build.helpers import CLIPS, Lab, contents, identities


def methods(lab):
    masks = {dxm2vts.Matte.load(path).method for path in (lab.out / "masks").rglob("*.dxm")}
    settings = json.loads((lab.out / "build.json").read_text())["settings"]
    return masks | {row["method"] for row in lab.rows()} | {settings["method"]}


def test_a_new_build_without_the_model_is_plate_and_stays_so_until_asked(lab, model, no_model, monkeypatch, caplog):
    assert not lab.build().problems
    assert methods(lab) == {"plate"}
    assert caplog.text.count("keying as `plate`") == 1
    before = contents(lab.out)
    with pytest.raises(dxm2vts.InputError, match="needs a model"):
        lab.build(method="auto")
    assert contents(lab.out) == before
    assert methods(lab) == {"plate"}
    monkeypatch.setattr(checkpoint, "_fetched_once", lambda: model)
    assert lab.rebuilt_by() == set()
    assert {f"masks/{name}.dxm" for name in CLIPS} <= lab.rebuilt_by(method="auto")
    assert methods(lab) == {"auto"}


def test_an_auto_build_goes_on_without_the_model_until_it_needs_it(lab, model, request):
    lab.build()
    request.getfixturevalue("no_model")
    assert not any(name.startswith("masks/") for name in lab.rebuilt_by(variants=2))
    before = identities(lab.out)
    shutil.copy(lab.corpus / CLIPS[0], lab.corpus / "new.mp4")
    with pytest.raises(dxm2vts.InputError, match="needs a model, but the hub is off"):
        lab.build(variants=2)
    assert identities(lab.out) == before
    assert methods(lab) == {"auto"}


def test_a_stills_trimap_is_no_source_but_another_photo_is(lab):
    for name in ("portrait.trimap.png", "portrait.smile.png"):
        shutil.copy(lab.corpus / "bob/portrait.png", lab.corpus / "bob" / name)
    assert {source.name for source in lab.order(method="plate").corpus.sources} == {*CLIPS, "bob/portrait.smile.png"}


def test_a_build_on_the_cuda_path_equals_the_cpus(lab, method, cuda_backend, tmp_path, monkeypatch):
    other = Lab(shutil.copytree(lab.folder, tmp_path / "other"))
    options = {"method": method, "recipe": "webcam", "format": "lossless"}
    lab.build(**options)
    for module in (work, compose):
        monkeypatch.setattr(module, "choose_device", lambda request: cuda_backend)
    assert not run.build(other.order(**options), device="cuda:0", workers=0).problems
    for row in lab.rows():
        ours, theirs = (dxm2vts.read_video(build.out / row["output"]) for build in (lab, other))
        assert torch.dist(ours.float(), theirs.float(), 1) / ours.numel() < 1
