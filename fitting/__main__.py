"""Fit the person head, and then the coarse network and the refiner, on random takes made from cut-outs."""

import argparse
import multiprocessing
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from rich.progress import track
from safetensors.torch import load_file, save_file
from torch import nn

from dxm2vts import InputError, demo, read_video
from dxm2vts.media import find_media
from dxm2vts.models import loading
from dxm2vts.models.matting import CoarseNet, Refiner
from dxm2vts.models.person import PersonHead
from dxm2vts.ops.grid import Grid
from fitting import examples, training
from fitting.footage import people
from fitting.footage.takes import Stock

Maker = Callable[[np.random.Generator], training.Examples]


class Plan(NamedTuple):
    rounds: int
    takes: int  # in each round, like the steps
    steps: int

    def scaled(self, effort: float) -> "Plan":
        """Fewer rounds, and then a shorter one."""
        share = min(1, self.rounds * effort)
        return Plan(max(1, round(self.rounds * effort)), round(self.takes * share), max(1, round(self.steps * share)))


HEAD_PLAN, MATTING_PLAN = Plan(2, 7200, 9000), Plan(8, 6000, 9000)
DRAWN_PEOPLE = range(1000, 1060)  # seeds that no test or benchmark uses
# Rows and columns of cells, a cell's side in pixels, and the share of the takes.
SIZES = [
    (136, 168, 2, 0.24),
    (144, 176, 3, 0.2),
    (136, 168, 4, 0.15),
    (120, 208, 4, 0.13),
    (120, 208, 8, 0.05),
    (176, 128, 3, 0.05),
    (32, 40, 2, 0.05),
    (72, 88, 2, 0.07),
    (128, 160, 5, 0.06),
]
HEAD_SIZES = [(320, 400), (384, 480), (288, 512), (400, 400), (480, 360), (96, 120)]
_CPU = torch.device("cpu")
_maker: Maker  # inherited by forked workers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cutouts", nargs="+", type=Path, help="folders of RGBA pictures; each is drawn from equally")
    parser.add_argument("--scenes", type=Path, help="a folder of pictures with nobody in them")
    parser.add_argument("--leave-out", nargs="+", default=[], metavar="NAME", help="cut-outs to be scored on later")
    parser.add_argument("--effort", type=float, default=1, help="the share of the usual takes and steps")
    parser.add_argument("--resume", action="store_true", help="start from the weights in the output")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-o", "--output", type=Path, default=loading.WEIGHTS)
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    threads, output = torch.get_num_threads(), arguments.output
    torch.set_num_threads(1)  # Threads do not survive a fork.
    cv2.setNumThreads(1)
    stock, backbone = _stock(arguments), loading.backbone(_CPU)
    networks = {"person": PersonHead(), "coarse": CoarseNet(), "refiner": Refiner()}
    for name, network in networks.items():
        network.to(memory_format=torch.channels_last)
        if arguments.resume:
            network.load_state_dict(load_file(output / f"{name}.safetensors"))
    head, coarse, refiner = networks.values()
    rate = training.RATE / (2.5 if arguments.resume else 1)

    def fit(names: list[str], loss: training.Loss, makers: list[Maker], shares: list[float], plan: Plan) -> None:
        """Each round learns from its own takes and from the last round's, so that none is seen often."""
        rounds, takes, steps = plan.scaled(arguments.effort)
        trainer, buckets = training.Trainer([networks[name] for name in names], loss, rounds * steps, rate), []
        for turn in range(rounds):
            buckets = buckets[-len(makers) :]
            for index, (maker, share) in enumerate(zip(makers, shares, strict=True)):
                seed = [arguments.seed, len(makers), turn, index]
                buckets.append(_made(maker, max(1, round(takes * share)), seed, threads))
            torch.set_num_threads(threads)
            losses = [trainer.step(buckets) for _ in track(range(steps), "Learning", transient=True)]
            torch.set_num_threads(1)
            print(
                f"{' and '.join(names)}, round {turn + 1} of {rounds}:", torch.stack(losses[-1000:]).mean(0), flush=True
            )
            for name in names:
                _save(networks[name], output / f"{name}.safetensors")

    makers: list[Maker] = [partial(examples.for_head, stock=stock, size=size, backbone=backbone) for size in HEAD_SIZES]
    fit(["person"], partial(training.head_loss, head), makers, [1 / len(makers)] * len(makers), HEAD_PLAN)
    grids = [Grid(0, 0, rows * cell, columns * cell, cell) for rows, columns, cell, _ in SIZES]
    makers = [partial(examples.for_matting, stock=stock, grid=grid, backbone=backbone, head=head) for grid in grids]
    loss = partial(training.matting_loss, coarse, refiner)
    fit(["coarse", "refiner"], loss, makers, [share for *_, share in SIZES], MATTING_PLAN)


def _stock(arguments: argparse.Namespace) -> Stock:
    paths = {folder: people.cutout_files(folder) for folder in arguments.cutouts}
    if unknown := set(arguments.leave_out) - {path.stem for group in paths.values() for path in group}:
        raise InputError(f"--leave-out: no cut-out is called {', '.join(sorted(unknown))}")
    groups = {
        folder: [people.read_cutout(path) for path in group if path.stem not in arguments.leave_out]
        for folder, group in paths.items()
    }
    if empty := [folder for folder, group in groups.items() if not group]:
        raise InputError(f"{empty[0]}: all of its cut-outs are left out")
    drawn = [
        people.drawn_cutout(seed) for seed in DRAWN_PEOPLE[: max(2, round(4 * len(DRAWN_PEOPLE) * arguments.effort))]
    ]
    scenes = [read_video(path, stop=1) for path in find_media(arguments.scenes)] if arguments.scenes else []
    scenes += [demo.scene(seed) for seed in (0, 2)]  # streets, whose walkers are mere specks
    return Stock(
        [*(groups[folder] for folder in arguments.cutouts), drawn],
        [scene[0].numpy() / np.float32(255) for scene in scenes],
    )


def _made(maker: Maker, takes: int, seed: list[int], workers: int) -> training.Examples:
    """The examples of some takes, joined. Every take has a seed of its own."""
    global _maker
    _maker, joined = maker, {}
    with multiprocessing.get_context("fork").Pool(workers) as pool:
        made = pool.imap(_as_arrays, ([*seed, take] for take in range(takes)), 4)
        for take, arrays in enumerate(track(made, "Filming", takes, transient=True)):
            for name, values in arrays.items():
                if name not in joined:
                    joined[name] = np.empty((takes, *values.shape), values.dtype)
                joined[name][take] = values
    return {name: torch.from_numpy(values).flatten(0, 1) for name, values in joined.items()}


def _as_arrays(seed: list[int]) -> dict[str, np.ndarray]:
    return {name: values.numpy() for name, values in _maker(np.random.default_rng(seed)).items()}


def _save(network: nn.Module, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file({name: values.half().contiguous() for name, values in network.state_dict().items()}, path)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        raise SystemExit(error) from None
