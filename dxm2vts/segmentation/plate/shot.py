"""A stretch of frames with one backdrop and one view of it."""

import colorsys
from bisect import bisect_left
from dataclasses import dataclass

import torch
from torch import Tensor

from dxm2vts.segmentation.plate import thresholds as limit
from dxm2vts.segmentation.plate.clean_plate import fit_plate, surely_backdrop
from dxm2vts.segmentation.plate.evidence import carried
from dxm2vts.segmentation.plate.features import constant, halved, key_axes, light_and_hue

_PROBES = 256
_DARK = 4.0  # levels added before dividing: a channel that is nearly dark says nothing of its gain


@dataclass(frozen=True)
class Keyframe:
    """A frame on which the prior was asked."""

    number: int
    features: Tensor  # (1, 4, h, w)
    halved: Tensor  # the same at half the resolution
    prior: Tensor  # (1, 2, h/2, w/2): the logits of person and of face


def _is_screen(red: float, green: float, blue: float) -> bool:
    """Whether a backdrop's colour is one that skin, hair and plain clothes do not have."""
    hue, saturation, value = colorsys.rgb_to_hsv(red, green, blue)
    vivid = saturation > limit.SCREEN_SATURATION and saturation * value > limit.SCREEN_CHROMA
    return vivid and limit.SCREEN_HUES[0] < 360 * hue < limit.SCREEN_HUES[1]


class Shot:
    """Its frames differ in exposure, and in where the person is. They share a clean plate."""

    def __init__(self, number: int, thumbnail: Tensor, prior: Tensor, knows_people: bool, photo: Tensor | None) -> None:
        """Begins with frame `number`, of `thumbnail` (1, 4, h, w). `photo` is the empty backdrop's thumbnail."""
        weight, coarse = surely_backdrop(prior[:, :1]).flatten(), halved(halved(thumbnail[:, :3])).flatten(2)
        self.knows_people, self.colour = knows_people, coarse[0] @ weight / weight.sum()
        self.axes, self.is_screen = key_axes(self.colour), _is_screen(*self.colour.tolist())
        # Probes are spread over the backdrop in proportion to how sure it is.
        shares = (torch.arange(_PROBES, dtype=weight.dtype, device=weight.device) + 0.5) / _PROBES
        self._probes = torch.searchsorted(weight.cumsum(0) / weight.sum(), shares).clamp_(max=len(weight) - 1)
        self._reference = self._probed(thumbnail)
        self._photo = None
        if photo is not None:
            gain, matching = self._compare(photo, limit.PHOTO_DRIFT)
            self._photo = self.features(photo, gain) if matching > limit.MATCHING_PROBES else None
        self.keyframes: list[Keyframe] = []
        self.add([number], self.features(thumbnail, torch.ones_like(thumbnail[:, :3, 0, 0])), prior)

    @property
    def photographed(self) -> bool:
        return self._photo is not None

    def exposures(self, thumbnails: Tensor) -> Tensor:
        """The gain (n, 3) of the first n frames, after which the shot is over. It waits for the device."""
        gain, matching = self._compare(thumbnails, limit.SAME_DRIFT)
        fits = (matching > limit.MATCHING_PROBES) & (gain.log().abs().amax(1) < limit.EXPOSURE_CHANGE)
        return gain[: int(fits.cumprod(0).sum())]

    def frame_axes(self, gain: Tensor) -> Tensor:
        """(N, 3, 3): the shot's axes, with each frame's gain undone."""
        return self.axes / gain[:, None]

    def features(self, thumbnails: Tensor, gain: Tensor) -> Tensor:
        return light_and_hue(thumbnails, self.frame_axes(gain))

    def add(self, numbers: list[int], features: Tensor, priors: Tensor) -> None:
        """Take in more keyframes, and fit the plate to all."""
        self.keyframes += map(Keyframe, numbers, features.split(1), halved(features).split(1), priors.split(1))
        self.keyframes.sort(key=lambda keyframe: keyframe.number)
        self.clear = surely_backdrop(torch.cat([keyframe.prior[:, :1] for keyframe in self.keyframes]))
        self.seen = torch.cat([keyframe.features for keyframe in self.keyframes])
        self.plate = fit_plate(self.seen, self.clear, self._photo)
        self.half_plate = halved(self.plate)

    def forget_before(self, number: int) -> None:
        """Drop the keyframes that no frame from `number` on is next to."""
        while len(self.keyframes) > 1 and self.keyframes[1].number <= number:
            del self.keyframes[0]

    def carry(self, numbers: list[int], features: Tensor) -> tuple[Tensor, Tensor]:
        """`evidence.carried` for the frames of rising `numbers`, each from the keyframes either side of it."""
        parts, starts = [], [bisect_left(numbers, keyframe.number) for keyframe in self.keyframes]
        spans = zip(self.keyframes, [*self.keyframes[1:], None], starts, [*starts[1:], len(numbers)], strict=True)
        for before, after, start, stop in spans:
            if start < stop:
                gone = constant(features, *(number - before.number for number in numbers[start:stop]))
                sides = [(before, after.number - before.number - gone), (after, gone)] if after else [(before, gone)]
                parts.append(carried(features[start:stop], [(side.halved, side.prior, near) for side, near in sides]))
        prior, change = (torch.cat(column) if len(parts) > 1 else column[0] for column in zip(*parts, strict=True))
        return prior, change

    def _compare(self, thumbnails: Tensor, drift: float) -> tuple[Tensor, Tensor]:
        """Each frame's gain, and the share of the probes that it explains."""
        probed = self._probed(thumbnails)
        # The median, since the person may cover some of the probes; in the precision that a `Backdrop` stores.
        gain = (probed / self._reference).sort().values[..., _PROBES // 2].half().float()
        expected = gain[..., None] * self._reference
        return gain, ((probed - expected).abs() < limit.SAME_NOISE + drift * expected).all(1).float().mean(1)

    def _probed(self, thumbnails: Tensor) -> Tensor:
        columns = thumbnails.shape[3]
        corners = self._probes // (columns // 4) * 4 * columns + self._probes % (columns // 4) * 4
        cells = torch.cat([corners + step * (columns + 1) for step in range(4)])
        return thumbnails[:, :3].flatten(2)[..., cells].unflatten(2, (4, -1)).mean(2) + _DARK
