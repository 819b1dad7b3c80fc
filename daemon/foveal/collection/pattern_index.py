"""A collection's pattern index: new images in memory, the rest in segments on disk.

Everything here is derived from the store. What a crash or a damaged file loses is missing from
`ids()`, and the collection adds it again.
"""

import logging
import os
import secrets
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foveal.patterns import Found, Images, Pack, Query, Search
from foveal.patterns.pyramid import ID, Integers, Pixels
from foveal.store import segments
from foveal.store.segments import Damaged, Segment
from foveal_client.errors import Timeout

__all__ = ["Damaged", "PatternIndex", "verify"]

log = logging.getLogger(__name__)

SEGMENT_BYTES = 64 << 20
"""New images are written out once they take this much memory,"""
SEAL_AFTER = 30.0
"""or once the first has waited this many seconds."""
PURGE_AFTER = 600.0
"""Seconds that a removed image may stay in a segment that is still mostly of use."""
_LARGEST_SEGMENT = 2 << 30
_ALL = np.ones(1, np.bool_)


@dataclass(eq=False)
class _Shelf:
    """A segment, and which of its images are still in the index."""

    segment: Segment
    live: NDArray[np.bool_]
    """Replaced, never changed, so that a search may keep it."""
    first_removal: float | None = None
    retired: bool = False
    """Whether it was found sound and then copied, so that its file has gone with good reason."""

    @property
    def size(self) -> int:
        return len(self.segment.pack.data)

    def remove(self, ids: Integers) -> None:
        gone = self.live & np.isin(self.segment.pack.ids, ids)
        if gone.any():
            self.live = self.live & ~gone
            self.first_removal = self.first_removal or time.monotonic()

    def ids(self) -> Integers:
        return self.segment.pack.ids[self.live]


