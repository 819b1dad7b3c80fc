"""A collection's routes. Their frames are in the catalogue, but are not among its samples."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from foveal import navigation
from foveal.collection.originals import Original, unpacked, working
from foveal.collection.route_index import Followable, RouteIndex
from foveal.images import Picture
from foveal.images.features import Features
from foveal.navigation import View
from foveal.store.catalogue import Catalogue
from foveal.store.routes import FrameRecord, RouteRecord, RouteTables
from foveal_client.errors import (
    AlreadyExists,
    BadImage,
    BadRequest,
    FovealError,
    NotFound,
    TooLarge,
)

MAX_FRAMES = 1_000_000
IDLE_SECONDS = 600
"""A route that nobody has used for this long leaves memory when another comes in."""


class Routes:
    def __init__(self, catalogue: Catalogue, folder: Path, encoder: Features | None) -> None:
        """Derived data go in `folder`, which belongs to the collection's present features."""
        self.tables = RouteTables(catalogue.database)
        self.encoder = encoder
        self._catalogue = catalogue
        self._folder = folder / "routes"
        self._indexes: dict[str, RouteIndex] = {}
        self._writing = threading.Lock()
        self._opening = threading.Lock()
        stored = self.tables.all()
        for stray in set(self._folder.glob("*")) - {self._file(route.id) for route in stored}:
            stray.unlink()
        if stored:
            navigation.warm_up()

    def close(self) -> None:
        with self._opening:
            while self._indexes:
                self._indexes.popitem()[1].close(keep=True)

    # Reading

    def __getitem__(self, name: str) -> RouteRecord:
        if route := self.tables.named(name):
            return route
        raise NotFound(f"there is no route {name!r}; `routes` lists them")

    def original(self, route: int, position: int) -> Original:
        return unpacked(*self.tables.original(route, position))

    def view(self, original: Original) -> View:
        if not isinstance(original, Picture):
            return View(None, original)
        # A look does not change with brightness, so a deep frame may keep its own depth.
        pixels = working(original, 8)
        vector = self.encoder.describe(pixels) if self.encoder else None
        return View(navigation.look_at(pixels), vector)

    def is_ready(self, name: str) -> bool:
        index = self._indexes.get(name)
        return index is not None and index.is_current

    def followable(self, name: str, deadline: float, *, exactly: bool) -> Followable:
        index = self._index(name)
        if not index.record.length:
            raise BadRequest(f"the route {name!r} has no frames yet; add some before following it")
        return index.followable(deadline, exactly=exactly)

    # Writing. A token that has come before repeats its result and changes nothing.

    def create(self, name: str, replace: bool, token: bytes | None) -> int:
        with self._writing:
            former = self.tables.named(name)
            with self._catalogue.write() as change:

                def create() -> int:
                    if former and not replace:
                        raise AlreadyExists(
                            f"there is a route {name!r} already; choose another name, or replace it"
                        )
                    if former:
                        change.routes.forget(former.id)
                    return change.routes.create(name)

                id = change.once(token, create)
            self._clear_up(former)
        return id

    def append(
        self,
        name: str,
        id: int | None,
        frames: Sequence[tuple[FrameRecord, bytes]],
        token: bytes | None,
    ) -> list[int]:
        """Add frames with their packed pixels, unless the route no longer has this id."""
        with self._writing:
            with self._catalogue.write() as change:

                def append() -> list[int]:
                    route = self[name]
                    if id not in (None, route.id):
                        raise NotFound(f"the route {name!r} was replaced while it was being taught")
                    if route.length + len(frames) > MAX_FRAMES:
                        raise TooLarge(f"a route has at most {MAX_FRAMES:,} frames")
                    _check_alike(self.tables.frames(route.id, 0, 1) + [f for f, _ in frames])
                    return [change.routes.append(route.id, *frame) for frame in frames]

                positions = change.once(token, append)
            if route := self.tables.named(name):
                self._index(name).grown(route)
        return positions

    def forget(self, name: str, token: bytes | None) -> None:
        with self._writing:
            former = self.tables.named(name)
            with self._catalogue.write() as change:
                change.once(token, lambda: change.routes.forget(self[name].id))
            self._clear_up(former)

    def _clear_up(self, former: RouteRecord | None) -> None:
        """Leave no trace of a route, if the last write removed it."""
        if former is None or former == self.tables.named(former.name):
            return
        with self._opening:
            index = self._indexes.get(former.name)
            if index and index.record.id == former.id:
                self._indexes.pop(former.name).close(keep=False)
        self._file(former.id).unlink(missing_ok=True)
        with suppress(FovealError):  # a backup is reading; the collection's upkeep scrubs too
            self._catalogue.database.scrub()

    def _index(self, name: str) -> RouteIndex:
        now = time.monotonic()
        if not (index := self._indexes.get(name)):
            with self._opening:
                for idle in [n for n, i in self._indexes.items() if now - i.used > IDLE_SECONDS]:
                    self._indexes.pop(idle).close(keep=True)
                route = self[name]
                opened = RouteIndex(route, self._file(route.id), self.tables, self._stored_view)
                index = self._indexes.setdefault(name, opened)
        index.used = now
        return index

    def _stored_view(self, route: int, position: int) -> View:
        return self.view(self.original(route, position))

    def _file(self, route: int) -> Path:
        return self._folder / f"{route}-{navigation.LOOK_VERSION}.npz"


def _check_alike(frames: list[FrameRecord]) -> None:
    kinds = {"images" if f.height else f"vectors of {f.width} numbers" for f in frames}
    if len(kinds) > 1:
        raise BadImage(f"one route cannot hold both {' and '.join(sorted(kinds)[:2])}")
