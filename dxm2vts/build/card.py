"""The dataset card: a README that says what a build or a pack holds, and gives Hugging Face's loader its splits."""

import glob
import json
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from dxm2vts.build.names import SUFFIXES
from dxm2vts.build.scenery import KINDS
from dxm2vts.build.settings import Settings
from dxm2vts.corpus.cache import release
from dxm2vts.corpus.manifest import Row
from dxm2vts.errors import counted, grouped
from dxm2vts.files import atomic

CARD = "README.md"
_SIGNATURE = "<!-- Written by dxm2vts at every build. Take this line out to keep your own changes. -->"
_CREDIT = re.compile(
    r"(licen[cs]e|copying|copyright|credits?|attributions?|notice|authors|readme|sources)\b.*", re.IGNORECASE
)
_TEXT = ("", ".txt", ".md", ".rst", ".csv", ".json", ".license", ".licence")
_LONGEST_CREDIT, _MOST_REASONS = 100_000, 200


def write_card(folder: Path, rows: list[Row], settings: Settings, files: Mapping[str, Mapping[str, str]]) -> list[str]:
    """Returns a note if the user's own README is in the way."""
    path, used = folder / CARD, {(kind, (row.parameters or {}).get(kind, "")) for row in rows for kind in files}
    before = path.read_text("utf-8", "replace") if path.is_file() else None
    if before is not None and _SIGNATURE not in before:
        return [f"{path}: is yours, so no dataset card is written there"]
    drawn = {f"{KINDS[kind][0]}/{name}": files[kind][name] for kind, name in used if name in files[kind]}
    if (text := card(rows, settings, find_credits(drawn))) != before:
        with atomic(path) as partial:
            partial.write_text(text, "utf-8", "replace")
    return []


def find_credits(files: Mapping[str, str]) -> dict[str, Path]:
    """Name -> path of the licences and credits beside `files`, in the folders above them, or named after one."""
    folders, found = defaultdict[tuple[PurePosixPath, Path], set[str]](set), {}
    for name, path in files.items():
        folders[PurePosixPath(name).parent, Path(path).parent] |= {Path(path).name, Path(path).stem}
        for place in zip(PurePosixPath(name).parents[:-1], Path(path).parents, strict=False):
            folders[place] |= set()
    for (called, folder), owners in sorted(folders.items()):
        with suppress(OSError):
            for file in sorted(folder.iterdir()):
                is_credit = _CREDIT.fullmatch(file.name) or file.stem in owners
                if is_credit and (file.suffix.lower() in _TEXT or file.suffix[1:].isdigit()) and file.is_file():
                    found[str(called / file.name)] = file
    return found


def card(rows: list[Row], settings: Settings, credits: Mapping[str, Path], is_pack: bool = False) -> str:
    """The user's names and texts stand in code blocks, where Markdown leaves them as they are."""
    done = defaultdict(list)
    for row in (row for row in rows if row.status == "done"):
        done[row.split or "train"].append(row)
    table = ["| Split | Sources | Outputs | Frames | Backgrounds |", "|---|--:|--:|--:|--:|"]
    for split, own in sorted(done.items()):
        sources, backgrounds = ({getattr(row, key) for row in own} - {None} for key in ("source", "background"))
        frames = sum(row.frames or 0 for row in own)
        table.append(f"| `{split}` | {len(sources):,} | {len(own):,} | {frames:,} | {len(backgrounds):,} |")
    skipped = {
        row.source: f"{row.status}: {row.reason or 'no reason is recorded'}" for row in rows if row.status != "done"
    }
    reasons = grouped(skipped.items())
    reasons += grouped({f"{row.name}{tail}": why for row in rows for tail, why in row.left_out.items()}.items())
    statuses = Counter(reason.partition(":")[0] for reason in skipped.values())
    use = "dxm2vts build CORPUS --from PACK -o OUT" if is_pack else 'dxm2vts.datasets.BuiltClips("OUT")'
    parts = [
        _SIGNATURE,
        f"# A damascened dataset\n\nMade by dxm2vts {release() or ''}. `manifest.jsonl` has a row for each output, "
        "with all that was drawn. The people's pictures and voices stay under their corpus's licence.",
        _block(use),
        "\n".join(table),
        f"## Recipe and settings\n\n{_block(_settings(settings))}",
        "## Left out\n\n"
        + (", ".join(f"{counted(n, 'source')} {status}" for status, n in statuses.items()) or "No source")
        + ".",
        _block("\n".join(reasons[:_MOST_REASONS] + ["The manifest has the rest."] * (len(reasons) > _MOST_REASONS))),
        "## Credits\n\n"
        + ("These files lay beside those drawn from." if credits else "No credits or licences were found."),
    ]
    for name, path in credits.items():
        with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
            parts.append(_block(f"==> {name} <==\n{file.read(_LONGEST_CREDIT)}"))
    return ("" if is_pack else _header(done)) + "\n\n".join(filter(None, parts)) + "\n"


def _header(done: Mapping[str, list[Row]]) -> str:
    """Each file is listed, since no pattern tells the splits apart. A JSON string is also one of YAML's."""
    lines = ["---", "configs:", "- config_name: default", "  data_files:"]
    for split, rows in sorted(done.items()):
        files = (glob.escape(str(row.output)) + "/*.png" * str(row.output).endswith(SUFFIXES["frames"]) for row in rows)
        lines += [f"  - split: {json.dumps(split.replace('-', '_'))}", "    path:"]
        lines += [f"    - {json.dumps(file, ensure_ascii=False)}" for file in dict.fromkeys(files)]
    return "\n".join([*lines, "---", "", ""]) if done else ""


def _settings(settings: Settings) -> str:
    table = settings.to_table()
    recipe = {f"recipe.{key}": value for key, value in table.pop("recipe").items()}
    return "\n".join(f"{key} = {json.dumps(value)}" for key, value in (recipe | table).items() if value is not None)


def _block(text: str) -> str:
    return textwrap.indent("\n".join(text.splitlines()).strip(), "    ")
