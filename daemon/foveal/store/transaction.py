"""Every change that can be made to a catalogue."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from foveal.store.database import AMONG
from foveal.store.records import FILE_COLUMNS, FileRecord, digest, dump_values, file_from_row
from foveal.store.routes import RouteChanges

RECEIPTS_KEPT = 100_000

Result = TypeVar("Result")


class Transaction:
    """Notes the samples that it revises and removes, for the indexes to follow."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.execute = connection.execute
        self.routes = RouteChanges(connection)
        self.revised: list[int] = []
        self.removed: list[int] = []

    def once(self, token: bytes | None, change: Callable[[], Result]) -> Result:
        """Make a change, or repeat the result that it had when this token first came."""
        if token is None:
            return change()
        if receipt := self._value("SELECT result FROM receipts WHERE token = ?", token):
            return json.loads(receipt)
        result = change()
        number = self._insert("receipts (token, result)", token, json.dumps(result))
        self.execute("DELETE FROM receipts WHERE number <= ?", (number - RECEIPTS_KEPT,))
        return result

    def fact(self, name: str) -> Any:
        return self._value("SELECT value FROM facts WHERE name = ?", name)

    def set_fact(self, name: str, value: Any) -> None:
        self.execute("REPLACE INTO facts VALUES (?, ?)", (name, value))

    def depth(self) -> int:
        """The bits that the deepest image needs."""
        return self._value("SELECT max(depth) FROM samples WHERE depth > 8") or 8

    def keyed(self, key: str | None) -> int | None:
        return None if key is None else self._value("SELECT id FROM samples WHERE key = ?", key)

    def missing(self, ids: Sequence[int]) -> list[int]:
        query = "SELECT value FROM json_each(?) WHERE value NOT IN (SELECT id FROM samples)"
        return [id for (id,) in self.execute(query, (json.dumps(ids),))]

    def add(
        self,
        label: str | None,
        values: dict[str, float],
        size: tuple[int, int, int],
        key: str | None = None,
        original: bytes | None = None,
    ) -> int:
        """A new sample of this width, height and depth."""
        columns = "samples (label, vals, width, height, depth, key)"
        id = self._insert(columns, label, dump_values(values), *size, key)
        if original is not None:
            self._insert("originals", id, digest(original), original)
        return id

    def relabel(self, ids: Sequence[int], label: str | None) -> None:
        self._revise(ids, "label", label)

    def _revise(self, ids: Sequence[int], column: str, value: str | None) -> None:
        revision = self.fact("revision") + 1
        self.set_fact("revision", revision)
        changed = self.execute(
            f"UPDATE samples SET {column} = ?, revised = ? "
            f"WHERE id {AMONG} AND {column} IS NOT ? RETURNING id",
            (value, revision, json.dumps(ids), value),
        )
        self.revised += [id for (id,) in changed]

    def forget(self, ids: Sequence[int]) -> None:
        gone = self.execute(f"DELETE FROM samples WHERE id {AMONG} RETURNING id", [json.dumps(ids)])
        self.removed += [id for (id,) in gone]

    def replace_files(self, put: Sequence[FileRecord], gone: Sequence[bytes]) -> None:
        """Record files and drop others. Samples follow their files, or go with them."""
        before: dict[int, FileRecord] = {}
        for path in [*gone, *(record.path for record in put)]:
            self._take_files("path", path, before)
        for record in put:
            self._take_files("sample", record.sample, before)
        # A user may have forgotten a sample since the caller read its record.
        forgotten = set(self.missing([r.sample for r in put if r.sample is not None]))
        for record in put:
            if record.sample in forgotten:
                record = replace(record, sample=None)
            self._put_file(record)
            if record.sample is not None and (old := before.pop(record.sample, None)):
                if record.label != old.label:
                    self.relabel([record.sample], record.label)
                if record.values != old.values:
                    self._revise([record.sample], "vals", dump_values(record.values))
        self.forget(list(before))

    def _take_files(self, column: str, value: Any, taken: dict[int, FileRecord]) -> None:
        query = f"DELETE FROM files WHERE {column} = ? RETURNING {FILE_COLUMNS}"
        for record in map(file_from_row, self.execute(query, (value,))):
            if record.sample is not None:
                taken[record.sample] = record

    def _put_file(self, record: FileRecord) -> None:
        problem = record.problem and record.problem.encode(errors="backslashreplace").decode()
        row = record.path, record.stamp, record.digest, record.label, dump_values(record.values)
        self._insert(f"files ({FILE_COLUMNS})", *row, record.sample, problem)

    def _insert(self, table: str, *row: Any) -> int:
        marks = ", ".join("?" * len(row))
        return self.execute(f"INSERT INTO {table} VALUES ({marks})", row).lastrowid or 0

    def _value(self, query: str, *parameters: Any) -> Any:
        row = self.execute(query, parameters).fetchone()
        return row and row[0]
