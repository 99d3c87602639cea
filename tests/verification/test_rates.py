import json
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dxm2vts import InputError
from dxm2vts.verification import Scores, evaluate, read_scores
from dxm2vts.verification.intervals import resampled_rates
from dxm2vts.verification.scores import Identities

POINTS = ("fae_0", "fae_eq_fre", "fre_0")


def counted(genuine, impostor, threshold):
    fa = Fraction(sum(score >= threshold for score in impostor), len(impostor))
    return fa, Fraction(sum(score < threshold for score in genuine), len(genuine))


def by_brute_force(genuine, impostor):
    candidates = sorted({*genuine, *impostor})
    candidates.append(np.nextafter(candidates[-1], np.inf))
    rows = [(*counted(genuine, impostor, threshold), threshold) for threshold in candidates]
    return {
        "fae_0": min((row for row in rows if row[0] == 0), key=lambda row: row[1:]),
        "fae_eq_fre": min(rows, key=lambda row: (abs(row[0] - row[1]), row[0] + row[1], row[2])),
        "fre_0": min((row for row in rows if row[1] == 0), key=lambda row: (row[0], -row[2])),
    }


tied = st.lists(st.integers(-3, 3).map(float) | st.floats(-4, 4), min_size=1, max_size=12)


@given(tied, tied, tied, tied)
@settings(max_examples=300, derandomize=True, deadline=None, database=None)
def test_thresholds_and_rates_equal_the_definition(genuine, impostor, test_genuine, test_impostor):
    result = evaluate(Scores.from_lists(genuine, impostor), Scores.from_lists(test_genuine, test_impostor))
    expected = by_brute_force(genuine, impostor)
    for name, (fa, fr, threshold) in expected.items():
        point = getattr(result, name)
        assert (point.threshold, point.evaluation.fa, point.evaluation.fr) == (threshold, float(fa), float(fr))
        assert (point.test.fa, point.test.fr) == tuple(map(float, counted(test_genuine, test_impostor, threshold)))
    assert result.eer == float(sum(expected["fae_eq_fre"][:2]) / 2)


def test_real_score_files_give_every_expected_figure(shared_data):
    folder = shared_data / "verification" / "scores"
    cases = json.loads((folder / "expected.json").read_text())["results"]
    assert len(cases) == 12
    for name, case in cases.items():
        layout = "poh" if "column" in case else {"pyeer_exp3": "list", "pyeer_histogram": "histogram"}.get(name)
        sets = [
            read_scores(*(folder / file for file in case[key]), layout=layout, column=case.get("column"))
            for key in ("files", "test_files")
            if key in case
        ]
        result = evaluate(*(scores.negated() if "negated" in name else scores for scores in sets), resamples=0)
        found = result.as_dict()
        assert {key: found[key] for key in case if key == "eer" or key.startswith("n_")}.items() <= case.items(), name
        equal = result.fae_eq_fre.evaluation
        assert (equal.fa == equal.fr) == case["eer_exact_crossing"]
        for point in POINTS:
            ours = found[point]
            if "test_files" in case:
                lower, curve = ours["next_lower_score"], result.curves["test"]
                ours["test_at_midpoint"] = vars(curve.at((lower + ours["threshold"]) / 2))
                ours["test_just_above_next_lower_score"] = vars(curve.at(np.nextafter(lower, np.inf)))
            for key, value in case[point].items():
                assert value.items() <= ours[key].items() if isinstance(value, dict) else value == ours[key], (
                    name,
                    key,
                )


def population(seed, clients=30, impostors=10, shots=4, spread=0.0, offsets=0.0):
    """Claims in which some clients are harder by `spread`, and all of a client's scores are moved by its offset."""
    rng = np.random.default_rng(seed)
    claims = [(c, t) for c in range(clients) for t in (c, *range(clients, clients + impostors)) for _ in range(shots)]
    claimed, true = np.array(claims).T
    values = rng.normal(size=len(claims)) + (claimed == true) * rng.normal(2, spread, clients)[claimed]
    who = Identities([f"p{n}" for n in range(clients + impostors)], claimed, true, ["x"], np.zeros_like(true))
    return Scores(values + offsets * claimed, claimed == true, who)


def test_client_thresholds_are_the_impostor_mean_plus_k_deviations():
    evaluation, test = population(0, offsets=1), population(1, offsets=1)
    result = evaluate(evaluation, test, per_client=True, resamples=0)
    point, claimed = result.fae_eq_fre, evaluation.identities.claimed
    own = evaluation.values[~evaluation.genuine & (claimed == 7)]
    assert point.client_thresholds["p7"] == pytest.approx(own.mean() + point.threshold * own.std())
    accepted = test.values >= [point.client_thresholds[f"p{client}"] for client in claimed]
    assert (point.test.fa, point.test.fr) == (accepted[~test.genuine].mean(), (~accepted[test.genuine]).mean())
    assert result.hter < 0.22 < 0.4 < evaluate(evaluation, test, resamples=0).hter


def test_test_scores_move_no_threshold():
    for per_client in (False, True):
        first, second = (
            evaluate(population(0), population(seed, offsets=seed), per_client=per_client) for seed in (1, 2)
        )
        assert [getattr(first, p).threshold for p in POINTS] == [getattr(second, p).threshold for p in POINTS]
        assert first.fre_0.client_thresholds == second.fre_0.client_thresholds


def test_a_client_unknown_to_the_evaluation_set_is_named():
    with pytest.raises(InputError, match="client p30 has no two different impostor scores"):
        evaluate(population(0), population(1, clients=31), per_client=True)


def test_resampled_rates_vary_as_those_of_new_people_do():
    """Resampling claims instead of people would give half the deviation here."""
    fresh = [
        (scores.values[scores.genuine] < 1).mean()
        for scores in (population(s, shots=12, spread=1.5) for s in range(200))
    ]
    scores = population(0, shots=12, spread=1.5)
    fa, fr = resampled_rates(scores, np.array([1.0]), 1000, seed=0)
    assert fr.std() == pytest.approx(np.std(fresh), rel=0.25)
    assert fa.mean() == pytest.approx((scores.values[~scores.genuine] >= 1).mean(), abs=0.002)


def test_intervals_cover_the_true_rates():
    true_eer = 0.158655  # Unit normal distributions two apart.
    results = [evaluate(population(seed), population(seed + 100), resamples=200) for seed in range(30)]
    assert sum(low < true_eer < high for low, high in (result.eer_interval for result in results)) >= 26
    assert all(0.03 < high - low < 0.15 for low, high in (result.hter_interval for result in results))


@pytest.mark.parametrize(
    ("genuine", "impostor", "message"),
    [([1, np.nan], [0], "claim 2 is nan"), ([], [0], "no client claims"), ([1], [], "no impostor claims")],
)
def test_unusable_scores_are_refused(genuine, impostor, message):
    with pytest.raises(InputError, match=message):
        Scores.from_lists(genuine, impostor)
