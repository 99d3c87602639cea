"""`BuiltClips`."""

import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from dxm2vts import media
from dxm2vts.backend.modes import plainly
from dxm2vts.corpus import manifest
from dxm2vts.corpus.decisions import withheld
from dxm2vts.corpus.labels import read_alignment
from dxm2vts.corpus.manifest import FACE, MATTE, Row
from dxm2vts.corpus.names import stem
from dxm2vts.corpus.points import rank_as_points, read_coordinates
from dxm2vts.corpus.sources import Corpus, Source
from dxm2vts.datasets.base import Windows, in_view, require
from dxm2vts.datasets.labels import Labels, LabelSources
from dxm2vts.datasets.samples import Sample
from dxm2vts.datasets.windows import plan_windows
from dxm2vts.errors import InputError, some, warn
from dxm2vts.files import PathLike, cached_by_file
from dxm2vts.masks.doubt import Verdict
from dxm2vts.masks.dxm import DxmReader
from dxm2vts.masks.matte import Matte
from dxm2vts.synthesis import Take, move_masks
from dxm2vts.synthesis.crops import as_grey
from dxm2vts.synthesis.stretches import holds, masked, shown


class BuiltClips(Windows):
    """The outputs of `dxm2vts build`, in any of its formats, as samples like those of `DamascenedClips`.

    `split` names one, or None takes all. `frames` is the length of a window, or None for whole clips; `size` (H, W)
    scales them. `labels` name the sources, by a pattern or a table. Words and landmarks come from the sidecars.

    >>> test = BuiltClips("dataset", split="test", labels="{speaker}/*")
    >>> test[0]["video"].shape, test[0]["matte"].alpha.shape  # (T, 3, H, W) and (T, H, W)
    """

    def __init__(
        self,
        folder: PathLike,
        split: str | None = None,
        frames: int | None = None,
        size: int | Sequence[int] | None = None,
        *,
        stride: int | None = None,
        labels: LabelSources = (),
        classes: Mapping[str, Sequence[str]] | None = None,
        audio: bool = True,
        sample_rate: int = 16_000,
    ) -> None:
        super().__init__(frames, stride, size, sample_rate)
        self._folder, self._audio = Path(folder).absolute(), audio
        self._settings = manifest.read_description(folder).get("settings", {})
        every = manifest.read_rows(folder)
        if pending := sum(row.status == "pending" for row in every):
            warn(f"{folder}: {pending:,} outputs are still pending, and are not among the samples")
        kept_out = withheld(folder, every)
        every = [row for row in every if row.status == "done" and row.source not in kept_out]
        self.rows = [row for row in every if split in (None, row.split or "train")]
        splits = sorted({row.split or "train" for row in every})
        require(self.rows, f"{folder}: has no output in the split {split}; it has {', '.join(splits) or 'none'}")
        self.names = [row.source for row in self.rows]
        # The classes are those of the whole build, so that its splits number them alike.
        self._labels = self._labels_of(every, labels, classes)
        counts = [
            Verdict.sure(row.frames or 0)
            if (self._folder / str(row.output)).exists()
            else f"{self._folder / str(row.output)}: no such file"
            for row in self.rows
        ]
        self.windows, self.left_out = plan_windows(self.names, counts, frames, stride or frames or 1, 0)
        require(len(self.windows), f"no sample is left after leaving out {self.left_out}")
        if str(self.left_out):
            warn(f"BuiltClips has {len(self):,} samples, and leaves out {self.left_out}")

    def _labels_of(self, rows: list[Row], sources: LabelSources, classes: Mapping[str, Sequence[str]] | None) -> Labels:
        where, names = manifest.source_paths(self._folder), list(dict.fromkeys(row.source for row in rows))
        corpus = Corpus(Path(), [Source(name, str(where(name))) for name in names])
        labels, files = Labels(corpus, sources, {k: v for k, v in (classes or {}).items() if k != "word"}), {}
        for row in sorted(rows, key=lambda row: str(row.output)) if "word" not in labels.classes else ():
            if row.source not in files and (name := _sidecars(row).get(".align")):
                with suppress(FileNotFoundError), self._opened(row, name) as path:
                    files[row.source] = name, read_alignment(path)
        if len(files) == len(names):
            labels.add_words([files[name][0] for name in names], [files[name][1] for name in names], [], classes)
        elif files:
            without = [name for name in names if name not in files]
            warn(f"{self._folder}: samples have no words, as there are none for {some(without)}")
        self._sources = {name: number for number, name in enumerate(names)}
        return labels

    @plainly()
    def __getitem__(self, index: int) -> Sample:
        clip, start, stop = self.windows[index].tolist()
        row = self.rows[clip]
        with self._opened(row, row.member or str(row.output)) as path:
            video = media.Video(path)
            require(
                len(video) == row.frames, f"{self._folder / str(row.output)}: has {len(video)} frames, not {row.frames}"
            )
            edges, aspect = (
                video.edges[start : stop + 1],
                1.0 if self._settings.get("crop") else (row.parameters or {})["aspect"],
            )
            sound = self._sound(video.info, edges[0], edges[-1] - edges[0]) if self._audio else None
            take = Take(
                video.read(start, stop), edges[:-1] - edges[0], self._matte(row, video.times, start, stop), sound=sound
            )
        take = self._with_points(take, row, slice(start, stop))
        if self.size:
            take, aspect = self._framed(take, replace(video.info, aspect=aspect)), 1.0  # type: ignore[arg-type]
        if self._settings.get("grey"):
            take = replace(take, frames=as_grey(take.frames))
        self._labels.fit(self._sources[row.source], video.duration)
        sample = self._sample(row.source, self._sources[row.source], take, edges, aspect)
        return in_view(Sample(sample, start=start, variant=row.variant, record=row.parameters))

    def _matte(self, row: Row, times: np.ndarray, start: int, stop: int) -> Matte | None:
        if name := _sidecars(row).get(MATTE):
            with self._opened(row, name) as path:
                return Matte.load(path, start, stop)
        if row.mask is None:
            return None
        record, reader = row.parameters or {}, DxmReader(self._folder / row.mask)
        numbers = shown(record, times)[start:stop] if holds(record) else np.arange(start, stop)
        # The same numbers, unless the build had an `fps`.
        stored = np.floor((numbers + 0.5) * len(reader) / len(times) - 1e-9).astype(int)
        matte = reader.read(stored[0], stored[-1] + 1)[(stored - stored[0]).tolist()]
        alpha = move_masks(record, matte.alpha, times[numbers], soft=True)
        alpha[masked(record, times[start:stop])] = 0
        return matte.moved(alpha)

    def _with_points(self, take: Take, row: Row, window: slice) -> Take:
        sidecars = _sidecars(row)
        tail = FACE if FACE in sidecars else max(sidecars, key=rank_as_points, default="")
        if tail != FACE and rank_as_points(tail) < 2:
            return take
        with self._opened(row, sidecars[tail]) as path:
            if tail == FACE:
                with np.load(path) as face:
                    return replace(
                        take,
                        points={"landmarks": face["landmarks"][window]},
                        visible={"landmarks": face["visible"][window]},
                    )
            try:
                return replace(take, points={"landmarks": read_coordinates(path, row.frames or 0)[window]})
            except InputError as error:
                warn(f"samples of such files have no landmarks: {tail}{str(error).removeprefix(str(path))}")
                return take

    @contextmanager
    def _opened(self, row: Row, name: str) -> Iterator[Path]:
        """One of a row's files. That of a shard is copied out for the while."""
        if row.member is None:
            yield self._folder / name
            return
        shard = self._folder / str(row.output)
        offset, size = _index(shard).get(name) or (0, 0)
        require(offset, f"{shard}: does not hold {name}")
        with TemporaryDirectory(prefix="dxm2vts-") as folder, shard.open("rb") as file:
            file.seek(offset)
            (path := Path(folder, Path(name).name)).write_bytes(file.read(size))
            yield path


def _sidecars(row: Row) -> dict[str, str]:
    """By their tails."""
    return {"." + name[len(stem(row.member or str(row.output))) + 1 :].lower(): name for name in row.sidecars}


@cached_by_file(1024)
def _index(shard: Path) -> dict[str, tuple[int, int]]:
    try:
        with tarfile.open(shard, "r:") as tar:
            return {member.name: (member.offset_data, member.size) for member in tar}
    except tarfile.TarError as error:
        raise InputError(f"{shard}: is damaged: {error}") from error
