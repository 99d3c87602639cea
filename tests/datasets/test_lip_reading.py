"""From a folder of clips to batches of mouths, with no landmarks given."""

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from dxm2vts import media
from dxm2vts.corpus import faces
from dxm2vts.datasets import DamascenedClips, collate


def mouths(studio, recipe="lipreading", **options):
    return DamascenedClips(studio / "clips", "drawn", None, 96, recipe, crop="mouth", masks=studio / "masks", **options)


def test_batches_of_grey_mouths_with_sound_reach_a_loop_and_lightning(model, studio):
    lightning = pytest.importorskip("pytorch_lightning")
    loader, seen = DataLoader(mouths(studio, grey=True), 3, collate_fn=collate), []

    class Reader(lightning.LightningModule):
        def training_step(self, batch):
            seen.append(batch)

        def configure_optimizers(self):
            return None

    quiet = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    lightning.Trainer(max_epochs=1, accelerator="cpu", **quiet).fit(Reader(), loader)
    for batch in (*loader, *seen):
        assert batch["video"].shape == (3, 20, 1, 96, 96) and batch["audio"].shape[-1] == 20 * 640
    assert len(seen) == 1 and not torch.equal(batch["video"], next(iter(loader))["video"])


def test_the_crop_holds_the_true_mouth_and_the_face_is_found_once(model, studio, tmp_path, monkeypatch):
    sample = mouths(studio, "clean", cache=tmp_path)[1]
    true = np.load(studio / "landmarks/s1/lrwp9a.npy")
    assert np.abs(faces.face_of(media.Video(studio / "clips/s1/lrwp9a.mp4"), "cpu")[:, 3:] - true[:, ::2]).mean() < 2
    assert sample["landmarks"][:, 3:].mean((0, 1)).tolist() == pytest.approx([47.5, 47.5], abs=2)
    eyes_are_above = (sample["landmarks"][:, :2, 1] < -0.5).all()
    assert eyes_are_above and not sample["visible"][:, :2].any() and sample["visible"][:, 3:].all()
    monkeypatch.setattr(faces, "face_of", None)
    assert torch.equal(mouths(studio, "clean", cache=tmp_path)[1]["landmarks"], sample["landmarks"])


def test_aligning_levels_the_eyes_and_jitter_moves_the_mouth(model, studio):
    def eyes_angle(**options):
        points = mouths(studio, {"rotation": 25}, **options)[1]["landmarks"].double().numpy() @ [1, 1j]
        return np.abs(np.degrees(np.angle(points[:, 1] - points[:, 0]))).mean()

    assert eyes_angle() > 15 and eyes_angle(align=True) < 3
    still, shaken = (
        mouths(studio, "clean", jitter=jitter, seed=0)[1]["landmarks"][:, 3:].mean(1) for jitter in (0, 0.05)
    )
    assert (shaken - still).square().mean().sqrt() == pytest.approx(0.05 * 96, rel=0.5)


def test_with_a_recipe_and_no_backgrounds_nothing_is_keyed(studio):
    sample = DamascenedClips(studio / "backgrounds/moving.mp4", None, 4, None, {"gain": 0.5}, audio=False)[0]
    assert "matte" not in sample
    assert (sample["video"] - media.read_video(studio / "backgrounds/moving.mp4")[:4] / 2).abs().max() <= 1
