import json
import shutil
from fractions import Fraction

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from dxm2vts import InputError, Matte, composite, demo, media, segment, synthesis
from dxm2vts.cli import app
from dxm2vts.compose import Doubtful, Output, compose
from tests.media.files import difference, encode, numbered, numbers_in, tone

LOSSLESS = media.Encoding(lossless=True, threads=1)
SIZE = (120, 160)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    root = tmp_path_factory.mktemp("compose")
    frames, alpha = demo.studio_clip(1, 30, SIZE)
    beep = np.concatenate([np.zeros(24_000, np.float32), tone(1000, 0.2), np.zeros(14_000, np.float32)])
    encode(root / "clip.mp4", frames.numpy(), rate=Fraction(30000, 1001), sound=("aac", beep, 0))
    encode(root / "scene.mp4", numbered(7, 90, 120), rate=10, sound=("aac", tone(300, 0.7), 0))
    encode(
        root / "office.mp4",
        np.random.default_rng(0).integers(0, 256, (1, 3, 15, 20), np.uint8).repeat(6, 0).repeat(8, 2).repeat(8, 3),
    )
    media.write_image(root / "dot.png", torch.tensor([200, 30, 30], dtype=torch.uint8).view(3, 1, 1))
    media.write_image(root / "still.png", frames[0])
    Matte(alpha).save(root / "true.dxm")
    return root


def command(*arguments):
    return CliRunner().invoke(app, ["compose", *map(str, arguments), "--device", "cpu"], catch_exceptions=False)


def outputs(files, folder, count, recipe="paper"):
    pool = synthesis.BackgroundPool(files / "scene.mp4")
    records = [synthesis.draw(recipe, 0, str(variant), SIZE, backgrounds=pool) for variant in range(count)]
    return [Output(folder / f"{variant}.mp4", record, pool) for variant, record in enumerate(records)]


def test_the_command_keeps_count_timing_and_the_speakers_sound(files, tmp_path):
    out, sheet = tmp_path / "out.mp4", tmp_path / "sheet.png"
    assert (
        "30 frames"
        in command(files / "clip.mp4", "--background", files / "scene.mp4", "-o", out, "--sheet", sheet).output
    )
    source, result = media.Video(files / "clip.mp4"), media.Video(out)
    assert result.info.rate == Fraction(30000, 1001)
    np.testing.assert_array_equal(result.times, source.times)
    assert torch.equal(media.read_audio(out).samples, media.read_audio(files / "clip.mp4").samples)
    person = (Matte.load(files / "true.dxm").alpha == 255)[:, None].expand(-1, 3, -1, -1)
    assert difference(result.read()[person], source.read()[person]).mean() < 4
    assert media.probe(sheet).height > 3 * 240


