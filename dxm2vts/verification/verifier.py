"""From pictures to scores: registration, then each method."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.verification import poses
from dxm2vts.verification.face_search import Likeness
from dxm2vts.verification.methods.base import Method
from dxm2vts.verification.pictures import Batch
from dxm2vts.verification.registration import Registration, thumbnails

REGISTRATIONS = ("auto", "eyes", "none")


class Verifier:
    """Several methods side by side. Those that register faces alike share that work."""

    def __init__(self, methods: Mapping[str, Method], registration: str, studio: Iterable[Batch]) -> None:
        """Automatic registration learns its generic face from the `studio` pictures, which must be training ones."""
        if registration not in REGISTRATIONS:
            raise InputError(f"unknown registration {registration!r}: choose from {', '.join(REGISTRATIONS)}")
        self._methods, self._has_eyes = methods, registration == "eyes"
        self._search = Registration([thumbnails(batch.frames) for batch in studio]) if registration == "auto" else None
        self._cuts_out = self._has_eyes or (self._search is not None and not self._search.pictures_are_cut)

    def enrol(self, batches: Iterable[Batch], clients: Sequence[str]) -> None:
        """Replace the models by those of these training pictures."""
        number = {client: index for index, client in enumerate(clients)}
        labels, faces = [], []
        for batch in batches:
            labels += [number[picture.person] for picture in batch.pictures]
            faces.append(self.faces(batch))
        for name, method in self._methods.items():
            own = torch.cat([part[name] for part in faces])
            method.enrol(own, torch.tensor(labels, device=own.device))

    def score(self, batch: Batch) -> dict[str, np.ndarray]:
        """Each method's scores, (pictures, clients)."""
        return {name: self._methods[name].score(faces).numpy(force=True) for name, faces in self.faces(batch).items()}

    def faces(self, batch: Batch) -> dict[str, Tensor]:
        """The registered faces as each method gets them."""
        small = cache(lambda: thumbnails(batch.frames))

        @cache
        def cut(likeness: Likeness, size: tuple[int, int], oval: bool) -> Tensor:
            if self._search:
                found = self._search(small(), likeness)
            elif self._has_eyes:
                found = poses.from_eyes(torch.tensor(batch.eyes).float(), batch.frames.shape[2:]).to(
                    batch.frames.device
                )
            else:
                found = poses.whole_picture(batch.frames, size)
            faces = poses.cut_faces(batch.frames, found, size)
            return poses.within_oval(faces) if oval and self._cuts_out else faces

        return {name: cut(method.likeness, tuple(method.size), method.oval) for name, method in self._methods.items()}
