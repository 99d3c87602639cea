"""The manual's examples and the notebooks run as written, and the installed package is whole."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from shutil import copytree

import pytest

pytest.importorskip("av")

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name_of(path):
    return path.name


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    """The files that the examples name."""
    from dxm2vts.demo.files import write_scene, write_studio_clip

    folder, size = tmp_path_factory.mktemp("footage"), (144, 180)
    write_studio_clip(folder / "clip.mp4", 0, 40, size)
    write_scene(folder / "scene.mp4", 0, 40, size)
    for seed, name in enumerate(("street.mp4", "room.jpg")):
        write_scene(folder / "backgrounds" / name, seed, 20, size)
        for take in range(2):
            write_studio_clip(folder / f"clips/s{seed}/take{take}.mp4", seed, 32, size, take)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=name_of)
def test_examples_run(page, footage, tmp_path):
    script = copytree(footage, tmp_path / "work") / "examples.py"
    script.write_text("\n".join(EXAMPLE.findall(page.read_text("utf-8"))), "utf-8")
    done = subprocess.run([sys.executable, script], cwd=script.parent, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=name_of)
def test_notebooks_run_small_and_draw(path, tmp_path, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.setenv("DXM2VTS_NOTEBOOK_SMALL", "1")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    notebook = nbformat.read(path, as_version=4)
    nbclient.NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert any("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", []))


def test_the_wheel_ships_kernels_and_pages_inside_the_package(tmp_path):
    pytest.importorskip("hatchling")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = set(wheel.namelist())
    sources = [path for path in (ROOT / "dxm2vts").rglob("*.*") if "__pycache__" not in path.parts]
    assert shipped >= {path.relative_to(ROOT).as_posix() for path in sources}
    assert shipped >= {f"dxm2vts/kernels/{path.name}" for path in ROOT.glob("kernels/*.cu*")}
    assert not any(name.startswith("kernels/") for name in shipped)


def test_help_needs_no_torch():
    code = "import sys, dxm2vts.cli; sys.exit(bool({'torch', 'numba', 'numpy', 'av'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
