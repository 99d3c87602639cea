import copy
import json
from itertools import islice

import psutil
import pytest
import torch
from torch.utils.data import DataLoader

from dxm2vts.datasets import DamascenedClips
from dxm2vts.transforms import Damascene

pytestmark = [pytest.mark.filterwarnings("ignore:This DataLoader will create")]
RECIPE = {"gain": [0.5, 1.5], "scale": [1, 1.2], "horizontal_blur": [2, 5]}


def dataset(twins, studio, **options):
    options = {"frames": 2, "stride": 9, "size": 32, "recipe": RECIPE, "seed": 7, "audio": False, **options}
    return DamascenedClips(twins, studio / "backgrounds", masks=twins, **options)


def run(loader, epochs=2, batches=None):
    """Each sample's draw and pixels."""
    return [
        (json.dumps(record), video.numpy().tobytes())
        for _ in range(epochs)
        for batch in islice(loader, batches)
        for record, video in zip(batch["record"], batch["video"], strict=True)
    ]


@pytest.mark.parametrize(
    ("workers", "method", "persistent"),
    [(4, "fork", False), (4, "fork", True), (2, "spawn", True)],
)
def test_draws_differ_between_epochs_and_not_with_the_workers(twins, studio, workers, method, persistent):
    wanted = run(DataLoader(dataset(twins, studio), 4))  # The parent has now run the decoder, OpenCV and Numba.
    assert len({json.loads(record)["gain"] for record, _ in wanted}) == len(wanted) == 32
    options = {"multiprocessing_context": method, "persistent_workers": persistent, "timeout": 120}
    assert run(DataLoader(dataset(twins, studio), 4, num_workers=workers, **options)) == wanted


def test_an_epoch_that_is_cut_short_leaves_no_trace(twins, studio):
    wanted = run(DataLoader(dataset(twins, studio), 2))[16:]
    loader = DataLoader(dataset(twins, studio), 2, num_workers=2, multiprocessing_context="fork")
    run(loader, epochs=1, batches=2)
    assert run(loader, epochs=1) == wanted


def test_set_epoch_resumes_a_run_with_persistent_workers(twins, studio):
    whole, resumed = dataset(twins, studio), dataset(twins, studio)
    loader = DataLoader(whole, 4, num_workers=2, multiprocessing_context="fork", persistent_workers=True)
    epochs = [whole.set_epoch(epoch) or run(loader, epochs=1) for epoch in range(3)]
    resumed.set_epoch(2)
    assert run(DataLoader(resumed, 4), epochs=1) == epochs[2] != epochs[1]


def test_seeds_ranks_and_fixed_draws(twins, studio, monkeypatch):
    def gain(**options):
        return dataset(twins, studio, **options)[0]["record"]["gain"]

    with torch.random.fork_rng(devices=[]):
        from_torch = [torch.manual_seed(seed) and gain(seed=None) for seed in (1, 1, 2)]
    assert from_torch[0] == from_torch[1] != from_torch[2]
    first, fixed = gain(), dataset(twins, studio, vary=False)
    assert first == gain() != gain(seed=8)
    before = fixed[0]["record"]
    monkeypatch.setenv("RANK", "1")
    assert gain() != first
    assert fixed[0]["record"] == before == copy.deepcopy(fixed)[0]["record"]


def test_the_rank_comes_from_the_process_group(twins, studio, monkeypatch):
    made_first = dataset(twins, studio)
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_rank", lambda: 3)
    sent_to_a_worker = copy.deepcopy(made_first)
    wanted = made_first[0]["record"]
    monkeypatch.undo()
    assert sent_to_a_worker[0]["record"] == wanted != dataset(twins, studio)[0]["record"]


def test_damascene_on_the_collated_batch_equals_the_workers(twins, studio):
    wanted = next(iter(DataLoader(dataset(twins, studio), 4)))
    plain = DamascenedClips(twins, frames=2, stride=9, size=32, masks=twins)
    batch = next(iter(DataLoader(plain, 4, num_workers=1, multiprocessing_context="fork")))
    transform = Damascene(studio / "backgrounds", RECIPE)
    assert torch.equal(transform(batch, record=wanted["record"])["video"], wanted["video"])
    assert len({record["gain"] for record in transform(batch)["record"]}) == 4
    assert transform(plain[0])["video"].shape == (2, 3, 32, 32)


def test_two_workers_hold_steady_over_2000_samples(twins, studio):
    loader = DataLoader(
        dataset(twins, studio, frames=1),
        8,
        num_workers=2,
        sampler=list(range(16)) * 126,
        multiprocessing_context="fork",
    )
    others, usage = set(psutil.Process().children()), []
    for step, _ in enumerate(loader):
        if step in (40, 250):
            workers = set(psutil.Process().children()) - others
            usage.append(
                [sum(w.memory_info().rss for w in workers), sum(w.num_threads() + w.num_fds() for w in workers)]
            )
    assert usage[1][0] - usage[0][0] < 10 * 2**20
    assert usage[1][1] - usage[0][1] < 60  # Batches in flight hold a descriptor for each tensor.
