import pytest
import torch

from dxm2vts.demo import film
from dxm2vts.verification import photometric, poses
from dxm2vts.verification.methods import METHODS, Embedding


@pytest.fixture(scope="module")
def stills():
    footage = [film(person, 1, (96, 120), take=take) for take in range(3) for person in range(4)]
    eyes = torch.cat([each.eyes for each in footage])
    return torch.cat([each.frames for each in footage]), poses.from_eyes(eyes, (96, 120))


@pytest.mark.parametrize("name", [*METHODS, "embedding"])
def test_scores_equal_the_cpus(stills, name, cuda_backend):
    def scores(device):
        method = METHODS[name]() if name in METHODS else Embedding(torch.nn.Flatten())
        faces = poses.within_oval(poses.cut_faces(*(each.to(device) for each in stills)))
        method.enrol(faces[:8], (torch.arange(8) % 4).to(device))
        return method.score(faces[8:]).cpu()

    expected = scores("cpu")
    assert (scores(cuda_backend) - expected).abs().max() < 0.1 * expected.std()


@pytest.mark.parametrize("name", photometric.NORMALISATIONS)
def test_normalisations_equal_the_cpus(stills, name, cuda_backend):
    faces, normalise = photometric.grey(stills[0]), photometric.normalisation(name)
    assert torch.allclose(normalise(faces.to(cuda_backend)).cpu(), normalise(faces), atol=0.01)
