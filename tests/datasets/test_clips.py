import shutil
from fractions import Fraction
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from scipy.io import wavfile
from torch.utils.data import DataLoader

from dxm2vts import InputError, Matte, composite, media, synthesis
from dxm2vts.corpus import cache, mattes
from dxm2vts.datasets import DamascenedClips, collate
from tests.media.files import difference, encode, numbered, numbers_in, tone
from tests.media.test_reading import UNTIDY

BLACK = torch.zeros(3, 8, 8, dtype=torch.uint8)


def clips(studio, backgrounds=None, **options):
    return DamascenedClips(studio / "clips", backgrounds, masks=studio / "masks", **{"frames": 4, **options})


def test_frames_matte_and_sound_are_those_of_the_window(counting):
    dataset = DamascenedClips(counting, frames=5, size=None, stride=1, masks=counting, min_confidence=0)
    assert len(dataset) == 157
    for start in [155, 35, 156, 0, *np.random.default_rng(0).permutation(157)[:12]]:
        sample, wanted = dataset[start], list(range(start, start + 5))
        assert numbers_in(sample["video"]) == numbers_in(sample["matte"].alpha[:, None].expand(-1, 3, -1, -1)) == wanted
        assert (sample["start"], sample["length"], sample["source"]) == (start, 5, "clip.mkv")
        assert sample["audio"].shape == (1, 3200)
        assert (sample["audio"][0, 320::640] * 200).round().tolist() == wanted
        np.testing.assert_allclose(sample["times"], np.arange(5) / 25, atol=1e-9)


def test_doubtful_windows_are_left_out_and_counted(counting):
    with pytest.warns(UserWarning, match=r"21 samples, and leaves out 2 windows of low confidence \(clip.mkv.*40-44"):
        dataset = DamascenedClips(counting, frames=7, masks=counting)
    assert dataset.left_out.doubtful == 2
    assert dataset.windows[:, 1].tolist() == [start for start in range(0, 161, 7) if start not in (35, 42)]
    with pytest.raises(InputError, match="no sample is left after leaving out 1 window of low confidence"):
        DamascenedClips(counting, frames=None, masks=counting)


def test_mattes_are_computed_once_and_again_when_a_clip_changes(studio, tmp_path, monkeypatch):
    shutil.copytree(studio / "clips", tmp_path / "clips")
    (tmp_path / "clips/broken.mp4").write_text("Not a film.")
    keyed, key = [], mattes.key_to_file
    monkeypatch.setattr(
        mattes, "key_to_file", lambda video, *others: keyed.append(video.info.path) or key(video, *others)
    )
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def load():
        with pytest.warns(UserWarning, match=r"1 clip shorter than a window \(s2/bbaf2n.mp4\); 1 unreadable file"):
            return DamascenedClips(tmp_path / "clips", frames=10, size=None, device="cpu")

    first, again = load(), load()
    assert len(keyed) == len(list((tmp_path / "cache/dxm2vts/mattes").glob("*.dxm"))) == 3
    assert first[2]["matte"] == again[2]["matte"]
    assert difference(first[2]["matte"].alpha, Matte.load(studio / "masks/s1/lrwp9a.dxm", 10).alpha).mean() < 8
    shutil.copy(studio / "clips/s1/lrwp9a.mp4", tmp_path / "clips/s1/bbaf2n.mp4")
    assert len(load()) == 4
    assert keyed[3:] == [tmp_path / "clips/s1/bbaf2n.mp4"]
    monkeypatch.setattr(cache, "release", lambda: "99.0")
    load()
    assert len(keyed[4:]) == 3


def test_a_mask_of_another_video_is_an_error(counting, tmp_path):
    for frames, cause in ((numbered(161)[::-1], "was made from"), (numbered(160), "is for 161 frames")):
        with pytest.raises(InputError, match=cause):
            DamascenedClips(encode(tmp_path / "clip.mp4", frames), masks=counting, min_confidence=0)[0]


def test_the_record_replays_the_sample(studio):
    dataset = clips(studio, studio / "backgrounds", recipe="handheld", size=(48, 48), seed=1)
    sample, plain = dataset[1], clips(studio, size=(48, 48))[1]
    record, times = sample["record"], plain["times"].numpy()
    replayed = synthesis.apply(record, plain["video"], plain["matte"], dataset.pool.frames(record, times), times=times)
    assert sample["video"].shape == (4, 3, 48, 48)
    assert torch.equal(sample["video"], replayed)
    assert not torch.equal(sample["video"], plain["video"])


def test_a_small_sample_is_the_large_one_scaled_down(studio, tmp_path):
    options = {"frames": 4, "cache": tmp_path, "device": "cpu"}
    large, small = (DamascenedClips(studio / "clips/s1/bbaf2n.mp4", size=s, **options)[0] for s in (None, (48, 64)))
    wanted = torch.nn.functional.interpolate(
        composite(large["video"], large["matte"], BLACK), (48, 64), mode="bilinear", antialias=True
    )
    assert difference(composite(small["video"], small["matte"], BLACK), wanted).mean() < 1.5


