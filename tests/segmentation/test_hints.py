"""Hints mend what is wrong, leave what is right, and are doubted where they cut into the person."""

import numpy as np
import pytest
import torch

import dxm2vts
from dxm2vts import Hints, InputError
from dxm2vts.demo import film
from dxm2vts.segmentation import segment_chunks
from dxm2vts.segmentation.plate import keyer
from dxm2vts.segmentation.preview import Preview
from tests.segmentation.sets import BLUE, assert_clean, filmed, lit, oval, over, sitter

POSTER = (230, 200, 40)


def with_poster():
    """A poster on the backdrop touches the head."""
    backdrop = lit(BLUE)
    backdrop[:120, 180:250] = POSTER
    return backdrop, *zip(*(sitter(backdrop, x) for x in (160, 158, 156)), strict=True)


@pytest.mark.parametrize("kind", ["backdrop", "colours", "empty", "mask"])
def test_a_poster_is_removed_from_every_frame(method, kind):
    backdrop, pictures, truths = with_poster()
    rough = torch.from_numpy(np.roll(truths[0], 5, axis=1)[::3, ::3] > 0.5)
    value = {"backdrop": [(230, 40)], "colours": [POSTER], "empty": filmed([backdrop * 0.9])[0], "mask": rough}[kind]
    matte = dxm2vts.segment(filmed(pictures), method, Hints(**{kind: value}))
    for alpha, truth in zip(matte.alpha, truths, strict=True):
        assert_clean(alpha, truth, 0.006)
    assert matte.confidence > 0.5


def test_a_poster_is_kept_if_it_is_called_the_person(method):
    matte = dxm2vts.segment(filmed(with_poster()[1]), method, Hints(person=[(230, 60)]))
    assert (matte.alpha[:, 50:70, 220:240] == 255).all()


@pytest.mark.parametrize("kind", ["person", "mask"])
def test_a_badge_of_the_backdrops_colour_is_kept(method, kind):
    picture, truth = sitter(lit(BLUE))
    clip = filmed([over(picture, oval(160, 210, 14, 14), lit(BLUE)[210, 160] * 0.97)] * 2)
    hints = Hints(person=[(160, 210)]) if kind == "person" else Hints(mask=torch.from_numpy(truth))
    assert_clean(dxm2vts.segment(clip, method, hints).alpha[1], truth)


@pytest.mark.parametrize("backdrop", ["blue", (225, 220, 210)])
def test_correct_hints_leave_a_right_matte_as_it_is(model, backdrop):
    footage = film(2, 3, (240, 320), backdrop=backdrop)
    rough, colour = footage.alpha[0].roll(6, 1)[::4, ::4], footage.frames[0, :, 10, 10].tolist()
    hints = Hints([*footage.eyes[0].tolist(), (160, 235)], [(10, 10), (300, 120)], [colour], rough)
    assert dxm2vts.segment(footage.frames, hints=hints) == dxm2vts.segment(footage.frames)


def test_a_hint_that_cuts_into_the_face_is_obeyed_and_doubted(method, backend):
    footage = film(2, 3, (240, 320))
    x, y = (footage.eyes[0].mean(0) + torch.tensor([14, 22])).int().tolist()
    matte = dxm2vts.segment(footage.frames.to(backend), method, Hints(backdrop=[(x, y)]))
    assert matte.alpha[0, y, x] < 128
    assert matte.confidence < 0.5
    assert "a hint cuts into the person" in matte.reason


def test_a_point_on_a_later_frame_holds_before_it_too(backend):
    clip, hints = filmed(with_poster()[1]).to(backend), Hints(frames={2: Hints(person=[(230, 60)])})
    matte = dxm2vts.segment(clip, "plate", hints)
    assert (matte.alpha[:, 50:70, 220:240] == 255).all()
    streamed = segment_chunks(clip.split(1), "plate", hints.on(lambda numbers: clip[numbers]))
    assert dxm2vts.Matte.concat(part for _, part in streamed) == matte
    with pytest.raises(InputError, match=r"hints\.on"):
        segment_chunks([clip], "plate", hints)


def test_a_mended_hole_does_not_stay_where_the_person_has_left(method):
    away, (near, _) = sitter(lit(BLUE), 230)[0], sitter(lit(BLUE), 90)
    clip = filmed([away, away, over(near, oval(90, 215, 20, 18), lit(BLUE))])
    alpha = dxm2vts.segment(clip, method, Hints(frames={2: Hints(person=[(90, 215)])})).alpha
    assert alpha[:, 215, 90].tolist() == [0, 0, 255]


