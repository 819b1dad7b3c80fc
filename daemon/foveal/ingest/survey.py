"""What is in the folder now. Paths are exact bytes, relative to the root; the root is b""."""

import fnmatch
import os
import re
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from foveal.ingest.stamps import Kind, kind, stamp_of
from foveal_client.errors import BadRequest

SHEET = b"labels.csv"
IGNORED = (
    # Hidden names, which include AppleDouble files and the temporaries of rsync and Syncthing.
    ".*",
    *("*.tmp", "*.temp", "*.part", "*.partial", "*.filepart", "*.crdownload", "*.download"),
    *("~syncthing~*", "~$*", "*~", "*.!sync"),
    *("@eaDir", "@Recycle", "@Recently-Snapshot", "#recycle", "#snapshot", "lost+found"),
    *("__MACOSX", "Icon\r", "Network Trash Folder", "Temporary Items"),
    *("Thumbs.db", "desktop.ini", "$RECYCLE.BIN", "System Volume Information"),
)
_ABSENT = (FileNotFoundError, NotADirectoryError)


@dataclass
class Listing:
    files: dict[bytes, bytes] = field(default_factory=dict)
    """The stamp of everything that is not a folder."""
    unreadable: dict[bytes, str] = field(default_factory=dict)
    """Places about which nothing is known, each with the system's reason."""
    mounts: set[bytes] = field(default_factory=set)
    empty: set[bytes] = field(default_factory=set)
    """Folders with nothing in them but what is ignored."""


class Survey:
    def __init__(self, root: Path, ignore: Sequence[str], state: Path) -> None:
        self.root = os.path.join(os.fsencode(root), b"")
        patterns = [*IGNORED, *(pattern.rstrip("/") for pattern in ignore)]
        self._ignored_name = _any_of(p for p in patterns if "/" not in p).match
        self._ignored_path = _any_of(p.lstrip("/") for p in patterns if "/" in p).match
        self._state = os.fsencode(os.path.relpath(state.resolve(), root.resolve()))

    def ignores(self, path: bytes) -> bool:
        """Whether this path, or a folder above it, is left out."""
        while path:
            parent, _, name = path.rpartition(b"/")
            if self._leaves_out(path, name):
                return True
            path = parent
        return False

    def stamp(self, path: bytes) -> bytes | None:
        """None if there is nothing there, or a folder. Raises OSError if that cannot be told."""
        try:
            status = os.lstat(self.root + path)
        except _ABSENT:
            return None
        if stat.S_ISREG(status.st_mode):
            return stamp_of(status)
        if stat.S_ISDIR(status.st_mode):
            return None
        try:
            target = os.stat(self.root + path)
        except OSError:
            return stamp_of(status, Kind.BROKEN_LINK)
        if stat.S_ISREG(target.st_mode):
            return stamp_of(target)
        return stamp_of(status, Kind.FOLDER_LINK if stat.S_ISDIR(target.st_mode) else Kind.SPECIAL)

    def footing(self) -> object:
        """Changes when the root is swapped or a drive comes or goes, which gives no event."""
        try:
            status = os.stat(self.root)
        except OSError:
            return None
        inside = os.path.join(os.path.realpath(self.root), b"")
        return status.st_dev, status.st_ino, {p for p in _mount_points() if p.startswith(inside)}

    def walk(self) -> Listing:
        listing = Listing()
        real_root = os.path.realpath(self.root)
        mount_points = _mount_points()
        # Each folder with its parent's device. The system's table adds the bind mounts.
        folders: list[tuple[bytes, int | None]] = [(b"", None)]
        while folders:
            folder, outer_device = folders.pop()
            try:
                device = os.stat(self.root + folder).st_dev
                real = os.path.join(real_root, folder).rstrip(b"/")
                if real in mount_points or outer_device not in (None, device):
                    listing.mounts.add(folder)
                folders += [(inner, device) for inner in self._list(folder, listing)]
            except OSError as error:
                if not (folder and isinstance(error, _ABSENT)):
                    listing.unreadable[folder] = error.strerror or str(error)
        return listing

    def _list(self, folder: bytes, listing: Listing) -> list[bytes]:
        """Add one folder's files to the listing, and return its subfolders."""
        prefix = folder and folder + b"/"
        subfolders, is_empty = [], True
        with os.scandir(self.root + folder) as entries:
            for entry in entries:
                path = prefix + entry.name
                if self._leaves_out(path, entry.name):
                    continue
                is_empty = False
                try:
                    if entry.is_dir(follow_symlinks=False):
                        subfolders.append(path)
                    elif path != SHEET and (stamp := self.stamp(path)):
                        listing.files[path] = stamp
                except OSError as error:
                    listing.unreadable[path] = error.strerror or str(error)
        if is_empty:
            listing.empty.add(folder)
        return subfolders

    def _leaves_out(self, path: bytes, name: bytes) -> bool:
        return bool(self._ignored_name(name) or self._ignored_path(path) or path == self._state)


def files_in(folder: Path) -> list[bytes]:
    """The files that a daemon would read there, in order. Raises BadRequest unless it sees all."""
    listing = Survey(folder, ignore=(), state=folder).walk()
    for path, reason in listing.unreadable.items():
        raise BadRequest(f"cannot read {folder / os.fsdecode(path)}: {reason}; nothing was done")
    return sorted(
        path
        for path, stamp in listing.files.items()
        if path.lower() != SHEET and kind(stamp) != Kind.SPECIAL  # Reading a pipe would never end.
    )


def is_within(path: bytes, places: set[bytes] | dict[bytes, str]) -> bool:
    """Whether the path is one of the places, or lies below one."""
    while path and path not in places:
        path = path.rpartition(b"/")[0]
    return path in places


def shown(path: bytes) -> str:
    """A path as one printable line."""
    text = path.decode(errors="backslashreplace")
    return text if text.isprintable() else repr(text)


def _any_of(globs: Iterable[str]) -> re.Pattern[bytes]:
    expression = "|".join(map(fnmatch.translate, globs)) or "(?!)"
    return re.compile(os.fsencode(expression), re.IGNORECASE)


def _mount_points() -> set[bytes]:
    with suppress(OSError), open("/proc/self/mounts", "rb") as table:  # Linux only
        escaped = (line.split(b" ")[1] for line in table)
        return {re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), p) for p in escaped}
    return set()
