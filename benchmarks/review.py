"""How long the review page keeps a person waiting, in Chromium. It prints JSON, and exits with 1 if it misses a limit.

python -m benchmarks.review [METHOD]
"""

import json
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from dxm2vts.build.run import build, order
from dxm2vts.corpus import manifest
from dxm2vts.demo.files import write_scene, write_studio_clip
from tests.build.reviewing import chromium, command_serving, find_chromium

CLIPS, CLICK_SECONDS, OPEN_SECONDS = 10_000, 0.5, 2
POINTS = [(0.5, 0.9), (0.1, 0.2), (0.45, 0.4), (0.9, 0.5), (0.55, 0.45), (0.3, 0.95), (0.5, 0.15)]


def main(method: str = "auto") -> None:
    with tempfile.TemporaryDirectory() as scratch, chromium(find_chromium()) as browser:
        folder, tab = Path(scratch), browser.new_page(viewport={"width": 1366, "height": 768})
        write_studio_clip(folder / "clips/a.mp4", 1, 6, (576, 720))
        write_scene(folder / "scenes/street.png", 0, 1, (144, 180))
        (row,) = build(order(folder / "clips", folder / "out", folder / "scenes", method=method), workers=0).rows
        figures = clicks(tab, folder / "out")
        names = (f"{number // 8:04}/{number}" for number in range(CLIPS))
        manifest.write_rows(folder / "out", (replace(row, source=f"{n}.mp4", name=n, output=f"{n}.mp4") for n in names))
        figures |= opening(tab, folder / "out")
    print(json.dumps({"method": row.method} | {name: round(value, 3) for name, value in figures.items()}, indent=2))
    sys.exit(figures["slowest_click_s"] > CLICK_SECONDS or figures["command_to_cards_s"] > OPEN_SECONDS)


def clicks(tab: Any, out: Path) -> dict[str, float]:
    """From the click to the new matte on the screen, on the first frame and then on another."""

    def drawn_after(act: Any, *arguments: Any) -> tuple[float, float]:
        tab.evaluate("() => show.drawing")
        began, used = time.perf_counter(), cpu_seconds(server.pid)
        act(*arguments)
        tab.evaluate("() => queue.then(() => show.drawing).then(() => new Promise(requestAnimationFrame))")
        return time.perf_counter() - began, cpu_seconds(server.pid) - used

    with command_serving(out) as (server, address):
        tab.goto(address)
        tab.click("article")
        tab.wait_for_selector("#result[data-frame]")
        entering, box, taken = drawn_after(tab.keyboard.press, "m"), tab.locator("#source").bounding_box(), []
        for number, (x, y) in enumerate(POINTS):
            if number == 3:
                stepping = drawn_after(tab.keyboard.press, "End")
            tab.keyboard.press("k")
            taken.append(drawn_after(tab.mouse.click, box["x"] + x * box["width"], box["y"] + y * box["height"]))
        assert tab.locator("#points span").count() == len(POINTS) and not tab.locator(".fault").count()
    walls, cpus = zip(*taken, strict=True)
    return {
        "first_preview_s": entering[0],
        "first_preview_server_cpu_s": entering[1],
        "another_frame_s": stepping[0],
        "another_frame_server_cpu_s": stepping[1],
        "median_click_s": statistics.median(walls),
        "slowest_click_s": max(walls),
        "slowest_click_server_cpu_s": max(cpus),
    }


def opening(tab: Any, out: Path) -> dict[str, float]:
    tab.route("**/strip?*", lambda route: None)  # The clock stops at the cards; their pictures follow.
    began = time.perf_counter()
    with command_serving(out) as (server, address):
        listening = time.perf_counter()
        tab.goto(address)
        tab.wait_for_selector("article")
        shown, used = time.perf_counter(), cpu_seconds(server.pid)
        assert tab.text_content("#range").endswith(f"of {CLIPS}")
        tab.keyboard.press("ArrowRight")
        pressed = time.perf_counter()
        tab.keyboard.press("x")
        tab.evaluate("() => queue")
        figures = {"page_s": shown - listening, "command_to_cards_s": shown - began, "opening_server_cpu_s": used}
        return figures | {"decision_s": time.perf_counter() - pressed}


def cpu_seconds(pid: int) -> float:
    return sum(psutil.Process(pid).cpu_times()[:2])


if __name__ == "__main__":
    main(*sys.argv[1:])
