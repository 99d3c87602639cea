"""A set of identity claims with their scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from urllib.parse import quote

import numpy as np
from numpy.typing import ArrayLike

from dxm2vts.errors import InputError
from dxm2vts.files import PathLike, atomic


@dataclass(frozen=True, eq=False)
class Identities:
    """Who claimed to be whom, with which picture. The arrays have one index per claim, into the lists of names."""

    people: Sequence[str]
    claimed: np.ndarray
    true: np.ndarray
    probes: Sequence[str]
    probe: np.ndarray


@dataclass(frozen=True, eq=False)
class Scores:
    """One score per claim; a higher score speaks for the claim."""

    values: np.ndarray  # float64 (N,)
    genuine: np.ndarray  # bool (N,)
    identities: Identities | None = None
    source: str = "scores"  # For messages: the file or method.

    def __post_init__(self) -> None:
        if self.values.ndim != 1 or self.values.shape != self.genuine.shape:
            raise InputError(f"{self.source}: expected one score per claim, not an array of {self.values.shape}")
        finite = np.isfinite(self.values)
        if not finite.all():
            claim = int(finite.argmin())
            raise InputError(f"{self.source}: the score of claim {claim + 1} is {self.values[claim]}")
        if not self.genuine.any():
            raise InputError(f"{self.source}: no client claims, so false rejections cannot be measured")
        if self.genuine.all():
            raise InputError(f"{self.source}: no impostor claims, so false acceptances cannot be measured")

    @classmethod
    def from_lists(cls, genuine: ArrayLike, impostor: ArrayLike, source: str = "scores") -> "Scores":
        """Scores of client claims and of impostor claims, by nobody in particular."""
        clients, impostors = np.ravel(genuine), np.ravel(impostor)
        is_genuine = np.zeros(len(clients) + len(impostors), bool)
        is_genuine[: len(clients)] = True
        return cls(np.concatenate([clients, impostors], dtype=np.float64), is_genuine, source=source)

    def with_values(self, values: np.ndarray) -> "Scores":
        return replace(self, values=values)

    def only(self, claims: np.ndarray) -> "Scores":
        """The claims chosen by a mask, which must hold both kinds."""
        who = self.identities
        who = who and replace(who, claimed=who.claimed[claims], true=who.true[claims], probe=who.probe[claims])
        return Scores(self.values[claims], self.genuine[claims], who, self.source)

    def negated(self) -> "Scores":
        """Turn distances into scores."""
        return self.with_values(0.0 - self.values)

    def identities_for(self, purpose: str) -> Identities:
        if self.identities is None:
            raise InputError(f"{self.source}: {purpose} needs the claimed and true ids, which plain lists lack")
        return self.identities

    def save(self, path: PathLike) -> None:
        """Write Bob's four columns: claimed id, true id, probe, score."""
        who = self.identities_for("Bob's format")
        people, probes = ([_as_field(name) for name in names] for names in (who.people, who.probes))
        claims = zip(who.claimed.tolist(), who.true.tolist(), who.probe.tolist(), self.values.tolist(), strict=True)
        with atomic(path) as partial, partial.open("w", encoding="ascii") as file:
            file.writelines(f"{people[c]} {people[t]} {probes[p]} {value!r}\n" for c, t, p, value in claims)


def _as_field(name: str) -> str:
    """Percent-encode blanks and separators, and a leading sign that a spreadsheet would take for a formula."""
    field = quote(name, errors="surrogateescape") or "none"
    return "%2D" + field[1:] if field.startswith("-") else field
