"""`auto` and `plate`, on studios whose true alpha is known."""

import cv2
import numpy as np
import pytest
import torch

import dxm2vts
from dxm2vts.backend.cpu import serial
from dxm2vts.demo import studio_clip
from dxm2vts.segmentation import segment_chunks
from dxm2vts.segmentation.plate import keyer
from tests.segmentation.sets import (
    BLUE,
    GREEN,
    SKIN,
    TEAL,
    assert_clean,
    errors,
    filmed,
    lit,
    oval,
    over,
    shadowed,
    sitter,
)
from tests.support.traffic import count_traffic


@pytest.mark.parametrize("colour", [BLUE, GREEN, TEAL, (210, 200, 30), (40, 70, 50), (235, 235, 235), (12, 12, 12)])
def test_any_backdrop_fading_to_40_percent_with_a_shadow_and_a_hue_drift(method, colour):
    backdrop = lit(colour, 0.45) * np.linspace((1, 1, 1), (0.94, 1, 1.06), 320, dtype=np.float32)
    truth = sitter(backdrop)[1]
    matte = dxm2vts.segment(filmed([sitter(shadowed(backdrop, truth, 0.2))[0]])[0], method)
    assert_clean(matte.alpha[0], truth, 0.01)
    assert (matte.confidence > 0.5) == (method == "auto" or len(set(colour)) > 1)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("backdrop", ["blue", "green"])
def test_drawn_people_keep_their_hair(method, seed, backdrop):
    frames, truth = studio_clip(seed, 4, (224, 280), backdrop=backdrop)
    matte = dxm2vts.segment(frames, method)
    hard_error = ((truth > 127) * 255 - truth.int()).abs().float().mean()
    assert (matte.alpha.int() - truth).abs().float().mean() < hard_error
    assert matte.confidence > 0.8


@pytest.mark.parametrize(("colour", "channel"), [(GREEN, 1), (BLUE, 2)])
@pytest.mark.parametrize("level", [0, 255])
def test_no_rim_of_the_backdrops_colour(method, backend, colour, channel, level):
    truth = oval(160, 120, 70, 70, softness=3)
    clip = filmed([over(lit(colour), truth, (128, 128, 128))], subsampled=True).to(backend)
    result = dxm2vts.composite(clip, dxm2vts.segment(clip, method), torch.full_like(clip[0], level))
    rim = result[0].cpu().float()[:, (oval(160, 120, 74, 74) > 0) & (oval(160, 120, 66, 66) < 1)]
    excess = rim[channel] - rim[[c for c in range(3) if c != channel]].amax(0)
    assert excess.clamp(min=0).mean() < 2


def test_a_tinted_rim_loses_its_tint_and_a_coat_of_the_screens_hue_keeps_its_own(method, backend):
    def rim(shirt, spill):
        picture, truth = sitter(lit(GREEN), shirt=shirt)
        inside = cv2.distanceTransform((truth == 1).view("u1"), cv2.DIST_L2, 5)
        picture[..., 1] += spill * (truth == 1) * np.clip(1 - inside / 8, 0, 1)
        clip = filmed([picture]).to(backend)
        result = dxm2vts.composite(clip, dxm2vts.segment(clip, method), torch.full_like(clip[0], 128)).cpu().float()
        red, green, _ = result[0, :, 180:][:, (inside[180:] > 2) & (inside[180:] < 5)].mean(1)
        return green - red

    assert rim((150, 150, 150), 50) < 10  # of 28
    assert rim((20, 70, 60), 0) > 45  # of 50


def test_the_outline_neither_shimmers_nor_lingers(method):
    (still, truth), (moved, moved_truth) = sitter(lit(GREEN)), sitter(lit(GREEN), x=180)
    alpha = dxm2vts.segment(filmed([still] * 30 + [moved], noise=3), method).alpha
    rim = torch.from_numpy((truth > 0) & (truth < 1))
    assert (alpha[:30, rim] / 255).diff(dim=0).abs().mean() < 0.02
    assert_clean(alpha[30], moved_truth)


def test_eyes_and_a_shirt_like_the_backdrop_stay_but_an_enclosed_gap_goes(model):
    backdrop = lit(TEAL)
    picture, truth = sitter(backdrop, shirt=(40, 125, 135))
    for x in (143, 177):
        picture = np.where(oval(x, 100, 4, 4)[..., None] > 0.5, backdrop, picture)
    gap = oval(215, 215, 9, 13)
    picture += gap[..., None] * (backdrop - picture)
    alpha = dxm2vts.segment(filmed([picture])).alpha[0]
    assert_clean(alpha, truth * (1 - gap), 0.005)
    assert alpha[100, 143] == alpha[100, 177] == 255
    assert alpha[215, 215] < 16


