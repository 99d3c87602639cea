import json
import re
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from typer.testing import CliRunner

from dxm2vts import InputError
from dxm2vts.cli import app
from dxm2vts.media import read_image, write_image, write_video
from dxm2vts.synthesis import Recipe
from dxm2vts.verification import Embedding, Experiment, Protocol, measure_robustness, verify
from dxm2vts.verification.damascening import Damascener
from dxm2vts.verification.report import save_report


def run(*arguments, status=0):
    done = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert done.exit_code == status
    return json.loads(done.stdout)


def colours(faces):
    return F.adaptive_avg_pool2d(faces, 8).flatten(1) - 0.5


def test_written_scores_evaluate_to_the_printed_result(corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    (tmp_path / "own_model.py").write_text("def embed(faces):\n    return faces[:, :, ::8, ::8].numpy() - 0.5\n")
    result = run("verify", corpus / "faces", "--method", "lda-nc,own_model:embed,fusion", "--per-client")
    assert list(result["systems"]) == ["lda-nc", "own_model-embed", "fusion"]
    assert result["eer"] < 0.05
    for name, system in result["systems"].items():
        again = run(
            "evaluate", f"verification-1/{name}/evaluation.txt", f"verification-1/{name}/test.txt", "--per-client"
        )
        assert (again["eer"], again["fae_eq_fre"]["test"]) == (system["eer"], system["fae_eq_fre"]["test"])
        assert (again["auc"], again["tar_at_far"]) == (system["auc"], system["tar_at_far"])
        assert again["hter_interval"] == system["hter_interval"]


def test_test_pictures_influence_no_model_and_no_other_score(corpus):
    protocol = Protocol.load(corpus / "faces")
    # Every test picture but the first is swapped for another person's.
    others = [replace(picture, path=protocol.test[-1].path) for picture in protocol.test[1:]]
    first, second = (
        verify(each, ["svm", "fractal", "fusion"], cohort=True, per_client=True, resamples=0, device="cpu")
        for each in (protocol, replace(protocol, test=(protocol.test[0], *others)))
    )
    for name in first.results:
        assert np.array_equal(first.evaluation[name].values, second.evaluation[name].values)
        assert first[name].fae_eq_fre.client_thresholds == second[name].fae_eq_fre.client_thresholds
        assert first.test[name].values[0] == pytest.approx(second.test[name].values[0])
        assert first[name].hter < second[name].hter


def test_a_model_gets_rgb_faces_of_its_size(corpus):
    seen = []
    model = Embedding(lambda faces: seen.append(faces) or colours(faces), size=(64, 80))
    assert verify(corpus / "faces", model, registration="none", device="cpu")["lambda"].eer < 0.1
    picture = read_image(Protocol.load(corpus / "faces").training[0].path)
    assert torch.allclose(seen[0][0], F.avg_pool2d(picture / 255, 2), atol=0.12)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda faces: colours(faces) * torch.nan, "NaN"),
        (lambda faces: colours(faces)[:1], r"shape \(1, 192\)"),
        (lambda faces: {"embedding": faces}, "gave a dict"),
        ("no_such_module:model", "cannot load"),
        ("eigenfaces", "unknown method"),
        (["svm", "fusion"], "two other methods"),
    ],
)
def test_unusable_methods(corpus, model, message):
    with pytest.raises(InputError, match=message):
        verify(corpus / "faces", model, registration="none")


def test_clips_stand_for_their_middle_frame_and_sizes_may_differ(corpus, tmp_path):
    shutil.copytree(corpus / "faces", tmp_path, dirs_exist_ok=True)
    still = read_image(tmp_path / "p0" / "0.ppm")
    large = still.repeat_interleave(2, 1).repeat_interleave(2, 2)
    write_video(tmp_path / "p0" / "clip.mp4", torch.stack([0 * large, large, 0 * large]))
    protocol = Protocol.load(tmp_path)
    experiment = Experiment(protocol, "svm", device="cpu")
    pair = [picture for picture in protocol.pictures if picture.name in ("p0/0.ppm", "p0/clip.mp4")]
    first, second = (experiment.verifier.faces(batch)["svm"].float() for batch in experiment.read(pair))
    assert (first - second).abs().mean() < 6


def test_bad_pictures_and_eye_files_are_named_and_nothing_is_written(corpus, tmp_path):
    faces, eyes = (shutil.copytree(corpus / name, tmp_path / name) for name in ("faces", "eyes"))
    command = "verify", faces, "--method", "lda-nc", "--eyes", eyes, "-o", tmp_path / "out"
    (faces / "p3" / "1.ppm").write_text("not a picture")
    with pytest.raises(InputError, match=r"p3.1\.ppm"):
        run(*command)
    write_image(faces / "p3" / "1.ppm", torch.zeros(3, 32, 32, dtype=torch.uint8))
    with pytest.raises(InputError, match=r"p3.1\.pos: an eye lies outside the 32x32 picture"):
        run(*command)
    (eyes / "p5" / "2.pos").unlink()
    with pytest.raises(InputError, match=r"no eye positions for .*p5.2\.ppm"):
        run(*command)
    with pytest.raises(InputError, match="taken for input"):
        run("verify", faces, "-o", faces / "results")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["eyes", "faces"]


def test_eye_positions_follow_the_recipe(corpus):
    protocol = Protocol.load(corpus / "faces")
    experiment = Experiment(protocol, "svm", eyes=corpus / "eyes", device="cpu")
    [batch] = experiment.read(protocol.test[:3])
    moved = Damascener(batch.pictures, experiment.reader).staging(batch)(Recipe.load({"shift_x": 0.15, "rotation": 10}))
    before, after = (experiment.verifier.faces(each)["svm"].float() for each in (batch, moved))
    assert np.abs(moved.eyes - batch.eyes).max() > 10
    assert (before - after).abs().mean() < 3


