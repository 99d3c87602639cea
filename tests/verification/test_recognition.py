"""TAR, AUC, rank-1, groups, pairs, video and the ArcFace alignment."""

import json
from itertools import combinations, product

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.transform import estimate_transform
from sklearn.metrics import roc_auc_score, roc_curve, top_k_accuracy_score
from typer.testing import CliRunner

from dxm2vts import InputError
from dxm2vts.cli import app
from dxm2vts.media import read_image, write_image
from dxm2vts.synthesis import Recipe
from dxm2vts.verification import (
    Experiment,
    Protocol,
    Scores,
    evaluate,
    measure_robustness,
    poses,
    read_pairs,
    read_scores,
    verify,
)
from dxm2vts.verification.damascening import Damascener
from dxm2vts.verification.report import save_report

PLAIN = {"registration": "none", "device": "cpu", "resamples": 20}


def colour(faces):
    return faces.mean((2, 3)) - 0.5


def unit(colours):
    return F.normalize(torch.tensor(colours) / 255 - 0.5, dim=-1).numpy()


def paint(folder, names, seed=0):
    """Flat pictures whose colour is their person's, roughly. A name is `[group/]person/picture`."""
    rng, own, colours = np.random.default_rng(seed), {}, {}
    for name, person in names.items():
        colours[name] = (own.setdefault(person, rng.integers(60, 200, 3)) + rng.integers(-35, 35, 3)).astype(np.uint8)
        write_image(folder / name, torch.from_numpy(colours[name])[:, None, None].repeat(1, 16, 16))
    return colours


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    names = {f"{'ab'[p % 2]}/P_{p}/P_{p}_{n:04d}.png": p for p in range(14) for n in range(1, 6)}
    return folder, paint(folder, names)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.integers(1, 300), st.sampled_from([1, 99, 100, 101, 2900, 10_000, 30_000]), st.sampled_from([1, 3, 40, 10**9])
)
def test_auc_and_tar_equal_scikit_learns_with_ties(clients, impostors, levels):
    rng, genuine = np.random.default_rng(clients), np.arange(clients + impostors) < clients
    scores = Scores((levels * (rng.normal(size=len(genuine)) + 3 * genuine) / 4).round(), genuine)
    result = evaluate(Scores.from_lists([1], [0]), scores, resamples=0)
    far, tar, _ = roc_curve(genuine, scores.values, drop_intermediate=False)
    assert result.auc == pytest.approx(roc_auc_score(genuine, scores.values), abs=1e-12)
    assert result.tar_at_far == {key: tar[far <= float(key)].max() for key in ("0.01", "0.001", "0.0001")}


@pytest.mark.parametrize(
    ("header", "row", "words"),
    [
        ("", "{score} {label}", ("nontarget", "target")),
        ("", "a{n}.jpg b{n}.jpg {label} {score}", "01"),
        ("", "{label} a{n}.wav b{n}.wav {score}", "01"),
        ("label,score\n", "{label},{score}", "01"),
        ("left;right;same;cosine\n", "a{n};b{n};{label};{score}", ("False", "True")),
    ],
)
def test_labelled_scores(tmp_path, header, row, words):
    claims = enumerate(zip([0.9, 0.8, 0.7, 0.35, 0.5, 0.3, 0.2, 0.1], [1] * 4 + [0] * 4, strict=True))
    (path := tmp_path / "s.txt").write_text(
        header + "\n".join(row.format(n=n, score=s, label=words[y]) for n, (s, y) in claims)
    )
    result = json.loads(CliRunner().invoke(app, ["evaluate", str(path), "--json"], catch_exceptions=False).stdout)
    assert (result["eer"], result["auc"], result["tar_at_far"]["0.01"], result["rank_1"]) == (0.25, 15 / 16, 0.75, None)


def test_a_strange_label_is_named(tmp_path):
    (tmp_path / "s.txt").write_text("0.9 target\n0.1 nontarget\n" * 600 + "0.5 perhaps\n")
    with pytest.raises(InputError, match=r"s\.txt, line 1201: 'perhaps' is no label"):
        read_scores(tmp_path / "s.txt")


def test_rank_1_and_groups_of_a_score_file(tmp_path):
    matrix, true = np.random.default_rng(0).normal(size=(40, 5)), np.arange(40) % 5
    matrix[np.arange(40), true] += 1
    matrix[0] = 0  # A tie is a miss.
    lines = (f"p{c} p{true[n]} {n // 5}.png {matrix[n, c]}\n" for n, c in np.ndindex(40, 5))
    (tmp_path / "s.txt").write_text("".join(lines))
    (tmp_path / "g.csv").write_text("id,sex,age\np0,f,old\np1,f,young\np2,m,old\np3,m,old\np4,m,old\n")
    command = ["evaluate", str(tmp_path / "s.txt"), "--groups", str(tmp_path / "g.csv"), "--json"]
    result = json.loads(CliRunner().invoke(app, command, catch_exceptions=False).stdout)
    assert result["rank_1"] == pytest.approx(top_k_accuracy_score(true[1:], matrix[1:], k=1) * 39 / 40)
    assert list(result["groups"]) == ["age: old", "age: young", "sex: f", "sex: m"]
    men, accepted, own = (
        result["groups"]["sex: m"],
        matrix[:, 2:] >= result["fae_eq_fre"]["threshold"],
        true[:, None] == [2, 3, 4],
    )
    assert (men["fa"], men["fr"]) == pytest.approx((accepted[~own].mean(), 1 - accepted[own].mean()))
    assert men["fa_within"] == pytest.approx(accepted[~own & (true[:, None] > 1)].mean())
    assert men["auc"] == pytest.approx(roc_auc_score(own.ravel(), matrix[:, 2:].ravel()))
    assert men["rank_1"] == pytest.approx((matrix.argmax(1) == true)[true > 1].mean())


