import math

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import ndimage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import SVC

from dxm2vts.verification import Experiment, Protocol, evaluate, photometric, poses
from dxm2vts.verification.methods import METHODS, fractal
from dxm2vts.verification.methods.gabor import gabor_magnitudes
from dxm2vts.verification.methods.lda_sm import gradient_distances
from dxm2vts.verification.methods.machines import SupportVectorMachines
from dxm2vts.verification.methods.morph_graph import dilations
from dxm2vts.verification.methods.subspace import Subspace


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@pytest.fixture(scope="module")
def registered(corpus):
    protocol = Protocol.load(corpus / "faces")
    experiment = Experiment(protocol, "svm", eyes=corpus / "eyes", device="cpu")
    [training], [test] = experiment.read(protocol.training), experiment.read(protocol.test)
    clients = torch.tensor([protocol.clients.index(picture.person) for picture in protocol.training])
    return protocol, clients, *(experiment.verifier.faces(batch)["svm"] for batch in (training, test))


@pytest.mark.parametrize("name", METHODS)
def test_methods_tell_people_apart_one_face_at_a_time(registered, name):
    protocol, clients, training, test = registered
    method = METHODS[name]()
    method.enrol(training, clients)
    scores = method.score(test)
    assert evaluate(protocol.claims(protocol.test).scored(scores.numpy(), name), resamples=0).eer < 0.15
    assert torch.allclose(method.score(test[3:4]), scores[3:4], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", METHODS)
def test_blank_faces_give_finite_scores(name):
    method, blank = METHODS[name](), torch.zeros(2, 3, *poses.FACE_SIZE, dtype=torch.uint8)
    method.enrol(blank, torch.arange(2))
    assert method.score(blank).isfinite().all()


def test_machines_equal_libsvm():
    classes = torch.arange(60) % 4
    samples, probes = noise(60, 5) + noise(4, 5, seed=1)[classes], noise(20, 5, seed=2)
    ours = SupportVectorMachines(samples, F.one_hot(classes).bool())(probes)
    gamma = 1 / samples.var(dim=0, correction=0).sum().item()
    for client in range(4):
        reference = SVC(C=10, gamma=gamma, class_weight="balanced", tol=1e-6).fit(samples, classes == client)
        assert np.allclose(ours[:, client], reference.decision_function(probes), atol=0.03)


def test_subspace_equals_scikit_learns_discriminants():
    classes = torch.arange(80) % 4
    samples = (noise(80, 6) + 2 * noise(4, 6, seed=1)[classes]) @ noise(6, 6, seed=2)
    reference = LinearDiscriminantAnalysis(solver="eigen").fit(samples.double(), classes).transform(samples.double())
    ours = Subspace(samples, classes, shrinkage=0)(samples)
    assert torch.allclose(torch.pdist(ours), torch.pdist(torch.from_numpy(reference)), atol=1e-5)


def test_gradient_metric_follows_the_posteriors_gradient():
    means, probe = noise(5, 3).double(), noise(3, seed=1).double().requires_grad_()
    posteriors = (-(probe - means).square().sum(dim=1) / 4).softmax(dim=0)
    falling = [-F.normalize(torch.autograd.grad(p, probe, retain_graph=True)[0], dim=0) for p in posteriors]
    expected = ((probe - means) * torch.stack(falling)).sum(dim=1)
    assert torch.allclose(gradient_distances(probe[None], means, 2)[0], expected)


def test_dilations_equal_scipys():
    levels = 20 * noise(1, 24, 20)
    for radius, ours in enumerate(dilations(levels)[0].unbind(-1), 1):
        squares = (np.mgrid[-radius : radius + 1, -radius : radius + 1] ** 2).sum(axis=0)
        disc, heights = squares <= radius**2, np.sqrt((radius**2 - squares).clip(0)) - radius
        expected = ndimage.grey_dilation(levels[0], footprint=disc, structure=heights, mode="constant", cval=-1e9)
        assert np.allclose(ours, expected, atol=1e-4)


def test_morph_graph_finds_the_least_energy():
    distances = noise(8, 8, 9, 9, 3).abs()
    strain = 0.05 * (torch.arange(-2, 3)[:, None] ** 2 + torch.arange(-2, 3) ** 2)[..., None]
    by_shift = [(distances[:, :, y : y + 5, x : x + 5] + strain).amin((2, 3)).mean((0, 1)) for y, x in np.ndindex(5, 5)]
    assert torch.allclose(METHODS["morph-graph"]().energy(distances), torch.stack(by_shift).amin(dim=0))


def test_gabor_graph_shifts_freely_and_pays_for_stretched_edges():
    distances = torch.ones(8, 8, 9, 9, 2)
    distances[:, :, 6, 3] = 0
    # In the second pair one inner node matches a pixel lower and two to the right, which stretches four edges.
    distances[3, 4, :, :, 1] = 5
    distances[3, 4, 7, 5, 1] = 0
    assert METHODS["gabor-graph"]().energy(distances).tolist() == pytest.approx([0, 0.05 * 4 * (1 + 4) / 64])


def test_gabor_filters_answer_their_own_wave_and_not_brightness():
    y, x = torch.meshgrid(torch.arange(56.0), torch.arange(46.0), indexing="ij")
    frequency, angle = math.pi / 8 * 2**1.5, 2 * math.pi / 6  # The second band, the third orientation.
    wave = 5 + torch.cos(frequency * (x * math.cos(angle) + y * math.sin(angle)))
    responses = gabor_magnitudes(wave[None], math.pi / 8, math.pi, 3)[0, 28, 23]
    assert responses.argmax() == 6 + 2
    assert responses.max() == pytest.approx(0.5, abs=0.01)
    assert gabor_magnitudes(torch.ones(1, 56, 46), math.pi / 8, math.pi, 3).max() < 1e-5


def test_fractal_distance_is_one_decoding_pass():
    references, probe = noise(2, 8, 12), noise(8, 12, seed=1)

    def domains(picture):
        halved = fractal.CONTRAST * picture.view(4, 2, 6, 2).mean((1, 3))
        return [halved[y : y + 2, x : x + 2] for y in range(3) for x in range(5)]

    def distance(reference):
        decoded = torch.empty_like(probe)
        for y, x in np.ndindex(4, 6):
            place = np.s_[2 * y : 2 * y + 2, 2 * x : 2 * x + 2]
            errors = [reference[place] - domain for domain in domains(reference)]
            best = np.argmin([error.var() for error in errors])
            decoded[place] = domains(probe)[best] + errors[best].mean()
        return (decoded - probe).square().mean().sqrt()

    expected = torch.stack([distance(reference) for reference in references])
    assert torch.allclose(fractal.FractalCodes(references).distances(probe[None])[0], expected)
    assert torch.allclose(fractal.fractal_likeness(references[0])(probe[None]), -expected[0])


def test_normalisations():
    levels = (noise(1, 56, 46) * 30 + 100).clamp(0, 255).byte()
    faces = levels / 255
    assert np.abs(255 * photometric.equalise(faces)[0].numpy() - cv2.equalizeHist(levels[0].numpy())).max() < 1
    assert torch.allclose(photometric.standardise(0.5 * faces + 0.2), (faces - faces.mean()) / faces.std(), atol=2e-3)
    side_lit = faces * torch.linspace(0.4, 1.4, 46)
    change = {n: (f(side_lit) - f(faces)).abs().mean() for n, f in photometric.NORMALISATIONS.items()}
    assert change["homomorphic"] < change["equalise"] / 3
