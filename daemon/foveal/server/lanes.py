"""Threads that answer requests, and say "busy" when too many are waiting."""

import threading
from collections import Counter
from collections.abc import Callable
from queue import SimpleQueue

from foveal.server.operations import Lane
from foveal.server.requests import Request
from foveal_client.errors import Busy
from foveal_client.protocol import MAX_REQUEST_BYTES

THREADS = {Lane.LOOK: 4, Lane.ASK: 4, Lane.WRITE: 4, Lane.SEARCH: 4, Lane.WAIT: 16}
MOST_REQUESTS = 64
"""Waiting or running, in each lane."""

Route = list[bytes]
"""The frames that lead a reply back to its client."""


class Lanes:
    def __init__(self, reply: Callable[[Route, bytes], None]) -> None:
        self._reply = reply
        self._queues: dict[Lane, SimpleQueue[tuple[Route, Request]]] = {}
        self._requests: Counter[Lane] = Counter()
        self._bytes: Counter[Lane] = Counter()
        self._changed = threading.Condition()
        for lane, threads in THREADS.items():
            self._queues[lane] = SimpleQueue()
            for _ in range(threads):
                threading.Thread(
                    target=self._work, args=[lane], name=lane.name, daemon=True
                ).start()

    def submit(self, route: Route, request: Request) -> None:
        lane = request.operation.lane
        with self._changed:
            crowded = self._requests[lane] >= MOST_REQUESTS
            if crowded or self._bytes[lane] + request.size > MAX_REQUEST_BYTES:
                raise Busy(
                    f"the daemon has {self._requests[lane]} such requests in hand; "
                    "nothing was done, so try again shortly"
                )
            self._requests[lane] += 1
            self._bytes[lane] += request.size
        self._queues[lane].put((route, request))

    def finish_writes(self, timeout: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._requests[Lane.WRITE], timeout)

    def _work(self, lane: Lane) -> None:
        while True:
            self._answer(lane, *self._queues[lane].get())

    def _answer(self, lane: Lane, route: Route, request: Request) -> None:
        self._reply(route, request.answer())
        with self._changed:
            self._requests[lane] -= 1
            self._bytes[lane] -= request.size
            self._changed.notify_all()
