"""Fit the face head on random views of labelled faces and of drawn people."""

import argparse
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from rich.progress import track
from safetensors.torch import save_file
from torch import Tensor

from dxm2vts import demo, read_video
from dxm2vts.media import find_media
from dxm2vts.models import loading
from dxm2vts.models.landmarks import LAYERS, FaceHead, patch_centres
from fitting.faces import portraits, views

DRAWN_PEOPLE = range(1000, 1040)  # seeds that no test or benchmark uses
SHARES = {"colour": 0.32, "grey": 0.42, "drawn": 0.13, "none": 0.13}
BATCH, RATE, DROPOUT = 16, 2e-3, 0.25
Examples = tuple[list[str], Tensor, Tensor]  # whose face, features, points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="JSON: five points by file and frame; files are named from beside it")
    parser.add_argument("patterns", nargs="+", help="the files to fit on")
    parser.add_argument("--scenes", type=Path, required=True, help="a folder of media whose first frames show nobody")
    parser.add_argument("--leave-out", nargs="+", default=[], metavar="PATTERN", help="files to be scored on later")
    parser.add_argument("--views", type=int, default=5600)
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--cache", type=Path, help="a file that keeps the views' features for the next run")
    parser.add_argument("-o", "--output", type=Path, default=loading.WEIGHTS)
    arguments = parser.parse_args()
    if arguments.cache and arguments.cache.exists():
        names, features, points = torch.load(arguments.cache, mmap=True)
    else:
        names, features, points = examples = _examples(arguments)
        if arguments.cache:
            torch.save(examples, arguments.cache)
    kept = torch.tensor([index for index, name in enumerate(names) if not portraits.matches(name, arguments.leave_out)])
    torch.manual_seed(0)
    head = FaceHead().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(head.parameters(), RATE, weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, arguments.steps, pct_start=0.05)
    for _ in track(range(arguments.steps), "Learning", transient=True):
        some = kept[torch.randint(len(kept), (BATCH,))]
        optimiser.zero_grad()
        dropped = F.dropout(torch.ones(BATCH, 1, 1, features.shape[3]), DROPOUT)  # There are few people to learn from.
        _loss(head, features[some].float().mul_(dropped), points[some]).backward()
        torch.nn.utils.clip_grad_norm_(head.parameters(), 1)
        optimiser.step()
        schedule.step()
    arguments.output.mkdir(parents=True, exist_ok=True)
    weights = {name: values.half().contiguous() for name, values in head.state_dict().items()}
    save_file(weights, arguments.output / "face.safetensors")


def _examples(arguments: argparse.Namespace) -> Examples:
    rng, backbone = np.random.default_rng(0), loading.backbone(torch.device("cpu"))
    groups: dict[str, list[portraits.Portrait]] = {kind: [] for kind in SHARES}
    for portrait in portraits.labelled(arguments.labels, arguments.patterns):
        groups["colour" if np.ptp(portrait.planes, axis=0).any() else "grey"].append(portrait)
    groups["drawn"] = [portrait for seed in DRAWN_PEOPLE[: arguments.views // 8] for portrait in portraits.drawn(seed)]
    groups["none"] = groups["colour"] + groups["drawn"][::8]
    scenes = [read_video(path, stop=1)[0].numpy() for path in find_media(arguments.scenes)]
    scenes += [demo.scene(seed)[0].numpy() for seed in (0, 2)]
    shares = np.array([share * bool(groups[kind]) for kind, share in SHARES.items()])
    names, features, points = [], [], []
    for _ in track(range(0, arguments.views, 8), "Looking", transient=True):
        pictures = []
        for kind in rng.choice(list(SHARES), 8, p=shares / shares.sum()):
            portrait = groups[kind][rng.integers(len(groups[kind]))]
            picture, marks = (views.without_face if kind == "none" else views.with_face)(rng, portrait, scenes)
            names.append(portrait.name)
            pictures.append(picture)
            points.append(marks)
        features.append(backbone(torch.from_numpy(np.stack(pictures)).float(), LAYERS).half())
    return names, torch.cat(features), torch.view_as_real(torch.from_numpy(np.stack(points))).float()


def _loss(head: FaceHead, features: Tensor, truth: Tensor) -> Tensor:
    """In patches. The patches near a point must each find it, and they alone should count."""
    points, presence, votes, weights = head(features)
    side, face = features.shape[1], truth[:, 0, 0].isfinite()
    seen, truth = (truth.abs() < 0.55).all(2), truth.nan_to_num()
    near = (-(side * (patch_centres(features) - truth[..., None])).square().sum(2)).softmax(2)
    each = (near * ((votes - truth[..., None]).square().sum(2) + 1e-8).sqrt()).sum(2)
    misses = side * ((points - truth).norm(dim=2) + 0.5 * each) - 0.3 * (near * weights.log_softmax(2)).sum(2)
    return (misses * seen).mean() + 0.3 * F.binary_cross_entropy_with_logits(presence, face.float())


if __name__ == "__main__":
    main()
