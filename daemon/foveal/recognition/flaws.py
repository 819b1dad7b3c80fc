"""What a picture has that the samples cannot explain.

Distances in the root space miss two things: a small flaw, which the rest of the picture averages
away, and a picture so foreign that the projection drops most of it. Both show in what is left over
when the features are rebuilt from the samples' principal directions.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from foveal.algebra import as_rows, principal_axes
from foveal.recognition import kernels
from foveal.recognition.calibration import limit
from foveal.recognition.samples import Samples
from foveal.recognition.space import mean_of

DIRECTIONS = 48
LEEWAY = 1.5
"""How far beyond the samples' own range a principal direction still explains."""
FOREIGN = 1.15
"""A foreign picture leaves over this many times the most that is usual,"""
FOREIGN_SHARE = 0.5
"""and in squares at least this share of the samples' whole variance."""
ENOUGH_RESTS = 600


@dataclass(frozen=True)
class Flaws:
    mean: np.ndarray
    axes: np.ndarray
    limits: np.ndarray
    cells: np.ndarray
    """For each feature, the cell that it counts towards."""
    weights: np.ndarray
    """For each cell, the inverse of the most that it may leave over."""
    ordinary: float = math.inf
    """Where the median of `by_cell` exceeds this, the whole view has changed, which is no flaw."""

    @classmethod
    def spanning(cls, vectors: np.ndarray) -> "Flaws":
        """Explains features (n, d), but scores everything 0."""
        mean = mean_of(vectors)
        centred = vectors - mean
        axes = principal_axes(centred, min(DIRECTIONS, len(mean) // 2))
        limits = as_rows(LEEWAY * np.abs(centred @ axes.T).max(0))
        return cls(mean, axes, limits, np.zeros(len(mean), np.int64), np.zeros(1))

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Flaws":
        ordinary = float(arrays.pop("ordinary"))
        return cls(**arrays, ordinary=ordinary)

    @property
    def is_strict(self) -> bool:
        return self.ordinary == math.inf

    def eased(self, factor: float) -> "Flaws":
        """With scores lower by this factor."""
        return replace(self, weights=self.weights / factor**2, ordinary=self.ordinary / factor**2)

    def score(self, vector: np.ndarray) -> float:
        """Of features (d,), in their worst cell. Above 1 is too much."""
        squares = sorted(self.by_cell(vector[None])[0].tolist())
        # A gross flaw shows a little in every cell, but far more in its own.
        return math.sqrt(squares[-1]) / max(squares[len(squares) // 2] / self.ordinary, 1)

    def by_cell(self, vectors: np.ndarray) -> np.ndarray:
        """Features (n, d) -> (n, cells): the squares that are left over, where 1 is too much."""
        return self.left_over(vectors) * self.weights

    def left_over(self, vectors: np.ndarray) -> np.ndarray:
        return kernels.unexplained(vectors, self.mean, self.axes, self.limits, self.cells)


def fit_flaws(
    samples: Samples, folds: np.ndarray, cells: np.ndarray | None, share: float
) -> tuple[Flaws, np.ndarray] | None:
    """A check of each of `cells` (d,), or of the whole, that this `share` of new samples pass.

    Also gives `by_cell` of held-out samples. None if they are too few, or all alike.
    """
    if len(np.unique(folds)) < 3:
        return None
    cells = np.zeros(samples.views.shape[2]) if cells is None else cells
    index = np.unique(cells, return_inverse=True)[1]

    def spanning(mask: np.ndarray) -> Flaws:
        return replace(Flaws.spanning(samples.vectors(mask)), cells=index)

    squares = np.empty((0, index.max() + 1))
    for fold in np.unique(folds):
        if len(squares) < ENOUGH_RESTS:
            held = spanning(folds != fold).left_over(samples.shown(folds == fold))
            squares = np.vstack([squares, held])
    # Each is scored on the scale that the others set, as a new picture will be.
    relative = squares / _cushioned((squares.sum(0) - squares) / (len(squares) - 1))
    scores = np.sqrt(relative.max(1))
    if not scores.all():
        return None
    most = limit(scores, share) ** 2
    weights = 1 / (most * _cushioned(squares.mean(0)))
    return replace(spanning(folds >= 0), weights=weights), relative / most


def fit_foreign(samples: Samples, folds: np.ndarray, share: float) -> Flaws | None:
    """A lenient check of the whole picture, which other light or a noisier camera still passes."""
    fitted = fit_flaws(samples, folds, None, share)
    if not fitted:
        return None
    flaws = fitted[0]
    variance = float(samples.views[:, 0].var(0, np.float64).sum())
    most = max(FOREIGN**2 / flaws.weights[0], FOREIGN_SHARE * variance)
    return replace(flaws, weights=np.array([1 / most]))


def _cushioned(usual: np.ndarray) -> np.ndarray:
    """A cell (last axis) that has never varied must not raise an alarm at the faintest noise."""
    cushion = 0.1 * np.median(usual, -1) + 0.01 * usual.mean(-1) + 1e-30
    return usual + cushion[..., None]
