"""One static page about a build or a folder of masks, doubtful clips first."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jinja2
import torch

from dxm2vts.build.review.clips import STATUS_ORDER, clips_of_build, clips_of_masks
from dxm2vts.build.review.pictures import Album
from dxm2vts.corpus import manifest
from dxm2vts.errors import InputError
from dxm2vts.files import PathLike, atomic
from dxm2vts.reports.progress import Progress, unshown

PAGE = "review.html"
PICTURES = ".review"  # Hidden, so that nothing that looks for footage in the folder takes these for some.
_SIGNATURE = b'<meta name="generator" content="dxm2vts review">'


def review(
    folder: PathLike,
    sources: PathLike | None = None,
    *,
    output: PathLike | None = None,
    limit: int | None = None,
    progress: Progress = unshown,
) -> tuple[Path, dict[str, int]]:
    """Write the page into `folder`, or into the folder `output`. Returns its path and the clips of each status.

    `sources` is where the clips are, if not where the build found them or beside the masks. Only the first `limit`
    clips get pictures.
    """
    folder, page = Path(folder), Path(output or folder, PAGE)
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    if sources is not None and not Path(sources).exists():
        raise InputError(f"{sources}: no such file or folder")
    if page.parent.exists() and not page.parent.is_dir():
        raise InputError(f"{page.parent}: is a file; give the folder to write {PAGE} in")
    if page.exists() and not _is_ours(page):
        raise InputError(f"{page}: is not a review page, and would be overwritten; choose another folder with -o")
    find = clips_of_build if manifest.is_build(folder) else clips_of_masks
    clips = find(folder, None if sources is None else Path(sources))
    if not clips:
        raise InputError(f"{folder}: holds no build and no .dxm file")
    clips.sort(key=lambda clip: (STATUS_ORDER.index(clip.status), clip.confidence or 0, clip.name))

    cards, album = [clip.card() for clip in clips], Album(page.with_name(PICTURES))
    shown = clips[:limit]
    threads = ThreadPoolExecutor(torch.get_num_threads())
    try:
        with progress(len(shown)) as advance:
            for card, pictures in zip(cards, threads.map(album.pictures_of, shown), strict=False):
                card.update(pictures)
                advance(1)
    finally:
        threads.shutdown(cancel_futures=True)
    counts = {status: count for status in STATUS_ORDER if (count := sum(clip.status == status for clip in clips))}
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True)
    text = templates.get_template("page.html").render(
        title=folder.resolve().name, counts=counts, clips=cards, pictures=PICTURES
    )
    with atomic(page) as partial:
        partial.write_text(text, "utf-8", errors="replace")
    if find is clips_of_build and output is None:
        Path(folder, manifest.HINTS).mkdir(exist_ok=True)
    if limit is None:
        album.sweep()
    return page, counts


def _is_ours(page: Path) -> bool:
    with page.open("rb") as file:
        return _SIGNATURE in file.read(256)
