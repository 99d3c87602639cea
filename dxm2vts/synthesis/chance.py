"""Randomness as a hash of the seed, the item and the question, so that no draw depends on any other."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b

import numpy as np


def bits(*parts: object) -> int:
    """53 random bits, which JSON readers hold exactly."""
    text = "\0".join(map(str, parts)).encode(errors="surrogatepass")
    return int.from_bytes(blake2b(text, digest_size=8).digest(), "little") >> 11


def uniform(*parts: object) -> float:
    """A number in [0, 1)."""
    return bits(*parts) / 2**53


def pick(seed: int, identity: str, names: Sequence[str], what: str = "background") -> str:
    """One of `names`, evenly. Their order does not matter, and a new name takes over only its own share of draws."""
    if len(names) == 1:
        return names[0]
    scores = _hashes(tuple(names)) ^ np.uint64(bits(seed, identity, what))
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        scores = (scores ^ scores >> 30) * np.uint64(multiplier)
    return names[scores.argmax()]


def picks(seed: int, identity: str, names: Sequence[str], what: str = "background") -> Iterator[str]:
    """The `pick`, then those that stand in if it cannot be used."""
    while names:
        yield (drawn := pick(seed, identity, names, what))
        names = tuple(name for name in names if name != drawn)


@lru_cache(16)
def _hashes(names: tuple[str, ...]) -> np.ndarray:
    return np.array([bits(name) for name in names], np.uint64)
