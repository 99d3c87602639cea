"""Tables of numbers, which may be millions of rows long."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from dxm2vts.corpus.tables import LONGEST_ROW, Table, has_content, header_among, split
from dxm2vts.errors import InputError

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|[+-]?(nan|inf|infinity)", re.IGNORECASE)
_COMMA_NUMBER = re.compile(r"[+-]?\d*,\d+(e[+-]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


class NumberTable(Table):
    """With its header and first rows. Empty rows, `#` comments and titles above the table are skipped."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, is_number, limit=math.inf)
        rows = [split(line, self.separator) for line in self.head]
        self._first_row = _first_data_row(rows)
        self.sample = rows[self._first_row :]
        if sum(any(map(is_number, row)) for row in self.sample) * 2 < max(1, len(self.sample)):
            raise InputError(f"{path}: holds no rows of numbers")
        fields = len(self.sample[0])
        header = header_among([row if len(row) == fields else [] for row in rows[: self._first_row]], fields)
        self.header = [] if header is None else [name.lower() for name in rows[header]]
        self.width = max(len(_without_empty_end(row)) for row in (self.header, *self.sample) if len(row) in (0, fields))

    def is_numeric(self, column: int) -> bool:
        return all(is_number(row[column]) for row in self.sample if column < len(row))

    def read(self, numbers: list[int], names: Mapping[int, Callable[[str], int]]) -> dict[int, np.ndarray]:
        """The columns `numbers` as float64, and the columns `names` as the codes that their functions give."""
        fields = len(self.sample[0])
        kinds = ["f8" if column in numbers else "i4" if column in names else "U1" for column in range(fields)]
        converters: dict[int | str, Any] = dict(names.items())
        if self._has_decimal_commas(numbers):
            converters |= dict.fromkeys(numbers, lambda field: float(field.replace(",", ".")))
        with self._lines() as (lines, line_number):
            try:
                table = np.loadtxt(
                    islice(lines, self._first_row, None),
                    [(str(column), kind) for column, kind in enumerate(kinds)],
                    comments=None,
                    delimiter=self.separator,
                    converters=converters,
                    quotechar='"',
                    ndmin=1,
                )
            except ValueError as error:
                raise self._unreadable(line_number(), fields, numbers) from error
        return {column: table[str(column)] for column in (*numbers, *names)}

    def fault(self, row: int, cause: str) -> InputError:
        """An error that names the line of a row of the table."""
        with self._lines() as (lines, line_number):
            next(islice(lines, self._first_row + row, None))
            return InputError(f"{self.path}, line {line_number()}: {cause}")

    def _unreadable(self, line_number: int, fields: int, numbers: list[int]) -> InputError:
        with self.open() as file:
            row = split(next(islice(file, line_number - 1, None))[:LONGEST_ROW], self.separator)
        if len(row) != fields:
            cause = f"{len(row)} fields, where the first row has {fields}"
        else:
            wrong = next((row[c] for c in numbers if not is_number(row[c]) or "," in row[c]), row[numbers[-1]])
            cause = f"{wrong[:40]!r} is not a plain number"
        return InputError(f"{self.path}, line {line_number}: {cause}")

    def _has_decimal_commas(self, numbers: list[int]) -> bool:
        fields = [row[column] for row in self.sample for column in numbers if column < len(row)]
        with_comma = list(filter(_COMMA_NUMBER.fullmatch, fields))
        if with_comma and all(map(_THOUSANDS.fullmatch, with_comma)):
            raise InputError(f"{self.path}: the comma in {with_comma[0]} may mark decimals or thousands; use a point")
        return bool(with_comma) and not any("." in field for field in fields)

    @contextmanager
    def _lines(self) -> Iterator[tuple[Iterator[str], Callable[[], int]]]:
        """The lines with content, and a function that tells, once, the number of the last line taken."""
        with self.open() as file:
            taken = count()
            yield filter(has_content, map(itemgetter(0), zip(file, taken, strict=False))), taken.__next__


def _without_empty_end(row: list[str]) -> list[str]:
    return row[: max((index + 1 for index, field in enumerate(row) if field), default=0)]


def _first_data_row(rows: list[list[str]]) -> int:
    """Skip a header and titles. A row with a mistake in it is neither, and must stay to be reported."""
    shapes = Counter(tuple(map(is_number, row)) for row in rows if any(map(is_number, row)))
    usual = max(reversed(shapes), key=shapes.__getitem__, default=())
    words = Counter(field for row in rows for field in set(row) if field)
    for index, row in enumerate(rows):
        filled = [field for field in row if field]
        is_header = not any(map(is_number, row)) and all(words[field] == 1 for field in filled[:1])
        is_title = bool(filled) and not is_number(filled[0]) and words[filled[0]] == 1 and not _is_like(row, usual)
        if not (is_header or is_title):
            return index
    return len(rows)


def _is_like(row: list[str], numeric: tuple[bool, ...]) -> bool:
    return len(row) == len(numeric) and any(is_number(field) and due for field, due in zip(row, numeric, strict=True))
