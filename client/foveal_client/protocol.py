"""The wire format of docs/protocol.md: messages to frames and back, with no I/O."""

import os
from dataclasses import dataclass, is_dataclass
from typing import Any

import msgpack

from foveal_client.errors import BadRequest, FovealError, TooLarge, named

VERSION = 1

MAX_HEADER_BYTES = 8 << 20
MAX_REQUEST_BYTES = 1 << 30
MAX_BATCH = 1024

Frames = list[bytes]


@dataclass
class Attachment:
    """An image argument. Its data travel in a frame of their own, and the rest in the header."""

    data: bytes
    description: dict[str, Any]


def pack_request(header: dict[str, Any]) -> Frames:
    frames = [b""]

    def plain(value: Any) -> Any:
        if isinstance(value, Attachment):
            frames.append(value.data)
            return {"frame": len(frames) - 1, **value.description}
        if hasattr(value, "tolist"):  # numpy's numbers and arrays
            return value.tolist()
        if isinstance(value, range | set | frozenset):
            return list(value)
        raise TypeError(f"{value!r:.60} cannot be an argument")

    try:
        frames[0] = msgpack.packb({"v": VERSION, **header}, default=plain)
    except (TypeError, ValueError, OverflowError) as error:
        raise BadRequest(f"cannot send this request: {error}") from None
    check_size(len(frames[0]), sum(map(len, frames)))
    return frames


def check_size(header_bytes: int, request_bytes: int) -> None:
    for what, size, limit in (
        ("request's header", header_bytes, MAX_HEADER_BYTES),
        ("request", request_bytes, MAX_REQUEST_BYTES),
    ):
        if size > limit:
            raise TooLarge(f"the {what} has {size:,} bytes; the limit is {limit:,}")


def pack_result(request_id: int, result: Any) -> bytes:
    return _pack_reply({"v": VERSION, "id": request_id, "result": result})


def pack_error(request_id: int | None, error: FovealError) -> bytes:
    described = {"code": error.code, "message": str(error)}
    return _pack_reply({"v": VERSION, "id": request_id, "error": described})


def _pack_reply(reply: dict[str, Any]) -> bytes:
    # A message may quote a file name that is not UTF-8.
    return msgpack.packb(reply, default=_fields, unicode_errors="backslashreplace")


def _fields(result: Any) -> Any:
    if not is_dataclass(result):
        return result.tolist()
    fields = vars(result)
    return {**fields, "path": os.fsencode(fields["path"])} if fields.get("path") else fields


def unpack_reply(frame: bytes) -> Any:
    """A reply's result. Raises the error that it names instead, if any."""
    reply = msgpack.unpackb(frame)
    if "error" in reply:
        raise named(reply["error"]["code"], reply["error"]["message"])
    return reply["result"]