def test_the_background_plays_at_its_own_speed(files, tmp_path):
    Matte(torch.zeros(30, *SIZE, dtype=torch.uint8)).save(tmp_path / "nobody.dxm")
    compose(files / "clip.mp4", outputs(files, tmp_path, 1, "clean"), mask=tmp_path / "nobody.dxm", device="cpu")
    there_and_back = [0, 1, 2, 3, 4, 5, 6, 5, 4, 3]
    assert numbers_in(media.read_video(tmp_path / "0.mp4")) == [there_and_back[n * 1001 // 3000] for n in range(30)]


def test_a_rotated_background_is_upright(files, tmp_path):
    stored = np.full((2, 3, 160, 120), 40, np.uint8)
    stored[:, 0, :32, :32] = 255
    encode(tmp_path / "phone.mp4", stored, setup=lambda stream: stream.set_display_rotation(90))
    Matte(torch.zeros(1, *SIZE, dtype=torch.uint8)).save(tmp_path / "nobody.dxm")
    out = tmp_path / "out.png"
    command(files / "still.png", "--background", tmp_path / "phone.mp4", "--mask", tmp_path / "nobody.dxm", "-o", out)
    assert difference(media.read_image(out), np.rot90(stored[0], 1, (1, 2))).mean() < 2


def test_a_still_gives_a_still(files, tmp_path):
    command(files / "still.png", "--background", files / "dot.png", "-o", tmp_path / "out.png")
    frames = media.read_video(files / "still.png")
    wanted = composite(frames, segment(frames), media.read_image(files / "dot.png"))
    assert torch.equal(media.read_video(tmp_path / "out.png"), wanted)
    assert wanted[0, :, 0, 0].tolist() == [200, 30, 30]


def test_streaming_equals_the_whole_clip_in_memory(files, tmp_path):
    video = media.Video(files / "clip.mp4")
    frames, times = video.read(), video.times
    matte, seen = segment(frames), []
    for name, threads, options in (
        ("keyed", 3, {"save_mask": tmp_path / "m.dxm", "progress": seen.append}),
        ("small", 1, {"chunk_length": 3}),
        ("stored", 2, {"mask": tmp_path / "m.dxm", "chunk_length": 7}),
    ):
        variants = outputs(files, tmp_path / name, 2)
        outcome = compose(
            media.Video(video.info.path, threads=threads), variants, device="cpu", encoding=LOSSLESS, **options
        )
        assert (outcome.frames, outcome.confidence) == (30, pytest.approx(matte.confidence))
        for variant in variants:
            wanted = synthesis.apply(
                variant.record, frames, matte, variant.pool.frames(variant.record, times), times=times
            )
            assert torch.equal(media.read_video(variant.path), wanted)
    assert sum(seen) == 30
    assert torch.equal(Matte.load(tmp_path / "m.dxm").alpha, matte.alpha)


def test_another_tools_matte_is_imported(files, tmp_path):
    alpha = Matte.load(files / "true.dxm").alpha
    for number, picture in enumerate(alpha):
        media.write_image(tmp_path / f"matte/{number}.png", picture[None])
    out = tmp_path / "out.mp4"
    command(
        files / "clip.mp4", "--background", files / "dot.png", "-o", out, "--mask", tmp_path / "matte", "--lossless"
    )
    pixels, source = (media.read_video(path).permute(0, 2, 3, 1) for path in (out, files / "clip.mp4"))
    assert pixels[alpha == 0].unique(dim=0).tolist() == [[200, 30, 30]]
    assert difference(pixels[alpha == 255], source[alpha == 255]).mean() < 1


def test_noise_is_mixed_in_at_the_asked_ratio(files, tmp_path):
    (tmp_path / "r.json").write_text(json.dumps({"audio_noise": "background", "audio_snr": 12}))
    out = tmp_path / "out.mp4"
    command(files / "clip.mp4", "--background", files / "scene.mp4", "-o", out, "--recipe", tmp_path / "r.json")
    clean, noisy = (media.read_audio(path, duration=0.98).samples for path in (files / "clip.mp4", out))
    assert 20 * torch.log10(clean.std() / (noisy - clean).std()) == pytest.approx(12, abs=0.5)


def test_a_doubtful_matte_stops_it_unless_forced(files, tmp_path):
    with pytest.raises(Doubtful, match=r"office\.mp4: the matte is doubtful, at confidence 0\.\d\d: ") as raised:
        compose(files / "office.mp4", outputs(files, tmp_path, 2), save_mask=tmp_path / "m.dxm", device="cpu")
    assert [path.name for path in tmp_path.iterdir()] == ["m.dxm"]
    assert raised.value.verdict.reason == Matte.load(tmp_path / "m.dxm").reason
    arguments = files / "office.mp4", "--background", files / "dot.png", "-o", tmp_path / "out.mp4"
    with pytest.raises(InputError, match="--force"):
        command(*arguments, "--mask", tmp_path / "m.dxm")
    assert not (tmp_path / "out.mp4").exists()
    command(*arguments, "--force")
    assert len(media.Video(tmp_path / "out.mp4")) == 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.mp4 --background dot.png -o out.mp4", "absent.mp4: no such file"),
        ("clip.mp4 --background absent.png -o out.mp4", "absent.png: no such file"),
        ("clip.mp4 --background cut.mp4 -o out.mp4", r"cut.mp4: .*truncated"),
        ("cut.mp4 --background dot.png -o out.mp4", r"cut.mp4: .*truncated"),
        ("clip.mp4 --background dot.png -o ./clip.mp4", "would overwrite the input"),
        ("clip.mp4 --background scene.mp4 -o scene.mp4", "would overwrite the input"),
        ("clip.mp4 --background dot.png -o out.mp4 --sheet dot.png", "would overwrite the input"),
        ("still.png --background dot.png -o out.png --sheet out.png", "would overwrite the output"),
        ("clip.mp4 --background dot.png -o out.png", "holds one frame"),
        ("clip.mp4 --background dot.png -o out.txt", "use .mp4"),
        ("clip.mp4 --background dot.png -o out.mp4 --recipe typo.toml", "horizontal_blur"),
        ("clip.mp4 --background dot.png -o out.mp4 --crf 99", "between 0 and 51"),
        ("clip.mp4 --background dot.png -o out.mp4 --method magic", "magic"),
        ("clip.mp4 --background dot.png -o out.mp4 --mask true.dxm --person 1,2", "does not go with"),
        ("office.mp4 --background dot.png -o out.mp4 --mask true.dxm", "is for 30 frames"),
    ],
)
def test_bad_input_changes_no_file(files, tmp_path, monkeypatch, arguments, message):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    (tmp_path / "cut.mp4").write_bytes((files / "clip.mp4").read_bytes()[:9000])
    (tmp_path / "typo.toml").write_text("horizontal_blurr = 3\n")
    monkeypatch.chdir(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=message):
        command(*arguments.split())
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_ordinary_files_serve_as_backgrounds_and_sources(shared_data, files, tmp_path):
    for path in media.find_media(shared_data / "formats"):
        if "audio_only" not in path.name:
            command(files / "still.png", "--background", path, "-o", tmp_path / "out.png")
            assert media.read_image(tmp_path / "out.png").shape[1:] == SIZE
    for name in ("bear-vp9-odd-dimensions.webm", "dolbyVision-hdr.MOV", "dv-dvchd-ntsc-interlaced.mov"):
        source = media.Video(shared_data / "formats" / name)
        command(source.info.path, "--background", files / "dot.png", "-o", tmp_path / "out.mp4", "--force")
        result = media.Video(tmp_path / "out.mp4")
        np.testing.assert_array_equal(result.times, source.times)
        for field in ("width", "height", "aspect", "has_audio"):
            assert getattr(result.info, field) == getattr(source.info, field)


def test_a_sheet_that_cannot_be_written_stops_the_command_first(files, tmp_path):
    media.write_image(picture := tmp_path / "masks/0.png", Matte.load(files / "true.dxm").alpha[:1])
    before, given = picture.read_bytes(), ["--background", files / "dot.png", "--mask", picture.parent]
    for sheet, cause in ((picture, "would overwrite"), (picture / "sheet.png", "one of its folders")):
        with pytest.raises(InputError, match=cause):
            command(files / "still.png", *given, "-o", tmp_path / "out.png", "--sheet", sheet)
    assert picture.read_bytes() == before
    assert not (tmp_path / "out.png").exists()
