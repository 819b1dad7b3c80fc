"""The pattern index, starting from the catalogue's samples."""

from pathlib import Path

import numpy as np

from foveal.collection.pattern_index import PatternIndex
from foveal.store.catalogue import Catalogue


class SearchIndex(PatternIndex):
    def __init__(self, folder: Path, ray: str | None, catalogue: Catalogue) -> None:
        super().__init__(folder, ray)
        self.patterns = self
        self.reconcile(self.ids(), catalogue.ids(), outdated=np.empty(0, np.int64))
