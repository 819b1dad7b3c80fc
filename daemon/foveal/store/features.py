"""Each sample's feature vectors, kept so that no image is decoded twice.

This is a cache. A row that is damaged or could not be written is simply absent.
"""

import json
import logging
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from foveal.store.database import AMONG, Database, inspecting
from foveal_client.errors import BadStore, DiskFull, Unavailable

FILE_NAME = "features.sqlite"

_SCHEMA = "CREATE TABLE features (id INTEGER PRIMARY KEY, dtype, views, checksum, data)"
_ROWS = "SELECT id, dtype, views, checksum, data FROM features"

log = logging.getLogger(__name__)


class FeatureCache:
    def __init__(self, folder: Path) -> None:
        self._file = folder / FILE_NAME
        self._database: Database | None = None
        self._lock = threading.RLock()
        self._closed = False

    def get(self, ids: Sequence[int]) -> dict[int, np.ndarray]:
        """Each sample's (views, dimension) array."""
        rows = []
        with suppress(DiskFull), self._healing():
            rows = self._open().read(f"{_ROWS} WHERE id {AMONG}", (json.dumps(ids),))
        return {
            id: np.frombuffer(data, dtype).reshape(views, -1)
            for id, dtype, views, checksum, data in rows
            if _is_whole(id, dtype, views, checksum, data)
        }

    def put(self, features: Mapping[int, np.ndarray]) -> None:
        rows = [(id, v.dtype.str, len(v), v.tobytes()) for id, v in features.items()]
        with suppress(DiskFull), self._healing(), self._open().write() as connection:
            connection.executemany(
                "REPLACE INTO features (id, dtype, views, data, checksum) VALUES (?, ?, ?, ?, ?)",
                [(*row, _checksum(*row)) for row in rows],
            )

    def remove(self, ids: Sequence[int]) -> None:
        try:
            with self._healing(), self._open().write() as connection:
                connection.execute(f"DELETE FROM features WHERE id {AMONG}", (json.dumps(ids),))
        except DiskFull:  # a removal must not fail, and this one makes room
            self._discard()

    def ids(self) -> np.ndarray:
        ids = "[]"
        with self._healing():
            [(ids,)] = self._open().read("SELECT json_group_array(id) FROM features")
        return np.array(json.loads(ids), np.int64)

    def scrub(self) -> None:
        if not self._file.exists():  # or it would go on being written, unlinked
            self._discard()
        with self._healing():
            self._open().scrub()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._database:
                self._database.close()

    def _open(self) -> Database:
        with self._lock:
            if self._closed:
                raise Unavailable("the collection has been closed")
            if self._database is None:
                self._file.parent.mkdir(parents=True, exist_ok=True)
                self._database = Database(self._file, _SCHEMA, durable=False, page_size=16384)
            return self._database

    @contextmanager
    def _healing(self) -> Iterator[None]:
        try:
            yield
        except (BadStore, UnicodeDecodeError):  # SQLite's message may quote the damaged bytes
            log.warning("%s is damaged; its features will be derived again", self._file)
            self._discard()

    def _discard(self) -> None:
        with self._lock:
            if self._database:
                self._database.close()
                self._database = None
            for suffix in ("", "-wal", "-shm"):
                Path(f"{self._file}{suffix}").unlink(missing_ok=True)


def is_sound(file: Path) -> bool:
    try:
        with inspecting(file) as connection:
            return all(_is_whole(*row) for row in connection.execute(_ROWS))
    except (BadStore, UnicodeDecodeError):
        return False


def _is_whole(id: int, dtype: str, views: int, checksum: int, data: bytes) -> bool:
    return isinstance(data, bytes) and checksum == _checksum(id, dtype, views, data)


def _checksum(id: int, dtype: str, views: int, data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(f"{id} {dtype} {views}".encode()))
