"""What the server refuses, what it writes, and what is left when it is killed."""

import json
import shutil
from dataclasses import replace
from urllib.request import ProxyHandler, Request, build_opener

import psutil
import pytest

from dxm2vts import Hints, InputError, media
from dxm2vts.build import run
from dxm2vts.build.review.catalogue import Catalogue
from dxm2vts.build.review.server import application
from dxm2vts.corpus import manifest
from tests.build.helpers import contents
from tests.build.reviewing import GOOD, HOLED, PALE, RUINED, SETTINGS, command_serving, rebuild, statuses

POINT = {"kind": "person", "x": 160, "y": 200, "frame": 1}


def client_of(folder, sources=None):
    """A function that sends one request about a clip."""
    catalogue = Catalogue(folder, sources)
    client, ids = application(catalogue, "secret").test_client(), {c.name: c.id for c in catalogue.clips.values()}

    def send(method, name, tail="", body=None, headers=None, **query):
        path = f"/clips/{ids[name]}{tail}" if name in ids else name
        return client.open(path, method=method, json=body, headers=headers, query_string={"token": "secret"} | query)

    return send


def test_only_its_own_page_is_answered(studio):
    send = client_of(studio.out)
    refused = [{"token": ""}, {"token": "sécret"}, {"headers": {"Host": "example.test"}}]
    refused += [{"headers": {"Origin": origin}} for origin in ("http://example.test", "http://localhost:81", "null")]
    for wrong in refused:
        assert send("GET", "/", **wrong).status_code == 403
        assert send("PUT", PALE, "/decision", {"decision": "exclude"}, **wrong).status_code == 403
    assert send("GET", PALE, "/strip", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert send("GET", "/", headers={"Host": "localhost:9000"}).status_code == 200  # through a tunnel
    for path in ("/manifest.jsonl", "/static/page.js", "/clips/build.json", "/clips/../build.json"):
        assert send("GET", path).status_code == 404
    assert send("PUT", PALE, "/decision", {"decision": "maybe"}).status_code == 400
    assert "changed its matte" in send("PUT", PALE, "/decision", {"decision": "accept", "matte": "0" * 16}).text
    for point in (POINT | {"x": 999}, POINT | {"frame": 99}, POINT | {"kind": "mask"}, 7):
        assert send("PUT", PALE, "/hints", {"points": [point]}).status_code == 422
    assert not {"decisions.txt", "hints"} & {path.name for path in studio.out.iterdir()}


def test_hints_beside_a_clip_are_kept_on_or_withdrawn_without_touching_them(reviewed):
    (reviewed.corpus / "bob/pale.hints.toml").write_text("colours = [[1, 2, 3]]\nperson = [[160, 110]]")
    (reviewed.corpus / "bob/pale.mp4.hints (1).toml").write_text("")
    before, send = contents(reviewed.corpus), client_of(reviewed.out)
    assert "pale.mp4.hints (1).toml" in send("GET", "/clips").json["notes"][0]
    send("PUT", PALE, "/hints", {"points": [*send("GET", PALE).json["points"], POINT]})
    saved = reviewed.out / "hints/bob__pale.mp4.hints.toml"
    assert Hints.load(saved) == Hints([(160, 110)], colours=[(1, 2, 3)], frames={1: Hints([(160, 200)])})
    send("DELETE", PALE, "/hints")
    assert Hints.load(saved) == Hints() and contents(reviewed.corpus) == before

    shutil.rmtree(saved.parent)
    saved.parent.symlink_to(reviewed.corpus)
    assert "leads out" in send("PUT", PALE, "/hints", {"points": [POINT]}).text
    assert contents(reviewed.corpus) == before


def test_a_folder_of_masks_gives_its_hints_as_a_download(reviewed):
    send = client_of(reviewed.out / "masks", reviewed.corpus)
    answer = send("PUT", f"{HOLED}.dxm", "/hints", {"points": [POINT]}).json["download"]
    assert (answer["file"], answer["text"].split()[0]) == ("holed.mp4.hints.toml", "[frames.1]")
    with pytest.raises(InputError, match="decisions belong to a build"):
        Catalogue(reviewed.out / "masks").named([PALE])


def test_outputs_of_another_size_and_with_no_mask_are_shown(reviewed):
    rows = manifest.read_rows(reviewed.out)
    manifest.write_rows(reviewed.out, [replace(row, mask=None, checksums={"source": "0" * 64}) for row in rows])
    media.write_video(reviewed.out / GOOD, media.read_video(reviewed.out / GOOD)[..., :96, :96])
    send = client_of(reviewed.out)
    facts = send("GET", GOOD).json
    assert {name: shape["width"] for name, shape in facts["layers"].items()} == {"source": 320, "variant 0": 96}
    assert not facts["canMend"] and not facts["notes"]
    assert (
        send("GET", GOOD, "/strip").status_code == send("GET", GOOD, "/blocks/0", layer="variant 0").status_code == 200
    )


def test_a_kill_loses_no_decision_and_does_not_harm_a_build(reviewed, studio):
    for name in (GOOD, HOLED):
        (reviewed.out / name).unlink()
    opener = build_opener(ProxyHandler({}))
    with command_serving(reviewed.out) as (process, address):
        assert {one.laddr.ip for one in psutil.Process(process.pid).net_connections()} == {"127.0.0.1"}
        ids = {clip.name: clip.id for clip in Catalogue(reviewed.out).clips.values()}

        class Meanwhile:
            """As the build's progress bar, it acts while the build holds its lock."""

            def __enter__(self):
                for name, decision in ((PALE, "accept"), (RUINED, "exclude")):
                    place, body = address.replace("/?", f"/clips/{ids[name]}/decision?"), {"decision": decision}
                    headers = {"Content-Type": "application/json"}
                    opener.open(Request(place, json.dumps(body).encode(), headers, method="PUT")).close()
                return lambda share: process.kill()

            def __exit__(self, *error):
                assert process.wait() != 0

        assert run.build(reviewed.order(**SETTINGS), device="cpu", workers=0, progress=lambda _: Meanwhile()).built == 2
    assert all((reviewed.out / name).read_bytes() == (studio.out / name).read_bytes() for name in (GOOD, HOLED))
    assert not rebuild(reviewed).problems
    assert statuses(reviewed) == {GOOD: "done", HOLED: "done", PALE: "done", RUINED: "excluded"}
