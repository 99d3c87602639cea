"""A small run of the accuracy benchmark, which fails when mattes get worse."""

import pytest
import torch

import dxm2vts

pytest.importorskip("av")
from benchmarks import accuracy
from fitting.footage.people import drawn_cutout

# A tenth above what the shipped weights reach.
LIMITS = {
    ("auto", "screens"): {"mad": 3.3, "flicker": 2.0, "fringe": 5.9},
    ("auto", "walls"): {"mad": 4.5, "flicker": 2.2, "fringe": 7.3},
    ("plate", "screens"): {"mad": 3.9, "flicker": 2.0, "fringe": 6.3},
}


@pytest.mark.parametrize(("keyer", "kind"), LIMITS)
def test_mattes_are_no_worse(model, keyer, kind):
    cutouts = [drawn_cutout(seed) for seed in (101, 102, 103)]
    figures = accuracy.summary(list(accuracy.scores(cutouts, kind, keyer, (240, 320), 4, 0)))
    assert figures["misled"] == figures["refused"] == 0
    assert figures["clean"] >= figures["clips"] - (kind == "walls")
    assert {name: figures[name] for name, limit in LIMITS[keyer, kind].items() if figures[name] > limit} == {}


def test_the_scores_of_a_known_fault(monkeypatch):
    truth = torch.zeros(2, 4, 100, 100)
    truth[:, :, 20:80, 20:80] = 255
    matte = dxm2vts.Matte(truth[:, 3].byte())
    matte.alpha[1, 40:50, 40:50] = 0
    monkeypatch.setattr(dxm2vts, "segment", lambda clip, method: matte)
    found = accuracy.score(truth[:, :3].byte(), truth, "auto")
    assert vars(found) == pytest.approx({"patch": 0.01, "confidence": 1, "mad": 5, "flicker": 10, "fringe": 0})
    assert accuracy.summary([found])["misled"] == 1
