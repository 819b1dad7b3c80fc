"""Who may use the page.

The token is the first part of every path. A cookie would not do: browsers send a host's cookies
to all of its ports, and so to any other user's server on loopback.
"""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, so that the page works through an ssh tunnel.
LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",  # a forgotten sample must not live on in the browser's cache
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        objection = self._objection(scope)
        app = PlainTextResponse(objection, 403) if objection else self._app
        await app(scope, receive, send_hardened)

    def _objection(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not LOOPBACK.fullmatch(host):
            return "This page answers only to 127.0.0.1 and localhost."
        if any(origin != f"http://{host}" for origin in headers.getlist("origin")):
            return "Requests from other sites are refused."
        token = scope["raw_path"].removeprefix(b"/").partition(b"/")[0]
        if not secrets.compare_digest(token, self._token):
            return "Open the whole address that `foveal web` printed: it holds a token."
        return None
