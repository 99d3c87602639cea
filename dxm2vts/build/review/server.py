"""The review server. It keeps nothing that matters in memory, and takes no lock that a build needs."""

import json
import logging
import secrets
import socket
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import waitress
from flask import Flask, Response, abort, g, jsonify, request
from werkzeug.exceptions import HTTPException

from dxm2vts.build.review.catalogue import Catalogue
from dxm2vts.build.review.clips import Clip
from dxm2vts.build.review.guard import guard
from dxm2vts.build.review.page import PICTURES, render
from dxm2vts.corpus.decisions import ACCEPT, EXCLUDE
from dxm2vts.corpus.stamps import digest
from dxm2vts.errors import InputError, described

if TYPE_CHECKING:
    from dxm2vts.build.review.screening import Screening

_MAX_BODY = 1 << 20
_OPEN_CLIPS = 3


def serve(catalogue: Catalogue, port: int, announce: Callable[[str, int], object]) -> None:
    """Until interrupted. `announce` is told the address and the port, which is any free one for 0."""
    token = secrets.token_urlsafe(24)
    try:
        listening = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"--port {port}: {str(error.strerror).partition(' (')[0]}") from error
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    app = application(catalogue, token)
    server = waitress.create_server(app, sockets=[listening], threads=8, max_request_body_size=_MAX_BODY)
    port = listening.getsockname()[1]
    announce(f"http://127.0.0.1:{port}/?token={token}", port)
    server.run()


def application(catalogue: Catalogue, token: str) -> Flask:
    app, opening = Flask(__name__, static_folder=None), threading.Lock()
    app.json.sort_keys = False  # type: ignore[attr-defined]
    guard(app, token)

    def clip_of(key: str) -> Clip:
        return catalogue.clips.get(key) or abort(404, "The build no longer has this clip.")

    @lru_cache(_OPEN_CLIPS)
    def opened(key: str, version: str) -> "Screening":
        from dxm2vts.build.review.screening import Screening  # With torch, which the list does not wait for.

        return Screening(catalogue, clip_of(key))

    def screening(key: str) -> "Screening":
        clip = clip_of(key)
        with opening:
            return opened(key, digest([clip.version, [row.checksums for row in clip.rows], catalogue.method]))

    @app.get("/")
    def page() -> Response:
        values = {"nonce": g.nonce, "is_build": catalogue.is_build, "place": digest(str(catalogue.folder.resolve()))}
        return Response(render("served.html", catalogue, catalogue.listing(), **values), mimetype="text/html")

    @app.get("/clips")
    def clips() -> Response:
        return jsonify(None if request.args.get("since") == catalogue.version else catalogue.listing())

    @app.get("/clips/<key>")
    def describe(key: str) -> Response:
        return jsonify(screening(key).describe(_draft()))

    @app.get("/clips/<key>/strip")
    def strip(key: str) -> Response:
        with opening:
            from dxm2vts.build.review.pictures import Album
        return Response(Album(catalogue.own(PICTURES)).strip_of(clip_of(key)), mimetype="image/jpeg")

    @app.get("/clips/<key>/blocks/<int:index>")
    def block(key: str, index: int) -> Response:
        data = screening(key).block(request.args["layer"], index, request.args.get("ground", ""), _draft())
        return Response(data, mimetype="application/octet-stream")

    @app.get("/clips/<key>/previews/<int:number>")
    def preview(key: str, number: int) -> Response:
        layer, ground = request.args["layer"], request.args.get("ground", "")
        data, verdict = screening(key).preview(layer, number, ground, _draft() or [])
        return Response(data, mimetype="image/jpeg", headers={"X-Verdict": json.dumps(verdict)})

    @app.put("/clips/<key>/decision")
    def decide(key: str) -> Response:
        if (verb := _body().get("decision", "")) not in (ACCEPT, EXCLUDE, None):
            abort(400, "A decision is accept, exclude or null.")
        catalogue.decide({clip_of(key).id: verb}, _body().get("matte"))
        return jsonify(catalogue.listing())

    @app.put("/clips/<key>/hints")
    def save(key: str) -> Response:
        return jsonify(screening(key).save(_body().get("points") or [], bool(_body().get("anyway"))))

    @app.delete("/clips/<key>/hints")
    def withdraw(key: str) -> Response:
        return jsonify(screening(key).save(None, True))

    @app.errorhandler(Exception)
    def fault(error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return Response(error.description, error.code, mimetype="text/plain")
        if not (is_theirs := isinstance(error, InputError | OSError)):
            app.logger.exception("a fault of ours")
        return Response(described(error).encode(errors="replace"), 422 if is_theirs else 500, mimetype="text/plain")

    return app


def _body() -> dict[str, Any]:
    return body if isinstance(body := request.get_json(), dict) else abort(400, "Expected a JSON object.")


def _draft() -> Any:
    try:
        return json.loads(request.args.get("draft", "null"))
    except (ValueError, RecursionError):
        abort(400, "Expected the points as JSON.")
