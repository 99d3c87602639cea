"""The backgrounds and noises that a build draws from, and which of them each split may use."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from dxm2vts.build.corpus import MEDIA_SUFFIXES, Source, media_in
from dxm2vts.build.ledger import Made
from dxm2vts.build.splits import deal
from dxm2vts.corpus.stamps import digest, matches
from dxm2vts.errors import InputError
from dxm2vts.media.find import AUDIO_SUFFIXES
from dxm2vts.synthesis.chance import pick

# Each kind by its key in a drawn record: what it is called, and its files' suffixes.
KINDS = {"background": ("backgrounds", MEDIA_SUFFIXES), "audio_file": ("sounds", AUDIO_SUFFIXES)}
_MAX_SORTED = 2000  # Among more backgrounds than this, too few clips share one for their order to matter.


@dataclass
class Scenery:
    seed: int
    files: dict[str, dict[str, str]]  # kind -> name -> path
    shares: dict[str | None, dict[str, tuple[str, ...]]] = field(default_factory=dict)  # split -> kind -> names

    def __post_init__(self) -> None:
        self.choices = {split: digest(share) for split, share in self.shares.items()}

    def draws(self, source: Source, variant: int, kind: str) -> Iterator[str]:
        """The file drawn, then those that stand in if it cannot be read."""
        names = self.shares[source.split][kind]
        while names:
            yield (drawn := pick(self.seed, identity(source, variant), names, kind))
            names = tuple(name for name in names if name != drawn)

    def likely_background(self, source: Source, variant: int) -> str:
        many = not 1 < len(self.shares[source.split]["background"]) <= _MAX_SORTED
        return "" if many else next(self.draws(source, variant, "background"))

    def stands(self, source: Source, made: Made, redrawn: bool) -> bool:
        """Whether an output's files are unchanged and, if `redrawn`, would be drawn again."""
        for role, known in made.scenery.items():
            kind, _, name = role.partition(":")
            if name not in self.files.get(kind, ()) or not matches(self.files[kind][name], known):
                return False
        if redrawn and made.choices != self.choices[source.split]:
            for kind in self.files:
                tried = [role for role in made.scenery if role.startswith(f"{kind}:")]
                draws = self.draws(source, made.row.variant, kind)
                if any(role != f"{kind}:{next(draws, '')}" for role in tried):
                    return False
            made.choices = self.choices[source.split]
        return True


def find_scenery(places: dict[str, Path], splits: list[str], seed: int, outside: Iterable[Path]) -> Scenery:
    """`places` has a folder or a file for each kind that is needed."""
    files, shares = {}, dict[str | None, dict[str, tuple[str, ...]]]()
    for kind, place in places.items():
        what, suffixes = KINDS[kind]
        files[kind] = media_in(place, outside, suffixes)
        if not files[kind]:
            raise InputError(f"{place}: holds no {what}")
        for split, names in deal(files[kind], splits, seed, what).items():
            shares.setdefault(split, {})[kind] = tuple(names)
    return Scenery(seed, files, shares)


def identity(source: Source, variant: int) -> str:
    """With the seed, all that an output's draws depend on: not the person, the content or the other sources."""
    return f"{source.name}#{variant}"
