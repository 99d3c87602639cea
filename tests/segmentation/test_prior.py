"""What the person prior is for, and when it is asked."""

import cv2
import numpy as np
import pytest
import torch

import dxm2vts
from dxm2vts.demo import film
from dxm2vts.segmentation.plate import keyer
from dxm2vts.segmentation.plate.confidence import Measures
from dxm2vts.segmentation.plate.keyframes import more_keyframes
from tests.segmentation.sets import GREEN, assert_clean, errors, filmed, lit, sitter

pytestmark = pytest.mark.usefixtures("model")
SIZE = (288, 360)


@pytest.fixture
def asked(monkeypatch):
    """How many frames each call of the prior was about."""
    calls, prior = [], keyer.person_prior
    monkeypatch.setattr(keyer, "person_prior", lambda frames, grid: calls.append(len(frames)) or prior(frames, grid))
    return calls


def assert_right(matte, truth):
    for found, true in zip(matte.alpha, truth, strict=True):
        assert max(errors(found, true.numpy() / np.float32(255))) < 0.02
    assert matte.confidence > 0.5


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("part", ["clothes", "hair", "skin"])
def test_a_backdrop_of_the_persons_own_colour(seed, part):
    plain = film(seed, 1, SIZE)
    x, y = plain.eyes[0].mean(0).int().tolist()
    y = {"clothes": SIZE[0] - 8, "hair": int(plain.alpha[0, :, x].argmax()) + 6, "skin": y + 12}[part]
    footage = film(seed, 3, SIZE, backdrop=tuple((plain.person[0, :, y, x] * 1.15).clamp(8, 255).tolist()))
    assert_right(dxm2vts.segment(footage.frames), footage.alpha)


@pytest.mark.parametrize("seed", range(4))
def test_eyes_of_the_backdrops_very_colour_stay_opaque(seed):
    footage = film(seed, 6, SIZE, backdrop="green")
    frames, face = footage.frames.clone(), np.zeros((6, *SIZE), np.uint8)
    for frame, eyes, inside in zip(frames, footage.eyes.int().tolist(), face, strict=True):
        for eye in eyes:
            frame[:, cv2.circle(inside, eye, 9, 1, -1) > 0] = frame[:, 60, 40, None]
    assert (dxm2vts.segment(frames).alpha[torch.from_numpy(face > 0)] == 255).all()


def test_a_logo_and_a_stand_are_not_the_person():
    footage = film(3, 3, SIZE)
    gear = cv2.putText(np.zeros(SIZE, np.uint8), "Studio 4", (8, 24), cv2.FONT_HERSHEY_DUPLEX, 0.7, 255, 2)
    gear[:, 300:306] = 255
    frames = torch.lerp(
        footage.frames.float(), torch.tensor(235.0), (torch.tensor(gear) * (1 - footage.alpha / 255) / 255)[:, None]
    )
    assert_right(dxm2vts.segment(frames.byte()), footage.alpha)


def test_it_is_asked_once_in_a_quiet_shot_and_again_after_a_cut(asked):
    shots = [film(seed, 20, SIZE, backdrop=colour, turn=False) for seed, colour in ((1, "blue"), (2, "green"))]
    dxm2vts.segment(shots[0].frames)
    assert asked == [1]
    assert_right(dxm2vts.segment(torch.cat([shot.frames for shot in shots])), torch.cat([shot.alpha for shot in shots]))
    assert asked == [1] * 3


def test_it_is_asked_again_when_the_person_walks_off_before_their_own_colour(asked):
    still = film(5, 1, SIZE, backdrop=(222, 214, 200))
    paper = still.frames[0, :, :, :1].float()
    places = range(-100, 101, 25)
    people, truth = (
        torch.cat([torch.nn.functional.pad(part, (place, -place)) for place in places])
        for part in (still.person, still.alpha)
    )
    assert_right(dxm2vts.segment((people + paper * (1 - truth[:, None] / 255)).round().clamp(max=255).byte()), truth)
    assert sum(asked) > 2


def test_a_stale_prior_leaves_nothing_where_the_person_was(monkeypatch):
    monkeypatch.setattr(keyer, "more_keyframes", lambda asked, measures: [])
    pictures, truths = zip(*(sitter(lit(GREEN), x) for x in (130, 175)), strict=True)
    assert_clean(dxm2vts.segment(filmed(pictures)).alpha[1], truths[1])


def test_keyframes_go_where_frames_are_worse_off_than_those_beside_them():
    def more(asked, risk):
        zeros = np.zeros(len(risk))
        return more_keyframes(asked, Measures(zeros, zeros, zeros, np.array(risk, float), zeros, zeros))

    assert more([0], [0, 0, 0]) == more([0], [1, 1, 1]) == []
    assert more([0], [0, 1, 1, 1, 0]) == [3]
    assert more([0, 4], [0, 1, 1, 1, 0, 0, 1]) == [2, 6]
    assert more([-300], [0, 0, 0]) == [2]