def test_blanking_strips_a_backdrops_end_and_a_gap_are_not_the_person(method):
    backdrop = lit(BLUE)
    backdrop[:, :24], backdrop[:, 150:162] = (225, 220, 200), (30, 30, 35)
    pictures, truths = zip(*(sitter(backdrop, x) for x in (112, 111, 112, 111)), strict=True)
    clip = filmed(pictures)
    clip[..., :6] = clip[..., -6:] = 0
    for alpha, truth in zip(dxm2vts.segment(clip, method).alpha, truths, strict=True):
        assert_clean(alpha, truth, 0.004 if method == "auto" else 0.02)


def test_the_wall_below_the_backdrops_end_is_not_the_person(method):
    backdrop = lit(BLUE)
    backdrop[-20:] = (170, 170, 150)
    picture, truth = sitter(backdrop)
    assert_clean(dxm2vts.segment(filmed([picture]), method).alpha[0], truth, 0.01)


def test_exposure_may_halve_and_the_backdrop_change(method):
    shots = [sitter(lit(BLUE))[0] * gain for gain in np.linspace(1, 0.45, 8)] + [sitter(lit(GREEN))[0]] * 2
    matte = dxm2vts.segment(filmed(shots), method)
    for alpha in matte.alpha:
        assert_clean(alpha, sitter(lit(BLUE))[1])
    assert matte.confidence > 0.9


def test_a_person_may_enter_late_cross_the_frame_and_leave(method):
    places = (-200, -200, 30, 160, 290, 520)
    pictures, truths = zip(*(sitter(lit(GREEN), x) for x in places), strict=True)
    matte = dxm2vts.segment(filmed(pictures), method)
    for alpha, truth in zip(matte.alpha, truths, strict=True):
        assert_clean(alpha, truth)
    assert matte.confidence > 0.5
    assert "nobody" in matte.reason


def test_two_people_are_both_kept(method):
    picture, first = sitter(lit(GREEN), x=60)
    second = np.maximum(oval(255, 250, 55, 80), oval(255, 140, 30, 45))
    assert_clean(dxm2vts.segment(filmed([over(picture, second, SKIN)]), method).alpha[0], np.maximum(first, second))


def test_opaque_pixels_are_exact_within_the_rim_and_the_face_is_opaque(method, backend):
    clip = filmed([sitter(lit(BLUE))[0]], subsampled=True).to(backend)
    matte = dxm2vts.segment(clip, method)
    result, opaque = dxm2vts.composite(clip, matte, 255 - clip[0]).cpu(), matte.alpha[0].cpu() == 255
    assert opaque[oval(160, 110, 34, 54) == 1].all()
    change, rim = result[0].int() - clip[0].cpu(), round(0.025 * opaque.numel() ** 0.5)
    within = cv2.erode(opaque.byte().numpy(), np.ones((2 * rim + 1,) * 2)) > 0
    assert not change[:, within].any() and change[:, opaque].sum(0).abs().max() <= 2  # The rim keeps its brightness.


@pytest.mark.parametrize("lengths", [(1,), (7, 30), (80,), (200,)])
def test_the_matte_does_not_depend_on_how_frames_arrive(method, lengths):
    clip = filmed([sitter(lit(BLUE), 120 + 8 * t)[0][::4, ::4] for t in range(9)] * 19)
    clip = (clip * torch.linspace(1, 0.4, len(clip))[:, None, None, None]).byte()
    cuts = np.cumsum(np.resize(lengths, len(clip)))
    parts = list(segment_chunks(clip.tensor_split(cuts[cuts < len(clip)].tolist()), method))
    assert torch.equal(torch.cat([frames for frames, _ in parts]), clip)
    assert dxm2vts.Matte.concat(matte for _, matte in parts) == dxm2vts.segment(clip, method)


def test_threads_and_the_callers_modes_do_not_matter(method):
    clip = studio_clip(2, 30, (288, 360))[0]
    expected = dxm2vts.segment(clip, method)
    with serial(), torch.inference_mode(), torch.autocast("cpu"):
        assert dxm2vts.segment(clip.clone(), method) == expected
    torch.set_default_dtype(torch.float64)
    try:
        assert dxm2vts.segment(clip, method) == expected
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("seed", range(6))
def test_drawn_people_stay_trusted_down_to_64x80(method, seed):
    frames, truth = studio_clip(seed, 30, (64, 80), backdrop=("blue", "green", "teal")[seed % 3])
    matte = dxm2vts.segment(frames, method)
    assert matte.confidence > 0.5
    assert (matte.alpha.int() - truth).abs().float().mean() < 4


def test_layout_and_type_do_not_matter(method):
    clip = filmed([sitter(lit(BLUE))[0]] * 2)
    expected = dxm2vts.segment(clip, method)
    assert dxm2vts.segment(clip.contiguous(memory_format=torch.channels_last), method) == expected
    assert dxm2vts.segment(clip / 255, method) == expected


