"""Principal components and Fisher's linear discriminants."""

import torch
import torch.nn.functional as F
from torch import Tensor


class Subspace:
    """PCA, then LDA scaled so that the within-class covariance is the identity. Calling it projects (N, ...)."""

    def __init__(self, samples: Tensor, classes: Tensor, components: int = 300, shrinkage: float = 0.5) -> None:
        samples = samples.flatten(1).double()
        self._mean = samples.mean(dim=0)
        centred = samples - self._mean
        principal = _principal_axes(centred, components)
        reduced = centred @ principal
        means = class_means(reduced, classes)
        whiten = whitening(reduced, classes, shrinkage)
        discriminants = torch.linalg.svd(means @ whiten, full_matrices=False).Vh[: len(means) - 1].T
        self._basis = principal @ whiten @ discriminants

    def __call__(self, samples: Tensor) -> Tensor:
        return (samples.flatten(1).double() - self._mean) @ self._basis


def class_means(samples: Tensor, classes: Tensor) -> Tensor:
    members = F.one_hot(classes).to(samples).T
    return members @ samples / members.sum(dim=1, keepdim=True)


def whitening(samples: Tensor, classes: Tensor, shrinkage: float) -> Tensor:
    """For samples (..., N, features), the matrices that turn the within-class covariance into the identity.

    With few samples a class that covariance is nearly singular, so `shrinkage` of it is replaced by a sphere.
    """
    spread = samples - class_means(samples, classes)[..., classes, :]
    variances, axes = torch.linalg.eigh(spread.mT @ spread / len(classes))
    sphere = variances.mean() + 1e-6 * samples.square().mean() + 1e-12
    return axes * ((1 - shrinkage) * variances.clamp(min=0) + shrinkage * sphere).rsqrt()[..., None, :]


def _principal_axes(centred: Tensor, count: int) -> Tensor:
    """As columns, through the smaller of the two product matrices."""
    if len(centred) >= centred.shape[1]:
        return torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -count:]
    mixes = torch.linalg.eigh(centred @ centred.T).eigenvectors[:, -min(count, len(centred) - 1) :]
    return F.normalize(centred.T @ mixes, dim=0)
