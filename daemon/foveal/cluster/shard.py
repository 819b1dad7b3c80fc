"""A node's share of the index. Ray runs it as an actor, but it knows nothing of Ray."""

import tempfile
import time
from pathlib import Path
from typing import IO

from foveal.cluster.messages import Interrupted, Order, Report, Round
from foveal.patterns import Hit, Images, Pack, Search, warm_up
from foveal.store.segments import Damaged, Segment
from foveal_client import __version__


class Shard:
    """A segment never changes, and a search is told which of its images count.

    So a shard has no state that could fall behind the daemon's, and any call can be repeated.
    """

    def __init__(self, threads: int, version: str) -> None:
        if version != __version__:
            raise RuntimeError(f"the node has foveal {__version__}, and the daemon {version}")
        warm_up()
        self._threads = threads
        self._held: dict[str, Segment | Pack] = {}
        self._arriving: IO[bytes] | None = None
        self._searches: dict[str, tuple[Search, set[tuple[int, Hit]]]] = {}

    def keep(self, names: set[str]) -> set[str]:
        """Lets go of all other segments, and says which it holds."""
        for name in set(self._held) - names:
            self._held.pop(name, None)
        return set(self._held)

    def open(self, path: Path) -> bool:
        """Serves a segment from the daemon's own file, if this node can read it."""
        try:
            segment = Segment(path)
            segment.check()
        except (Damaged, OSError):
            return False
        self._held[path.name] = segment
        return True

    def receive(self, offset: int, piece: bytes) -> None:
        """The copy has no name, so its pixels leave the disk with the shard, however that ends."""
        if offset == 0 or not self._arriving:
            self._arriving = tempfile.TemporaryFile()  # noqa: SIM115
        self._arriving.seek(offset)
        self._arriving.write(piece)

    def adopt(self, name: str) -> bool:
        """Serves the copy just received, if it is sound."""
        if not self._arriving:
            return name in self._held
        file, self._arriving = self._arriving, None
        with file:
            file.flush()
            file.seek(0)
            try:
                segment = Segment(Path(f"/dev/fd/{file.fileno()}"))
                segment.check()
            except Damaged:
                return False
        self._held[name] = segment.pack
        return True

    def begin(self, key: str, order: Order, seconds: float) -> Report:
        """The first round ends early, as soon as there are hits to set a limit."""
        parts = [
            (self._pack(name), slice(None) if rows is None else rows)
            for name, rows in order.live.items()
        ]
        search = Search(order.query, order.choice.of(Images.of(parts)), self._threads)
        self._searches[key] = search, set()
        until = time.monotonic() + seconds
        return self._report(key, search.advance(lambda: search.seeded or time.monotonic() >= until))

    def advance(self, key: str, round: Round) -> Report:
        search, _ = self._searches[key]
        search.best.tighten(round.limit)
        until = time.monotonic() + round.seconds
        return self._report(key, search.advance(lambda: time.monotonic() >= until))

    def end(self, key: str) -> None:
        if running := self._searches.pop(key, None):
            running[0].close()

    def _report(self, key: str, finished: bool) -> Report:
        search, reported = self._searches.pop(key) if finished else self._searches[key]
        news = [hit for hit in search.best.placed() if hit not in reported]
        reported.update(news)
        return Report(news, search.cost() if finished else None)

    def _pack(self, name: str) -> Pack:
        try:
            held = self._held[name]
            if isinstance(held, Pack):
                return held
            held.check()
            return held.pack
        except (KeyError, Damaged) as error:
            self._held.pop(name, None)
            raise Interrupted(f"{name} is no longer here") from error
