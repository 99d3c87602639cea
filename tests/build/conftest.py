import shutil

import pytest

from dxm2vts.demo.files import write_scene, write_studio_clip
from tests.build.helpers import CLIPS, FRAMES, SIZE, Lab
from tests.build.reviewing import browser, reviewed, studio, tab  # noqa: F401 (fixtures)


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    for person, name in enumerate(CLIPS):
        write_studio_clip(folder / "corpus" / name, person, FRAMES, SIZE)
    (folder / "corpus/ann/one.txt").write_text("bin blue at f two now\n")
    for seed, name in enumerate(["street.mp4", "indoors/hall.png", "park.jpg"]):
        write_scene(folder / "scenes" / name, seed, 12, (72, 128))
    return folder


@pytest.fixture
def lab(originals, tmp_path):
    """A corpus and backgrounds of this test's own."""
    return Lab(shutil.copytree(originals, tmp_path / "lab"))


@pytest.fixture(scope="session")
def reference(originals, tmp_path_factory):
    """Two variants with `handheld`, built undisturbed. Tests must not change it."""
    lab = Lab(shutil.copytree(originals, tmp_path_factory.mktemp("reference") / "lab"))
    assert not lab.build(recipe="handheld", variants=2).problems
    return lab
