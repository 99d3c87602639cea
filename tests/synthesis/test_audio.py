import wave
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import signal
from scipy.io import wavfile

from dxm2vts import InputError
from dxm2vts.synthesis import SEVERITIES, BackgroundPool, Recipe, draw, mix_audio
from dxm2vts.synthesis.voices import Voices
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


def heard(recipe, sound, seed=0, **facts):
    recipe = Recipe.load(recipe)
    record = draw(recipe, seed, "clip", (8, 8), **facts)
    return mix_audio(record, sound, RATE, recipe=recipe)[0].numpy()


def save(path, samples):
    path.parent.mkdir(exist_ok=True)
    wavfile.write(path, RATE, np.asarray(samples, np.float32).ravel())
    return str(path)


CLICK = torch.zeros(1, 2 * RATE).index_fill_(1, torch.tensor([800]), 0.5)


@pytest.mark.parametrize("seconds", [*SEVERITIES["audio_offset"], -0.02])
def test_an_offset_makes_the_sound_that_much_later(seconds):
    assert np.flatnonzero(heard({"audio_offset": seconds}, CLICK)).tolist() == [800 + round(seconds * RATE)]


@pytest.mark.parametrize("seconds", SEVERITIES["audio_reverb"])
def test_a_drawn_room_has_its_reverberation_time_by_schroeders_method(seconds):
    response = heard({"audio_reverb": seconds}, CLICK)
    decay = 10 * np.log10(np.cumsum(response[:800:-1].astype(float) ** 2)[::-1] + 1e-30)
    fall = [np.argmax(decay < decay[0] - decibels) for decibels in (5, 25)]
    assert 3 * (fall[1] - fall[0]) / RATE == pytest.approx(seconds, rel=0.15)
    assert np.abs(response).argmax() == 800 and response @ response == pytest.approx(0.25, rel=0.01)


def test_a_measured_room_is_a_convolution_that_does_not_delay(tmp_path):
    rng = np.random.default_rng(0)
    response, sound = np.r_[1, 0.05 * rng.standard_normal(999)], 0.05 * rng.standard_normal(RATE)
    save(tmp_path / "hall.wav", [0.5])
    heard({"audio_responses": str(tmp_path)}, CLICK)  # What was read before the file changed must not be used.
    save(tmp_path / "hall.wav", np.r_[np.zeros(300), response / 2])
    wanted = signal.convolve(sound, response / np.linalg.norm(response))[:RATE]
    assert np.abs(heard({"audio_responses": str(tmp_path)}, torch.tensor(sound)[None].float()) - wanted).max() < 1e-4


@pytest.mark.parametrize("highest", SEVERITIES["audio_band"])
def test_a_narrow_microphone_has_butterworths_response(highest):
    hertz = np.array([50, 200, 700, highest * 0.8, highest, highest * 1.1]).round()
    filters = signal.butter(2, 200, "high", analog=True), signal.butter(8, highest, analog=True)
    wanted = np.prod([np.abs(signal.freqs(*each, hertz)[1]) for each in filters], 0)
    assert 2 * np.abs(np.fft.rfft(heard({"audio_band": highest}, CLICK)))[(2 * hertz).astype(int)] == pytest.approx(
        wanted, abs=0.01
    )


@pytest.mark.parametrize("ratio", SEVERITIES["audio_babble"])
def test_babble_is_of_other_speakers_only_and_at_its_ratio(tmp_path, ratio):
    pitches = {"ann/1": 300, "ann/2": 700, "bob/1": 1100, "cy/1": 1900}
    paths = {name: save(tmp_path / f"{name}.wav", tone(hertz, 1, 0.3)) for name, hertz in pitches.items()}
    recipe = replace(Recipe.load({"audio_babble": ratio}), voices=Voices(paths, {name: name[:-2] for name in paths}))
    own = tone(300, 1, 0.05)
    added = heard(recipe, own, source="ann/1") - own[0].numpy()
    assert 10 * np.log10(own.square().mean().item() / np.mean(added**2)) == pytest.approx(ratio, abs=0.05)
    power = np.abs(np.fft.rfft(added)) ** 2
    shares = [power[hertz - 50 : hertz + 50].sum() / power.sum() for hertz in pitches.values()]
    assert max(shares[:2]) < 1e-3 and min(shares[2:]) > 0.02
