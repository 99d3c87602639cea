import colorsys

import cv2
import pytest

from dxm2vts.demo import film
from dxm2vts.demo.files import write_scene

PEOPLE, TAKES, SIZE = 12, 5, (128, 160)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Drawn people in `faces/`, each before a backdrop of their own colour, their `eyes/`, and `backgrounds/`."""
    root = tmp_path_factory.mktemp("corpus")
    for person in range(PEOPLE):
        colour = tuple(int(255 * c) for c in colorsys.hsv_to_rgb(0.3 + 0.4 * person / PEOPLE, 0.7, 0.7))
        for kind in ("faces", "eyes"):
            (root / kind / f"p{person}").mkdir(parents=True)
        for take in range(TAKES):
            still = film(person, 1, SIZE, take=take, backdrop=colour)
            cv2.imwrite(str(root / f"faces/p{person}/{take}.ppm"), still.frames[0].flip(0).permute(1, 2, 0).numpy())
            (root / f"eyes/p{person}/{take}.pos").write_text(" ".join(map(str, still.eyes.flatten().tolist())))
    for seed in range(6):
        write_scene(root / "backgrounds" / f"{seed}.png", seed, size=SIZE)
    return root
