"""Where the backbone's weights are: in a folder that the user names, or in the hub's cache. It needs no torch."""

import hashlib
import logging
import os
from functools import cache
from pathlib import Path

from dxm2vts.errors import InputError

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FILE = "model.safetensors"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
VARIABLE = "DXM2VTS_MODEL"


class NoModel(InputError):
    """The model is not on this machine, and the hub does not give it."""


def checkpoint() -> Path:
    """The weights' file, fetched if need be. A folder that the user names must hold it."""
    if not (named := os.environ.get(VARIABLE)):
        found = _fetched_once()
        if isinstance(found, str):
            raise NoModel(found)
        return found
    path = Path(named).expanduser()
    path = path / FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path}: no such file, though {VARIABLE} names it; `dxm2vts download FOLDER` fills a folder")
    return path


def available() -> bool:
    """Whether there is a model. Where there is none, that is said once."""
    try:
        checkpoint()
    except NoModel as error:
        _say_once(f"dxm2vts: keying as `plate`, by colour alone, because {error}")
        return False
    return True


def download(folder: Path | None = None, again: bool = False, patient: bool = True) -> Path:
    """Fetch the weights into the cache, or into `folder`. The hub's client locks the file, and shows a progress bar."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    try:
        if not patient:  # One try, where a download would knock noisily for half a minute.
            get_hf_file_metadata(hf_hub_url(REPOSITORY, FILE, revision=REVISION))
        return Path(hf_hub_download(REPOSITORY, FILE, revision=REVISION, local_dir=folder, force_download=again))
    except Exception as error:  # Its HTTP library's errors have no common base with its own.
        first: BaseException = error
        while first.__cause__ is not None:
            first = first.__cause__
        cause = str(first).strip().partition("\n")[0].partition(". ")[0] or type(first).__name__
        raise NoModel(
            f"{REPOSITORY} cannot be fetched ({cause}). Run `dxm2vts download FOLDER` where there is a network, "
            f"and set {VARIABLE}=FOLDER"
        ) from error


def verified(folder: Path | None = None) -> Path:
    """`download`, and once more if the file's checksum is wrong."""
    for again in (False, True):
        with (path := download(folder, again)).open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == SHA256:
                return path
    raise InputError(f"{path}: the hub gave a file with the wrong checksum")


@cache
def _fetched_once() -> Path | str:
    """The file or why there is none, so that a hub that is down costs one wait."""
    from huggingface_hub.constants import HF_HUB_CACHE

    # The cache's layout is documented, and importing the hub's client takes as long as keying a clip.
    cached = Path(HF_HUB_CACHE, f"models--{REPOSITORY.replace('/', '--')}", "snapshots", REVISION, FILE)
    try:
        return cached if cached.is_file() else download(patient=False)
    except NoModel as error:
        return str(error)


@cache
def _say_once(message: str) -> None:
    logging.getLogger("dxm2vts").warning(message)
