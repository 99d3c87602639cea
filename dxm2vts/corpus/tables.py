"""Text files of fields in rows, as programs write them and as people and spreadsheets save them."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

from dxm2vts.errors import InputError

MAX_BYTES = 256 << 20
SAMPLE_ROWS = 1000
LONGEST_ROW = 1_000_000
has_content = re.compile(r'[\s,;|"]*+[^#]').match
_SEPARATORS = ("\t", ";", "|", None, ",")  # None is any run of blanks. Of two that fit equally, the earlier wins.


class Line(NamedTuple):
    number: int
    cells: list[str]


class Table:
    """The separator is the one under which most rows are of one width and hold what the caller looks for.

    `is_value` rates a cell from 0 to 1. Bytes that are not UTF-8 become surrogates, as they do in file names.
    """

    def __init__(self, path: Path, is_value: Callable[[str], float], limit: float = MAX_BYTES) -> None:
        self.path, self._is_value = path, is_value
        try:  # A file is read several times over, which a pipe cannot be.
            self._piped = None if path.is_file() else path.read_bytes()
            if path.stat().st_size > limit:
                raise InputError(f"{path}: is over the limit of {MAX_BYTES >> 20} MB for a list or a table")
            with self.open() as file:
                self.head = list(islice(filter(has_content, iter(lambda: file.readline(LONGEST_ROW), "")), SAMPLE_ROWS))
            if any("\0" in line or len(line) == LONGEST_ROW for line in self.head):
                raise InputError(f"{path}: not a list or a table in UTF-8 text")
            self.separator = max(_SEPARATORS, key=self._fit)
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from error

    def open(self, newline: str | None = None) -> TextIO:
        raw = self.path.open("rb") if self._piped is None else io.BytesIO(self._piped)
        return io.TextIOWrapper(raw, encoding="utf-8-sig", errors="surrogateescape", newline=newline)

    def lines(self) -> Iterator[Line]:
        """Without empty rows, and without those that begin with `#`, unless a name does."""
        with self.open() as file:
            if self.separator is None:
                rows = ((number, split(line, None)) for number, line in enumerate(file, 1))
            else:
                reader = csv.reader(file, delimiter=self.separator, skipinitialspace=True)
                rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
            try:
                for number, cells in rows:
                    if any(cell.strip(",;|") for cell in cells) and (
                        cells[0][:1] != "#" or self._is_value(cells[0]) == 1 or self._is_numbering(cells)
                    ):
                        yield Line(number, cells)
            except csv.Error as error:
                raise InputError(f"{self.path}: {error}; is a quote left open?") from error

    def _is_numbering(self, cells: list[str]) -> bool:
        """Spreadsheets head a column of row numbers with `#`."""
        return cells[0] == "#" and self.separator is not None and len(cells) > 1

    def _fit(self, separator: str | None) -> tuple[float, bool, bool]:
        rows = [split(line, separator) for line in self.head[-100:]]
        rows = [row for row in rows if not any(cell.endswith(",") for cell in row)] if separator is None else rows
        valued, widths = defaultdict[int, float](float), Counter(map(len, rows))
        for row in rows:
            valued[len(row)] += max(map(self._is_value, row), default=0)
        width = max(widths, key=lambda width: (valued[width], widths[width]), default=0)
        if not valued[width]:  # A large table may begin with rows that are of no concern here.
            return 0, width > 1 and separator is not None, separator == ","
        return valued[width], width > 1 and separator != ",", False


def split(line: str, separator: str | None) -> list[str]:
    if separator is None or '"' not in line:
        return [field.strip().strip('"') for field in line.split(separator)]
    return [field.strip() for field in next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))]


def header_among(above: Sequence[list[str]], width: int) -> int | None:
    """Which of the rows above the values is the header. Titles and groups of columns may be as wide, but have gaps."""
    wide = [index for index, row in enumerate(above) if len(row) >= width and any(row[1:] or row)]
    return min(wide[:4], key=lambda index: above[index][1:width].count(""), default=None)
