"""Routes in the catalogue: named sequences of frames, each with its pixels and its values.

A route only grows, and its id is never used again. So a route's id and a position name the same
pixels for ever. A route that is replaced gets a new id.
"""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from foveal.store.database import Database
from foveal.store.records import digest, dump_values, load_values
from foveal_client.errors import BadStore, NotFound

SCHEMA = """
CREATE TABLE routes (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE);

CREATE TABLE route_frames (
    id INTEGER PRIMARY KEY,
    route INTEGER NOT NULL REFERENCES routes ON DELETE CASCADE,
    position INTEGER NOT NULL,
    vals TEXT,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    key TEXT,
    UNIQUE (route, position)
);
CREATE UNIQUE INDEX route_frames_by_key ON route_frames (route, key) WHERE key IS NOT NULL;

CREATE TABLE route_originals (
    frame INTEGER PRIMARY KEY REFERENCES route_frames ON DELETE CASCADE,
    digest BLOB NOT NULL,
    data BLOB NOT NULL
);
"""

_ROUTES = """
SELECT id, name, (SELECT coalesce(max(position) + 1, 0) FROM route_frames WHERE route = routes.id)
FROM routes
"""
_ORIGINALS = "route_frames JOIN route_originals ON frame = route_frames.id"


class RouteRecord(NamedTuple):
    id: int
    name: str
    length: int


class FrameRecord(NamedTuple):
    values: dict[str, float]
    width: int
    height: int
    """0 for a vector, whose length is the width."""
    key: str | None


class RouteTables:
    """Reads what is committed."""

    def __init__(self, database: Database) -> None:
        self._read = database.read

    def all(self) -> list[RouteRecord]:
        return [RouteRecord(*row) for row in self._read(f"{_ROUTES} ORDER BY name")]

    def named(self, name: str) -> RouteRecord | None:
        rows = self._read(f"{_ROUTES} WHERE name = ?", (name,))
        return RouteRecord(*rows[0]) if rows else None

    def frames(self, route: int, start: int, limit: int) -> list[FrameRecord]:
        rows = self._read(
            "SELECT vals, width, height, key FROM route_frames "
            "WHERE route = ? AND position >= ? ORDER BY position LIMIT ?",
            (route, start, limit),
        )
        return [FrameRecord(load_values(values), *rest) for values, *rest in rows]

    def original(self, route: int, position: int) -> tuple[bytes, bool]:
        """A frame's packed pixels, and whether they are in fact a vector."""
        query = f"SELECT digest, data, height FROM {_ORIGINALS} WHERE route = ? AND position = ?"
        for expected, data, height in self._read(query, (route, position)):
            if digest(data) != expected:
                raise BadStore(f"the pixels of frame {position} are damaged; restore a backup")
            return data, not height
        raise NotFound(f"the route has no frame {position}")


class RouteChanges:
    """Writes, inside a transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def create(self, name: str) -> int:
        return self._execute("INSERT INTO routes (name) VALUES (?)", (name,)).lastrowid or 0

    def forget(self, route: int) -> None:
        self._execute("DELETE FROM routes WHERE id = ?", (route,))

    def append(self, route: int, frame: FrameRecord, original: bytes) -> int:
        """The frame's position. If the route has its key already, that frame's."""
        known = "SELECT position FROM route_frames WHERE route = ? AND key = ?"
        for (position,) in self._execute(known, (route, frame.key)):
            return position
        *_, position = self._execute(f"{_ROUTES} WHERE id = ?", (route,)).fetchone()
        id = self._execute(
            "INSERT INTO route_frames (route, position, vals, width, height, key) "
            "VALUES (?, ?, ?, ?, ?, ?)",
            (route, position, dump_values(frame.values), frame.width, frame.height, frame.key),
        ).lastrowid
        row = id, digest(original), original
        self._execute("INSERT INTO route_originals VALUES (?, ?, ?)", row)
        return position


def route_losses(connection: sqlite3.Connection) -> Iterator[str]:
    """What `foveal check` reports of routes."""
    for name, position, expected, data in connection.execute(
        "SELECT name, position, digest, data FROM route_frames JOIN routes ON routes.id = route "
        "LEFT JOIN route_originals ON frame = route_frames.id"
    ):
        if data is None or digest(data) != expected:
            yield f"the pixels of frame {position} of the route {name!r} are damaged"
