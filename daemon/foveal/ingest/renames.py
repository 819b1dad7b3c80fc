"""Which arrivals are known images under new names, as told by their inodes."""

import time
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager

from foveal.ingest import stamps
from foveal.ingest.arrivals import Arrival, Arrivals

Moves = dict[bytes, bytes]
"""The new path for each old one. No two share a new path, so they form chains and rings."""


class Renames:
    def __init__(
        self, arrivals: Arrivals, images: Container[bytes], has_left: Callable[[bytes], bool]
    ) -> None:
        """`images` are the paths with an image's record. `has_left` may bring more arrivals."""
        self._arrivals, self._images, self._has_left = arrivals, images, has_left
        self._path_by_identity: dict[bytes, bytes] = {}
        self._candidates: set[bytes] = set()

    def recorded(self, path: bytes, stamp: bytes) -> None:
        self._path_by_identity[stamps.identity(stamp)] = path

    def dropped(self, path: bytes, stamp: bytes) -> None:
        if self._path_by_identity.get(stamps.identity(stamp)) == path:
            del self._path_by_identity[stamps.identity(stamp)]

    def arrived(self, arrival: Arrival) -> None:
        if self._path_by_identity.get(stamps.identity(arrival.stamp), arrival.path) != arrival.path:
            self._candidates.add(arrival.path)

    @contextmanager
    def found(self, recorded: Mapping[bytes, bytes], expiring: Container[bytes]) -> Iterator[Moves]:
        """The moves to make now, given the recorded stamps. They come again if that raises."""
        moves: Moves = {}
        examined: set[bytes] = set()
        while unexamined := self._candidates - examined:
            examined |= unexamined
            for path in sorted(unexamined):
                if (source := self._source(path, recorded.get(path, b""))) is not None:
                    moves.setdefault(source, path)
        postponed = {moves.pop(source) for source in self._hasty(moves, expiring)}
        yield moves
        self._candidates = postponed

    def _source(self, path: bytes, recorded: bytes) -> bytes | None:
        if not (arrival := self._arrivals.get(path)):
            return None
        identity = stamps.identity(arrival.stamp)
        source = self._path_by_identity.get(identity, path)
        if source == path or stamps.identity(recorded) == identity:
            return None
        return source if self._has_left(source) else None

    def _hasty(self, moves: Moves, expiring: Container[bytes]) -> list[bytes]:
        """The sources of the chains that end by displacing an image, and can still wait.

        That image may be under a hidden name for a moment, as when two files are swapped.
        """
        now, hasty = time.monotonic(), []
        sources = {path: source for source, path in moves.items()}
        for end in sources:
            if end in self._images and end not in moves:
                chain = [end]
                while chain[-1] in sources:
                    chain.append(sources[chain[-1]])
                if not any(p in expiring or self._arrivals.has_settled(p, now) for p in chain):
                    hasty += chain[1:]
        return hasty
