"""A stamp is what `stat` says of a file. While it stays the same, the file is not read again."""

import os
import struct
import time
from enum import IntEnum

SETTLE_SECONDS = 0.25
COARSE_SETTLE_SECONDS = 2.1
"""FAT and some shares count time in steps of up to 2 s, which can hide a second write."""

UNKNOWN = b""
"""Equal to no file's stamp, so that a file recorded with it is read again."""

# Size, mtime, inode, ctime, kind. The ctime betrays a rewrite that restores the mtime.
_LAYOUT = struct.Struct("<QQQQB")
_64_BITS = 2**64 - 1


class Kind(IntEnum):
    FILE = 0
    BROKEN_LINK = 1
    FOLDER_LINK = 2
    SPECIAL = 3


def stamp_of(status: os.stat_result, kind: Kind = Kind.FILE) -> bytes:
    modified, changed = status.st_mtime_ns & _64_BITS, status.st_ctime_ns & _64_BITS
    return _LAYOUT.pack(status.st_size, modified, status.st_ino & _64_BITS, changed, kind)


def size(stamp: bytes) -> int:
    return int.from_bytes(stamp[:8], "little")


def identity(stamp: bytes) -> bytes:
    """The part that a rename leaves alone."""
    return stamp[:24]


def inode(stamp: bytes) -> bytes:
    return stamp[16:24]


def kind(stamp: bytes) -> int:
    return stamp[-1]


def age(stamp: bytes) -> float:
    """Seconds since the last change, by the file system's clock, which may be wrong."""
    return time.time() - _LAYOUT.unpack(stamp)[3] / 1e9


def time_to_settle(stamp: bytes) -> float:
    """How much longer the file must stay as it is before it is read."""
    is_coarse = _LAYOUT.unpack(stamp)[3] % 10**7 == 0
    needed = COARSE_SETTLE_SECONDS if is_coarse else SETTLE_SECONDS
    return min(needed, max(0, needed - age(stamp)))
