"""Where the daemon listens, and the key file that a client needs for tcp."""

import json
import os
from pathlib import Path
from typing import NamedTuple

import zmq

from foveal_client.errors import BadRequest, Denied


def resolve(endpoint: str | None) -> str:
    """The given endpoint, else `FOVEAL_ENDPOINT`, else the user's private socket."""
    # Runtime and temporary folders are cleaned at logout or by age; a daemon outlives both.
    endpoint = endpoint or os.environ.get("FOVEAL_ENDPOINT") or "ipc://~/.foveal/socket"
    scheme, _, address = endpoint.partition("://")
    if scheme == "tcp" and address:
        return endpoint
    if scheme != "ipc" or not address:
        raise BadRequest(f"an endpoint is ipc:///PATH or tcp://HOST:PORT, not {endpoint!r}")
    if address.startswith("@"):
        raise BadRequest(f"{endpoint} is an abstract socket, open to every user; give it a path")
    path = os.path.abspath(os.path.expanduser(address))
    if len(os.fsencode(path)) > zmq.IPC_PATH_MAX_LEN:
        raise BadRequest(
            f"the socket path {path} is longer than the system's {zmq.IPC_PATH_MAX_LEN} bytes; "
            "choose a shorter endpoint"
        )
    return f"ipc://{path}"


class Key(NamedTuple):
    """What `foveal keygen` writes for a client: three CURVE keys in Z85."""

    public: str
    secret: str
    server: str

    @classmethod
    def load(cls, file: str | os.PathLike[str] | None) -> "Key":
        file = file or os.environ.get("FOVEAL_KEY")
        if not file:
            raise Denied(
                "tcp needs a key: run `foveal keygen NAME` beside the daemon, "
                "then pass its file as `key` or in FOVEAL_KEY"
            )
        try:
            return cls(**json.loads(Path(file).expanduser().read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise Denied(f"{file} is not a key file from `foveal keygen`: {error}") from None
