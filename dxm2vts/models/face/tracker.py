"""Decide, frame by frame, whether to follow the face, to look at it again, or to search for it."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from dxm2vts.models.face import flow
from dxm2vts.models.face.looking import SURE, Looker, Sighting, inside
from dxm2vts.models.face.smoothing import NOISE, Moment, corrected, smoothed
from dxm2vts.models.landmarks import POINTS, View

INTERVAL = 12  # the most frames between two looks, or two searches
_CHANGED = 0.6  # likeness to the face as last seen
_DRIFTED = 0.02**2
_CUT, _STILL = 20, 4  # changes in a frame's thumbnail, in grey levels: the mean, and the largest


@dataclass
class _Track:
    points: np.ndarray
    variance: np.ndarray
    texture: np.ndarray
    as_seen: np.ndarray
    age: int = 0  # frames since the last look

    @classmethod
    def start(cls, frame: np.ndarray, points: np.ndarray, variance: np.ndarray | float = NOISE) -> Self:
        texture = flow.texture(frame, View.of(points))
        return cls(points, variance * np.ones(POINTS), texture, texture)


class Tracker:
    """It sees one frame at a time, so the cutting of a stream cannot change its answer."""

    def __init__(self, looker: Looker) -> None:
        self.looker = looker
        self.moments: list[Moment] = []
        self._track: _Track | None = None
        self._latest = np.empty(0)
        self._skipped: list[np.ndarray] = []  # the frames since the face was lost, or last searched for
        self._searched: np.ndarray | None = None  # the thumbnail of the last frame searched in vain
        self._patience = 1

    def add(self, frame: np.ndarray) -> None:
        """Take the next uint8 (3, H, W)."""
        self._latest = frame
        self.moments.append(moment := Moment())
        if self._track:
            self._track, moment.step, moment.sighting = self._advance(self._track, frame)
        if not self._track:
            self._search(frame)

    def detach(self) -> None:
        """Copy the frames that are held, since a stream may write over its last chunk."""
        self._latest, *self._skipped = (np.require(one, requirements="O") for one in (self._latest, *self._skipped))

    def finish(self) -> tuple[np.ndarray, np.ndarray]:
        """Complex points (T, 5), and confidences (T,)."""
        if self._track and self._track.age > INTERVAL // 3:
            self.moments[-1].sighting = self.looker.look(self._latest, View.of(self._track.points))
        elif self._track and len(self.moments) == 1:  # A still has no neighbours to be averaged with.
            points, confidence = self.looker.look(self._latest, View.of(self._track.points))
            if confidence >= SURE:
                self.moments[0].sighting = Sighting((points + self._track.points) / 2, confidence)
        elif self._skipped:
            self._patience = 0
            self._search(self._skipped.pop())
        return smoothed(self.moments)

    def _advance(self, track: _Track, frame: np.ndarray) -> tuple[_Track | None, flow.Step | None, Sighting | None]:
        """Take a track on to a neighbouring frame."""
        if not (followed := flow.follow(track.texture, track.points, frame)):
            sighting = self.looker.look(frame, View.of(track.points))
            return _Track.start(frame, sighting.points) if sighting.confidence >= SURE else None, None, sighting
        step, texture = followed
        track = _Track(track.points + step.shift, track.variance + step.variance, texture, track.as_seen, track.age + 1)
        view = View.of(track.points)
        steady = np.median(track.variance) < _DRIFTED and flow.likeness(track.as_seen, texture) > _CHANGED
        if track.age < INTERVAL and steady and inside(view, frame):
            return track, step, None
        if (sighting := self.looker.look(frame, view)).confidence < SURE:
            return None, step, sighting
        # A sighting far from the carried points says that the flow slipped, at some time since the last one.
        surprise = np.abs(view.from_frame(sighting.points) - view.from_frame(track.points))
        if np.median(surprise) > 0.1:
            return _Track.start(frame, sighting.points), None, sighting
        return _Track.start(frame, *corrected(track.points, track.variance, sighting)), step, sighting

    def _search(self, frame: np.ndarray) -> None:
        """Searches are dear, so they grow rarer while they fail, and a picture that stays the same gets only one."""
        thumbnail = cv2.resize(frame[1], (32, 32), interpolation=cv2.INTER_AREA)
        change = np.full(1, 255) if self._searched is None else cv2.absdiff(thumbnail, self._searched)
        if len(self._skipped) + 1 < self._patience and (change.mean() < _CUT or len(self._skipped) < 3):
            self._skipped.append(frame)
            return
        skipped, self._skipped = self._skipped, []
        if change.max() <= _STILL:
            return
        if not (sighting := self.looker.search(frame)):
            self._searched, self._patience = thumbnail, min(2 * self._patience + 1, INTERVAL)
            return
        self.moments[-1] = Moment(None, sighting)
        self._searched, self._patience = None, 1
        self._track = track = _Track.start(frame, sighting.points)
        for back, earlier in enumerate(reversed(skipped), 1):  # Follow it back to where it came in.
            further, step, self.moments[-back - 1].sighting = self._advance(track, earlier)
            self.moments[-back].step = step and step._replace(shift=-step.shift)
            if not further:
                break
            track = further
