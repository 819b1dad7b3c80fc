"""One connection to the daemon, carrying one request at a time.

A link never reconnects, and is closed when a call on it fails. So nothing queued reaches a
daemon that comes back later, and no reply is read by a call that did not ask for it.
"""

import math
import struct
import time

import zmq

from foveal_client.endpoint import Key
from foveal_client.errors import BadRequest, Denied
from foveal_client.protocol import Frames

_ENDINGS = (
    zmq.EVENT_CLOSED
    | zmq.EVENT_DISCONNECTED
    | zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)


class Broken(Exception):
    """The connection could not be made, or has ended."""


class HandshakeFailed(Broken):
    """The daemon hung up on the greeting: it is stopping, or its key is another."""


class Link:
    def __init__(self, endpoint: str, key: Key | None) -> None:
        self.established = False
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
        self._socket = socket
        socket.linger = 0
        socket.reconnect_ivl = -1
        self._monitor = socket.get_monitor_socket(_ENDINGS | zmq.EVENT_HANDSHAKE_SUCCEEDED)
        self._poller = zmq.Poller()
        self._poller.register(socket, zmq.POLLIN)
        self._poller.register(self._monitor, zmq.POLLIN)
        try:
            if key:
                socket.curve_publickey, socket.curve_secretkey, socket.curve_serverkey = (
                    part.encode() for part in key
                )
            socket.ipv6 = "[" in endpoint
            socket.connect(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise BadRequest(f"cannot use {endpoint} or its key: {error}") from None

    def exchange(self, request: Frames, deadline: float) -> bytes:
        """The reply to a request. Raises `Broken`, or `TimeoutError` at the deadline."""
        while not self.established:
            self._wait(deadline)
            self._read_event()
        try:
            for frame in request[:-1]:
                self._socket.send(frame, zmq.SNDMORE | zmq.NOBLOCK)
            self._socket.send(request[-1], zmq.NOBLOCK)
        except zmq.Again:
            raise Broken from None
        while self._wait(deadline) is not self._socket:
            self._read_event()
        return self._socket.recv()

    def _wait(self, deadline: float) -> zmq.Socket:
        while (left := deadline - time.monotonic()) > 0:
            if ready := self._poller.poll(math.ceil(left * 1000)):
                return ready[0][0]
        raise TimeoutError

    def _read_event(self) -> None:
        # pyzmq's parser would import asyncio, a quarter of a command's start-up time.
        (event,) = struct.unpack_from("=H", self._monitor.recv_multipart()[0])
        if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            self.established = True
        elif event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            raise Denied("the daemon does not allow this key; make one with `foveal keygen NAME`")
        elif self.established or event == zmq.EVENT_CLOSED:
            raise Broken
        else:
            raise HandshakeFailed

    def close(self) -> None:
        self._socket.disable_monitor()
        self._monitor.close(linger=0)
        self._socket.close()
