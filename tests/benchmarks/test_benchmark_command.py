"""The benchmark command runs and reports. No test depends on how long anything takes."""

import json
import sys
from importlib import import_module

from benchmarks import report
from benchmarks.__main__ import SUBJECTS, main
from benchmarks.results import Peer, Result
from benchmarks.timing import Timing


def test_a_subject_is_reported_with_its_peers_and_those_left_out(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "pycocotools", None)
    data, page = tmp_path / "results.json", tmp_path / "results.md"
    main(["--quick", "--only", "masks", "--device", "cpu", "--json", str(data), "--markdown", str(page)])
    found = json.loads(data.read_text())
    peers = {cell["row"]: [peer["name"] for peer in cell["peers"]] for cell in found["results"]["masks"]}
    assert peers == {"Write soft": ["FFV1 write"], "Read soft": ["FFV1 read"], "Write hard": [], "Read hard": []}
    assert found["left_out"] == ["pycocotools"]
    printed = capsys.readouterr().out
    assert printed == page.read_text("utf-8")
    assert "| FFV1 read |" in printed and "not installed: pycocotools" in printed


def test_every_subject_loads():
    assert all(callable(import_module(f"benchmarks.subjects.{name}").run) for name in SUBJECTS)


def test_the_closing_list_holds_the_misses_and_nothing_else():
    one, two, thirteen = (Timing.of([seconds]) for seconds in (1, 2, 13))
    results = [
        Result("won", "a", one, [Peer("slow", two), Peer("codecs", one, 0.8, floor=True)], limit=1.5),
        Result("lost", "b", two, [Peer("slow", thirteen), Peer("fast", one)]),
        Result("short", "c", one, [Peer("slow", two, target=4)]),
        Result("grows", "d", thirteen, tenth=one),
    ]
    assert report.closing({"x": results}, []).splitlines()[2:] == [
        "- x, lost. b: 0.50x the speed of fast.",
        "- x, short. c: 2.00x the speed of slow (target 4x).",
        "- x, grows. d: 13.0x the time (target 12x).",
    ]
