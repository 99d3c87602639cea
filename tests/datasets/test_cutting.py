import pytest
import torch

from dxm2vts.datasets import collate, cut_crops
from dxm2vts.masks.matte import Matte
from tests.support.traffic import count_traffic


@pytest.mark.parametrize(("size", "aspect"), [((10, 20), 1.0), ((20, 40), 1.0), ((40, 80), 1.0), ((10, 40), 2.0)])
def test_a_crop_equals_slicing_and_scaling(backend, size, aspect):
    video = torch.randint(0, 256, (2, 3, 50, 70), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    crop = torch.tensor([[[9.5, 24.5], [49.5, 24.5]], [[12.5, 20.5], [52.5, 20.5]]])
    sample = {"video": video, "matte": Matte(video[:, 0]), "crop": crop, "landmarks": crop, "aspect": aspect}
    batch = collate([sample, sample])
    batch["video"], batch["matte"] = batch["video"].to(backend), batch["matte"].to(backend)
    with count_traffic() as traffic:
        cut = cut_crops(batch, size)
    assert backend.type == "cpu" or not traffic.syncs
    parts = torch.stack([video[0, :, 15:35, 10:50], video[1, :, 11:31, 13:53]]).float()
    wanted = torch.nn.functional.interpolate(parts, size, mode="bilinear", antialias=True)
    assert (cut["video"].cpu() - wanted)[..., 1:-1, 1:-1].abs().max() < 0.6
    assert torch.equal(cut["matte"].alpha.cpu(), cut["video"].cpu()[:, :, 0])
    middle = (size[0] - 1) / 2
    torch.testing.assert_close(cut["landmarks"].cpu()[1, 1], torch.tensor([[-0.5, middle], [size[1] - 0.5, middle]]))
