import pytest
import torch

from dxm2vts import demo
from dxm2vts.masks.backdrop import Backdrop
from dxm2vts.masks.fingerprint import fingerprint
from dxm2vts.masks.matte import Matte


@pytest.fixture(scope="session")
def footage():
    return demo.film(3, 21, (144, 180))


@pytest.fixture
def matte(footage):
    """Every field filled, with three scenes of which the last two begin in one block of frames."""
    count = len(footage.alpha)
    numbers = torch.arange(count)
    plates = torch.randint(256, (3, 3, 9, 12), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    scene = ((numbers >= 9).int() + (numbers >= 13)).int()
    gain = (1 + numbers[:, None] / torch.tensor([50, 70, -90])).half().float()
    backdrop = Backdrop(plates, scene, gain)
    return Matte(
        footage.alpha, (255 - 3 * numbers) / 255, (numbers % 2 * 3).byte(), backdrop, fingerprint(footage.frames)
    )
