"""The pattern index, kept in step with the catalogue."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from foveal.collection.index import Index
from foveal.collection.originals import Original
from foveal.collection.pattern_index import PatternIndex
from foveal.images import Picture
from foveal.patterns import warm_up
from foveal.store.catalogue import Catalogue


class SearchIndex(Index):
    def __init__(self, folder: Path, ray: str | None, catalogue: Catalogue) -> None:
        warm_up()
        self.patterns = PatternIndex(folder, ray)
        self.backlog = self.patterns.backlog
        self.reconcile(self.patterns.ids(), catalogue.ids(), outdated=np.empty(0, np.int64))

    def derive(self, original: Original, depth: int) -> np.ndarray:
        assert isinstance(original, Picture)  # the settings allow no patterns with vectors
        return original.grey(depth)

    def add(self, derived: Mapping[int, np.ndarray], recalled: Collection[int] = ()) -> None:
        for id, grey in derived.items():
            self.patterns.add(id, grey)

    def revise(self, ids: Sequence[int]) -> None:
        """The index holds no labels."""

    def remove(self, ids: Sequence[int]) -> None:
        self.patterns.remove(np.array(ids, np.int64))

    def maintain(self, idle: bool) -> bool:
        return self.patterns.maintain()

    def save(self) -> None:
        self.patterns.flush()

    def close(self) -> None:
        self.patterns.close()
