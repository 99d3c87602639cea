import colorsys

import cv2
import pytest

from dxm2vts import Matte
from dxm2vts.demo import film, scene

PEOPLE, TAKES, SIZE = 12, 5, (128, 160)


def save(path, frame):
    cv2.imwrite(str(path), frame.flip(0).permute(1, 2, 0).numpy())


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Drawn `faces/`, each person before a colour of their own, with `eyes/`, `masks/` and `backgrounds/`."""
    root = tmp_path_factory.mktemp("corpus")
    for person in range(PEOPLE):
        colour = tuple(int(255 * c) for c in colorsys.hsv_to_rgb(0.3 + 0.4 * person / PEOPLE, 0.7, 0.7))
        for kind in ("faces", "eyes", "masks"):
            (root / kind / f"p{person}").mkdir(parents=True)
        for take in range(TAKES):
            still = film(person, 1, SIZE, take=take, backdrop=colour)
            save(root / f"faces/p{person}/{take}.ppm", still.frames[0])
            Matte(still.alpha).save(root / f"masks/p{person}/{take}.dxm")
            (root / f"eyes/p{person}/{take}.pos").write_text(" ".join(map(str, still.eyes.flatten().tolist())))
    (root / "backgrounds").mkdir()
    for seed in range(6):
        save(root / "backgrounds" / f"{seed}.png", scene(seed, 1, SIZE)[0])
    return root


@pytest.fixture(scope="session")
def masks(corpus):
    return corpus / "masks"
