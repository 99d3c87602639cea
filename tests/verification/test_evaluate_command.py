import json
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from dxm2vts import InputError
from dxm2vts.cli import app
from dxm2vts.verification import Scores, evaluate, fuse, read_scores
from dxm2vts.verification.fusion import RULES, error_correlation

EVALUATION = "a a 1.png 4\nb b 2.png 2\na c 3.png 3\nb c 3.png 1\n"
TEST = "a a 4.png 3.5\nb b 5.png 3\na d 6.png 2.5\nb d 6.png 0\n"


def run(*arguments):
    return CliRunner().invoke(app, ["evaluate", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.fixture
def files(tmp_path):
    (tmp_path / "evaluation").write_text(EVALUATION)
    (tmp_path / "test").write_text(TEST)
    return tmp_path / "evaluation", tmp_path / "test"


def test_json_without_loading_torch(files):
    script = "import sys; sys.modules['torch'] = None; from dxm2vts.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "evaluate", *files, "--json"], capture_output=True, check=True)
    result = json.loads(done.stdout)
    rates = {
        name: (point["threshold"], *(point[part][rate] for part in ("evaluation", "test") for rate in ("fa", "fr")))
        for name, point in result.items()
        if name in ("fae_0", "fae_eq_fre", "fre_0")
    }
    assert rates == {"fae_0": (4, 0, 0.5, 0, 1), "fae_eq_fre": (3, 0.5, 0.5, 0, 0), "fre_0": (2, 0.5, 0, 0.5, 0)}
    assert (result["eer"], result["hter"]) == (0.5, 0)


def test_table_has_the_papers_columns_and_a_plot_is_written(files, tmp_path):
    row = next(line for line in run(*files, "--det", tmp_path / "det.png").splitlines() if line.startswith("scores"))
    assert list(map(float, row.split()[1:])) == [50, 50, 50, 0, 0, 50, 0, 0, 100]
    assert (tmp_path / "det.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="would overwrite"):
        run(*files, "--det", files[0])


def test_distances_are_asked_for_not_guessed(files):
    with pytest.raises(InputError, match="--distances or --similarities"):
        files[0].write_text("a a x 1\na b x 2\n")
        run(files[0])
    assert json.loads(run(files[0], "--distances", "--json"))["eer"] == 0
    assert json.loads(run(files[0], "--similarities", "--json"))["eer"] == 1


def experts(seed, separations=(2, 2, 0), scales=(1, -100, 5)):
    rng, genuine = np.random.default_rng(seed), np.arange(6000) < 2000
    return [
        Scores(k * (rng.normal(size=6000) + d * genuine), genuine) for d, k in zip(separations, scales, strict=True)
    ]


def test_logistic_fusion_reaches_the_best_possible_error():
    """Two independent experts two deviations apart, one of them a distance, and a useless third: at best 7.9%."""
    assert evaluate(*fuse(experts(0), experts(1))).hter == pytest.approx(0.079, abs=0.008)


@pytest.mark.parametrize("rule", RULES)
def test_fusion_learns_nothing_from_the_test_set(rule):
    evaluation, test = experts(0, (2, 2, 2)), experts(1, (2, 2, 2))
    fused = fuse(evaluation, test, rule)
    assert evaluate(*fused).hter < 0.11
    changed = [scores.with_values(np.where(np.arange(6000) < 10, scores.values, 0.0)) for scores in test]
    assert np.array_equal(fuse(evaluation, changed, rule)[1].values[:10], fused[1].values[:10])


def test_error_correlation():
    first, _, independent = experts(0, (2, 2, 2))
    table = error_correlation({"a": first, "copy": first.with_values(3 * first.values), "b": independent}, {})
    assert table["clients"]["a"] == pytest.approx({"a": 1, "copy": 1, "b": 0}, abs=0.06)


def test_files_are_fused_claim_by_claim_in_any_order(files, tmp_path):
    (tmp_path / "other").write_text("b c 3.png 3\na c 3.png 1\nb b 2.png 4\na a 1.png 2\n")
    result = json.loads(run(files[0], "--fuse", tmp_path / "other", "--json"))
    assert [system["eer"] for system in result["systems"].values()] == [0.5, 0.5, 0]
    with pytest.raises(InputError, match="holds other claims"):
        fuse([read_scores(file) for file in files])


def test_fusing_pohs_experts_beats_both(shared_data):
    folder = shared_data / "verification" / "scores" / "poh"
    options = "--format", "poh", "--column", 3, "--column", 4, "--resamples", 0, "--json"
    result = json.loads(run(folder / "gen.scores", "--impostors", folder / "imp.scores", *options))
    assert result["eer"] < 0.005 < result["systems"]["column 3"]["eer"]
