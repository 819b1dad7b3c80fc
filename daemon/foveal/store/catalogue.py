"""The catalogue: a collection's only source of truth. Everything else is derived from it.

An id names the same pixels for ever, and is never used again.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import EllipsisType
from typing import Any

import numpy as np

from foveal.store import routes
from foveal.store.database import AMONG, Database, inspecting
from foveal.store.records import FILE_COLUMNS, FileRecord, SampleRecord, file_from_row, load_values
from foveal.store.transaction import Transaction
from foveal_client.errors import BadStore

FILE_NAME = "catalogue.sqlite"
FORMAT = 1

_SCHEMA = f"""
CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
INSERT INTO facts VALUES ('identity', lower(hex(randomblob(8)))), ('revision', 0);

CREATE TABLE samples (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    label TEXT,
    vals TEXT,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    depth INTEGER NOT NULL,
    key TEXT,
    revised INTEGER
);
CREATE INDEX samples_by_label ON samples (label);
CREATE UNIQUE INDEX samples_by_key ON samples (key) WHERE key IS NOT NULL;
CREATE INDEX revised_samples ON samples (revised) WHERE revised IS NOT NULL;
CREATE INDEX deep_samples ON samples (depth) WHERE depth > 8;

CREATE TABLE originals (
    sample INTEGER PRIMARY KEY REFERENCES samples ON DELETE CASCADE,
    digest BLOB NOT NULL,
    data BLOB NOT NULL
);

CREATE TABLE files (
    path BLOB PRIMARY KEY,
    stamp BLOB NOT NULL,
    digest BLOB NOT NULL,
    label TEXT,
    vals TEXT,
    sample INTEGER UNIQUE REFERENCES samples ON DELETE SET NULL,
    problem TEXT
) WITHOUT ROWID;
CREATE INDEX skipped_files ON files (path) WHERE problem IS NOT NULL;

CREATE TABLE receipts (number INTEGER PRIMARY KEY, token BLOB NOT NULL UNIQUE, result TEXT);
{routes.SCHEMA}
PRAGMA user_version = {FORMAT}
"""

_SAMPLES = """
SELECT id, samples.label, samples.vals, width, height, depth, path
FROM samples LEFT JOIN files ON sample = id
"""


def require_known_format(file: Path) -> None:
    """Refuse a catalogue from a newer release, without changing a byte of it."""
    with inspecting(file) as connection:
        (found,) = connection.execute("PRAGMA user_version").fetchone()
    if found > FORMAT:
        raise BadStore(
            f"{file} has format {found}, from a newer foveal; this one reads up to {FORMAT}. "
            "Upgrade foveal. Nothing was changed."
        )


class Catalogue:
    def __init__(self, folder: Path) -> None:
        file = folder / FILE_NAME
        if any(folder.glob("derived-*")) and not (file.exists() and file.stat().st_size):
            raise BadStore(f"{file} is lost; restore a backup, or delete {folder} to start afresh")
        self.database = Database(file, _SCHEMA, durable=True)
        self._read = self.database.read

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self.database.write() as connection:
            yield Transaction(connection)

    def fact(self, name: str) -> Any:
        rows = self._read("SELECT value FROM facts WHERE name = ?", (name,))
        return rows[0][0] if rows else None

    def set_fact(self, name: str, value: Any) -> None:
        if self.fact(name) != value:  # so that a daemon can start on a full disk
            with self.write() as transaction:
                transaction.set_fact(name, value)

    def receipt(self, token: bytes | None) -> Any:
        """The result of the write that had this token, if there was one."""
        rows = self._read("SELECT result FROM receipts WHERE token = ?", (token,))
        return json.loads(rows[0][0]) if rows else None

    def ids(self) -> np.ndarray:
        return self._ids("1")

    def ids_labelled(self, label: str) -> np.ndarray:
        return self._ids("label = ?", label)

    def ids_revised_after(self, revision: int) -> np.ndarray:
        return self._ids("revised > ?", revision)

    def deep_ids(self) -> np.ndarray:
        return self._ids("depth > 8")

    def _ids(self, condition: str, *parameters: Any) -> np.ndarray:
        [(ids,)] = self._read(
            f"SELECT json_group_array(id) FROM samples WHERE {condition}", parameters
        )
        return np.sort(np.array(json.loads(ids), np.int64))

    def samples(self, ids: Sequence[int]) -> dict[int, SampleRecord]:
        """Those of the samples that still exist."""
        rows = self._read(f"{_SAMPLES} WHERE id {AMONG}", (json.dumps(ids),))
        return {row[0]: _sample(*row) for row in rows}

    def page(
        self, limit: int, label: str | EllipsisType | None = ..., after: int = 0, offset: int = 0
    ) -> list[SampleRecord]:
        """Samples in order of id: all of them, a label's, or with None the unlabelled ones."""
        condition, labels = ("1", []) if label is ... else ("label IS ?", [label])
        ids = f"SELECT id FROM samples WHERE {condition} AND id > ? ORDER BY id LIMIT ? OFFSET ?"
        query = f"{_SAMPLES} WHERE id IN ({ids}) ORDER BY id"
        return [_sample(*row) for row in self._read(query, (*labels, after, limit, offset))]

    def labels(self) -> dict[int, str]:
        """The label of every sample that has one."""
        return dict(self._read("SELECT id, label FROM samples WHERE label IS NOT NULL ORDER BY id"))

    def label_counts(self) -> dict[str | None, int]:
        return dict(self._read("SELECT label, count(*) FROM samples GROUP BY label"))

    def original(self, sample: int) -> tuple[bytes, bytes] | None:
        """The digest and the packed pixels that a client sent."""
        rows = self._read("SELECT digest, data FROM originals WHERE sample = ?", (sample,))
        return rows[0] if rows else None

    def files(self) -> dict[bytes, FileRecord]:
        return {record.path: record for record in self._files("1")}

    def file(self, path: bytes) -> FileRecord | None:
        return next(self._files("path = ?", path), None)

    def file_of(self, sample: int) -> FileRecord | None:
        return next(self._files("sample = ?", sample), None)

    def skipped(self) -> list[FileRecord]:
        return list(self._files("problem IS NOT NULL ORDER BY path"))

    def skipped_count(self) -> int:
        return self._read("SELECT count(*) FROM files WHERE problem IS NOT NULL")[0][0]

    def _files(self, condition: str, *parameters: Any) -> Iterator[FileRecord]:
        rows = self._read(f"SELECT {FILE_COLUMNS} FROM files WHERE {condition}", parameters)
        return map(file_from_row, rows)


def _sample(id: int, label: str | None, values: str | None, *rest: Any) -> SampleRecord:
    return SampleRecord(id, label, load_values(values), *rest)
