import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from dxm2vts import InputError, Matte, demo, media
from dxm2vts.cli import app
from dxm2vts.demo import show


def face(footage):
    """The first frame's grey face, registered by its eyes."""
    move, _ = cv2.estimateAffinePartial2D(footage.eyes[0].numpy(), np.float32([[10, 12], [26, 12]]))
    grey = cv2.warpAffine(footage.frames[0].float().mean(0).numpy(), move, (36, 40))
    detail = grey - cv2.GaussianBlur(grey, (0, 0), 3)
    return detail.ravel() / np.linalg.norm(detail)


def test_a_seed_repeats_and_a_longer_clip_begins_the_same():
    short, long = demo.film(5, 3, (61, 75)), demo.film(5, 6, (61, 75))
    assert torch.equal(short.frames, long.frames[:3])
    assert torch.equal(demo.scene(2, 2, (61, 75)), demo.scene(2, 4, (61, 75))[:2])


@pytest.mark.parametrize(("backdrop", "strongest"), [("blue", 2), ("green", 1), ((200, 40, 40), 0)])
def test_the_truth_is_the_truth(backdrop, strongest):
    footage = demo.film(4, 2, (288, 360), backdrop=backdrop, noise=0)
    frame, alpha = footage.frames[1].int(), footage.alpha[1]
    core = torch.from_numpy(cv2.erode(alpha.numpy(), np.ones((31, 31), np.uint8)) == 255)
    assert (frame - footage.person[1])[:, core].abs().max() <= 1
    assert (footage.person[1].int() <= alpha.int() + 1).all()
    wall = frame[:, alpha == 0]
    assert (wall.argmax(0) == strongest).all()
    assert wall[strongest].min() < 0.7 * wall[strongest].max()
    assert ((alpha > 0) & (alpha < 128))[:150].sum() > 800  # Strands.


def test_landmarks_stay_on_the_eyes_through_the_turn():
    footage = demo.film(8, 45, (288, 360), noise=0)
    grey = footage.frames.float().mean(1)
    on_pupil = [grey[t, round(y), round(x)] < 90 for t, eyes in enumerate(footage.eyes.tolist()) for x, y in eyes]
    assert sum(on_pupil) > 0.85 * len(on_pupil)  # But for a blink.
    apart = footage.eyes[:, 1, 0] - footage.eyes[:, 0, 0]
    assert apart.min() < 0.8 * apart[0]


def test_the_mouth_opens_with_the_sound():
    mouth, sound = demo.film(1, 50, (48, 60), turn=False).mouth, demo.speech(1, 50)
    assert sound.shape == (1, 2 * demo.SAMPLE_RATE)
    assert 0.2 < sound.abs().max() < 1
    loudness = sound.roll(320).view(50, -1).square().mean(1).sqrt()
    assert np.corrcoef((mouth[:, 3] - mouth[:, 1]).norm(dim=1), loudness)[0, 1] > 0.6


def test_people_are_told_apart_across_takes():
    first, second = (
        np.stack([face(demo.film(seed, 1, (120, 120), take=take)) for seed in range(12)]) for take in (0, 1)
    )
    assert ((first @ second.T).argmax(1) == np.arange(12)).sum() >= 11


def test_scenes_move_and_differ():
    street, room = demo.scene(0, 10, (72, 160)).float(), demo.scene(1, 1, (72, 160)).float()
    assert 1 < (street[9] - street[0]).abs().mean() < (room[0] - street[0]).abs().mean()


def test_an_unknown_backdrop_is_refused():
    with pytest.raises(InputError, match="one of blue, green"):
        demo.film(backdrop="bleu")


def test_drawing_and_mask_files_need_no_av(tmp_path):
    code = (
        "import sys; sys.modules['av'] = None; from dxm2vts import Matte, demo;"
        "Matte(demo.studio_clip(0, 1, (32, 32))[1]).save(sys.argv[1])"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "m.dxm"], check=True)
    assert Matte.load(tmp_path / "m.dxm").alpha.shape == (1, 32, 32)


@pytest.mark.parametrize(
    ("name", "video", "sheet"), [("d", "d/demo.mp4", "d/demo-sheet.png"), ("v.mp4", "v.mp4", "v-sheet.png")]
)
def test_the_command_writes_a_video_with_sound_and_a_sheet(tmp_path, monkeypatch, name, video, sheet):
    monkeypatch.setattr(show, "SIZE", (144, 180))
    result = CliRunner().invoke(app, ["demo", str(tmp_path / name), "--recipe", "clean"])
    assert result.exit_code == 0, result.output
    frames = media.read_video(tmp_path / video)
    assert frames.shape == (75, 3, 144, 180)
    assert media.read_audio(tmp_path / video).samples.abs().max() > 0.2
    footage = demo.film(show._FIRST_PERSON, 1, (144, 180))
    expected = footage.person[0] + (1 - footage.alpha[0] / 255) * demo.scene(0, 1, (144, 180))[0]
    assert (frames[0] - expected).abs().mean() < 6
    assert media.read_image(tmp_path / sheet).shape[1] > 700
