"""What the folder says about a file: the name of its top folder, unless labels.csv knows better."""

import functools
import os
import posixpath
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from foveal.ingest import sheet, stamps
from foveal.ingest.reading import cannot_read, read_unchanged
from foveal.ingest.survey import SHEET, Survey
from foveal.store.records import FileRecord, clean_label
from foveal_client.errors import BadRequest, TooLarge

MAX_SHEET_BYTES = 256 << 20


def folder_label(path: bytes) -> str | None:
    top, slash, _ = path.partition(b"/")
    return _label_named(top) if slash else None


@functools.lru_cache(maxsize=1024)
def _label_named(folder: bytes) -> str | None:
    try:
        return clean_label(os.fsdecode(folder))
    except BadRequest:  # The name is blank.
        return None


class Sheet:
    """One version of labels.csv, which may be empty. Raises BadRequest as `sheet.parse` does."""

    def __init__(self, data: bytes, root: bytes) -> None:
        # A row's path may lead through the root's own name, as a full one does on any machine.
        name = os.path.basename(os.path.abspath(root))
        optional = "" if os.path.isdir(os.path.join(root, name)) else "?"
        above = r"(/|\.\./|[A-Za-z]:/)(.*?/)??"
        lead = re.compile(f"^({above}){optional}{re.escape(sheet.key(os.fsdecode(name)))}/")
        self.rows = {lead.sub("", path): row for path, row in sheet.parse(data).items()}

    @classmethod
    def in_folder(cls, folder: Path) -> "Sheet":
        """The sheet of a folder that is read once, and not watched."""
        for file in sorted(folder.iterdir(), reverse=True):  # Lower case goes first.
            if os.fsencode(file.name.lower()) == SHEET and file.is_file():
                try:
                    _check_size(b"", file.stat().st_size)
                    return cls(file.read_bytes(), os.fsencode(folder))
                except BadRequest as error:
                    raise BadRequest(f"{file}: {error}; nothing was learned") from None
        return cls(b"", os.fsencode(folder))

    def row(self, path: bytes) -> sheet.Row | None:
        return self.rows.get(self._row_name(path)) if self.rows else None

    def describe(self, path: bytes) -> sheet.Row:
        if row := self.row(path):
            return sheet.Row(row.label or folder_label(path), row.values)
        return sheet.Row(folder_label(path), {})

    def strays(self, paths: Iterable[bytes]) -> list[str]:
        named = set(map(self._row_name, paths)) if self.rows else set()
        return [name for name in self.rows if name not in named]

    def _row_name(self, path: bytes) -> str:
        """A row may leave out the extension."""
        name = sheet.key(os.fsdecode(path))
        return name if name in self.rows else posixpath.splitext(name)[0]


class Labeller:
    """Follows labels.csv. While that is broken or out of reach, files keep what they had."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._sheet: Sheet | None = None
        self._unchecked: Sheet | None = None
        self._read_at: bytes | None = stamps.UNKNOWN
        self._seen: bytes | None = stamps.UNKNOWN
        self.due = float("inf")
        """When a change to the sheet will have settled, on the monotonic clock."""
        self._problem: str | None = None

    @property
    def record(self) -> FileRecord | None:
        """The version of the sheet that was read last, for the collection to remember."""
        if not self._read_at:
            return None
        problem = self._problem and f"{self._problem}. Until then, files keep the labels they had"
        return FileRecord(SHEET, self._read_at, b"", problem=problem)

    def describe(self, path: bytes, old: FileRecord | None) -> sheet.Row:
        """The label and the values for a path, given the record that the file had before."""
        if self._sheet:
            return self._sheet.describe(path)
        label = folder_label(path)
        if old and old.digest and folder_label(old.path) == label:
            return sheet.Row(old.label, old.values)
        return sheet.Row(label, {})

    def new_strays(self, paths: Iterable[bytes]) -> list[str]:
        """The rows that name none of these files, once for each version of the sheet."""
        unchecked, self._unchecked = self._unchecked, None
        return unchecked.strays(paths) if unchecked else []

    def outdated(self, records: dict[bytes, FileRecord]) -> Iterator[FileRecord]:
        """New versions of the records that the sheet now describes differently."""
        for record in records.values():
            if record.digest:
                label, values = self.describe(record.path, record)
                if (label, values) != (record.label, record.values):
                    yield replace(record, label=label, values=values)

    def look(self) -> None:
        try:
            stamp = self._survey.stamp(SHEET)
        except OSError:
            return  # The scan reports a root that cannot be read.
        if stamp == self._read_at:
            self.due = float("inf")
        elif stamp != self._seen or self.due == float("inf"):
            # Editors remove a file in the course of saving it, so absence must settle too.
            just_removed = stamps.SETTLE_SECONDS if self._read_at else 0
            self.due = time.monotonic() + (stamps.time_to_settle(stamp) if stamp else just_removed)
        self._seen = stamp

    def refresh(self, folder_is_whole: bool) -> bool:
        """Read the sheet if it has changed and settled, and tell whether it did."""
        if self.due > time.monotonic():
            return False
        self.look()
        if self.due > time.monotonic():
            return False
        stamp, self.due = self._seen, float("inf")
        if stamp is None and not folder_is_whole:
            return False  # It may be on the same missing drive as the rest.
        try:
            data = self._read(stamp) if stamp else b""
            if data is None:
                self.look()
                return False
            self._sheet = self._unchecked = Sheet(data, self._survey.root)
            self._problem = None
        except OSError as error:
            self._problem = cannot_read(error)
        except BadRequest as error:
            self._problem = str(error)
        self._read_at = stamp
        return True

    def _read(self, stamp: bytes) -> bytes | None:
        if stamps.kind(stamp) != stamps.Kind.FILE:
            raise BadRequest("not a regular file; replace it with one")
        return read_unchanged(self._survey.root + SHEET, stamp, _check_size)


def _check_size(_: bytes, size: int) -> None:
    if size > MAX_SHEET_BYTES:
        raise TooLarge(f"larger than {MAX_SHEET_BYTES >> 20} MiB; remove rows or columns")
