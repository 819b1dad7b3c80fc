"""Who gets in: the owner of an ipc socket's file, or the holder of an allowed key over tcp."""

import socket as system
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import zmq
from zmq.auth.thread import ThreadAuthenticator

from foveal.server.keys import Keys
from foveal.store.locks import exclusively, last_owner
from foveal_client.errors import BadRequest, BadStore
from foveal_client.protocol import MAX_REQUEST_BYTES

DOMAIN = "foveal"


class Door:
    def __init__(self, endpoint: str, keys: Path) -> None:
        self.endpoint = endpoint
        scheme, _, address = endpoint.partition("://")
        self.keys = Keys(keys) if scheme == "tcp" else None
        self._file = Path(address) if scheme == "ipc" else None
        if self.keys:
            self.keys.server()

    @contextmanager
    def reserved(self, state: Path) -> Iterator[None]:
        """Keep the endpoint. ZeroMQ would bind over a rival's socket, or over any other file."""
        with ExitStack() as held:
            if self._file:
                if self._file.exists() and not self._file.is_socket():
                    raise BadRequest(f"{self._file} exists and is no socket; choose another path")
                self._file.parent.mkdir(0o700, parents=True, exist_ok=True)
                held.enter_context(
                    exclusively(_lock(self.endpoint), self.endpoint, state=str(state))
                )
                if _is_listening(self._file):
                    raise BadStore(f"another program listens at {self.endpoint}")
                held.callback(self._file.unlink, missing_ok=True)
            yield

    @contextmanager
    def opened(self, context: zmq.Context) -> Iterator[zmq.Socket]:
        with ExitStack() as held:
            socket = held.enter_context(context.socket(zmq.ROUTER))
            socket.linger = 100
            socket.maxmsgsize = MAX_REQUEST_BYTES
            socket.rcvhwm, socket.sndhwm = 16, 256  # all that a stalled client can pile up
            if self.keys:
                authenticator = ThreadAuthenticator(context)
                authenticator.start()
                held.callback(authenticator.stop)
                authenticator.configure_curve_callback(DOMAIN, self.keys)
                _require_curve(socket, self.keys.server())
                socket.ipv6 = "[" in self.endpoint
                socket.tcp_keepalive = 1
            try:
                socket.bind(self.endpoint)
            except zmq.ZMQError as error:
                raise BadStore(
                    f"cannot listen at {self.endpoint}: {error.strerror}. "
                    "Stop the program that has it, or choose another --endpoint"
                ) from None
            if self._file:
                self._file.chmod(0o600)
            yield socket


def last_state(endpoint: str) -> str | None:
    """The state directory that was last served at an ipc endpoint."""
    return last_owner(_lock(endpoint)).get("state") if endpoint.startswith("ipc") else None


def _lock(endpoint: str) -> Path:
    return Path(endpoint.removeprefix("ipc://") + ".lock")


def _require_curve(socket: zmq.Socket, pair: dict[str, str]) -> None:
    socket.curve_server = True
    socket.curve_secretkey = pair["secret"].encode()
    # Without these, ZeroMQ admits everyone if the authenticator is ever missing.
    socket.zap_domain = DOMAIN.encode()
    socket.zap_enforce_domain = 1


def _is_listening(file: Path) -> bool:
    with system.socket(system.AF_UNIX) as probe:
        return probe.connect_ex(str(file)) == 0
