"""The demo: drawn footage through the same pipeline as real footage."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from dxm2vts import media, synthesis
from dxm2vts.backend.device import choose_device
from dxm2vts.compose import Output, compose
from dxm2vts.demo.files import write_scene, write_studio_clip
from dxm2vts.errors import InputError
from dxm2vts.files import atomic
from dxm2vts.masks.matte import Matte
from dxm2vts.reports.sheet import contact_sheet

FRAMES = 75
SIZE = (576, 720)
STEPS = 3 * FRAMES
_SHOWN = (2, 13, 27, 42, 56, 73)
_FIRST_PERSON = 22


def show(
    output: Path, recipe: str, seed: int, device: str, advance: Callable[[float], None]
) -> tuple[dict[str, Path], str]:
    """Write the demo into the folder `output`, or as the video `output` and its sheet. Returns them and a summary."""
    values, chosen = synthesis.Recipe.load(recipe), choose_device(device)
    if output.suffix.lower() in media.VIDEO_SUFFIXES:
        files = {"result": output, "contact sheet": output.with_name(f"{output.stem}-sheet.png")}
    elif output.is_file():
        raise InputError(f"{output}: expected a folder, or the name of a video")
    else:
        names = {"source": "-studio.mp4", "background": "-scene.mp4", "mask": "-studio.dxm", "result": ".mp4"}
        files = {what: output / f"demo{end}" for what, end in (names | {"contact sheet": "-sheet.png"}).items()}
    rows: dict[str, list[Tensor]] = {"studio": [], "matte": [], "result": []}
    errors = []

    def watch(first: int, frames: Tensor, matte: Matte, results: list[Tensor]) -> None:
        errors.append((matte.alpha.cpu().short() - truth[first : first + len(matte)]).abs().sum())
        picked = [number - first for number in _SHOWN if 0 <= number - first < len(matte)]
        for row, pictures in zip(rows.values(), (frames, matte.alpha, results[0]), strict=True):
            row.append(pictures[picked].cpu())

    with tempfile.TemporaryDirectory() as folder:
        made = {"source": Path(folder, "studio.mp4"), "background": Path(folder, "scene.mp4")}
        made["mask"] = Path(folder, "studio.dxm")
        truth = write_studio_clip(made["source"], _FIRST_PERSON + seed, FRAMES, SIZE).alpha
        advance(FRAMES)
        write_scene(made["background"], seed, FRAMES, SIZE)
        advance(FRAMES)
        pool = synthesis.BackgroundPool(made["background"])
        record = synthesis.draw(values, seed, "demo", SIZE, backgrounds=pool)
        outputs = [Output(files["result"], record, pool, recipe=values)]
        # Colour is enough here, and the demo should need no download.
        outcome = compose(
            made["source"],
            outputs,
            save_mask=made["mask"],
            method="plate",
            device=chosen,
            progress=advance,
            watch=watch,
        )
        for what in made.keys() & files.keys():
            with atomic(files[what]) as partial:
                shutil.copyfile(made[what], partial)
    sheet = contact_sheet({label: torch.cat(row) for label, row in rows.items()}, height=240)
    media.write_image(files["contact sheet"], sheet)
    error = float(sum(errors)) / 255 / truth.numel()
    return files, f"Keyed on {chosen}: confidence {outcome.confidence:.2f}, mean error of alpha {error:.2%}."
