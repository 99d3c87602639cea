"""Getting the model: from a stand-in for the hub, from a folder, or not at all."""

import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from safetensors.torch import save_file

import dxm2vts
from dxm2vts.demo import studio_clip
from dxm2vts.models import checkpoint, loading

pytest.importorskip("typer")
KEY = "import dxm2vts; from dxm2vts import demo; print(dxm2vts.segment(demo.studio_clip(0, 1, (64, 80))[0]).method)"


@pytest.fixture
def hub(model, tmp_path):
    """The environment of a new machine whose hub is a server of ours, and the downloads that it has served."""
    weights, downloads = model.read_bytes(), []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200 if self.path.endswith(f"{checkpoint.REVISION}/{checkpoint.FILE}") else 404)
            headers = {"X-Repo-Commit": checkpoint.REVISION, "ETag": checkpoint.SHA256, "Content-Length": len(weights)}
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            if not self.path.endswith(checkpoint.FILE):
                return self.send_error(404)
            downloads.append(self.path)
            self.do_HEAD()
            self.wfile.write(weights)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        kept = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "DXM2VTS_"))}
        yield (
            kept | {"HF_HOME": str(tmp_path / "hf"), "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"},
            downloads,
        )
        server.shutdown()


def python(variables, *arguments):
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=variables, stdout=pipe, stderr=pipe, text=True)


def test_processes_that_start_together_fetch_it_once(hub):
    variables, downloads = hub
    started = [python(variables, "-c", KEY) for _ in range(2)]
    assert [process.communicate()[0] for process in started] == ["auto\n"] * 2
    assert len(downloads) == 1


def test_download_fills_a_folder_and_mends_it_for_a_machine_with_no_network(hub, tmp_path):
    variables, downloads = hub
    command, file = ("-m", "dxm2vts", "download", tmp_path / "model"), tmp_path / "model" / checkpoint.FILE
    assert f"{checkpoint.VARIABLE}={tmp_path / 'model'}" in python(variables, *command).communicate()[0]
    file.write_bytes(file.read_bytes()[:1000])
    assert python(variables, *command).communicate()[0]
    offline = variables | {"HF_HUB_OFFLINE": "1", checkpoint.VARIABLE: str(file.parent)}
    assert python(offline, "-c", KEY).communicate() == ("auto\n", "")
    assert len(downloads) == 2


def test_download_says_why_it_cannot(hub):
    process = python(hub[0] | {"HF_HUB_OFFLINE": "1"}, "-m", "dxm2vts", "download")
    message = process.communicate()[1]
    assert process.returncode == 1
    assert "cannot be fetched" in message and "Traceback" not in message


def test_a_hub_that_refuses_costs_one_line(hub):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        variables = hub[0] | {"HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        method, message = python(variables, "-c", KEY).communicate()
    assert method == "plate\n"
    assert message.count("\n") == 1 and "cannot be fetched" in message


def test_without_a_model_auto_says_so_once_and_is_plate(no_model, caplog):
    clip = studio_clip(0, 2, (64, 80))[0]
    assert dxm2vts.segment(clip) == dxm2vts.segment(clip) == dxm2vts.segment(clip, "plate")
    assert dxm2vts.segment(clip).method == "plate"
    assert [record.message for record in caplog.records] == [
        "dxm2vts: keying as `plate`, by colour alone, because the hub is off"
    ]


@pytest.mark.parametrize(("content", "words"), [(None, "no such file"), (b"junk", "damaged"), ({}, "is not facebook")])
def test_a_named_folder_that_will_not_do_is_an_error(tmp_path, monkeypatch, content, words):
    if isinstance(content, dict):
        save_file({"weight": torch.ones(3)}, tmp_path / checkpoint.FILE)
    elif content:
        (tmp_path / checkpoint.FILE).write_bytes(content)
    monkeypatch.setenv(checkpoint.VARIABLE, str(tmp_path))
    monkeypatch.setattr(loading, "backbone", loading.backbone.__wrapped__.__wrapped__)
    with pytest.raises(dxm2vts.InputError, match=f"{tmp_path}.*{words}"):
        dxm2vts.segment(studio_clip(0, 1, (64, 80))[0])


def test_keying_leaves_the_users_random_draws_alone():
    state = torch.get_rng_state()
    loading.matting.__wrapped__.__wrapped__(torch.device("cpu"))
    assert torch.equal(torch.get_rng_state(), state)
