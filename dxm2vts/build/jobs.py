"""What the planner hands to workers, and what they hand back."""

from dataclasses import dataclass, field
from pathlib import Path

from dxm2vts.build import names
from dxm2vts.build.ledger import Entry, Made
from dxm2vts.build.scenery import Scenery
from dxm2vts.build.settings import Settings
from dxm2vts.corpus.decisions import Decision
from dxm2vts.corpus.manifest import MASKS, Row
from dxm2vts.corpus.sources import Source
from dxm2vts.corpus.stamps import Stamp, digest
from dxm2vts.synthesis.voices import Voices

TRIES = 3  # of a job whose worker dies


@dataclass
class Setup:
    """What all the jobs of a build share."""

    settings: Settings
    scenery: Scenery
    device: str = "auto"
    copied: tuple[str, ...] = ()
    voices: dict[str | None, Voices] = field(default_factory=dict)  # by split
    work: str = ""  # the folder that workers write in


@dataclass
class Job:
    """What is missing of one source."""

    source: Source
    name: str
    shard: str | None = None
    replay: dict[int, Row] = field(default_factory=dict)  # from a pack, by variant
    copied: tuple[str, ...] = ()  # the tails of sidecars that hold no coordinates, by the user's word
    keyed: bool = True  # Without backgrounds, no mask is needed.
    variants: list[int] = field(default_factory=list)  # to be made; none if only the mask is missing
    kept: list[Made] = field(default_factory=list)
    known: dict[str, Stamp] = field(default_factory=dict)  # the inputs that have not changed
    own_mask: str | None = None  # the path of an earlier run's mask, if that still holds
    decision: Decision | None = None  # of a review

    def accepts(self, row: Row) -> bool:
        return self.decision is not None and self.decision.accepts(row)

    @property
    def mask(self) -> str:
        return f"{MASKS}/{self.source.name}.dxm"

    @property
    def inputs(self) -> dict[str, str]:
        """Each file by its role in the ledger."""
        source = self.source
        roles = {"source": source.path} | ({"mask": source.mask} if source.mask else {})
        roles |= {f"hints:{index - 1}" if index else "hints": path for index, path in enumerate(source.hints)}
        return roles | {
            f"label:{tail}{'/copied' * (tail.lower() in self.copied)}": path for tail, path in source.labels.items()
        }

    @property
    def needs_keying(self) -> bool:
        return self.keyed and self.own_mask is None and self.source.mask is None

    def stem(self, variant: int) -> str:
        return names.variant_name(self.name, variant, sharded=self.shard is not None)

    def file(self, settings: Settings, variant: int) -> str:
        return self.stem(variant) + (names.STILL_SUFFIX if self.source.is_still else names.SUFFIXES[settings.format])

    def sidecars(self, variant: int) -> dict[str, str]:
        """The tail of each -> its name in the build."""
        return {tail: self.stem(variant) + (f".{tail[1:]}" if self.shard else tail) for tail in self.source.labels}

    def key(self, settings: Settings, variant: int) -> str:
        replayed = ""
        if variant in self.replay:  # Fields that say nothing of the pixels, and that the first releases lacked.
            replayed = digest(
                {
                    name: value
                    for name, value in vars(self.replay[variant]).items()
                    if name not in ("method", "left_out")
                }
            )
        return f"{settings.key}/{self.source.split or ''}/{replayed}"

    def row(self, settings: Settings, variant: int, status: str, reason: str | None = None) -> Row:
        file = self.file(settings, variant)
        output, member = (file, None) if self.shard is None else (self.shard, file)
        source = self.source
        return Row(source.name, variant, status, self.name, output, member, source.split, reason=reason)


@dataclass
class Result:
    entry: Entry
    files: dict[str, tuple[Path, Stamp]] = field(default_factory=dict)  # name -> where it waits, and its stamp
    folder: Path | None = None  # holds those files
    notes: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # on its source, which many others may share


def failed(setup: Setup, job: Job, reason: str) -> Result:
    made = [Made(job.row(setup.settings, variant, "failed", reason), "") for variant in job.variants]
    mask = job.mask if job.own_mask else None
    notes = [] if made else [f"{job.source.name}: its mask could not be made again: {reason}"]
    return Result(Entry(job.source.name, job.known, setup.settings.keying, mask, job.kept + made), notes=notes)


def crashed(setup: Setup, job: Job, cause: str) -> Result:
    return failed(setup, job, f"the worker died {TRIES} times on this clip ({cause})")