class PatternIndex:
    """Thread-safe. `find`, `maintain` and `flush` raise Damaged after dropping a bad segment."""

    def __init__(self, folder: Path, ray: str | None = None, threads: int | None = None) -> None:
        self._folder = folder.absolute()
        self._threads = threads or _cores()
        self._lock = threading.Lock()  # guards the fields, and is never held for long
        self._writing = threading.Lock()  # one segment is written at a time
        self._fresh: dict[int, Pack] = {}
        self._fresh_bytes = 0
        self._fresh_since = 0.0
        self._shelves: list[_Shelf] = []
        self._homes: dict[int, _Shelf] = {}
        self._images: Images | None = None
        self._serial = 0
        self._load()

    def ids(self) -> Integers:
        with self._lock:
            return np.array([*self._homes, *self._fresh], np.int64)

    def add(self, image_id: int, grey: Pixels) -> None:
        """Makes an image (H, W) searchable, unless its id is here already."""
        if self._fresh_bytes >= 2 * SEGMENT_BYTES:  # `maintain` is not keeping up
            with self._writing:
                if self._fresh_bytes >= 2 * SEGMENT_BYTES:
                    self._rewrite([], fresh=True)
        pack = Pack.of(image_id, grey)
        with self._lock:
            if image_id not in self._fresh and image_id not in self._homes:
                if not self._fresh:
                    self._fresh_since = time.monotonic()
                self._fresh[int(image_id)] = pack
                self._fresh_bytes += len(pack.data)
                self._images = None

    def remove(self, ids: ArrayLike) -> None:
        """Takes effect at once, and on disk after `flush` or, in time, `maintain`."""
        gone = np.asarray(ids, np.int64)
        with self._lock:
            self._forget_fresh(gone.tolist())
            for shelf in {self._homes.pop(i) for i in gone.tolist() if i in self._homes}:
                shelf.remove(gone)
            self._images = None

    def find(
        self,
        query: Query,
        *,
        among: Integers | None = None,
        excluding: int | None = None,
        deadline: float,
    ) -> Found:
        def expired() -> bool:
            return time.monotonic() >= deadline

        images, shelves = self._snapshot()
        query.check_fits(images.table)
        for shelf in shelves:
            if not expired():
                self._check(shelf)
        if among is not None:
            images = images.where(np.isin(images.table[:, ID], among))
        if excluding is not None:
            images = images.where(images.table[:, ID] != excluding)
        search = Search(query, images, self._threads)
        if expired() or not search.advance(expired):
            raise Timeout(
                "the search did not finish in time: allow a longer timeout, or narrow it with "
                "max_distance, a label, a stride or fewer scales"
            )
        return search.best.found(search.cost())

    def maintain(self) -> bool:
        """Does one step of lazy work. False if none is due."""
        with self._writing:
            now = time.monotonic()
            waited = self._fresh and now - self._fresh_since >= SEAL_AFTER
            if waited or self._fresh_bytes >= SEGMENT_BYTES:
                self._rewrite([], fresh=True)
            elif unchecked := [s for s in self._shelves if not s.segment.checked]:
                self._check(unchecked[0])
            elif shelves := self._wasteful(now) or self._mergeable():
                self._rewrite(shelves)
            else:
                return False
            return True

    def flush(self) -> None:
        """Makes every image durable, and takes every removed one off the disk."""
        with self._writing:
            for shelf in [s for s in self._shelves if s.first_removal]:
                self._rewrite([shelf])
            self._rewrite([], fresh=True)
            while shelves := self._mergeable():
                self._rewrite(shelves)

    def close(self) -> None:
        try:
            self.flush()
        except (OSError, Damaged) as error:
            log.warning("a part of the pattern index will be rebuilt at the next start: %s", error)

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
        shelf = _Shelf(segment, np.ones(len(segment.pack.ids), np.bool_))
        shelf.remove(np.array(removed, np.int64))
        self._shelves = [*self._shelves, shelf]
        self._homes.update(dict.fromkeys(shelf.ids().tolist(), shelf))

    def _unshelve(self, shelf: _Shelf) -> None:
        self._shelves = [other for other in self._shelves if other is not shelf]
        for image_id in shelf.ids().tolist():
            del self._homes[image_id]
        self._images = None

    def _forget_fresh(self, ids: list[int]) -> None:
        self._fresh_bytes -= sum(len(self._fresh.pop(i).data) for i in ids if i in self._fresh)

    def _snapshot(self) -> tuple[Images, list[_Shelf]]:
        with self._lock:
            if self._images is None:
                parts = [(shelf.segment.pack, shelf.live) for shelf in self._shelves]
                self._images = Images.of(parts + [(pack, _ALL) for pack in self._fresh.values()])
            return self._images, self._shelves

    def _check(self, shelf: _Shelf) -> None:
        try:
            shelf.segment.check()
        except Damaged as error:
            with self._lock:
                if shelf not in self._shelves:  # rewritten or dropped since the caller looked
                    if shelf.retired:
                        return
                    raise
                self._unshelve(shelf)
            log.warning("%s; its images will be indexed again", error)
            shelf.segment.path.unlink(missing_ok=True)
            raise

    def _wasteful(self, now: float) -> list[_Shelf]:
        for shelf in self._shelves:
            since = shelf.first_removal
            if since and (shelf.live.mean() <= 0.75 or now - since >= PURGE_AFTER):
                return [shelf]
        return []

    def _mergeable(self) -> list[_Shelf]:
        """The smallest segments, if together they outweigh the largest of them.

        An image is so rewritten, and small segments number, only a logarithm's worth. What counts
        as small grows with the index, which keeps even a huge one to a few hundred files.
        """
        shelves = sorted(self._shelves, key=lambda shelf: shelf.size)
        enough = sum(shelf.size for shelf in shelves) // 256
        enough = min(max(enough, SEGMENT_BYTES), _LARGEST_SEGMENT // 2)
        chosen, total = 0, 0
        for count, shelf in enumerate(shelves, 1):
            if shelf.size >= enough or (chosen and total >= enough):
                break
            if 2 * total >= shelf.size:
                chosen = count
            total += shelf.size
        return shelves[:chosen]

    def _rewrite(self, shelves: list[_Shelf], fresh: bool = False) -> None:
        """Replaces segments, or the images in memory, by one segment. Hold `_writing`."""
        for shelf in shelves:
            self._check(shelf)
        with self._lock:
            packs = dict(self._fresh) if fresh else {}
            parts = [(shelf.segment.pack, shelf.live) for shelf in shelves]
        parts += [(pack, _ALL) for pack in packs.values()]
        segment = None
        if any(live.any() for _, live in parts):
            self._serial += 1
            # The random part keeps a name from ever being used twice: other machines go by it.
            name = f"{self._serial:012d}-{secrets.token_hex(4)}{segments.SUFFIX}"
            segment = segments.write(self._folder / name, parts)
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
                self._images = None
        for shelf in shelves:
            shelf.segment.path.unlink(missing_ok=True)
        if shelves:
            segments.sync_folder(self._folder)


def verify(folder: Path) -> list[str]:
    """Reads every segment, changing nothing, and says what is wrong."""
    problems = []
    for path in sorted(folder.glob(f"*{segments.SUFFIX}")):
        try:
            Segment(path).check()
        except Damaged as error:
            if path.exists():  # a running daemon may just have merged it away
                problems.append(str(error))
    return problems


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
