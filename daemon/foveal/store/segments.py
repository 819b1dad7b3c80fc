"""The pattern index's files. A segment is written once, and then only mapped into memory.

    header   the format, the number of images, and a checksum each of the table and of the body
    table    int64 (n, 3): id, height, width
    body     a `Pack`'s data

Opening a segment reads only its header and table. The body is checked before its first use.
"""

import mmap
import os
import struct
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

from foveal.patterns.pyramid import PADDING, PLANES, Pack
from foveal.store.state import sync_folder
from foveal_client.errors import Unavailable

SUFFIX = ".segment"
UNFINISHED = ".unfinished"
_FORMAT = b"foveal patterns2"
_HEADER = struct.Struct("<16sQQQ")
_ROW_BYTES = 24
_MOST_PIECES = 1024
"""Of one call to `writev`."""

Part = tuple[Pack, NDArray[np.bool_]]
"""Some rows of a pack."""


class Damaged(Unavailable):
    """A segment cannot be trusted. Its images have to be indexed again."""

    def __init__(self, path: Path, reason: object) -> None:
        super().__init__(f"the pattern index's file {path.name} is damaged: {reason}")
        self.path, self.reason = path, str(reason)

    def __reduce__(self) -> tuple[type, tuple[Path, str]]:
        return Damaged, (self.path, self.reason)


class Segment:
    def __init__(self, path: Path) -> None:
        self.path, self._name = path, bytes(path)
        self._checked: tuple[int, ...] | None = None
        self._lock = threading.Lock()
        try:
            with path.open("rb") as file:
                self._inode = os.fstat(file.fileno()).st_ino
                self._bytes = np.frombuffer(
                    mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8
                )
                self.pack = self._parse(file.read(_HEADER.size))
        except (FileNotFoundError, ValueError, struct.error) as error:
            raise Damaged(path, error) from error

    def _parse(self, header: bytes) -> Pack:
        name, count, table_checksum, self._checksum = _HEADER.unpack(header)
        if name != _FORMAT:
            raise ValueError("it is not in this release's format")
        body = _HEADER.size + count * _ROW_BYTES
        table = self._bytes[_HEADER.size : body].tobytes()
        if xxhash.xxh3_64_intdigest(table) != table_checksum:
            raise ValueError("its table does not match its checksum")
        rows = np.frombuffer(table, "<i8").reshape(count, 3)
        return Pack(rows[:, 0], rows[:, 1:], self._bytes[body:])

    @property
    def checked(self) -> bool:
        return self._checked is not None

    def check(self) -> None:
        """Raises Damaged unless the body is safe to read. Instant, if the file is as last time."""
        with self._lock:
            try:
                now = os.stat(self._name)
            except FileNotFoundError as error:
                raise Damaged(self.path, "it has been deleted") from error
            # Reading a mapping beyond the end of its file would kill the process.
            if (now.st_ino, now.st_size) != (self._inode, len(self._bytes)):
                raise Damaged(self.path, "it has been replaced or cut short")
            stamp = now.st_mtime_ns, now.st_ctime_ns
            if stamp != self._checked:
                if xxhash.xxh3_64_intdigest(self.pack.data.data) != self._checksum:
                    raise Damaged(self.path, "its body does not match its checksum")
                self._checked = stamp


def write(path: Path, parts: Sequence[Part], durably: bool) -> Segment:
    """Writes some rows of some packs as one segment, whole or not at all.

    Unless that is done `durably`, a power cut may leave it damaged, which its checksums then show.
    """
    rows = [np.column_stack([pack.ids, pack.shapes])[chosen] for pack, chosen in parts]
    table = np.concatenate(rows).astype("<i8").tobytes()
    body = xxhash.xxh3_64()
    for piece in _body(parts):
        body.update(piece)
    checksums = xxhash.xxh3_64_intdigest(table), body.intdigest()
    head = _HEADER.pack(_FORMAT, len(table) // _ROW_BYTES, *checksums) + table
    unfinished = path.with_suffix(UNFINISHED)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with unfinished.open("wb", buffering=0) as file:
            _write_all(file.fileno(), chain([memoryview(head)], _body(parts)))
            if durably:
                os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    if durably:
        sync_folder(path.parent)
    return Segment(path)


def verify(folder: Path) -> list[str]:
    """Reads every segment, changing nothing, and says what is wrong."""
    problems = []
    for path in sorted(folder.glob(f"*{SUFFIX}")):
        try:
            Segment(path).check()
        except Damaged as error:
            if path.exists():  # a running daemon may just have merged it away
                problems.append(str(error))
    return problems


def _write_all(file: int, pieces: Iterator[memoryview]) -> None:
    """With no copy, and in long writes, which the system can cache in huge pages."""
    waiting = deque(islice(pieces, _MOST_PIECES))
    while waiting:
        written = os.writev(file, waiting)
        while waiting and written >= len(waiting[0]):
            written -= len(waiting.popleft())
        if written:
            waiting[0] = waiting[0][written:]
        waiting.extend(islice(pieces, _MOST_PIECES - len(waiting)))


def _body(parts: Sequence[Part]) -> Iterator[memoryview]:
    rows = [(pack, row) for pack, chosen in parts for row in np.flatnonzero(chosen).tolist()]
    for plane in range(PLANES):
        for pack, row in rows:
            yield pack.plane(plane, row).data
    yield memoryview(bytes(PADDING))
