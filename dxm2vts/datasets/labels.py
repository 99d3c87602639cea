"""Labels from a clip's path, from a table, and from GRID's word alignments."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from dxm2vts.corpus import sidecars
from dxm2vts.corpus.labels import SILENCE, Word, labels_by_pattern, read_alignment, read_label_table, units_a_second
from dxm2vts.corpus.sources import Corpus, media_in
from dxm2vts.datasets.samples import IGNORED
from dxm2vts.errors import InputError, some, warn
from dxm2vts.files import PathLike

LabelSources = PathLike | Iterable[PathLike]


class Labels:
    """Held as arrays of class numbers, so that workers share them.

    The classes of a table or a folder are all that it holds, so datasets that share one number them alike.
    """

    def __init__(
        self, corpus: Corpus, sources: LabelSources, classes: Mapping[str, Sequence[str]] | None = None
    ) -> None:
        self.classes: dict[str, list[str]] = {}
        self._given, self._targets = classes or {}, dict[str, np.ndarray]()
        self._words: list[np.ndarray] = []  # for each clip, rows of start, end and class
        self._alignments: list[str] = []
        for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
            if Path(source).is_dir() or Path(source).suffix.lower() == ".align":
                self._add_words(corpus, Path(source))
                continue
            if isinstance(source, str) and "{" in source:
                rows = every = labels_by_pattern(corpus.paths, source)
            else:
                rows, every = read_label_table(Path(source), corpus)
            for name in rows[0]:
                numbers = self._add_classes(
                    name, {row[name] for row in every} - {""}, {row[name] for row in rows} - {""}
                )
                self._targets[name] = np.array([numbers.get(row[name], IGNORED) for row in rows])
                if empty := [clip.name for clip, row in zip(corpus.sources, rows, strict=True) if not row[name]]:
                    warn(f"{source}: has no {name} for {some(empty)}; the target there is {IGNORED}")
        if unknown := self._given.keys() - self.classes.keys():
            raise InputError(f"classes: there is no label called {min(unknown)!r}")

    def _add_classes(self, name: str, values: set[str], used: set[str]) -> dict[str, int]:
        if name in self.classes:
            raise InputError(f"labels: two sources give {name!r}")
        # Counts such as "2" and "10" keep their order.
        found = sorted(values, key=lambda value: (len(value) if value.isdecimal() else np.inf, value))
        self.classes[name] = list(self._given.get(name, found))
        if strangers := sorted(used - set(self.classes[name])):
            raise InputError(f"classes: those of {name!r} lack {some(strangers, 3)}")
        spellings = Counter(map(str.casefold, found))
        if twins := [value for value in found if spellings[value.casefold()] > 1]:
            warn(f"labels: {name} has classes that differ only in letter case: {some(twins, 4)}")
        return {value: number for number, value in enumerate(self.classes[name])}

    def _add_words(self, corpus: Corpus, folder: Path) -> None:
        paths = sidecars.one_each(folder, corpus.paths, "words", sidecars.among([".align"]))
        others = []
        for path in set(media_in(folder, kinds=frozenset([".align"])).values()) - set(paths):
            try:
                others.append(read_alignment(Path(path)))
            except InputError as error:
                warn(str(error))
        self.add_words(paths, [read_alignment(Path(path)) for path in paths], others)

    def add_words(
        self,
        names: list[str],
        own: list[list[Word]],
        others: list[list[Word]],
        classes: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """Each clip's alignment, with its file's name. The `others` only add classes."""
        self._given = classes or self._given
        used, rest = ({SILENCE} | {word for rows in part for *_, word in rows} for part in (own, others))
        numbers, self._alignments = self._add_classes("word", used | rest, used), names
        self._words = [np.array([(start, end, numbers[word]) for start, end, word in rows]) for rows in own]

    def fit(self, clip: int, duration: float) -> None:
        """Turn the clip's alignment into seconds, by the unit that fits its length."""
        if self._words and self._alignments[clip]:
            self._words[clip][:, :2] /= units_a_second(self._alignments[clip], self._words[clip][:, 1].max(), duration)
            self._alignments[clip] = ""  # Done.

    def of(self, clip: int, edges: np.ndarray) -> dict[str, Any]:
        """The entries of a sample whose frames lie between `edges`, in seconds."""
        entries: dict[str, Any] = {}
        if self._targets:
            targets = entries["targets"] = {name: int(numbers[clip]) for name, numbers in self._targets.items()}
            entries["labels"] = {name: "" if n == IGNORED else self.classes[name][n] for name, n in targets.items()}
        if self._words:
            (starts, ends, _), words, names = (
                self._words[clip].T,
                self._words[clip][:, 2].astype(np.int64),
                self.classes["word"],
            )
            middles = (edges[:-1] + edges[1:])[:, None] / 2 + 1e-9
            spoken = (starts <= middles) & (middles < ends)
            entries["words"] = torch.from_numpy(np.where(spoken.any(1), words[spoken.argmax(1)], names.index(SILENCE)))
            inside = (2 * edges[0] <= starts + ends + 1e-9) & (starts + ends + 1e-9 < 2 * edges[-1])
            entries["text"] = " ".join(names[word] for word in words[inside] if names[word] != SILENCE)
        return entries
