"""Every parameter of the paper's two methods, checked. The defaults are the published values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Self

from dxm2vts.errors import InputError
from dxm2vts.ops.cluster import MAX_CLUSTERS
from dxm2vts.ops.smooth import MAX_SIZE
from dxm2vts.segmentation.hints import Hints

TRAVERSALS = ("scan", "hilbert", "random", "rows")
CRITERIA = ("size", "border", "colours")
SHOTS = ("rotation", "speaking")


@dataclass(frozen=True)
class _Options:
    filter_size: int = 7
    sigma: float = 2.5

    def __post_init__(self) -> None:
        self._check_number("filter_size", Integral, 1, MAX_SIZE)
        self._check_number("sigma", Real, 0.01, 100)
        if self.filter_size % 2 == 0:
            raise InputError(f"filter_size: expected an odd number, got {self.filter_size}")

    @classmethod
    def given(cls, options: dict[str, Any]) -> Self:
        """The options with these values, or an error that lists the names."""
        names = [field.name for field in fields(cls)]
        for name in options:
            if name not in names:
                raise InputError(f"unknown option {name!r}; the options are {', '.join(names)}")
        return cls(**options)

    def _check_number(self, name: str, kind: type, low: float, high: float) -> None:
        value: Any = getattr(self, name)
        if isinstance(value, bool) or not (isinstance(value, kind) and low <= value <= high):  # type: ignore[operator]
            what = "a whole number" if kind is Integral else "a number"
            raise InputError(f"{name}: expected {what} from {low} to {high}, got {value!r}")
        self._set(name, (int if kind is Integral else float)(getattr(self, name)))

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)


@dataclass(frozen=True)
class PaperOptions(_Options):
    rgb_threshold: float = 0.35  # the paper's tau 1, for colours from 0 to 1
    hue_threshold: float = 0.23  # tau 2
    traversal: str = "scan"
    seed: int = 0  # of the random traversal
    passes: int = 2  # the first, and its refinements
    max_clusters: int = 64
    background: str | Sequence[str] | None = None  # criteria; by default "colours" where there are any, else "size"
    colours: Sequence[Sequence[float]] = ()  # examples of the background, 0 to 255
    shot: str = "rotation"
    band: int = 24  # pixels, for speaking shots

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_number("rgb_threshold", Real, 0, 1)
        self._check_number("hue_threshold", Real, 0, 2)
        self._check_number("seed", Integral, 0, 2**32 - 1)
        self._check_number("passes", Integral, 1, 100)
        self._check_number("max_clusters", Integral, 2, MAX_CLUSTERS)
        self._check_number("band", Integral, 2, 1024)
        self._set("traversal", _choice("traversal", self.traversal, TRAVERSALS))
        self._set("shot", _choice("shot", self.shot, SHOTS))
        self._set("colours", Hints(colours=self.colours).colours)
        _refuse_fractions("colours", self.colours)
        if self.background is not None:
            listed = isinstance(self.background, list | tuple) and self.background
            names = self.background if listed else re.split("[+,]", str(self.background))
            self._set("background", tuple(_choice("background", name, CRITERIA) for name in names))

    @property
    def limits(self) -> tuple[int, int]:
        """The thresholds in grey levels."""
        return int(self.rgb_threshold * 255 + 1e-6), int(self.hue_threshold * 255 + 1e-6)


@dataclass(frozen=True)
class ThresholdOptions(_Options):
    low: Sequence[float] | None = None  # the background's bounds in R, G and B; by default from the histograms
    high: Sequence[float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low is None and self.high is None:
            return
        try:
            low, high = Hints(colours=[self.low, self.high]).colours  # type: ignore[list-item]
        except ValueError:
            raise InputError(f"low, high: expected two [r, g, b] from 0 to 255, got {self.low}, {self.high}") from None
        _refuse_fractions("low, high", [low, high])
        if any(bottom > top for bottom, top in zip(low, high, strict=True)):
            raise InputError(f"low: {self.low} exceeds high, {self.high}")
        self._set("low", tuple(map(round, low)))
        self._set("high", tuple(map(round, high)))


def _choice(name: str, value: Any, choices: tuple[str, ...]) -> str:
    word = str(value).strip().lower()
    if word not in choices:
        raise InputError(f"{name}: expected one of {', '.join(choices)}, got {value!r}")
    return word


def _refuse_fractions(name: str, colours: Sequence[Sequence[float]]) -> None:
    """Colours copied from a cluster table would all be read as black."""
    levels = [level for colour in colours for level in colour]
    if any(level % 1 for level in levels) and max(levels) <= 1:
        raise InputError(f"{name}: levels run from 0 to 255, not from 0 to 1")
