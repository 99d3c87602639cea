"""Labels from a clip's path, from a table, and from GRID's word alignments."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from dxm2vts.corpus import sidecars
from dxm2vts.corpus.labels import SILENCE, read_alignment, read_label_table, units_a_second
from dxm2vts.corpus.names import clip_stem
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
                rows = every = _from_pattern(list(map(Path, corpus.paths)), source)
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
        self._alignments = sidecars.one_each(folder, corpus.paths, "words", sidecars.among([".align"]))
        read, words = {path: read_alignment(Path(path)) for path in self._alignments}, {SILENCE}
        used = words | {word for rows in read.values() for *_, word in rows}
        for path in set(media_in(folder, kinds=frozenset([".align"])).values()) - read.keys():
            try:
                words |= {word for *_, word in read_alignment(Path(path))}
            except InputError as error:
                warn(str(error))
        numbers = self._add_classes("word", words | used, used)
        self._words = [
            np.array([(start, end, numbers[word]) for start, end, word in read[path]]) for path in self._alignments
        ]

    def fit(self, clip: int, duration: float) -> None:
        """Turn the clip's alignment into seconds, by the unit that fits its length."""
        if self._words:
            self._words[clip][:, :2] /= units_a_second(self._alignments[clip], self._words[clip][:, 1].max(), duration)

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


def _from_pattern(clips: Sequence[Path], pattern: str) -> list[dict[str, str]]:
    """Matches the end of the path, with or without its suffix. `{name}` and `*` stay within one folder's name."""
    parts = re.split(r"(\{\w+\}|\*)", unicodedata.normalize("NFC", pattern).replace("\\", "/"))
    pieces = ["[^/]*" if p == "*" else f"(?P<{p[1:-1]}>[^/]+?)" if i % 2 else re.escape(p) for i, p in enumerate(parts)]
    try:
        search = re.compile(f"(?:^|/){''.join(pieces)}$", re.IGNORECASE).search
    except re.error:
        raise InputError(f"labels: each {{name}} in {pattern!r} must be a word, used once") from None
    paths = (unicodedata.normalize("NFC", clip.as_posix()) for clip in clips)
    matches = [search(clip_stem(path)) or search(path) for path in paths]
    if strangers := [clip for clip, match in zip(clips, matches, strict=True) if match is None]:
        raise InputError(f"labels: {pattern!r} does not match {some(strangers)}")
    return [match.groupdict() for match in matches if match]