def test_the_papers_method_takes_colours_from_later_frames():
    clip, point = filmed(with_poster()[1]), Hints(backdrop=[(230, 40), (20, 20)])
    assert (dxm2vts.segment(clip, "paper", Hints(frames={2: point})).alpha[:, 30:50, 220:240] == 0).all()


def test_a_preview_asks_the_prior_once_and_is_the_frames_own_matte(monkeypatch):
    clip, asked, prior = filmed(with_poster()[1]), [], keyer.colour_prior
    hints = Hints(person=[(230, 60)])
    expected = dxm2vts.segment(clip[0], "plate", hints).alpha
    monkeypatch.setattr(keyer, "colour_prior", lambda small: asked.append(1) or prior(small))
    preview = Preview(lambda number: clip[number], "plate")
    preview.key(0, Hints())
    assert torch.equal(preview.key(0, hints)[0].alpha, expected) and len(asked) == 1


def test_hints_are_written_as_they_are_read(tmp_path):
    hints = Hints([(1.5, 2)], [(3, 4)], [(5, 6, 7)], empty=tmp_path / 'é "a".png', frames={84: Hints([(8, 9)])})
    (tmp_path / "a.toml").write_text(hints.to_toml(tmp_path), "utf-8")
    assert Hints.load(tmp_path / "a.toml") == hints


def test_a_rough_mask_may_pick_one_of_two_people(method):
    left, right = (film(seed, 1, (240, 200)) for seed in (1, 2))
    clip, truth = torch.cat([left.frames, right.frames], 3), torch.cat([left.alpha, 0 * right.alpha], 2)
    matte = dxm2vts.segment(clip, method, Hints(mask=truth[0]))
    assert_clean(matte.alpha[0], truth[0].numpy() / np.float32(255), 0.006)
    assert matte.confidence > 0.5


def test_a_photo_of_the_empty_room_keys_a_room(method):
    room = torch.nn.functional.interpolate(
        torch.rand(1, 3, 6, 8, generator=torch.Generator().manual_seed(0)), (240, 320), mode="bicubic"
    )
    room = room[0].permute(1, 2, 0).numpy().clip(0, 1) * np.float32([90, 200, 200]) + 20
    picture, truth = sitter(room)
    matte = dxm2vts.segment(filmed([picture]), method, Hints(empty=filmed([room])[0]))
    assert_clean(matte.alpha[0], truth, 0.005)
    assert matte.confidence > 0.5


@pytest.mark.parametrize(
    ("hints", "words"),
    [
        ({"person": [(400, 10)]}, "outside the 320x240 frame"),
        ({"person": [(1, 2, 3)]}, r"\[x, y\]"),
        ({"frames": {3: Hints(person=[(1, 2)])}}, "no frame 3"),
        ({"frames": {1: Hints(colours=[(1, 2, 3)])}}, "points, and nothing else"),
        ({"colours": [(1, 2, 300)]}, "0 to 255"),
        ({"mask": torch.zeros(9, 9)}, "marks nobody"),
        ({"empty": torch.from_numpy(np.random.default_rng(0).integers(0, 256, (3, 9, 9), np.uint8))}, "does not match"),
    ],
)
def test_impossible_hints_are_refused(hints, words):
    with pytest.raises(InputError, match=words):
        dxm2vts.segment(filmed([sitter(lit(BLUE))[0]]), hints=Hints(**hints))


@pytest.mark.parametrize("name", ["a.mp4.hints.toml", "a.hints.toml"])
def test_a_file_beside_the_clip_is_read_as_people_save_it(tmp_path, name):
    pytest.importorskip("av")
    from dxm2vts.corpus.mattes import hints_of
    from dxm2vts.corpus.sources import corpus_of

    (tmp_path / name).write_bytes(b'\xef\xbb\xbfPerson = [3, 4]\r\n\r\ncolours = [[1, 2, 3]]\r\nEMPTY = "wall.png"\r\n')
    assert hints_of(corpus_of(tmp_path / "a.mp4").sources[0]) == Hints(
        [(3, 4)], colours=[(1, 2, 3)], empty=tmp_path / "wall.png"
    )
    assert hints_of(corpus_of(tmp_path / "b.mp4").sources[0]) == Hints()


@pytest.mark.parametrize(("text", "words"), [("persn = [1, 2]", "unknown key 'persn'"), ("person = [1,", "a.toml")])
def test_a_bad_file_is_named(tmp_path, text, words):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(InputError, match=words):
        Hints.load(tmp_path / "a.toml")
