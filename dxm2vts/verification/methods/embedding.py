"""The user's own model: any callable from faces to embeddings."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.trials.users_code import name_of, users_code
from dxm2vts.verification.methods.base import Method, means_by

_FACES_AT_ONCE = 64


class Embedding(Method):
    """Scores the cosine between a face's embedding and the mean of the client's.

    `model` takes float32 RGB (N, 3, *size) in 0..1 and gives a tensor or array with a row per face. Without a `size`,
    it is the model's attribute `face_size`, or 112x112. A torch module is moved to the faces' device and set to eval.
    """

    def __init__(self, model: Callable[[Tensor], Any], size: tuple[int, int] | None = None) -> None:
        self._model = model
        self.size = size or getattr(model, "face_size", (112, 112))

    @property
    def name(self) -> str:
        return name_of(self._model)

    def enrol(self, faces: Tensor, clients: Tensor) -> None:
        if isinstance(self._model, torch.nn.Module):
            self._model.to(faces.device).eval()
        self._means = F.normalize(means_by(self._embed(faces), clients))

    def score(self, faces: Tensor) -> Tensor:
        return self._embed(faces) @ self._means.T

    def score_clips(self, faces: Tensor, clips: Tensor) -> Tensor:
        """By the mean of each clip's embeddings."""
        return F.normalize(means_by(self._embed(faces), clips)) @ self._means.T

    @torch.no_grad()
    def _embed(self, faces: Tensor) -> Tensor:
        parts = []
        for part in faces.split(_FACES_AT_ONCE):
            with users_code(f"{self.name}: failed on faces of the shape {tuple(part.shape)}"):
                output = self._model(part / 255)
            try:
                embeddings = torch.as_tensor(output, dtype=torch.float64, device=faces.device)
            except (TypeError, ValueError, RuntimeError) as error:
                raise InputError(f"{self.name}: gave a {type(output).__name__}, not a tensor or array") from error
            if embeddings.ndim < 2 or len(embeddings) != len(part):
                raise InputError(
                    f"{self.name}: gave the shape {tuple(embeddings.shape)}, not a row for each of {len(part)} faces"
                )
            parts.append(F.normalize(embeddings.flatten(1)))
        embeddings = torch.cat(parts)
        if not embeddings.isfinite().all():
            raise InputError(f"{self.name}: gave an embedding with NaN or infinity")
        return embeddings
