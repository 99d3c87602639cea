"""The backgrounds, noises and occluders that a build draws from, and which of them each split may use."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from dxm2vts.build.ledger import Ledger, Made
from dxm2vts.build.splits import deal, mark
from dxm2vts.corpus import manifest
from dxm2vts.corpus.backgrounds import outside_the_studio
from dxm2vts.corpus.sources import Corpus, Source, media_in
from dxm2vts.corpus.stamps import digest, matches
from dxm2vts.errors import InputError
from dxm2vts.media.find import MEDIA_SUFFIXES, refuse_a_build
from dxm2vts.synthesis.chance import picks
from dxm2vts.synthesis.keys import FOLDERS

# Each kind by its key in a drawn record: what it is called, and its files' suffixes.
KINDS = {"background": ("backgrounds", MEDIA_SUFFIXES), **{kind: folder[1:] for kind, folder in FOLDERS.items()}}
_BY_MARK = "m"
USED = "used.json"  # in the private folder
_MAX_SORTED = 2000  # Among more backgrounds than this, too few clips share one for their order to matter.


@dataclass
class Scenery:
    seed: int
    files: dict[str, dict[str, str]]  # kind -> name -> path
    shares: dict[str | None, dict[str, tuple[str, ...]]] = field(default_factory=dict)  # split -> kind -> names

    def __post_init__(self) -> None:
        self.choices = {split: _BY_MARK * bool(split) + digest(share) for split, share in self.shares.items()}

    def draws(self, source: Source, variant: int, kind: str) -> Iterator[str]:
        """The file drawn, then those that stand in if it cannot be read."""
        return picks(self.seed, identity(source, variant), self.shares[source.split][kind], kind)

    def likely_background(self, source: Source, variant: int) -> str:
        many = not 1 < len(self.shares[source.split].get("background", ())) <= _MAX_SORTED
        return "" if many else next(self.draws(source, variant, "background"))

    def stands(self, source: Source, made: Made, redrawn: bool) -> bool:
        """Whether an output's files are unchanged and, if `redrawn`, would be drawn again."""
        for role, known in made.scenery.items():
            kind, _, name = role.partition(":")
            if name not in self.files.get(kind, ()) or not matches(self.files[kind][name], known):
                return False
        # Releases up to 0.2.0 dealt out the files of splits otherwise; what they drew stands.
        if (
            redrawn
            and made.choices != self.choices[source.split]
            and not (source.split and made.choices[:1] != _BY_MARK)
        ):
            for kind in self.files:
                tried = [role for role in made.scenery if role.startswith(f"{kind}:")]
                draws = self.draws(source, made.row.variant, kind)
                if any(role != f"{kind}:{next(draws, '')}" for role in tried):
                    return False
            made.choices = self.choices[source.split]
        return True


def find_scenery(places: dict[str, Path], corpus: Corpus, splits: list[str], seed: int, output: Path) -> Scenery:
    """`places` has a folder or a file for each kind that is needed."""
    files, used = {}, used_in_splits(Ledger(output)) if splits else {}
    shares: dict[str | None, dict[str, tuple[str, ...]]] = {split: {} for split in splits} or {None: {}}
    for kind, place in places.items():
        what, suffixes = KINDS[kind]
        refuse_a_build(place)
        if not (found := media_in(place, [output, *corpus.folders], suffixes)):
            raise InputError(f"{place}: holds no {what}")
        files[kind] = outside_the_studio(found, corpus)
        for split, names in deal(files[kind], splits, used.get(kind, {}), what, corpus.notes).items():
            shares.setdefault(split, {})[kind] = tuple(names)
    return Scenery(seed, files, shares)


def used_in_splits(ledger: Ledger, scenery: Scenery | None = None) -> dict[str, dict[str, str]]:
    """For each kind, the split in which a file was ever used in this build: by its name, and by its mark."""
    before = manifest.read_private(ledger.folder, USED)
    used = {kind: dict(before.get(kind, {})) for kind in KINDS}
    for row in (made.row for entry in ledger.entries.values() for made in entry.made):
        for kind in KINDS:
            if row.split and row.status == "done" and (name := (row.parameters or {}).get(kind)):
                used[kind].setdefault(name, row.split)
    for kind, files in scenery.files.items() if scenery else ():
        used[kind] = {mark(files[name]): split for name, split in used[kind].items() if name in files} | used[kind]
    return used


def identity(source: Source, variant: int) -> str:
    """With the seed, all that an output's draws depend on: not the person, the content or the other sources."""
    return f"{source.name}#{variant}"
