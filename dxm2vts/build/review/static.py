"""One page to read from the disk, doubtful clips first."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

from dxm2vts.build.review.catalogue import Catalogue
from dxm2vts.build.review.clips import STATUS_ORDER
from dxm2vts.build.review.page import PICTURES, render
from dxm2vts.build.review.pictures import Album
from dxm2vts.errors import InputError, warn
from dxm2vts.files import PathLike, atomic
from dxm2vts.reports.progress import Progress, unshown

PAGE = "review.html"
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
    page = Path(output or folder, PAGE)
    if output is not None and page.parent.exists() and not page.parent.is_dir():
        raise InputError(f"{page.parent}: is a file; give the folder to write {PAGE} in")
    if page.exists() and not _is_ours(page):
        raise InputError(f"{page}: is not a review page, and would be overwritten; choose another folder with -o")
    catalogue, album = Catalogue(folder, sources), Album(page.with_name(PICTURES))
    for clip in catalogue.clips.values():
        clip.open_mask()
    listing = catalogue.listing()
    for note in listing["notes"]:
        warn(note)
    cards = listing["clips"]
    shown = [catalogue.clips[card["id"]] for card in cards[:limit]]
    threads = ThreadPoolExecutor(torch.get_num_threads())
    try:
        with progress(len(shown)) as advance:
            for card, pictures in zip(cards, threads.map(album.pictures_of, shown), strict=False):
                card.update(pictures)
                advance(1)
    finally:
        threads.shutdown(cancel_futures=True)
    with atomic(page) as partial:
        partial.write_bytes(render("static.html", catalogue, listing, pictures=PICTURES))
    if limit is None:
        album.sweep()
    counts = {status: sum(card["status"] == status for card in cards) for status in STATUS_ORDER}
    return page, {status: count for status, count in counts.items() if count}


def _is_ours(page: Path) -> bool:
    with page.open("rb") as file:
        return _SIGNATURE in file.read(256)
