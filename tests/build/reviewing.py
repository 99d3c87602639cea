"""A small build with one fault of each kind, a server for it, and a browser."""

import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from typer.testing import CliRunner

from dxm2vts import media, segment
from dxm2vts.cli import app
from dxm2vts.demo.files import write_scene
from tests.build.helpers import Lab
from tests.segmentation.sets import BLUE, HEIGHT, WIDTH, filmed, lit, oval, over, sitter

MARKUP = """<img src=x onerror="window.ran=1"> & '{{7}}' é名"""
GOOD, HOLED, PALE, RUINED = f"ann/z{MARKUP}.mp4", "ann/holed.mp4", "bob/pale.mp4", "bob/ruined.mp4"
HOLE, HOLE_FRAMES, FACE, MOUTH = (100, 215), (9, 10), (160, 90), (160, 135)
SETTINGS = {"method": "plate", "preset": "ultrafast"}


def holed(count=12):
    """In `HOLE_FRAMES`, the shirt shows a patch of the backdrop's colour."""
    picture = sitter(lit(BLUE))[0]
    patched = over(picture, oval(*HOLE, 16, 16), lit(BLUE))
    return filmed([patched if number in HOLE_FRAMES else picture for number in range(count)])


def rebuild(lab, **settings):
    return lab.build(**SETTINGS | settings)


def statuses(lab):
    return {row["source"]: row["status"] for row in lab.rows()}


def decide(lab, *options):
    return CliRunner().invoke(app, ["review", str(lab.out), *options])


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    """Tests must not change it. Before a white wall, `plate` doubts even a good matte."""
    lab = Lab(tmp_path_factory.mktemp("studio"))
    media.write_video(lab.corpus / GOOD, filmed([over(sitter(lit(BLUE))[0], oval(*MOUTH, 16, 10), (120, 40, 40))] * 2))
    media.write_video(lab.corpus / HOLED, holed())
    media.write_video(lab.corpus / PALE, filmed([sitter(lit((225, 225, 225), 0.9))[0]] * 2))
    media.write_video(lab.corpus / RUINED, filmed([np.full((HEIGHT, WIDTH, 3), BLUE, np.float32)] * 2))
    (lab.corpus / HOLED).with_suffix(".txt").write_text("bin blue at f two now\n")
    write_scene(lab.scenes / "street.png", 0, 1, (72, 96))
    # A trusted matte with holes, which is the kind that only watching finds.
    matte = segment(media.read_video(lab.corpus / HOLED), "plate")
    assert matte.alpha[HOLE_FRAMES[0], HOLE[1], HOLE[0]] < 128
    rebuild(lab)
    assert statuses(lab) == {GOOD: "done", HOLED: "done", PALE: "doubtful", RUINED: "doubtful"}
    return lab


@pytest.fixture
def reviewed(studio, tmp_path):
    lab = Lab(shutil.copytree(studio.folder, tmp_path / "lab"))
    rebuild(lab)  # It notes where the sources lie now.
    return lab


@contextmanager
def served(folder, sources=None):
    """In this process, which has torch already. Yields the address."""
    from werkzeug.serving import make_server

    from dxm2vts.build.review.catalogue import Catalogue
    from dxm2vts.build.review.server import application

    server = make_server("127.0.0.1", 0, application(Catalogue(folder, sources), "secret"), threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}/?token=secret"
    finally:
        server.shutdown()
        server.server_close()


@contextmanager
def command_serving(folder):
    """The command itself. Yields its process and the address that it prints."""
    program = [sys.executable, "-m", "dxm2vts", "review", str(folder), "--serve"]
    with subprocess.Popen(program, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


@contextmanager
def chromium(program):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=program, args=quiet)


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture(scope="module")
def browser():
    pytest.importorskip("playwright.sync_api")
    with chromium(find_chromium() or pytest.skip("needs Chromium")) as launched:
        yield launched


@pytest.fixture
def tab(browser):
    page = browser.new_context(viewport={"width": 1366, "height": 768}, reduced_motion="reduce").new_page()
    faults, own = [], ("file:", "blob:", "data:", "http://127.0.0.1:")
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    page.on("requestfailed", lambda request: "NOT_FOUND" in request.failure and faults.append(request.url))
    yield page
    page.context.close()
    assert not faults
