"""The cache of mattes is made again or done without, and keeps to its budget."""

import pytest
import torch

from dxm2vts.datasets import DamascenedClips


def keyed(clips, cache, **options):
    return DamascenedClips(clips, None, 8, None, method="plate", cache=cache, audio=False, **options)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-40], lambda data: data[:-300] + bytes(100) + data[-200:]]
)
def test_a_damaged_cache_is_made_again(studio, tmp_path, damage):
    wanted = keyed(studio / "clips/s2", tmp_path)[0]["matte"].alpha
    for file in tmp_path.iterdir():
        file.write_bytes(damage(file.read_bytes()))
    assert torch.equal(keyed(studio / "clips/s2", tmp_path)[0]["matte"].alpha, wanted)


def test_a_cache_that_cannot_be_written_is_done_without(studio, tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(UserWarning, match="nothing is cached"):
        assert keyed(studio / "clips/s2", tmp_path / "file/cache")[0]["matte"].alpha.any()


def test_what_was_used_longest_ago_goes_first_and_the_users_files_stay(studio, tmp_path):
    (tmp_path / "notes.dxm").write_text("mine")
    keyed(studio / "clips/s1/lrwp9a.mp4", tmp_path)
    [oldest] = set(tmp_path.glob("*.dxm")) - {tmp_path / "notes.dxm"}
    keyed(studio / "clips/s1/bbaf2n.mp4", tmp_path)
    keyed(studio / "clips/s2", tmp_path, cache_budget=sum(file.stat().st_size for file in tmp_path.iterdir()))
    assert not oldest.exists() and len(list(tmp_path.glob("*.dxm"))) == 3 and (tmp_path / "notes.dxm").exists()


def test_a_resumed_dataset_does_not_repeat_its_draws(studio):
    first, second = (DamascenedClips(studio / "clips/s2", None, 8, 32, "noise:1", seed=0) for _ in range(2))
    seen = [first[0]["record"] for _ in range(3)]
    second.load_state_dict(first.state_dict())
    assert second[0]["record"] not in seen