def test_report_shows_error_rising_and_the_leak_closed(corpus, masks, tmp_path):
    experiment = Experiment(Protocol.load(corpus / "faces"), "lda-nc", eyes=corpus / "eyes", device="cpu")
    result = measure_robustness(
        experiment,
        corpus / "backgrounds",
        {"vertical_blur": 8},
        distortions=["vertical_blur"],
        masks=masks,
        retrain=True,
    )
    hter = result.studio_trained.curves["vertical_blur"]["lda-nc"]["hter"]
    assert hter[0] < 0.2 and hter[0] < hter[4] <= hter[5] and hter[5] > 0.4
    assert result.retrained.damascened["lda-nc"].hter < result.studio_trained.damascened["lda-nc"].hter / 2
    assert result.leak["before"].eer < 0.06
    assert result.leak["after"].eer == pytest.approx(0.5, abs=0.15)
    assert result.leak["rim_before"].eer < result.leak["rim_after"].eer
    assert result.leak["person_after"].eer == pytest.approx(result.leak["person_before"].eer, abs=0.05)

    page = save_report(result, tmp_path, "<b>faces</b>").read_text()
    assert "&lt;b&gt;faces" in page and "<b>" not in page
    assert re.findall(r'src="(.{11})', page) == ["data:image/"] * 5
    assert re.search(
        r'</h1>\s*<p class="result">[^<]*HTER[^<]*worst distortion is vertical_blur at level 5 \(48 pixels', page
    )
    for name in ("severity.png", "examples.png", "leak.png", "det.png", "faces.png"):
        assert read_image(tmp_path / name).float().std() > 5
    low, high = result.studio_trained.curves["vertical_blur"]["lda-nc"]["hter_interval"][4]
    assert low <= hter[4] <= high and low < high

    def detail(faces):
        return faces["lda-nc"].float().diff(dim=2).abs().mean()

    assert detail(result.faces) < 0.8 * detail(experiment.faces())
    assert json.loads(json.dumps(result.as_dict()))["leak"]["before"]["eer"] == result.leak["before"].eer


def test_doubtful_pictures_stop_the_run_or_are_left_out_by_group(corpus, masks, tmp_path):
    faces, masks = shutil.copytree(corpus / "faces", tmp_path / "faces"), shutil.copytree(masks, tmp_path / "masks")
    protocol = Protocol.load(faces)
    client, impostor = protocol.clients[0], protocol.test[-1]
    for picture in (*(each for each in protocol.training if each.person == client), impostor):
        shutil.copy(corpus / "backgrounds" / "0.png", picture.path)  # Nobody is there, and the keyer is asked.
        (masks / picture.name).with_suffix(".dxm").unlink()
    rows = (f"{person};{'a' if person == client else 'b'}\n" for person in {p.person for p in protocol.pictures})
    (tmp_path / "groups.csv").write_text("person;group\n" + "".join(rows))
    command = [
        "verify",
        faces,
        "--method",
        "lda-nc",
        "--eyes",
        corpus / "eyes",
        "--masks",
        masks,
        "-o",
        tmp_path / "out",
    ]
    command += ["--backgrounds", corpus / "backgrounds", "--distortion", "none", "--groups", tmp_path / "groups.csv"]
    with pytest.raises(InputError, match=r"\.ppm: the matte is doubtful.*3 of 60.*--skip-doubtful or --force"):
        run(*command)
    assert not (tmp_path / "out").exists()
    result = run(*command, "--skip-doubtful", status=3)
    counts = {group: list(own.values()) for group, own in result["left_out"]["groups"].items()}
    assert counts == {"a": [5, 5, 1, 1, 1], "b": [55, 1, 11, 1, 0], "(everyone)": [60, 6, 12, 2, 1]}
    assert (result["groups"]["a"]["n_genuine"], result["groups"]["a"]["fr"]) == (0, None)
    assert impostor.name in (tmp_path / "out/report.html").read_text()
    assert impostor.name not in (tmp_path / "out/lda-nc/test.txt").read_text()


def test_real_faces(shared_data):
    result = verify(shared_data / "verification" / "faces" / "orl", ["lda-nc", "fractal", "fusion"], seed=100)
    assert max(system.hter for system in result.results.values()) < 0.1


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def embed(:", r"SyntaxError.*line 1"),
        ("import torch\ntorch.load('weights.pt')", r"weights\.pt.*faulty\.py, line 2"),
        ("import torch\ndef embed(x):\n    return torch.nn.Linear(3, 3)(x)", r"3, 112, 112.*faulty\.py, line 3"),
        ("class embed:\n    def __init__(self, width): ...", "without arguments.*width"),
    ],
)
def test_a_fault_in_the_users_model_is_a_message(corpus, tmp_path, monkeypatch, code, message):
    (tmp_path / "faulty.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    sys.modules.pop("faulty", None)
    with pytest.raises(InputError, match=message):
        verify(corpus / "faces", "faulty:embed", registration="none")


def test_the_current_folders_model_wins_and_may_print(corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    (tmp_path / "tabnanny.py").write_text("print('loaded')\ndef embed(x):\n    print(len(x))\n    return x[..., ::8]\n")
    result = run("verify", corpus / "faces", "--method", "tabnanny:embed", "--registration", "none")
    assert result["system"] == "tabnanny-embed"
