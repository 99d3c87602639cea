"""From pictures to scores: registration, then each method."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.verification import poses
from dxm2vts.verification.methods.base import Method
from dxm2vts.verification.pictures import Batch
from dxm2vts.verification.registration import Likeness, Registration, thumbnails

REGISTRATIONS = ("auto", "eyes", "none")


class Verifier:
    """Several methods side by side. Those that register faces alike share that work."""

    def __init__(self, methods: Mapping[str, Method], registration: str, studio: Iterable[Batch]) -> None:
        """Automatic registration learns its generic face from the `studio` pictures, which must be training ones."""
        if registration not in REGISTRATIONS:
            raise InputError(f"unknown registration {registration!r}: choose from {', '.join(REGISTRATIONS)}")
        self._methods, self._registration = methods, registration
        self._searches: dict[Likeness, Registration] = {}
        if registration == "auto":
            training = [thumbnails(batch.frames) for batch in studio]
            likenesses = {method.likeness for method in methods.values()}
            self._searches = {likeness: Registration(training, likeness) for likeness in likenesses}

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
        def cut(search: Registration | None, size: tuple[int, int]) -> Tensor:
            if search:
                found = search(small())
            elif self._registration == "eyes":
                found = poses.from_eyes(torch.tensor(batch.eyes).float(), batch.frames.shape[2:]).to(
                    batch.frames.device
                )
            else:
                found = poses.whole_picture(batch.frames, size)
            return poses.cut_faces(batch.frames, found, size)

        faces = {}
        for name, method in self._methods.items():
            search = self._searches.get(method.likeness)
            faces[name] = cut(search, tuple(method.size))
            if method.oval and (self._registration == "eyes" or (search and not search.pictures_are_cut)):
                faces[name] = poses.within_oval(faces[name])
        return faces