def test_rank_1_of_a_protocol_and_groups_from_folders_or_tables(people, tmp_path):
    folder, colours = people
    protocol, result = Protocol.load(folder, groups="folders"), verify(folder, colour, groups="folders", **PLAIN)
    means = [sum(unit(colours[p.name]) for p in protocol.training if p.person == c) for c in protocol.clients]
    right = {
        p.name: protocol.clients[np.argmax([unit(colours[p.name]) @ m / np.linalg.norm(m) for m in means])] == p.person
        for p in protocol.test
        if p.person in protocol.clients
    }
    assert 0 < result["colour"].rank_1 == np.mean([*right.values()]) < 1
    assert result.groups["colour"]["a"]["rank_1"] == np.mean([each for name, each in right.items() if name[0] == "a"])
    with pytest.raises(InputError, match="--groups folders is for the layout"):
        Protocol.load(folder)
    (by_person := tmp_path / "people.csv").write_text(
        "group,person\n" + "".join(f"g{p // 7},P_{p}\n" for p in range(0, 14, 2))
    )
    rows = (f"P_{p}/P_{p}_{n:04d}.png,P_{p},g{p // 7}\n" for p in range(0, 14, 2) for n in range(1, 6))
    (by_file := tmp_path / "files.csv").write_text("file,person,group\n" + "".join(rows))
    for table in (by_person, by_file):
        assert Protocol.load(folder / "a", groups=table).groups == {
            "g0": {"P_0", "P_2", "P_4", "P_6"},
            "g1": {"P_8", "P_10", "P_12"},
        }
    by_person.write_text("group,person\ng,P_0\n")
    with pytest.raises(InputError, match=r"people\.csv: has no row for P_"):
        Protocol.load(folder / "a", groups=by_person)


def listed(colours, count=60):
    names, rng = list(colours), np.random.default_rng(1)
    same = [pair for pair in combinations(names, 2) if pair[0][:-9] == pair[1][:-9]]
    other = [pair for pair in combinations(names, 2) if pair[0][:-9] != pair[1][:-9]]
    return [
        (*kind[n], kind is same) for _ in range(count // 2) for kind in (same, other) for n in [rng.integers(len(kind))]
    ]


def lfw(first, second, same):
    (a, m), (b, n) = ((name.split("/")[1], int(name[-8:-4])) for name in (first, second))
    return f"{a}\t{m}\t{n}" if same else f"{a}\t{m}\t{b}\t{n}"


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("10\t3\n", lfw),
        ("", lambda a, b, same: f"{int(same)} {a} {b}"),
        ("left,right,label\r\n", lambda a, b, same: f"{a},{b},{same}"),
        ("", lambda a, b, same: f"{a} {b}"),
    ],
)
def test_lists_of_pairs(people, tmp_path, header, line):
    folder, colours = people
    pairs = listed(colours)
    (tmp_path / "pairs.txt").write_text(header + "\n".join(line(*pair) for pair in pairs))
    result = verify(folder, colour, pairs=tmp_path / "pairs.txt", **PLAIN)
    cosines, same = (
        np.array([unit(colours[a]) @ unit(colours[b]) for a, b, _ in pairs]),
        np.array([p[2] for p in pairs]),
    )
    assert np.allclose(result.evaluation["colour"].values, cosines, atol=1e-5)
    assert result["colour"].auc == pytest.approx(roc_auc_score(same, cosines))
    shares = []
    for fold in np.arange(60).reshape(10, 6):
        rest = np.setdiff1d(np.arange(60), fold)
        levels = np.unique(cosines[rest])
        best = max((levels[1:] + levels[:-1]) / 2, key=lambda t: ((cosines[rest] >= t) == same[rest]).sum())
        shares.append(((cosines[fold] >= best) == same[fold]).mean())
    assert result.accuracy["colour"] == pytest.approx((np.mean(shares), np.std(shares)))