@pytest.mark.parametrize(
    ("shape", "aspect", "centre"), [((64, 192), 1, (150, 32)), ((192, 64), 1, (32, 40)), ((64, 96), 2, (20, 32))]
)
def test_framing_keeps_the_person_and_does_not_stretch(tmp_path, shape, aspect, centre):
    y, x = np.indices(shape)
    disc = np.hypot((x - centre[0]) * aspect, y - centre[1]) < 20
    alpha = torch.from_numpy(disc[None].astype(np.uint8) * 255)

    def tag(stream):
        stream.cctx.sample_aspect_ratio = Fraction(aspect)

    encode(tmp_path / "a.mp4", alpha[:, None].expand(1, 3, -1, -1).numpy(), setup=tag)
    Matte(alpha).save(tmp_path / "a.dxm")
    sample = DamascenedClips(tmp_path, frames=1, size=32, masks=tmp_path, landmarks=lambda _: [centre])[0]
    for picture in (sample["video"][0, 0], sample["matte"].alpha[0]):
        points = (picture > 127).nonzero().flip(1).float()
        assert (points.amax(0) - points.amin(0)).tolist() == pytest.approx([19, 19], abs=1)
        assert points.mean(0).tolist() == pytest.approx(sample["landmarks"][0, 0].tolist(), abs=0.3)


@pytest.mark.parametrize("collate_fn", [None, collate])
def test_whole_utterances_are_padded(studio, collate_fn):
    dataset = clips(studio, studio / "backgrounds", frames=None, size=32, recipe="paper", vary=False)
    batch = next(iter(DataLoader(dataset, 3, collate_fn=collate_fn)))
    assert batch["video"].shape == (3, 20, 3, 32, 32)
    assert batch["matte"].alpha.shape == (3, 20, 32, 32)
    assert batch["length"].tolist() == [12, 20, 9]
    assert batch["audio_length"].tolist() == [7680, 12800, 5760]
    for index, sample in enumerate(dataset):
        assert torch.equal(batch["video"][index, : sample["length"]], sample["video"])
        assert not batch["video"][index, sample["length"] :].any()
        assert torch.equal(batch["audio"][index, :, : sample["audio_length"]], sample["audio"])
        assert batch["record"][index] == sample["record"]


def test_sound_from_separate_files_gets_its_noise(studio, tmp_path):
    sounds = {"wav/s1/bbaf2n": 200, "wav/s1/lrwp9a": 300, "wav/s2/bbaf2n": 500, "noise/hum": 50}
    for name, hertz in sounds.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        wavfile.write(tmp_path / f"{name}.WAV", 50_000, tone(hertz, 1, 50_000))
    recipe = {"audio_noise": str(tmp_path / "noise"), "audio_snr": 10}
    clean = clips(studio, audio=tmp_path / "wav", size=16)
    noisy = clips(studio, BLACK, audio=tmp_path / "wav", size=16, recipe=recipe)
    for index, hertz in ((1, 200), (4, 300), (9, 500)):
        sound = clean[index]["audio"][0]
        np.testing.assert_allclose(sound, tone(hertz, 0.32, 16_000)[2560:], atol=0.01)
        assert 20 * torch.log10(sound.std() / (noisy[index]["audio"][0] - sound).std()) == pytest.approx(10, abs=0.5)
    (tmp_path / "wav/s2/bbaf2n.WAV").unlink()
    with pytest.raises(InputError, match=r"has no sound for .*s2/bbaf2n\.mp4"):
        clips(studio, audio=tmp_path / "wav")


def test_stills_and_silent_clips_batch_with_the_rest(studio, tmp_path):
    media.write_image(tmp_path / "a.png", media.read_image(studio / "clips/s2/bbaf2n.mp4"))
    Matte.load(studio / "masks/s2/bbaf2n.dxm", 0, 1).save(tmp_path / "a.dxm")
    shutil.copy(studio / "clips/s2/bbaf2n.mp4", tmp_path / "b.mp4")
    shutil.copy(studio / "masks/s2/bbaf2n.dxm", tmp_path / "b.dxm")
    batch = next(iter(DataLoader(DamascenedClips(tmp_path, BLACK, 1, 32, masks=tmp_path), 2)))
    assert batch["source"] == ["a.png", "b.mp4"]
    assert batch["audio_length"].tolist() == [0, 640]
    assert torch.equal(*batch["video"])


@pytest.mark.parametrize("name", UNTIDY)
def test_decord_is_exact_or_refused(tmp_path, name):
    if not find_spec("decord"):
        pytest.skip("needs decord")
    encode(tmp_path / name, numbered(161), **UNTIDY[name])
    Matte(torch.zeros(161, 32, 64, dtype=torch.uint8)).save(tmp_path / f"{name}.dxm")
    options = {"frames": 2, "stride": 1, "size": None, "masks": tmp_path, "reader": "decord"}
    if name in ("b-frames.mp4", "hevc.mp4", "variable.mp4", "variable.mkv", "vp8.webm"):
        dataset = DamascenedClips(tmp_path / name, **options)
        for start in [159, 35, *range(1, 160, 12)]:
            assert numbers_in(dataset[start]["video"]) == [start, start + 1]
    else:
        with pytest.raises(InputError, match=f"{name}: decord is not frame-exact"):
            DamascenedClips(tmp_path / name, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frames": 0}, "frames: expected a whole number over 0"),
        ({"size": (1, 2, 3)}, r"size: expected \(height, width\)"),
        ({"reader": "opencv"}, "expected 'pyav' or 'decord'"),
        ({"align": True}, "need a crop"),
        ({"crop": "nose"}, "expected 'mouth', 'face'"),
        ({"method": "magic"}, "magic"),
        ({"frames": 99}, "3 clips shorter than a window"),
    ],
)
def test_wrong_arguments_say_what_was_expected(studio, options, message):
    with pytest.raises(InputError, match=message):
        clips(studio, **options)
