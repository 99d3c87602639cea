"""Results as Markdown."""

from collections.abc import Iterable, Sequence
from typing import Any

from benchmarks.results import Peer, Result
from benchmarks.timing import Timing

_KEY = (
    "A cell is the median {clock} time ± half the interquartile range; one without ± was run once. "
    "In bold is our speed over the fastest peer's, and in brackets our speed over that of the row in italics below."
)


def heading(hardware: dict[str, Any], inputs: str, clock: str) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in hardware["libraries"].items())
    gpu = f", {hardware['gpu']} with CUDA {hardware['cuda']}" if hardware["gpu"] else ""
    return (
        f"{hardware['processor']}, {hardware['cores']} cores, {hardware['threads']} threads{gpu}; "
        f"{hardware['system']}, Python {hardware['python']}, {versions}; commit {hardware['commit']}. "
        f"Inputs: {inputs}.\n\n{_KEY.format(clock=clock)}"
    )


def table(subject: str, caption: str, results: Sequence[Result], peer_rows: bool) -> str:
    """Without `peer_rows`, a cell names the fastest peer by its initial."""
    ours: dict[str, dict[str, str]] = {}
    theirs: dict[str, dict[str, str]] = {}
    for result in results:
        ours.setdefault(result.row, {})[result.column] = _cell(result, peer_rows)
        for peer in result.peers if peer_rows else ():
            theirs.setdefault(_label(peer), {})[result.column] = _figure(peer.timing, result.frames)
    columns = list(dict.fromkeys(result.column for result in results))
    lines = [["", *columns], ["---", *["--:"] * len(columns)]]
    lines += [[row, *(cells.get(column, "") for column in columns)] for row, cells in (ours | theirs).items()]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"### {subject}\n\n{caption}\n\n{body}"


def closing(results: dict[str, list[Result]], left_out: Iterable[str]) -> str:
    misses: dict[str, list[str]] = {}
    for subject, cells in results.items():
        for result in cells:
            for miss in result.misses():
                misses.setdefault(f"{subject}, {result.row}", []).append(f"{result.column}: {miss}")
    listed = "\n".join(f"- {case}. {'; '.join(where)}." for case, where in misses.items()) or "None in this run."
    absent = f"\n\nLeft out, because not installed: {', '.join(sorted(left_out))}." if left_out else ""
    return f"### Cases lost and targets missed\n\n{listed}{absent}"


def _cell(result: Result, peer_rows: bool) -> str:
    if growth := result.growth():
        return f"{growth:.1f}x"
    parts = [_figure(result.timing, result.frames)]
    if rival := result.rival():
        parts.append(f"**{result.lead(rival):.{1 + (result.lead(rival) < 1.5)}f}x**")
        parts += [] if peer_rows else [rival.name[0]]
    return " ".join(parts + [f"({result.lead(peer):.2f})" for peer in result.peers if peer.floor])


def _label(peer: Peer) -> str:
    return f"*{peer.name}*" if peer.floor else peer.name


def _figure(timing: Timing, frames: int | None) -> str:
    if frames:
        value = f"{frames / timing.median:,.0f}"
    else:
        value = f"{timing.median:.3g} s" if timing.median >= 0.9995 else f"{1000 * timing.median:.3g} ms"
    return f"{value} ±{timing.iqr / timing.median / 2:.0%}" if timing.runs > 1 else value