def test_pairs_without_folders_are_damascened_and_bad_lines_named(tmp_path):
    colours = paint(tmp_path / "flat", {f"{p}{n}.png": p for p in "abcd" for n in range(3)})
    lines = [f"{a} {b} {int(a[0] == b[0])}" for a, b in combinations(colours, 2)]
    (pairs := tmp_path / "pairs.txt").write_text("\n".join(lines))
    experiment = Experiment(read_pairs(tmp_path / "flat", pairs), colour, registration="none")
    result = measure_robustness(experiment, None, {"gain": 0.3}, distortions="none", resamples=20)
    assert result.studio_trained.damascened["colour"].hter > result.studio_trained.studio["colour"].hter + 0.1
    assert "Accuracy" in save_report(result, tmp_path / "out").read_text()
    assert evaluate(read_scores(tmp_path / "out/colour/test.txt")).auc == result.studio_trained.damascened["colour"].auc
    with pytest.raises(InputError, match="no training set"):
        verify(tmp_path / "flat", "svm", pairs=pairs)
    for last, message in (
        ("a0.png x.png 0", "'x.png' names no picture"),
        ("a0.png a1.png 0", "by other lines"),
        ("a0.png b0.png", "needs a label"),
        ("a0.png b0.png 0.3", "expected two"),
    ):
        pairs.write_text("\n".join([*lines, last]))
        with pytest.raises(InputError, match=rf"pairs\.txt, line 67: {message}"):
            read_pairs(tmp_path / "flat", pairs)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    names = {f"p{p}/take{take}/{n}.png": p for p, take, n in product(range(6), range(3), range(6))}
    colours = paint(folder, names)
    return folder, Protocol.load(folder, frame_folders=True), colours


@pytest.mark.parametrize("pool", [None, "scores"])
def test_frames_are_pooled(clips, pool):
    _, protocol, colours = clips
    scores = verify(protocol, colour, frames=3, pool=pool, **PLAIN).test["colour"]

    def mean(names, normalised=True):
        found = np.mean([unit(colours[f"{name}/{n}.png"]) for name in names for n in (1, 3, 5)], axis=0)
        return found / np.linalg.norm(found) if normalised else found

    who, models = (
        scores.identities,
        [mean([p.name for p in protocol.training if p.person == c]) for c in protocol.clients],
    )
    expected = [
        mean([who.probes[probe]], pool is None) @ models[c] for probe, c in zip(who.probe, who.claimed, strict=True)
    ]
    assert np.allclose(scores.values, expected, atol=1e-5)


def test_a_clips_frames_share_one_draw_at_their_own_times(clips):
    protocol = clips[1]

    def under(recipe, frames):
        experiment = Experiment(protocol, colour, registration="none", frames=frames)
        [batch] = experiment.read(protocol.test[:1])
        return Damascener(batch.pictures, experiment.reader).staging(batch)(Recipe.load(recipe)).frames

    for recipe in ({"gain": [0.3, 0.9], "flicker": 0.3, "flicker_rate": 3}, {"dropped_frames": 0.6}):
        assert torch.equal(under(recipe, 3), under(recipe, 6)[1::2])
        assert not torch.equal(under(recipe, 6), under({}, 6))


def test_the_command_reads_frame_folders(clips, tmp_path):
    command = ["verify", clips[0], "--frame-folders", "--fps", 10, "--frames", 9, "--method", "lda-nc", "--json"]
    done = CliRunner().invoke(
        app, [*map(str, command), "--registration", "none", "-o", str(tmp_path)], catch_exceptions=False
    )
    assert "fewer than the 9 frames" in done.stderr and json.loads(done.stdout)["rank_1"] is not None
    assert "In the studio" in (tmp_path / "report.html").read_text()


def test_arcface_alignment_equals_insightfaces():
    rng = np.random.default_rng(0)
    picture = cv2.resize(rng.integers(0, 255, (8, 10, 3), np.uint8), (150, 120), interpolation=cv2.INTER_CUBIC)
    points = np.array(poses.ARCFACE) @ [[0.7, 0.2], [-0.2, 0.7]] + (50, 5) + rng.normal(size=(5, 2))
    expected = cv2.warpAffine(
        picture, estimate_transform("similarity", points, np.array(poses.ARCFACE)).params[:2], (112, 112)
    )
    found = poses.from_five_points(torch.tensor(points[None]).float(), (120, 150))
    face = poses.cut_faces(torch.from_numpy(picture).permute(2, 0, 1)[None], found, (112, 112), "zeros")[0]
    assert np.abs(face.permute(1, 2, 0).numpy() - expected.astype(int)).max() <= 1


def test_arcface_puts_found_eyes_on_the_template(corpus, model):
    protocol = Protocol.load(corpus / "faces")
    picture = protocol.test[0]
    experiment = Experiment(protocol, colour, registration="arcface", device="cpu")
    [batch] = experiment.read([picture])
    eyes = np.loadtxt((corpus / "eyes" / picture.name).with_suffix(".pos")).reshape(2, 2)
    matrix = estimate_transform("similarity", eyes, np.array(poses.ARCFACE[:2])).params[:2]
    expected = cv2.warpAffine(read_image(picture.path).permute(1, 2, 0).numpy(), matrix, (112, 112))
    face = experiment.verifier.faces(batch)["colour"][0].permute(1, 2, 0).numpy()
    assert np.corrcoef(face.ravel(), expected.ravel())[0, 1] > 0.8
    batch.frames.zero_()
    experiment.verifier.faces(batch)
    assert picture.name in experiment.notes[-1] and "no face was found" in experiment.notes[-1]
