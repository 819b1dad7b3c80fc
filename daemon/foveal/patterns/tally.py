"""What a search has gathered so far: its best hits, and what they cost."""

import math
import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from foveal.patterns.query import Found, Hit, Query

Limit = tuple[float, int]
"""The (distance, id) of the last hit wanted. Nothing that comes after it can be in the answer."""


class Best:
    """The best hits, and the limit that they set. Thread-safe."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._hits: dict[tuple[int, int], Hit] = {}  # by id and place within the image
        self._lock = threading.Lock()
        farthest = math.inf if query.max_distance is None else float(query.max_distance)
        self.limit: Limit = farthest, 2**63 - 1

    def tighten(self, limit: Limit) -> None:
        with self._lock:
            self.limit = min(self.limit, limit)

    def offer(self, hits: Iterable[tuple[int, Hit]]) -> None:
        """Takes (place, hit), where place 0 is an image's best. The better of two rivals stays."""
        with self._lock:
            for place, hit in hits:
                rival = self._hits.get((hit.id, place), hit)
                if (hit.distance, hit.id) <= self.limit:
                    self._hits[hit.id, place] = min(rival, hit, key=Hit.rank)
            wanted = self._query.wanted
            if len(self._hits) >= wanted + wanted // 16:  # so that many hits are seldom sorted
                self._trim()

    def placed(self) -> list[tuple[int, Hit]]:
        """The hits within the limit, best first, as `offer` takes them."""
        with self._lock:
            self._trim()
            return [(place, hit) for (_, place), hit in self._hits.items()]

    def found(self, cost: "Cost") -> Found:
        hits, most = [hit for _, hit in self.placed()], self._query.most_hits
        return Found(hits[:most], len(hits) > most, cost.wire())

    def _trim(self) -> None:
        within = [item for item in self._hits.items() if item[1].rank()[:2] <= self.limit]
        kept = sorted(within, key=lambda item: item[1].rank())[: self._query.wanted]
        self._hits = dict(kept)
        if len(kept) == self._query.wanted:
            self.limit = kept[-1][1].rank()[:2]


@dataclass
class Cost:
    """Work by the side of the blocks compared. A tile of windows, bounded at once, counts once."""

    windows: Counter[int] = field(default_factory=Counter)
    comparisons: Counter[int] = field(default_factory=Counter)
    scan_windows: int = 0
    scan_comparisons: int = 0

    def count(self, block: int, windows: int, comparisons: int) -> None:
        self.windows[block] += windows
        self.comparisons[block] += comparisons

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.windows + other.windows,
            self.comparisons + other.comparisons,
            self.scan_windows + other.scan_windows,
            self.scan_comparisons + other.scan_comparisons,
        )

    def wire(self) -> dict[str, Any]:
        levels = [
            {"block": block, "windows": windows, "comparisons": self.comparisons[block]}
            for block, windows in sorted(self.windows.items(), reverse=True)
        ]
        return {
            "levels": levels,
            "windows": self.scan_windows,
            "comparisons": self.scan_comparisons,
        }
