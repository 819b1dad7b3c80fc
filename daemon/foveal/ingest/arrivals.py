"""The files that are waiting to be read, and whose turn it is."""

import heapq
import itertools
import time
from dataclasses import dataclass

from foveal.ingest import stamps

NEVER = float("inf")


@dataclass(eq=False, slots=True)
class Arrival:
    """One version of a file."""

    path: bytes
    stamp: bytes
    urgent: bool = False
    """It came by itself just now, and so goes ahead of an archive that may take hours."""
    known_digest: bytes = b""
    """Of the content last learned under this path."""
    failed_before: bool = False
    due: float = NEVER
    """When it will have settled, on the monotonic clock."""


class Arrivals(dict[bytes, Arrival]):
    """The latest version of each path. One that is replaced or removed here loses its turn."""

    def __init__(self) -> None:
        self._urgent: list[tuple[float, int, Arrival]] = []
        self._others: list[tuple[float, int, Arrival]] = []
        self._order = itertools.count()
        self.held: list[Arrival] = []
        """Those whose turn comes only with `release`. Some may no longer be waiting."""

    def add(self, arrival: Arrival, delay: float) -> None:
        self[arrival.path] = arrival
        arrival.due = time.monotonic() + delay
        queue = self._urgent if arrival.urgent else self._others
        heapq.heappush(queue, (arrival.due, next(self._order), arrival))

    def hold(self, arrival: Arrival) -> None:
        self[arrival.path] = arrival
        self.held.append(arrival)

    def release(self) -> None:
        held, self.held = self.held, []
        for arrival in filter(self.is_waiting, held):
            self.add(arrival, stamps.time_to_settle(arrival.stamp))

    def has_settled(self, path: bytes, now: float) -> bool:
        return path in self and self[path].due <= now

    def is_waiting(self, arrival: Arrival) -> bool:
        return self.get(arrival.path) is arrival

    def next_due(self) -> float:
        """When the next will have settled, on the monotonic clock."""
        return min(self._first_due(self._urgent), self._first_due(self._others))

    def take_settled(self, now: float) -> Arrival | None:
        """It stays in the mapping until what came of it has been recorded."""
        for queue in (self._urgent, self._others):
            if self._first_due(queue) <= now:
                return heapq.heappop(queue)[2]
        return None

    def _first_due(self, queue: list[tuple[float, int, Arrival]]) -> float:
        while queue and not self.is_waiting(queue[0][2]):
            heapq.heappop(queue)
        return queue[0][0] if queue else NEVER
