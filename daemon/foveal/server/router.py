"""The socket's thread. It answers the quickest requests itself, and hands the rest to lanes."""

import os
import signal
from collections import deque
from contextlib import suppress

import zmq

from foveal.server.keys import Keys
from foveal.server.lanes import Lanes, Route
from foveal.server.requests import Refused, Request
from foveal.server.service import Service
from foveal_client.errors import Busy, Denied
from foveal_client.protocol import pack_error

WRITE_GRACE_SECONDS = 3.0


class Router:
    def __init__(self, socket: zmq.Socket, service: Service, keys: Keys | None) -> None:
        self._socket, self._service, self._keys = socket, service, keys
        self._lanes = Lanes(self._post)
        self._outbox: deque[tuple[Route, bytes]] = deque()
        self._woken, self._wake = os.pipe()
        os.set_blocking(self._wake, False)
        self._stopping = False

    def stop(self) -> None:
        """Make `run` return. For a signal handler."""
        self._stopping = True

    def run(self) -> None:
        signal.set_wakeup_fd(self._wake)  # a signal may land on any thread
        poller = zmq.Poller()
        poller.register(self._socket, zmq.POLLIN)
        poller.register(self._woken, zmq.POLLIN)
        while not self._stopping:
            for ready, _ in poller.poll():
                if ready is self._socket:
                    self._receive()
                else:
                    os.read(self._woken, 4096)
                    self._send_posted()
        self._lanes.finish_writes(WRITE_GRACE_SECONDS)
        self._send_posted()

    def _receive(self) -> None:
        frames = [self._socket.recv(copy=False)]
        while frames[-1].more:
            frames.append(self._socket.recv(copy=False))
        # A REQ socket puts an empty frame after its identity, and expects it back.
        start = 2 if len(frames) > 2 and not len(frames[1]) else 1
        route = [frame.bytes for frame in frames[:start]]
        may_write = self._keys.may_write(str(frames[-1].get("User-Id"))) if self._keys else True
        if may_write is None:
            return self._send(route, pack_error(None, Denied("this key has been revoked")))
        try:
            body = [frame.buffer for frame in frames[start:]]
            request = Request(self._service, body, may_write=may_write)
            if request.is_quick:
                self._send(route, request.answer())
            else:
                self._lanes.submit(route, request)
        except Refused as refused:
            self._send(route, refused.reply)
        except Busy as busy:
            self._send(route, request.refusal(busy))

    def _post(self, route: Route, reply: bytes) -> None:
        """Send a reply from another thread."""
        self._outbox.append((route, reply))
        with suppress(BlockingIOError):  # a full pipe wakes the thread just as well
            os.write(self._wake, b".")

    def _send_posted(self) -> None:
        while self._outbox:
            self._send(*self._outbox.popleft())

    def _send(self, route: Route, reply: bytes) -> None:
        # A ROUTER never blocks: it drops a reply whose client has left or stopped reading.
        for frame in route:
            self._socket.send(frame, zmq.SNDMORE)
        self._socket.send(reply)
