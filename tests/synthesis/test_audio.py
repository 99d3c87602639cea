import wave

import numpy as np
import pytest
import torch

from dxm2vts import InputError
from dxm2vts.synthesis import BackgroundPool, Recipe, draw, mix_audio
from dxm2vts.transforms import Distort

pytest.importorskip("av")
RATE = 16000


def tone(hertz, seconds, level, rate=RATE):
    return level * torch.sin(2 * torch.pi * hertz * torch.arange(int(seconds * rate)) / rate)[None]


def sounds(folder, samples, rate=RATE, snr=10):
    with wave.open(str(folder / "noise.wav"), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((samples * 32767).round().short().numpy().tobytes())
    return Recipe.load({"audio_snr": snr, "audio_noise": folder})


def mixed(recipe, speech, pool=None, seed=0):
    return mix_audio(draw(recipe, seed, "clip", (16, 16), backgrounds=pool), speech, RATE, pool, Recipe.load(recipe))


def ratio(speech, result):
    """In decibels, whatever the overall level."""
    clean = speech * (speech * result).sum() / speech.square().sum()
    return float(10 * torch.log10(clean.square().sum() / (result - clean).square().sum()))


@pytest.mark.parametrize("snr", [-10, 0, 25])
@pytest.mark.parametrize(("seconds", "rate"), [(0.3, 8000), (5, 44100), (130, 8000)])
def test_the_ratio_is_met(tmp_path, snr, seconds, rate):
    noise = 0.1 * torch.randn(int(seconds * rate), generator=torch.Generator().manual_seed(0))
    speech, recipe = tone(220, 2, 0.05).expand(2, -1), sounds(tmp_path, noise, rate, snr)
    result = mixed(recipe, speech)
    assert 20 * torch.log10(speech.norm() / (result - speech).norm()) == pytest.approx(snr, abs=0.01)
    assert torch.equal(result, mixed(recipe, speech)) and not torch.equal(result, mixed(recipe, speech, seed=1))


def test_a_loud_mix_is_turned_down_and_not_clipped(tmp_path):
    speech = tone(220, 1, 0.9)
    result = mixed(sounds(tmp_path, tone(900, 3, 0.5), snr=-5), speech)
    assert ratio(speech, result) == pytest.approx(-5, abs=0.01) and result.abs().max() == 1


def test_a_short_noise_repeats_without_a_click(tmp_path):
    speech = tone(50, 2, 0.1)
    added = mixed(sounds(tmp_path, tone(103, 0.3, 0.5), snr=0), speech) - speech
    assert added.diff().abs().max() < 0.1 * added.abs().max()


def test_silence_is_never_amplified(tmp_path):
    speech, dither = tone(220, 1, 0.5), torch.arange(RATE) % 2 / 32767
    assert torch.equal(mixed(sounds(tmp_path, dither), speech), speech)
    assert not mixed(sounds(tmp_path, tone(900, 1, 0.5)), 0 * speech).any()


def test_the_background_brings_its_own_track(tmp_path):
    from dxm2vts.media import Sound, write_video

    frames, speech = torch.zeros(25, 3, 16, 16, dtype=torch.uint8), tone(220, 1, 0.2)
    write_video(tmp_path / "loud.mp4", frames, sound=Sound(tone(900, 1, 0.3), RATE))
    write_video(tmp_path / "mute.mp4", frames)
    recipe = {"audio_snr": 6, "audio_noise": "background"}
    result = mixed(recipe, speech, BackgroundPool(tmp_path / "loud.mp4"))
    assert ratio(speech, result) == pytest.approx(6, abs=0.1) and np.abs(np.fft.rfft(result - speech)).argmax() == 900
    assert torch.equal(mixed(recipe, speech, BackgroundPool(tmp_path / "mute.mp4")), speech)


def test_a_padded_batch_gets_noise_only_where_there_is_sound(tmp_path, backend):
    audio = torch.stack([tone(220, 1, 0.2)] * 2)
    audio[1, :, 4000:] = 0
    sample = {"video": torch.zeros(2, 1, 3, 8, 8), "audio": audio.to(backend), "sample_rate": RATE}
    result = Distort(sounds(tmp_path, tone(900, 2, 0.5)))(sample | {"audio_length": [RATE, 4000]})["audio"].cpu()
    assert [ratio(*pair) for pair in zip(audio, result, strict=True)] == pytest.approx([10, 10], abs=0.1)
    assert not result[1, :, 4000:].any()


def test_a_folder_is_found_from_the_recipe_and_must_hold_sounds(tmp_path):
    (tmp_path / "noises").mkdir()
    (tmp_path / "recipe.toml").write_text('audio_snr = 5\naudio_noise = "noises"')
    with pytest.raises(InputError, match="noises: no sounds"):
        draw(tmp_path / "recipe.toml", 0, "clip", (16, 16))
