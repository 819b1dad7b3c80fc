"""SQLite as the store uses it: one writer, any number of readers, and no trace of deleted rows."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from foveal_client.errors import BadStore, DiskFull, FovealError, Unavailable

AMONG = "IN (SELECT value FROM json_each(?))"
"""Matches any number of ids, bound as one JSON list."""

_NO_ROOM = {"SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "SQLITE_IOERR_FSYNC"}
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class Database:
    def __init__(self, file: Path, schema: str, *, durable: bool, page_size: int = 4096) -> None:
        """Open a database, running `schema` if it is new. A durable commit outlives power loss."""
        self.file = file
        self._lock = threading.RLock()
        self._readers: list[sqlite3.Connection] = []
        self._durable, self._closed = durable, False
        with named_errors(file):
            # Writing through one connection also avoids the WAL-reset bug of SQLite < 3.51.3.
            self._writer = self._connect()
            if not self._writer.execute("SELECT count(*) FROM sqlite_schema").fetchone()[0]:
                self._writer.executescript(
                    f"PRAGMA page_size = {page_size}; PRAGMA auto_vacuum = INCREMENTAL;"
                    f"BEGIN; {schema}; COMMIT"
                )
            self._writer.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 8388608;"
                "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
                f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}"
            )

    def _connect(self) -> sqlite3.Connection:
        self._check_open()
        return sqlite3.connect(self.file, isolation_level=None, check_same_thread=False)

    def _check_open(self) -> None:
        if self._closed:
            raise Unavailable("the collection has been closed")

    def read(self, query: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """The committed rows. Never waits for the writer."""
        try:
            reader = self._readers.pop()
        except IndexError:
            reader = self._connect()
            reader.execute("PRAGMA cache_size = -512")
        try:
            return reader.execute(query, parameters).fetchall()
        except sqlite3.Error as error:
            raise _named(error, self.file) from error
        finally:
            self._readers.append(reader)

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """A transaction."""
        with self._lock, named_errors(self.file):
            self._check_open()
            with self._writer:
                self._writer.execute("BEGIN IMMEDIATE")
                yield self._writer

    def scrub(self) -> None:
        """Give back free pages, and empty the log, which still holds deleted rows."""
        with self._lock, named_errors(self.file):
            self._check_open()
            self._writer.executescript("PRAGMA incremental_vacuum")
            if self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise Unavailable(f"{self.file} is being read by another program, such as a backup")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._readers:
                self._readers.pop().close()
            if self._durable:
                self._close_keeping_the_log()
            self._writer.close()

    def _close_keeping_the_log(self) -> None:
        """SQLite would delete the log's index, and could not make another on a full disk."""
        # Only the last connection to close deletes it, and not if that one is read-only.
        with suppress(FovealError), inspecting(self.file) as last, closing(self._writer):
            last.execute("PRAGMA user_version")
            self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")


@contextmanager
def inspecting(file: Path) -> Iterator[sqlite3.Connection]:
    """A read-only connection to a database that a daemon may have open."""
    with named_errors(file):
        uri = file.absolute().as_uri()
        # Read-only mode would leave an empty log behind where there was none.
        mode = "ro" if file.with_name(file.name + "-wal").exists() else "rw"
        with closing(sqlite3.connect(f"{uri}?mode={mode}", uri=True)) as connection:
            yield connection


@contextmanager
def named_errors(file: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise _named(error, file) from error


def _named(error: sqlite3.Error, file: Path) -> FovealError:
    name = getattr(error, "sqlite_errorname", "")
    if name in _NO_ROOM:
        return DiskFull(f"cannot write to {file.parent} ({error}); free some space and try again")
    if name.startswith(_DAMAGE):
        return BadStore(f"{file} is damaged ({error}); restore a backup")
    return BadStore(f"cannot use {file}: {error}")
