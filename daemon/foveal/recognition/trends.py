"""A value as a function of the features: linear overall, with a bump around each landmark.

The linear part carries over to new places, and the bumps remember old ones. Together they are
kernel ridge regression. Values are complex numbers, so that angles need no case of their own.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.linalg

from foveal.algebra import principal_axes

DIRECTIONS = 128
LANDMARKS = 512
MIRROR_WEIGHT = 0.45
WHITENING, WHITENED_AXES = 0.25, 30
NARROWNESS = 2.0
"""A bump falls to exp(-2 * this) at the usual distance between two samples."""
RIDGES = (1e3, 10, 3, 1, 0.3, 0.1, 0.03)
"""Penalties to try, in units of the total variance. The first leaves only the mean."""
BUMP_VARIANCE, WELL_EXPLAINED = 3.0, 0.4
"""The bumps may vary this much more than the noise, once a line explains this share of a value."""


class Basis(NamedTuple):
    centre: np.ndarray
    axes: np.ndarray
    """(d, m), over the leading d features. The scores along them have a total variance of 1."""
    landmarks: np.ndarray
    """(landmarks, m + 1): scores, then minus half their squared length."""

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors[..., : len(self.centre)] - self.centre) @ self.axes

    def bumps(self, scores: np.ndarray) -> np.ndarray:
        halves = scores @ self.landmarks[:, :-1].T + self.landmarks[:, -1]
        halves -= np.square(scores).sum(-1, keepdims=True) / 2
        return np.exp(2 * NARROWNESS * np.minimum(halves, 0))

    def terms(self, vectors: np.ndarray) -> np.ndarray:
        """What a trend's weights multiply: scores, then bumps."""
        scores = self.scores(vectors)
        return np.concatenate([scores, self.bumps(scores)], -1)


class _Line(NamedTuple):
    """A linear fit, as tried on held-out blocks of time."""

    held_out: np.ndarray
    ridge: float
    error: float
    """The mean squared error, as a share of a constant's."""
    credit: float
    """From 0 to 1: how far to go with the line, rather than with the mean."""


def bases(vectors: np.ndarray, mirror: np.ndarray | None) -> Iterator[Basis]:
    """Steering changes sign in a mirror, and speed stays as it is.

    A basis that favours the features that do likewise lets left turns teach right ones.
    """
    centre = vectors.mean(0, dtype=np.float32)
    centred = vectors - centre
    choices = [_whitened_axes(centred)]
    if mirror is not None:
        leading = centred[:, : len(mirror)]
        for weight in (-MIRROR_WEIGHT, MIRROR_WEIGHT):
            axes = _whitened_axes(leading + weight * leading[:, mirror])
            choices.append(axes + weight * axes[mirror])
    for axes in choices:
        scores = centred[:, : len(axes)] @ axes
        scale = np.float32(np.sqrt(scores.var(0, dtype=float).sum()) or 1)
        chosen = scores[:: -(-len(scores) // LANDMARKS)] / scale
        landmarks = np.column_stack([chosen, -np.square(chosen).sum(1) / 2])
        yield Basis(centre[: len(axes)], axes / scale, landmarks)


def _whitened_axes(centred: np.ndarray) -> np.ndarray:
    """The principal directions (d, m), with the strongest turned down."""
    axes = principal_axes(centred, DIRECTIONS).T
    variances = np.square(centred @ axes, dtype=np.float64).sum(0)
    floor = max(variances[:WHITENED_AXES].min(initial=np.inf), 1e-3 * variances.max(initial=0))
    return (axes * (variances / floor + 1) ** -WHITENING).astype(np.float32)


def fit_trend(
    bases: list[Basis], vectors: np.ndarray, column: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights of all the bases' terms and of a last 1; and held-out predictions (n,).

    The weights are (2, terms + 1), for the real and the imaginary part. Each basis has a say
    according to how much of the value it explains.
    """
    lines = [_try_line(basis.scores(vectors), column, folds) for basis in bases]
    says = np.array([max(1 - line.error, 1e-3) for line in lines]) ** 2
    says /= says.sum()
    parts = [
        say * _weights(basis, vectors, column, line)
        for say, basis, line in zip(says, bases, lines, strict=True)
    ]
    intercepts = np.sum([part[:, -1:] for part in parts], 0)
    weights = np.hstack([*(part[:, :-1] for part in parts), intercepts])
    return weights, says @ np.array([line.held_out for line in lines])


def _try_line(scores: np.ndarray, column: np.ndarray, folds: np.ndarray) -> _Line:
    """Ridge regression of `column` (n,) on `scores` (n, m), with a penalty from RIDGES."""
    scores = scores.astype(np.float64)
    held_out = np.empty((len(column), len(RIDGES)), complex)
    for fold in np.unique(folds):
        rest = folds != fold
        centre, mean = scores[rest].mean(0), column[rest].mean()
        centred = scores[rest] - centre
        variances, axes = np.linalg.eigh(centred.T @ centred)
        along = axes.T @ (centred.T @ (column[rest] - mean))
        slopes = axes @ (along[:, None] / (variances[:, None] + RIDGES))
        held_out[~rest] = (scores[~rest] - centre) @ slopes + mean
    squares = abs(held_out - column[:, None]) ** 2
    best = squares.sum(0).argmin()
    # A gain that only some of the blocks show is likely to be luck, or to stay in those blocks.
    gains = np.bincount(np.unique_inverse(folds)[1], squares[:, 0] - squares[:, best])
    luck = gains.var(ddof=1) / len(gains) / (gains.mean() ** 2 or 1)
    credit = max(1 - luck, 0)
    credited = credit * held_out[:, best] + (1 - credit) * held_out[:, 0]
    error = np.sum(abs(credited - column) ** 2) / (squares[:, 0].sum() or 1)
    return _Line(credited, RIDGES[best], error, credit)


def _weights(basis: Basis, vectors: np.ndarray, column: np.ndarray, line: _Line) -> np.ndarray:
    """(2, terms + 1) for one basis.

    Held-out blocks are mostly new places, and cannot tell what the bumps are worth. So they are
    trusted as far as the line shows that the value depends on the images at all.
    """
    trust = min(max((1 - line.error) / WELL_EXPLAINED, 0.03), 1) ** 2
    terms = basis.terms(vectors).astype(np.float64)
    overlaps = basis.bumps(basis.landmarks[:, :-1]) + 1e-2 * np.eye(len(basis.landmarks))
    prior = scipy.linalg.block_diag(
        line.ridge * np.eye(basis.axes.shape[1]), overlaps / (trust * BUMP_VARIANCE)
    )
    targets = np.column_stack([column.real, column.imag])
    centre, mean = terms.mean(0), targets.mean(0)
    terms -= centre
    system = terms.T @ terms + prior
    weights = line.credit * np.linalg.solve(system, terms.T @ (targets - mean))
    return np.vstack([weights, mean - centre @ weights]).T
