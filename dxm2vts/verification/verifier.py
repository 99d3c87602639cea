"""From pictures to scores: registration, then each method."""

from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np
import torch
from torch import Tensor

from dxm2vts.errors import InputError
from dxm2vts.models.face import find_face
from dxm2vts.verification import poses
from dxm2vts.verification.face_search import Likeness
from dxm2vts.verification.methods.base import GreyMethod, Method
from dxm2vts.verification.methods.embedding import Embedding
from dxm2vts.verification.pictures import Batch
from dxm2vts.verification.protocol import Protocol
from dxm2vts.verification.registration import Registration, thumbnails

REGISTRATIONS = ("auto", "arcface", "eyes", "none")
POOLINGS = ("embeddings", "scores")


class Verifier:
    """Several methods side by side. Those that register faces alike share that work."""

    def __init__(
        self, methods: Mapping[str, Method], registration: str, studio: Iterable[Batch], pool: str | None = None
    ) -> None:
        """Automatic registration learns its generic face from the `studio` pictures, which must be training ones.

        A clip's frames are pooled by their embeddings where a method has them, unless `pool` is "scores".
        """
        if registration not in REGISTRATIONS:
            raise InputError(f"unknown registration {registration!r}: choose from {', '.join(REGISTRATIONS)}")
        if pool not in (None, *POOLINGS):
            raise InputError(f"unknown pooling {pool!r}: choose {' or '.join(POOLINGS)}")
        if pool == "embeddings" and not any(isinstance(method, Embedding) for method in methods.values()):
            raise InputError("only a model of your own has embeddings to pool; the others pool scores")
        self._methods, self._registration, self._pools_scores = methods, registration, pool == "scores"
        self._search = None
        if registration == "auto":
            self._search = Registration([thumbnails(batch.frames[batch.middles]) for batch in studio])
        self._cuts_out = not self._search.pictures_are_cut if self._search else registration != "none"
        self.faceless: set[str] = set()  # Pictures in which, at some time, `find_face` found nothing.

    def enrol(self, batches: Iterable[Batch], protocol: Protocol) -> None:
        """Replace the models by those of these training pictures, each frame of which is a face."""
        number = {client: index for index, client in enumerate(protocol.clients)}
        labels, faces = [], []
        for batch in batches:
            labels += [number[protocol.client_of(batch.pictures[owner])] for owner in batch.owners.tolist()]
            faces.append(self.faces(batch))
        for name, method in self._methods.items():
            own = torch.cat([part[name] for part in faces])
            method.enrol(own, torch.tensor(labels, device=own.device))

    def score(self, batch: Batch) -> dict[str, np.ndarray]:
        """Each method's scores, (pictures, clients)."""
        scores = {}
        for name, faces in self.faces(batch).items():
            method = self._methods[name]
            pooled = Method.score_clips if self._pools_scores else type(method).score_clips
            own = method.score(faces) if len(faces) == len(batch.pictures) else pooled(method, faces, batch.owners)
            scores[name] = own.numpy(force=True)
        return scores

    def faces(self, batch: Batch) -> dict[str, Tensor]:
        """The registered face of each frame, as each method gets it."""
        frames, extent = batch.frames, batch.frames.shape[2:]
        small, marks = cache(lambda: thumbnails(frames)), cache(lambda: self._points(batch))

        @cache
        def cut(likeness: Likeness, size: tuple[int, int], oval: bool, by_five: bool) -> Tensor:
            found = poses.whole_picture(frames, size)
            if self._search:
                found = self._search(small(), likeness)
            elif self._registration != "none":
                marked = poses.from_five_points(marks(), extent) if by_five else poses.from_eyes(marks()[:, :2], extent)
                found = torch.where(marked.isnan().flatten(1).any(dim=1)[:, None, None], found, marked)
            faces = poses.cut_faces(frames, found, size, "zeros" if by_five else "border")
            return poses.within_oval(faces) if oval and self._cuts_out else faces

        # The contest's systems expect their own places for the eyes.
        is_arcface = self._registration == "arcface"
        return {
            name: cut(each.likeness, tuple(each.size), each.oval, is_arcface and not isinstance(each, GreyMethod))
            for name, each in self._methods.items()
        }

    def _points(self, batch: Batch) -> Tensor:
        """(frames, 2 or 5, 2). A frame without a face borrows from its clip's nearest with one, or else has NaN."""
        if batch.eyes is None:  # One by one, since the frames may lie seconds apart.
            points = np.concatenate([find_face(frame).points.numpy(force=True) for frame in batch.frames])
        else:
            points = batch.eyes.copy()
        for picture, own in zip(batch.pictures, batch.split(points), strict=True):
            if len(known := np.flatnonzero(~np.isnan(own).any((1, 2)))):
                own[:] = own[known[np.abs(known - np.arange(len(own))[:, None]).argmin(axis=1)]]
            else:
                self.faceless.add(picture.name)
        return torch.from_numpy(points).float().to(batch.frames.device)
