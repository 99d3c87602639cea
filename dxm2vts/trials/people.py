"""Tables that say who is in each clip, and which groups people belong to."""

from pathlib import Path

from dxm2vts.corpus.labels import read_label_table
from dxm2vts.corpus.sources import Corpus
from dxm2vts.errors import InputError
from dxm2vts.files import PathLike

PERSON_COLUMNS = ("person", "speaker", "subject", "identity")


def people_of(corpus: Corpus, table: PathLike | None = None) -> tuple[list[str], str]:
    """Each clip's person, and how that is known: from a `table`, or by the first folder in which clips differ."""
    if table is not None:
        rows, _ = read_label_table(Path(table), corpus)
        if (column := next((name for name in PERSON_COLUMNS if name in rows[0]), None)) is None:
            raise InputError(f"{table}: expected a column called {' or '.join(PERSON_COLUMNS)}")
        if nameless := [source.name for source, row in zip(corpus.sources, rows, strict=True) if not row[column]]:
            raise InputError(f"{table}: names no {column} for {nameless[0]}")
        return [row[column] for row in rows], f"{Path(table).name} says who is in each clip"
    paths = [source.name.split("/") for source in corpus.sources]
    depth = next((place for place, parts in enumerate(zip(*paths, strict=False)) if len(set(parts)) > 1), 0)
    is_flat = all(len(parts) == depth + 1 for parts in paths)
    return [parts[depth] for parts in paths], f"each {'clip' if is_flat else 'folder'} is taken for one person"
