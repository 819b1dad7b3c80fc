"""A collection's pattern index: new images in memory, the rest in segments on disk.

Everything here is derived from the store. What a crash loses is missing from `ids()`, and what a
damaged file loses goes to the backlog. The collection adds both again.
"""

import logging
import secrets
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Protocol

import numpy as np

from foveal.cluster import Cluster, Interrupted, Order
from foveal.collection.index import Backlog, Index
from foveal.collection.originals import Original
from foveal.collection.pattern_shelves import WHOLE, Shelf, View, mergeable, wasteful
from foveal.cores import CORES
from foveal.images import Picture
from foveal.patterns import Choice, Found, Pack, Query, Search, warm_up
from foveal.patterns.pyramid import Integers, Pixels
from foveal.store import segments
from foveal.store.segments import Damaged, Segment
from foveal.store.state import sync_folder
from foveal_client.errors import Timeout, Unavailable

log = logging.getLogger(__name__)

SEGMENT_BYTES = 64 << 20
"""New images are written out once they take this much memory,"""
SEAL_AFTER = 30.0
"""or once the first has waited this many seconds."""
_LOOK_AGAIN = 0.1
"""Seconds after which a waiting search asks whether the backlog can still end."""
_TOO_SLOW = (
    "allow a longer timeout, or narrow it with max_distance, a label, a stride or fewer scales"
)


class Mirror(Protocol):
    """What records the changes of a watched folder."""

    problem: str | None

    @property
    def pending(self) -> int: ...


