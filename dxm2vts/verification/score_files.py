"""Reading the score files of Bob, pyeer and Poh, and those with a column that labels each claim."""

import re
from pathlib import Path

import numpy as np

from dxm2vts.corpus.numbers import NumberTable, is_number
from dxm2vts.errors import InputError
from dxm2vts.files import PathLike
from dxm2vts.verification.scores import Identities, Scores

LAYOUTS = ("bob", "csv", "poh", "labelled", "list", "histogram")
MOST_HISTOGRAM_SCORES = 200_000_000
_CLAIMED, _TRUE, _SCORE = "bio_ref_subject_id", "probe_subject_id", "score"
_PROBE, _ATTACK = "probe_key", "probe_attack_type"
IS_GENUINE = dict.fromkeys(("1", "1.0", "target", "tgt", "true", "same", "genuine", "client", "match"), True)
IS_GENUINE |= dict.fromkeys(("0", "0.0", "-1", "nontarget", "non-target", "imp", "false", "different", "diff"), False)
IS_GENUINE |= dict.fromkeys(("impostor", "imposter", "mismatch"), False)
_LABEL_HEADER = re.compile("label|target|same|genuine|match|truth")
_ALSO_KNOWN_AS = {"claimed_id": _CLAIMED, "true_id": _TRUE, "real_id": _TRUE, "probe_label": _PROBE}


