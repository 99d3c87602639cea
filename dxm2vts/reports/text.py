"""Figures and names as text: for terminals, pages, spreadsheets and file names."""

import re
from collections.abc import Collection

from dxm2vts.reports.intervals import Interval

Rows = list[list[str]]  # the first is the header


def figure(value: float | None, interval: Interval | None = None, digits: int = 3, scale: float = 1) -> str:
    """Such as `0.750 [0.700, 0.800]`, or a dash for what cannot be computed."""
    if value is None:
        return "-"
    middle, *ends = (f"{scale * number:.{digits}f}" for number in (value, *(interval or ())))
    return f"{middle} [{', '.join(ends)}]" if ends else middle


def percent(rate: float | None, interval: Interval | None = None) -> str:
    return figure(rate, interval, 2, 100)


def aligned(rows: Rows) -> str:
    """A text table with its first column to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows
    )


def as_cell(text: str) -> str:
    """Keep a spreadsheet from taking a name for a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def file_name(text: str, taken: Collection[str] = ()) -> str:
    """`text` as one part of a path, numbered if it is among the names `taken`, which are in lower case."""
    name = re.sub(r"[^\w.-]+", "-", text).encode()[-200:].decode(errors="ignore").strip("-.") or "unnamed"
    found, number = name, 1
    while found.lower() in taken:
        found = f"{name}-{(number := number + 1)}"
    return found
