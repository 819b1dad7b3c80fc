"""File system events. They are only hints about where to look, and any of them may be lost."""

import logging
import os
import threading
from collections.abc import Callable
from enum import IntEnum

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

log = logging.getLogger(__name__)

# Not `modified`, which comes for every block of a copy, nor the events of our own reading.
_WANTED: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileClosedEvent,
    events.FileAttribEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirAttribEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
    events.EventsLostEvent,
]
if not Observer.__name__.startswith("Inotify"):  # type: ignore[attr-defined]
    _WANTED.append(events.FileModifiedEvent)  # Only Linux tells when a writer closes a file.

MAX_HINTS = 200_000


class Hint(IntEnum):
    AMONG_MANY = 0
    """Found by a scan, or in a folder that came as a whole."""
    CHANGED = 1
    WRITTEN = 2
    """To be read again whatever its stamp."""


class Watcher(events.FileSystemEventHandler):
    def __init__(self, root: bytes, ignores: Callable[[bytes], bool], wake: Callable[[], None]):
        self._root, self._ignores, self._wake = root, ignores, wake
        self._watched = b""
        self._observer: BaseObserver | None = None
        self._warned = False
        self._lock = threading.Lock()
        self._hints: dict[bytes, Hint] = {}
        self._scan_needed = False
        self.outdated = True
        """The watches may no longer be on the folders that are there now."""

    @property
    def active(self) -> bool:
        return self._observer is not None

    @property
    def backlog(self) -> int:
        return len(self._hints)

    def take(self) -> tuple[dict[bytes, Hint], bool]:
        """The paths to look at, and whether to scan everything."""
        with self._lock:
            taken = self._hints, self._scan_needed
            self._hints, self._scan_needed = {}, False
        return taken

    def renew(self) -> None:
        """Watch afresh if need be. A scan must follow, since files already there give no event."""
        if not self.outdated:
            return
        self.stop()
        self.outdated = False
        self._watched = os.path.realpath(self._root)
        if not os.path.isdir(self._watched):
            return
        self._observer = Observer()
        try:
            self._observer.start()
            folder = os.fsdecode(self._watched)
            self._observer.schedule(self, folder, recursive=True, event_filter=_WANTED)
        except OSError as error:
            self.stop()
            if not self._warned:
                self._warned = True
                log.warning(
                    "cannot watch %s (%s), so changes will be found by rescans alone. If the "
                    "system is out of watches, raise fs.inotify.max_user_watches or "
                    "max_user_instances; to do without, set `watch = false`",
                    *(os.fsdecode(self._root), error),
                )

    def stop(self) -> None:
        if self._observer:
            self._observer.stop()
            self._observer = None

    def dispatch(self, event: events.FileSystemEvent) -> None:
        named = (os.fsencode(path) for path in (event.src_path, event.dest_path) if path)
        relative = (path[len(self._watched) :].lstrip(b"/") for path in named)
        paths = [path for path in relative if not self._ignores(path)]
        if not paths:
            return
        with self._lock:
            was_quiet = not (self._hints or self._scan_needed)
            if event.is_directory or len(self._hints) >= MAX_HINTS:
                self._scan_needed = True
                self.outdated |= isinstance(event, events.DirDeletedEvent) and paths == [b""]
            else:
                hint = Hint.AMONG_MANY if event.is_synthetic else Hint.CHANGED
                hint = Hint.WRITTEN if isinstance(event, events.FileClosedEvent) else hint
                for path in paths:
                    self._hints[path] = max(hint, self._hints.get(path, hint))
        if was_quiet:
            self._wake()