class _Codes(dict[str, int]):
    """Numbers names in order of appearance, whatever blanks surround them."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def __missing__(self, field: str) -> int:
        name = field.strip()
        if name not in self:
            self[name] = len(self.names)
            self.names.append(name)
        return self.setdefault(field, self[name])


def read_scores(
    path: PathLike, impostors: PathLike | None = None, *, layout: str | None = None, column: int | None = None
) -> Scores:
    """Read a file of all claims, or the client claims from `path` and the impostor claims from `impostors`.

    `layout` is one of LAYOUTS, and is needed only where the file could be several. `column` is the field that holds
    the score, counted from 1. Distances are read as they stand: see `Scores.negated`.
    """
    if layout not in (None, *LAYOUTS):
        raise InputError(f"unknown score format {layout!r}: choose from {', '.join(LAYOUTS)}")
    tables = [NumberTable(Path(file)) for file in (path, impostors) if file is not None]
    layout = layout or _recognise(tables)
    source = " and ".join(str(table.path) for table in tables)
    if layout == "labelled":
        return _read_labelled(tables, column, source)
    if layout not in ("list", "histogram"):
        return _read_claims(tables, layout, column, source)
    if len(tables) == 1:
        raise InputError(f"{path}: a plain list does not say who is an impostor; give their list with --impostors")
    genuine, impostor = (_read_columns(table, _score_column(table, layout, column), {})[0] for table in tables)
    return Scores.from_lists(genuine, _expand(tables[1], impostor) if layout == "histogram" else impostor, source)


def _recognise(tables: list[NumberTable]) -> str:
    table = tables[-1]
    if {_CLAIMED, _TRUE} <= {*_names(table)}:
        return "csv"
    if len(tables) == 1 and _is_labelled(table):
        return "labelled"
    if table.width <= 2:
        if len(tables) == 2 and all(row[-1].isdigit() for row in table.sample):
            raise InputError(f"{table.path}: whole numbers may be scores or counts; pass --format list or histogram")
        return "list"
    could_be_poh = all(table.is_numeric(column) for column in range(2, table.width))
    if table.width in (4, 5) and not could_be_poh:
        return "bob"
    choices = ["bob"] * (table.width in (4, 5)) + ["poh"] * could_be_poh + ["list"]
    choices += ["labelled"] * bool(_label_columns(table))
    raise InputError(
        f"{table.path}: {table.width} fields a row do not tell which is which; pass --format {' or '.join(choices)}"
    )


def _label_columns(table: NumberTable) -> list[int]:
    """Those that say of each claim whether it is of one person. A header outranks a guess."""
    rows = [row for row in table.sample if len(row) >= table.width]
    found = [c for c in range(table.width) if table.width > 1 and all(row[c].lower() in IS_GENUINE for row in rows)]
    return [column for column in found if _is_headed(table, column)] or found


def _is_headed(table: NumberTable, label: int) -> bool:
    return label < len(table.header) and bool(_LABEL_HEADER.search(table.header[label]))


def _is_labelled(table: NumberTable) -> bool:
    if not (labels := _label_columns(table)) or _is_headed(table, labels[0]):
        return bool(labels)
    # In Bob's and Poh's formats, ids, models and scores may be 0 and 1 too. Pairs of files seldom name one twice.
    rows = [row for row in table.sample if len(row) >= table.width > 2]
    has_ids = any(row[0] == row[1] or (row[0] in row[1:-1] and not is_number(row[0])) for row in rows)
    has_ids |= table.width > 2 and {0, 1} <= {*labels}
    return not has_ids and any(table.is_numeric(column) for column in range(table.width) if column not in labels)


def _read_labelled(tables: list[NumberTable], column: int | None, source: str) -> Scores:
    table, labels = tables[0], [label for label in _label_columns(tables[0]) if label + 1 != column]
    if len(tables) > 1 or len(labels) != 1:
        raise InputError(f"{table.path}: expected one file, with one column of 1 and 0, or of target and nontarget")
    if column is None and _SCORE not in _names(table):
        numeric = [other + 1 for other in range(table.width) if other not in labels and table.is_numeric(other)]
        if not numeric:
            raise InputError(f"{table.path}: has no column of scores beside its labels")
        if len(numeric) > 1:
            raise InputError(
                f"{table.path}: the score could be in column {' or '.join(map(str, numeric))}; pass --column"
            )
        column = numeric[0]
    words = _Codes()
    values, columns = _read_columns(table, _score_column(table, "labelled", column), {labels[0]: words})
    if strange := [code for code, word in enumerate(words.names) if word.lower() not in IS_GENUINE]:
        raise table.fault(int((columns[labels[0]] == strange[0]).argmax()), f"{words.names[strange[0]]!r} is no label")
    return Scores(
        values, np.array([IS_GENUINE[word.lower()] for word in words.names])[columns[labels[0]]], source=source
    )


def _names(table: NumberTable) -> list[str]:
    names = (name.replace(" ", "_").replace("-", "_") for name in table.header)
    return [_ALSO_KNOWN_AS.get(name, name) for name in names]


def _named_column(table: NumberTable, name: str) -> int:
    if (times := _names(table).count(name)) != 1:
        raise InputError(f"{table.path}: the header needs one column named {name}, and has {times}")
    return _names(table).index(name)


def _score_column(table: NumberTable, layout: str, column: int | None) -> int:
    if column is not None:
        if not 1 <= column <= table.width:
            raise InputError(f"{table.path}: there is no column {column} among its {table.width}")
        return column - 1
    if _SCORE in _names(table):
        return _named_column(table, _SCORE)
    if layout == "csv":
        raise InputError(f"{table.path}: the header needs one column named {_SCORE}; or choose one with --column")
    if layout == "poh" and table.width > 3:
        raise InputError(f"{table.path}: columns 3 to {table.width} are experts; choose with --column, twice to fuse")
    return table.width - 1


def _id_columns(table: NumberTable, layout: str) -> dict[str, int]:
    if layout == "csv":
        optional = [name for name in (_PROBE, _ATTACK) if name in _names(table)]
        return {name: _named_column(table, name) for name in (_CLAIMED, _TRUE, *optional)}
    if layout == "poh" and table.width >= 3:
        return {_TRUE: 0, _CLAIMED: 1}
    if layout == "bob" and table.width in (4, 5):
        return {_CLAIMED: 0, _TRUE: table.width - 3, _PROBE: table.width - 2}
    raise table.fault(0, f"{table.width} fields do not fit the format {layout}")


def _read_columns(table: NumberTable, score: int, names: dict[int, _Codes]) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    if score in names:
        raise InputError(f"{table.path}: column {score + 1} holds ids or labels, not scores")
    columns = table.read([score], {column: codes.__getitem__ for column, codes in names.items()})
    finite = np.isfinite(columns[score])
    if not finite.all():
        row = int(finite.argmin())
        raise table.fault(row, f"the score is {'NaN' if np.isnan(columns[score][row]) else 'infinite'}")
    return columns[score], columns


def _read_claims(tables: list[NumberTable], layout: str, column: int | None, source: str) -> Scores:
    people, probes, attacks = _Codes(), _Codes(), _Codes()
    codes = {_CLAIMED: people, _TRUE: people, _PROBE: probes, _ATTACK: attacks}
    parts = []
    for table in tables:
        where = _id_columns(table, layout)
        values, columns = _read_columns(
            table, _score_column(table, layout, column), {where[n]: codes[n] for n in where}
        )
        claimed, true = columns[where[_CLAIMED]], columns[where[_TRUE]]
        probe = columns[where[_PROBE]] if _PROBE in where else np.full(len(values), probes[""], np.int32)
        kept = columns[where[_ATTACK]] == attacks[""] if _ATTACK in where else np.ones(len(values), bool)
        if "" in people and (nameless := kept & ((claimed == people[""]) | (true == people[""]))).any():
            raise table.fault(int(nameless.argmax()), "an id is missing")
        if len(tables) == 2 and (misplaced := kept & ((claimed == true) != (table is tables[0]))).any():
            kind = "client" if table is tables[0] else "impostor"
            cause = f"the ids do not fit a file of {kind} claims; pass --format list if these fields are not ids"
            raise table.fault(int(misplaced.argmax()), cause)
        parts.append([each[kept] for each in (values, claimed, true, probe)])
    values, claimed, true, probe = map(np.concatenate, zip(*parts, strict=True))
    if len(tables) == 1 and len(values) and (claimed == true).all():
        raise InputError(f"{source}: no impostor claims; if they are in another file, give it with --impostors")
    return Scores(values, claimed == true, Identities(people.names, claimed, true, probes.names, probe), source)


def _expand(table: NumberTable, counts: np.ndarray) -> np.ndarray:
    """Row k of a histogram counts the scores equal to k."""
    if (wrong := (counts < 0) | (counts % 1 != 0)).any():
        raise table.fault(int(wrong.argmax()), "a histogram's count must be a whole number, 0 or more")
    if counts.sum() > MOST_HISTOGRAM_SCORES:
        raise InputError(f"{table.path}: the histogram counts more than {MOST_HISTOGRAM_SCORES:,} scores")
    return np.repeat(np.arange(len(counts), dtype=np.float64), counts.astype(np.int64))
