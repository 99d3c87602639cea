"""Many support vector machines on one set of samples, trained at once."""

import torch
from torch import Tensor

_ITERATIONS = 150
_STEP = 0.3


class SupportVectorMachines:
    """Soft-margin machines with a Gaussian kernel and classes of equal weight; one per column of `positive`.

    They share their kernel matrix, so ADMM on the dual problem needs one inverse and then one product a step for all.
    Calling it on (M, features) gives the decision values (M, machines).
    """

    def __init__(self, samples: Tensor, positive: Tensor, width: float = 1.0, penalty: float = 10.0) -> None:
        """The kernel is exp(-|x - y|^2 / (width * the samples' total variance))."""
        self._centre = samples.mean(dim=0)
        self._samples = (samples - self._centre).float()
        self._gamma = 1 / (width * self._samples.square().sum(dim=1).mean().clamp(min=1e-12))
        kernel = self._kernel(self._samples).double()
        share = positive.float().mean(dim=0)
        low = torch.where(positive, 0, -penalty / (2 * (1 - share)))
        high = torch.where(positive, penalty / (2 * share), 0)
        labels = 2 * positive.float() - 1

        inverse = torch.linalg.inv(kernel + _STEP * torch.eye(len(kernel)).to(kernel))
        to_bias = inverse.sum(dim=0) / inverse.sum()
        to_weights = (inverse - torch.outer(inverse.sum(dim=1), to_bias)).float()  # Keeps each machine's sum at 0.
        bounded, excess = torch.zeros_like(labels), torch.zeros_like(labels)
        for _ in range(_ITERATIONS):
            target = labels + _STEP * (bounded - excess)
            self._weights = to_weights @ target
            excess += torch.lerp(bounded, self._weights, 1.7)
            bounded = excess.clamp(low, high)
            excess -= bounded
        self._bias = to_bias.float() @ target

    def __call__(self, samples: Tensor) -> Tensor:
        return self._kernel((samples - self._centre).float()) @ self._weights + self._bias

    def _kernel(self, centred: Tensor) -> Tensor:
        squares = centred.square().sum(dim=1, keepdim=True) + self._samples.square().sum(dim=1)
        return (-self._gamma * squares.addmm_(centred, self._samples.T, alpha=-2)).exp()
