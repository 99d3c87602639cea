"""Draws in a DataLoader."""

import copy
import pickle

import pytest
import torch
from torch.utils.data import DataLoader
from torchvision.transforms import v2

from dxm2vts.masks.matte import Matte
from dxm2vts.transforms import Damascene, Gain

CLIP = torch.full((2, 3, 16, 16), 100, dtype=torch.uint8)
pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def gains(seed, workers=4, **options):
    """Of two epochs over 16 identical clips. As the collate function, the transform runs in the workers."""
    transform = Damascene(CLIP, {"gain": [0.5, 2], "horizontal_blur": 3}, seed=seed)
    samples = [{"video": CLIP, "matte": Matte(CLIP[:, 0].contiguous())}] * 16
    transform(samples[0])
    loader = DataLoader(samples, None, num_workers=workers, collate_fn=transform, timeout=60 * bool(workers), **options)
    return [sample["record"]["gain"] for _ in range(2) for sample in loader]


@pytest.mark.parametrize("options", [{"workers": 0}, {}, {"persistent_workers": True}])
def test_draws_differ_across_workers_and_epochs_and_repeat_with_the_seed(options):
    first = gains(3, **options)
    assert len(set(first)) == 32 and gains(3, **options) == first and not set(first) & set(gains(4, **options))


@pytest.mark.parametrize("persistent", [False, True])
def test_without_a_seed_draws_follow_torch(persistent):
    runs = []
    for _ in range(2):
        torch.manual_seed(0)
        runs.append(gains(None, persistent_workers=persistent))
    assert len(set(runs[0])) == 32 and runs[0] == runs[1]


def test_spawned_workers_draw_like_forked_ones():
    assert gains(3, 1, multiprocessing_context="spawn") == gains(3, 1, multiprocessing_context="fork")


@pytest.mark.parametrize("seed", [None, 3])
def test_ranks_with_one_seed_draw_differently(monkeypatch, seed):
    drawn = set()
    for rank in range(3):
        monkeypatch.setenv("RANK", str(rank))
        torch.manual_seed(0)
        drawn |= set(gains(seed, 0))
    assert len(drawn) == 96


def test_a_copy_carries_on_where_the_original_was():
    transform = Gain((0.5, 2), seed=1)
    transform(CLIP)
    copies = [copy.deepcopy(transform), pickle.loads(pickle.dumps(transform)), transform]
    assert len({one.draw(CLIP)["gain"] for one in copies}) == 1


def test_torchvision_can_choose_among_them():
    choice = v2.RandomChoice([Gain(2), Gain(0.5)])
    torch.manual_seed(0)
    assert {int(choice(CLIP).max()) for _ in range(20)} == {50, 200}
