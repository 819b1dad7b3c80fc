"""What a picture has that the samples cannot explain.

Distances in the root space miss two things: a small flaw, which the rest of the picture averages
away, and a picture so foreign that the projection drops most of it. Both show in what is left over
when the features are rebuilt from the samples' principal directions.
"""

from dataclasses import dataclass, replace

import numpy as np

from foveal.recognition import kernels
from foveal.recognition.space import as_rows, mean_of, principal_axes

DIRECTIONS = 48
LEEWAY = 1.5
"""How far beyond the samples' own range a principal direction still explains."""


@dataclass(frozen=True)
class Flaws:
    mean: np.ndarray
    axes: np.ndarray
    limits: np.ndarray
    weights: np.ndarray
    """For each feature, the inverse of what its cell usually leaves over."""
    cells: np.ndarray

    @classmethod
    def fit(cls, vectors: np.ndarray) -> "Flaws":
        """From features (n, d). It scores everything 0 until `weighted`."""
        mean = mean_of(vectors)
        centred = vectors - mean
        axes = principal_axes(centred, min(DIRECTIONS, len(mean) // 2))
        limits = LEEWAY * np.abs(centred @ axes.T).max(0)
        return cls(mean, axes, as_rows(limits), np.zeros(len(mean)), np.zeros(len(mean), np.int64))

    def unexplained(self, vectors: np.ndarray) -> np.ndarray:
        return kernels.unexplained(vectors, self.mean, self.axes, self.limits)

    def weighted(self, rests: np.ndarray, cells: np.ndarray | None) -> tuple["Flaws", np.ndarray]:
        """Scaled by what held-out samples left over (n, d), in each of `cells` or as a whole.

        Also gives those samples' scores (n,), each on the scale that the others set.
        """
        index = self.cells if cells is None else np.unique(cells, return_inverse=True)[1]
        squares = np.square(rests, dtype=np.float64) @ np.eye(index.max() + 1)[index]
        others = (squares.sum(0) - squares) / (len(squares) - 1)
        scores = np.sqrt((squares / _cushioned(others)).max(1))
        return replace(self, weights=1 / _cushioned(squares.mean(0))[index], cells=index), scores

    def score(self, rests: np.ndarray) -> np.ndarray:
        """(n, d) -> (n,), about 1 for an ordinary sample."""
        return kernels.worst_cell(rests, self.weights, self.cells)


def _cushioned(usual: np.ndarray) -> np.ndarray:
    """A cell (last axis) that has never varied must not raise an alarm at the faintest noise."""
    cushion = 0.1 * np.median(usual, -1) + 0.01 * usual.mean(-1) + 1e-30
    return usual + cushion[..., None]