@pytest.mark.parametrize("size", [(8, 8), (9, 300), (300, 11), (61, 83), (241, 323), (540, 722), (1083, 1921)])
def test_cuda_agrees_with_the_cpu_at_any_size(method, cuda_backend, size):
    drawn = studio_clip(1, 2, (160, 200))[0].float()
    clip = torch.nn.functional.interpolate(drawn[: 1 if size[0] > 999 else 2], size, mode="bilinear").byte()
    clip[..., :3] = 0
    expected, found = dxm2vts.segment(clip, method), dxm2vts.segment(clip.to(cuda_backend), method)
    assert found.device.type == cuda_backend.type
    assert ((found.alpha.cpu().int() - expected.alpha).abs() > 2).float().mean() <= 1e-4
    assert found.confidence == expected.confidence


@pytest.mark.parametrize(("sway", "rounds"), [(0, 1), (4, 3)])
def test_launches_and_waits_do_not_grow_with_the_clip(method, cuda_backend, monkeypatch, sway, rounds):
    monkeypatch.setattr(keyer, "more_keyframes", lambda asked, measures: [])

    def traffic(frames):
        poses = [sitter(lit(BLUE), 160 + side * sway)[0][::4, ::4] for side in (-1, 1)]
        clip = filmed((poses * frames)[:frames]).to(cuda_backend)
        with count_traffic() as counted:
            dxm2vts.segment(clip, method)
        return counted.launches, counted.syncs

    traffic(2)  # The first call uploads tables.
    launches, syncs = traffic(12)
    assert (launches, syncs) == traffic(80)
    assert len(launches) <= 3 + 3 * rounds
    assert len(traffic(240)[1]) - len(syncs) <= 2 * (3 + 4 * rounds)  # For each further window of 80 frames.


@pytest.mark.parametrize("seed", range(12))
def test_arbitrary_pictures_give_a_matte_and_no_fault(method, seed):
    random = np.random.default_rng(seed)
    blocks = torch.from_numpy(random.integers(0, random.choice([1, 2, 40, 256]), (5, 3, *random.integers(1, 9, 2))))
    size = random.integers(8, 150, 2).tolist()
    clip = torch.nn.functional.interpolate(blocks.float(), size, mode=("nearest", "bilinear")[seed % 2]).byte()
    matte = dxm2vts.segment(clip, method)
    assert matte.alpha.shape == (5, *size)
    assert matte.backdrop.gain.isfinite().all()
    assert 0 <= matte.confidence <= 1


@pytest.mark.parametrize(
    ("clip", "options", "words"),
    [
        (torch.zeros(2, 32, 32, 3, dtype=torch.uint8), {}, r"\(T, 3, H, W\)"),
        (np.zeros((2, 3, 32, 32), np.uint8), {}, "got ndarray"),
        (torch.zeros(0, 3, 32, 32, dtype=torch.uint8), {}, "no frames"),
        (torch.zeros(1, 3, 4, 32, dtype=torch.uint8), {}, "8 pixels"),
        (torch.full((1, 3, 32, 32), 200.0), {}, "from 0 to 1"),
        (torch.zeros(1, 3, 32, 32, dtype=torch.int64), {}, "uint8"),
        (torch.zeros(1, 3, 32, 32), {"method": "plates"}, "auto, plate, paper, threshold"),
        (torch.zeros(1, 3, 32, 32), {"sigma": 2}, "no options"),
    ],
)
def test_wrong_arguments_say_what_was_expected(clip, options, words):
    with pytest.raises(dxm2vts.InputError, match=words):
        dxm2vts.segment(clip, **options)


def test_errors_helper_sees_a_wrong_matte():
    truth = oval(160, 120, 70, 70)
    assert errors(torch.from_numpy(255 - truth * 255), truth) == (1, 1)


def test_a_person_who_sweeps_over_folds_leaves_nothing_in_the_plate(method):
    curls = np.float32([[200, 170, 140], [20, 30, 70], [30, 50, 120], [40, 30, 25]])
    curls = np.random.default_rng(0).choice(curls, (30, 40)).repeat(8, 0).repeat(8, 1)
    backdrop = lit(BLUE) * (1 + 0.06 * np.sin(np.arange(320) / 6))[:, None]
    truths = [oval(x, 150, 110, 140) for x in range(60, 260, 40)]
    clip = filmed([over(backdrop, truth, np.roll(curls, 40 * t, 1)) for t, truth in enumerate(truths)])
    assert max(errors(*pair)[0] for pair in zip(dxm2vts.segment(clip, method).alpha, truths, strict=True)) < 0.001
