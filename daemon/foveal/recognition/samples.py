"""The samples that a model is fitted on."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from foveal.algebra import as_rows


class Samples(NamedTuple):
    ids: np.ndarray
    views: np.ndarray
    """float32 (n, v, d)"""
    classes: np.ndarray
    values: Sequence[Mapping[str, float]]
    thinning: float = 1
    """How many of the collection's samples each of these stands for."""

    def only(self, mask: np.ndarray) -> "Samples":
        values = list(compress(self.values, mask))
        return Samples(self.ids[mask], self.views[mask], self.classes[mask], values, self.thinning)

    def vectors(self, mask: np.ndarray) -> np.ndarray:
        """Every view of the selected samples, (m * v, d)."""
        return self.views[mask].reshape(-1, self.views.shape[2])

    def shown(self, mask: np.ndarray) -> np.ndarray:
        """One view (m, d) of each, to try: with tolerance, perturbed pictures are known too."""
        rows = np.flatnonzero(mask)
        views = np.random.default_rng(0).integers(self.views.shape[1], size=len(rows))
        return as_rows(self.views[rows, views])
