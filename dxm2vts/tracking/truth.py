"""The user's annotations: boxes or points in files that are named after the clips."""

from pathlib import Path

import numpy as np

from dxm2vts.corpus import sidecars
from dxm2vts.corpus.points import rank_as_points, read_coordinates
from dxm2vts.corpus.points.coordinates import declared
from dxm2vts.corpus.sources import Corpus
from dxm2vts.errors import InputError, some
from dxm2vts.files import PathLike
from dxm2vts.media import Video
from dxm2vts.tracking.trackers import Candidate

OWN = "own"
_KINDS = ("boxes", "points")
_UNSAID = (".npy", ".npz", ".csv", ".tsv", ".json", ".txt")


class Annotations:
    """Those under the folder `truth`, or else beside the clips. With "own", there are none."""

    def __init__(self, corpus: Corpus, truth: PathLike | None) -> None:
        self._is_given = truth not in (None, OWN)
        self._files = [source.labels if truth is None else {} for source in corpus.sources]
        if truth is not None and self._is_given:
            if not Path(truth).exists():
                raise InputError(f"{truth}: no such folder; the truth is a folder of annotations, or {OWN}")
            self._files = sidecars.under(truth, corpus.paths, lambda tail: any(self._rank(tail, k) for k in _KINDS))
            if not any(self._files):
                example = f"{Path(corpus.sources[0].name).stem}.xyxy.csv"
                raise InputError(f"{truth}: holds no annotation that is named after a clip, such as {example}")
        self.kinds = {k for k in _KINDS if any(self._rank(tail, k) for tails in self._files for tail in tails)}
        unsaid = [path for tails in self._files for tail, path in tails.items() if rank_as_points(tail)]
        if unsaid and not self.kinds:
            corpus.notes.append(f"{some(unsaid)}: not taken for truth; give its folder with --truth if it is")

    def _rank(self, tail: str, kind: str) -> int:
        """Beside a clip, only a file whose name says what it holds is taken."""
        if (form := declared(tail)) is None:
            return int(self._is_given and tail.lower() in _UNSAID)
        return 2 * (kind == ("points" if form == "points" else "boxes"))

    def read(self, number: int, video: Video, candidate: Candidate) -> np.ndarray:
        """A clip's truth for each of its frames, in the shape of what `candidate` gives."""
        kind, tails = candidate.kind, self._files[number]
        if not (best := max((self._rank(tail, kind) for tail in tails), default=0)):
            raise InputError(f"{video.info.path}: has no annotation of {kind}, as other clips do")
        path, *rivals = (Path(path) for tail, path in tails.items() if self._rank(tail, kind) == best)
        if rivals:
            raise InputError(f"{video.info.path}: both {path} and {rivals[0]} could be its {kind}")
        size, form = (video.info.height, video.info.width), "xyxy" if kind == "boxes" else "points"
        try:
            truth = read_coordinates(path, video.stored_length, size, form)[video.stored_numbers]
        except InputError:
            if len(video) == video.stored_length:
                raise
            truth = read_coordinates(path, len(video), size, form)  # It was made at the new rate.
        if kind == "points":
            if truth.shape[1:] != candidate.shape:
                raise InputError(
                    f"{path}: has {truth.shape[1]} points a frame, and {candidate.name} gives "
                    f"{(candidate.shape or [0])[0]}; --truth {OWN} does without it"
                )
            return truth
        if truth.shape[1] > 1:
            raise InputError(f"{path}: has {truth.shape[1]} boxes a frame, and one face is tracked")
        if (truth[..., 2:] < truth[..., :2]).any():
            raise InputError(f"{path}: a box ends before it starts; for x y width height, put .xywh in the name")
        return truth[:, 0]
