"""Who may talk to the review server: whoever has its token, from its own page, on this machine."""

import hmac
import re
import secrets

from flask import Flask, Response, g, request

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")  # Any port: a tunnel may begin at another.


def guard(app: Flask, token: str) -> None:
    """The token goes with every request. A cookie would also go to other users' servers on this host."""

    @app.before_request
    def check() -> Response | None:
        g.nonce = secrets.token_urlsafe(16)
        if cause := _refusal(token):
            return Response(f"{cause}\n", 403, mimetype="text/plain")
        return None

    @app.after_request
    def harden(response: Response) -> Response:
        policy = (
            f"default-src 'none'; script-src 'nonce-{g.nonce}'; style-src 'nonce-{g.nonce}'; img-src blob: data:; "
            "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
        )
        response.headers.update(
            {
                "Content-Security-Policy": policy,
                "Cross-Origin-Resource-Policy": "same-origin",
                "Referrer-Policy": "same-origin",
                "X-Content-Type-Options": "nosniff",
                "Cache-Control": "no-store",
            }
        )
        return response


def _refusal(token: str) -> str | None:
    headers = request.headers
    if not _LOOPBACK.fullmatch(host := headers.get("Host", "").lower()):
        return "This server answers only to localhost."
    is_link = request.method == "GET" and request.path == "/" and headers.get("Sec-Fetch-Dest") == "document"
    is_own = is_link or headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
    if not is_own or headers.get("Origin", f"http://{host}") != f"http://{host}":
        return "This server answers only to its own page."
    if not hmac.compare_digest(request.args.get("token", "").encode(errors="replace"), token.encode()):
        return "Open the whole address that `dxm2vts review --serve` printed, with its token."
    return None
