"""The parts of a pattern index: which are worth rewriting, and how one search sees them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from foveal.patterns.pyramid import Images, Integers, Pack
from foveal.store.segments import Segment

PURGE_AFTER = 600.0
"""Seconds that a removed image may stay in a segment that is still mostly of use."""
WHOLE = np.ones(1, np.bool_)
"""The rows of a pack of one image."""
_LARGEST_SEGMENT = 2 << 30


@dataclass(eq=False)
class Shelf:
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


def wasteful(shelves: Sequence[Shelf]) -> list[Shelf]:
    """One that is due to lose its removed images, if any is."""
    for shelf in shelves:
        since = shelf.first_removal
        if since and (shelf.live.mean() <= 0.75 or time.monotonic() - since >= PURGE_AFTER):
            return [shelf]
    return []


def mergeable(shelves: Sequence[Shelf], small: int) -> list[Shelf]:
    """The smallest segments, if together they outweigh the largest of them.

    An image is so rewritten, and small segments number, only a logarithm's worth. What counts
    as small grows with the index, which keeps even a huge one to a few hundred files.
    """
    shelves = sorted(shelves, key=lambda shelf: shelf.size)
    enough = min(max(sum(shelf.size for shelf in shelves) // 256, small), _LARGEST_SEGMENT // 2)
    chosen, total = 0, 0
    for count, shelf in enumerate(shelves, 1):
        if shelf.size >= enough or (chosen and total >= enough):
            break
        if 2 * total >= shelf.size:
            chosen = count
        total += shelf.size
    return shelves[:chosen]


class View:
    """The images of one moment. Later changes to the index leave it as it is."""

    def __init__(self, shelves: Sequence[Shelf], fresh: Sequence[Pack]) -> None:
        self.stored = {shelf.segment.path.name: (shelf, shelf.live) for shelf in shelves}
        self._fresh = fresh
        self._latest: tuple[frozenset[str], Images] | None = None

    @cached_property
    def shapes(self) -> Integers:
        """(n, 2)"""
        stored = [shelf.segment.pack.shapes[live] for shelf, live in self.stored.values()]
        fresh = [pack.shapes for pack in self._fresh]
        return np.concatenate([np.empty((0, 2), np.int64), *stored, *fresh])

    @cached_property
    def live(self) -> dict[str, NDArray[np.bool_] | None]:
        """As an `Order` has it."""
        return {name: None if live.all() else live for name, (_, live) in self.stored.items()}

    def images(self, without: frozenset[str]) -> Images:
        """All but those in the segments named."""
        latest = self._latest
        if not latest or latest[0] != without:
            kept = (part for name, part in self.stored.items() if name not in without)
            parts = [(shelf.segment.pack, live) for shelf, live in kept]
            self._latest = latest = without, Images.of(parts + [(p, WHOLE) for p in self._fresh])
        return latest[1]
