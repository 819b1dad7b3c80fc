"""The HTTP server. A call's body is a line of JSON arguments, and then the image, if any."""

import json
import os
import secrets
import socket
from base64 import b64encode
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from foveal.web.calls import CALLS, PICTURES, invoke
from foveal.web.guard import Guard
from foveal_client import BadRequest, Client, FovealError, Unavailable
from foveal_client.protocol import MAX_REQUEST_BYTES

Connect = Callable[[str | None], Client]
"""Gives a client of the named collection, or of the one that the command was started with."""

STATUS_CODES = {"not_found": 404, "denied": 403, "timeout": 504, "internal": 500}


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: object) -> None:
        os._exit(0)  # there is nothing to save, and a graceful stop would wait for every search


def serve(connect: Connect, port: int, announce: Callable[[str], None]) -> None:
    """Serve the page on loopback until Ctrl-C or SIGTERM."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise Unavailable(f"cannot listen on port {port}: {cause}; choose another") from None
    # Connections inherit this. Without it, each reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    token = secrets.token_hex(16)
    config = uvicorn.Config(
        application(connect, token),
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
    )
    with listener:
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/")
        _Server(config).run([listener])


def application(connect: Connect, token: str) -> ASGIApp:
    def run(request: Request, table: dict[str, Any], arguments: bytes, upload: bytes) -> Any:
        client = connect(request.query_params.get("collection"))
        try:
            return invoke(table, request.path_params["name"], client, arguments, upload)
        except msgspec.DecodeError as error:
            raise BadRequest(f"bad arguments: {error}") from None

    async def call(request: Request) -> Response:
        arguments, _, upload = (await request.body()).partition(b"\n")
        return await run_in_threadpool(lambda: _json(run(request, CALLS, arguments, upload)))

    def picture(request: Request) -> Response:
        data = run(request, PICTURES, request.query_params.get("args", "").encode(), b"")
        return Response(data, media_type=_media_type(data))

    routes = [
        Route("/call/{name}", call, methods=["POST"], max_body_size=MAX_REQUEST_BYTES),
        Route("/picture/{name}", picture),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    handlers: dict[Any, Any] = {
        FovealError: _refusal,
        ClientDisconnect: lambda *_: Response(status_code=400),
    }
    site = Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=handlers)
    return Guard(site, token)


def _refusal(_: Request, error: FovealError) -> Response:
    code = 400 if isinstance(error, BadRequest) else STATUS_CODES.get(error.code, 503)
    return _json({"code": error.code, "message": str(error)}, code)


def _json(result: Any, status_code: int = 200) -> Response:
    # The standard encoder, because it can escape a file name that is not UTF-8.
    return Response(json.dumps(result, default=_plain), status_code, media_type="application/json")


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return f"data:{_media_type(value)};base64,{b64encode(value).decode()}"
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _media_type(picture: bytes) -> str:
    return "image/png" if picture.startswith(b"\x89PNG") else "image/jpeg"
