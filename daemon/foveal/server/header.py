"""The first frame of a request."""

from typing import Annotated

import msgspec
from msgspec import Meta


class Envelope(msgspec.Struct):
    """What every version of the protocol has, and an error's reply needs."""

    v: int
    id: Annotated[int, Meta(ge=0)]


class Header(Envelope):
    op: str
    collection: str = "default"
    timeout: Annotated[float, Meta(gt=0, le=1e6)] = 60.0
    token: Annotated[bytes, Meta(min_length=8, max_length=64)] | None = None
    args: msgspec.Raw = msgspec.Raw(b"\x80")


ENVELOPE = msgspec.msgpack.Decoder(Envelope)
HEADER = msgspec.msgpack.Decoder(Header)