class PatternIndex(Index):
    """Thread-safe."""

    def __init__(self, folder: Path, ray: str | None = None, threads: int | None = None) -> None:
        warm_up()
        self.backlog = Backlog("the pattern index")
        self._folder = folder.absolute()
        self._threads = threads or CORES
        self._lock = threading.Lock()  # guards the fields, and is never held for long
        self._writing = threading.Lock()  # one segment is written at a time
        self._fresh: dict[int, Pack] = {}
        self._fresh_bytes = 0
        self._fresh_since = 0.0
        self._no_room: str | None = None  # why no image can be added now
        self._shelves: list[Shelf] = []
        self._homes: dict[int, Shelf] = {}
        self._view: View | None = None
        self._serial = 0
        self._load()
        self.cluster = Cluster(ray, self._folder) if ray else None

    @property
    def problem(self) -> str | None:
        return self.cluster.problem if self.cluster else None

    def ids(self) -> Integers:
        with self._lock:
            return np.array([*self._homes, *self._fresh], np.int64)

    def derive(self, original: Original, depth: int) -> Pixels:
        assert isinstance(original, Picture)  # the settings allow no patterns with vectors
        return original.grey(depth)

    def add(self, derived: Mapping[int, Pixels], recalled: Collection[int] = ()) -> None:
        """Makes images (H, W) searchable, unless their ids are here already."""
        for image_id, grey in derived.items():
            if self._fresh_bytes >= 2 * SEGMENT_BYTES:  # `maintain` is not keeping up
                self._make_room()
            pack = Pack.of(image_id, grey)
            with self._lock:
                if image_id not in self._fresh and image_id not in self._homes:
                    if not self._fresh:
                        self._fresh_since = time.monotonic()
                    self._fresh[int(image_id)] = pack
                    self._fresh_bytes += len(pack.data)
                    self._view = None

    def revise(self, ids: Sequence[int]) -> None:
        """The index holds no labels."""

    def remove(self, ids: Sequence[int]) -> None:
        """Takes effect at once, and on disk after `save` or, in time, `maintain`."""
        gone = np.asarray(ids, np.int64)
        with self._lock:
            self._forget_fresh(gone.tolist())
            for shelf in {self._homes.pop(i) for i in gone.tolist() if i in self._homes}:
                shelf.remove(gone)
            self._view = None

    def find(
        self,
        query: Query,
        *,
        among: Integers | None = None,
        excluding: int | None = None,
        deadline: float,
        mirror: Mirror | None = None,
    ) -> Found:
        """Covers every image, so it first waits for the backlog, if that can end."""
        while time.monotonic() < deadline:
            with suppress(Damaged, Interrupted):
                view = self._whole_view(deadline, mirror)
                if found := self._search(query, view, Choice(among, excluding), deadline):
                    if not found.hits:
                        query.check_fits(view.shapes)
                    return found
        raise Timeout(f"the search did not finish in time: {self.problem or _TOO_SLOW}")

    def maintain(self, idle: bool = False) -> bool:
        # While searches wait, a full disk must not pause the catching up, which may fit in memory.
        passed_over = (Damaged, OSError) if self.backlog.moving else (Damaged,)
        with self._writing, suppress(*passed_over):
            waited = self._fresh and time.monotonic() - self._fresh_since >= SEAL_AFTER
            if waited or self._fresh_bytes >= SEGMENT_BYTES:
                self._rewrite([], fresh=True)
            elif unchecked := [s for s in self._shelves if not s.segment.checked]:
                self._check(unchecked[0])
            elif shelves := wasteful(self._shelves) or mergeable(self._shelves, SEGMENT_BYTES):
                self._rewrite(shelves)
            else:
                return False
        return True

    def save(self) -> None:
        with self._writing:
            for shelf in self._shelves:
                with suppress(Damaged):
                    if shelf.first_removal:
                        self._rewrite([shelf])
                    elif shelf.segment.checked:
                        self._check(shelf)
            self._rewrite([], fresh=True)
            while shelves := mergeable(self._shelves, SEGMENT_BYTES):
                with suppress(Damaged):
                    self._rewrite(shelves)

    def close(self) -> None:
        if self.cluster:
            self.cluster.close()

    def _load(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        for path in self._folder.glob(f"*{segments.UNFINISHED}"):
            path.unlink()
        # After a crash an id may be in two segments. The later one holds.
        for path in sorted(self._folder.glob(f"*{segments.SUFFIX}"), reverse=True):
            try:
                serial = int(path.name.partition("-")[0])
                segment = Segment(path)
            except (Damaged, ValueError) as error:
                log.warning("%s; its images will be indexed again", error)
                path.unlink()
                continue
            self._serial = max(self._serial, serial)
            self._shelve(segment, [i for i in segment.pack.ids.tolist() if i in self._homes])

    def _shelve(self, segment: Segment, removed: list[int]) -> None:
        shelf = Shelf(segment, np.ones(len(segment.pack.ids), np.bool_))
        shelf.remove(np.array(removed, np.int64))
        self._shelves = [*self._shelves, shelf]
        self._homes.update(dict.fromkeys(shelf.ids().tolist(), shelf))

    def _unshelve(self, shelf: Shelf) -> None:
        self._shelves = [other for other in self._shelves if other is not shelf]
        for image_id in shelf.ids().tolist():
            del self._homes[image_id]
        self._view = None

    def _forget_fresh(self, ids: list[int]) -> None:
        self._fresh_bytes -= sum(len(self._fresh.pop(i).data) for i in ids if i in self._fresh)
        if self._fresh_bytes < 2 * SEGMENT_BYTES:
            self._no_room = None

    def _make_room(self) -> None:
        with self._writing:
            try:
                if self._fresh_bytes >= 2 * SEGMENT_BYTES:
                    self._rewrite([], fresh=True)
            except OSError as error:
                self._no_room = f"cannot write to {self._folder} ({error.strerror})"
                raise

    def _await_backlog(self, deadline: float, mirror: Mirror | None) -> None:
        """Raises Unavailable as soon as only a person can help.

        A sample that cannot be read only leaves the backlog when its file's change is recorded.
        """
        if unreadable := self.backlog.problem:  # its drive may be back
            self.backlog.retry()
            self.backlog.wake()
        while (pause := time.monotonic() + _LOOK_AGAIN) < deadline:
            with suppress(Unavailable):
                return self.backlog.wait(pause, for_stuck=True)
            unreadable = self.backlog.problem or unreadable
            cause = self._no_room
            if unreadable and mirror and mirror.problem:
                cause = f"{unreadable}, and that cannot be recorded: {mirror.problem}"
            elif not (mirror and mirror.pending) and not self.backlog.moving:
                cause = self.backlog.problem
            if cause and (behind := len(self.backlog)):
                raise Unavailable(f"the pattern index lacks {behind:,} of the samples: {cause}")
        self.backlog.wait(deadline, for_stuck=True)

    def _whole_view(self, deadline: float, mirror: Mirror | None) -> View:
        while True:
            self._await_backlog(deadline, mirror)
            with self._lock:
                if not self.backlog:  # images enter it before they leave the index
                    self._view = self._view or View(self._shelves, list(self._fresh.values()))
                    return self._view

    def _search(self, query: Query, view: View, choice: Choice, deadline: float) -> Found | None:
        """None once the deadline has passed."""

        def expired() -> bool:
            return time.monotonic() >= deadline

        def search_here(elsewhere: frozenset[str]) -> Search:
            for name, (shelf, _) in view.stored.items():
                if name not in elsewhere and not expired():
                    self._check(shelf)
            return Search(query, choice.of(view.images(elsewhere)), self._threads)

        if self.cluster:
            return self.cluster.search(Order(query, view.live, choice), search_here, deadline)
        with closing(search_here(frozenset())) as search:
            return search.best.found(search.cost()) if search.advance(expired) else None

    def _check(self, shelf: Shelf) -> None:
        """Raises Damaged, once the segment's images have gone to the backlog."""
        try:
            shelf.segment.check()
        except Damaged as error:
            with self._lock:
                if shelf not in self._shelves:  # rewritten or dropped since the caller looked
                    if shelf.retired:
                        return
                    raise
                self.backlog.add(shelf.ids().tolist())
                self._unshelve(shelf)
            log.warning("%s; its images will be indexed again", error)
            shelf.segment.path.unlink(missing_ok=True)
            raise

    def _rewrite(self, shelves: list[Shelf], fresh: bool = False) -> None:
        """Replaces segments, or the images in memory, by one segment. Hold `_writing`."""
        for shelf in shelves:
            self._check(shelf)
        with self._lock:
            packs = dict(self._fresh) if fresh else {}
            parts = [(shelf.segment.pack, shelf.live) for shelf in shelves]
        parts += [(pack, WHOLE) for pack in packs.values()]
        segment = None
        if any(live.any() for _, live in parts):
            self._serial += 1
            # The random part keeps a name from ever being used twice: other machines go by it.
            name = f"{self._serial:012d}-{secrets.token_hex(4)}{segments.SUFFIX}"
            # A power cut may cost the newest images' indexing, but not what was on the disk before.
            segment = segments.write(self._folder / name, parts, durably=bool(shelves))
        with self._lock:
            # Images may have been removed, and even added anew, while the file was written.
            kept = [i for i, pack in packs.items() if self._fresh.get(i) is pack]
            self._forget_fresh(kept)
            self._fresh_since = time.monotonic() if fresh else self._fresh_since
            for shelf in shelves:
                if shelf in self._shelves:
                    kept += shelf.ids().tolist()
                    shelf.retired = True
                    self._unshelve(shelf)
            if segment:
                self._shelve(segment, np.setdiff1d(segment.pack.ids, kept).tolist())
                self._view = None
        for shelf in shelves:
            shelf.segment.path.unlink(missing_ok=True)
        if shelves:
            sync_folder(self._folder)
