"""The root's projection: most expressive features (PCA), then most discriminating ones (LDA).

Every sample is ranked in this one space. It keeps all discriminant directions, weighted by how
well each separates the classes, and fills its remaining axes with a random sketch of whatever the
samples do not span. So it is usable from the first sample on, and neither a new label nor a
stranger is projected onto the known classes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse

from foveal.algebra import as_rows, principal_axes, row_basis
from foveal.recognition import kernels

DIMENSION = 128
EXPRESSIVE = 256
"""How many principal directions the discriminants are sought among."""
FLOOR = 0.18
"""The squared weight of a direction that separates nothing. One that separates well has 1 more.

Shrinkage lowers it, since it lowers every separation."""
LIFT = 0.5
CONTRAST_LIFT = 1.0


class Weighting(NamedTuple):
    weights: np.ndarray
    """float32 (d,): one for each feature."""
    shrinkage: float
    """The base scatter, as a share of the mean variance within classes."""


@dataclass(frozen=True)
class Space:
    mean: np.ndarray
    """float32 (d,)"""
    axes: np.ndarray
    """float32 (D, d)"""
    lift: float
    """Points much farther out than this are compared by angle alone. 0 leaves them as they are."""

    def project(self, vectors: np.ndarray) -> np.ndarray:
        """Features (n, d) -> float32 points (n, D)."""
        return kernels.project(as_rows(vectors), self.mean, self.axes, self.lift)


def euclidean_space(vectors: np.ndarray) -> Space:
    """A space that preserves the distances among `vectors` (n, d), and from them, best."""
    mean = mean_of(vectors)
    principal = principal_axes(vectors - mean, DIMENSION)
    return Space(mean, as_rows(np.vstack([principal, _sketch(principal)])), 0.0)


def contrast_space(examples: np.ndarray) -> Space:
    """A space for one of `examples` (n, d) a class, when nothing shows how a class varies.

    The directions in which the examples differ most are damped, since light and pose lie there too.
    """
    mean = mean_of(examples)
    centred = examples - mean
    principal = principal_axes(centred, min(DIMENSION, len(examples) - 1))
    if not len(principal):
        return euclidean_space(examples)
    variances = np.square(centred @ principal.T).mean(0, np.float64)
    damped = principal / np.sqrt(1 + variances / variances.mean())[:, None]
    axes = as_rows(np.vstack([damped, _sketch(principal)]))
    return Space(mean, axes, _lift(centred, axes, CONTRAST_LIFT))


def discriminant_space(vectors: np.ndarray, classes: np.ndarray, weighting: Weighting) -> Space:
    """A space that parts the `classes` (n,) of `vectors` (n, d)."""
    weights, shrinkage = weighting
    mean = mean_of(vectors)
    centred = (vectors - mean) * weights
    principal = principal_axes(centred, EXPRESSIVE)
    if not len(principal):
        return euclidean_space(vectors)
    scores = (centred @ principal.T).astype(np.float64)
    deviations = scores - class_means(scores, classes)[np.unique(classes, return_inverse=True)[1]]
    total, within = scores.T @ scores, deviations.T @ deviations
    base = shrinkage * (within.trace() + 0.01 * total.trace()) / len(total)
    variances, directions = np.linalg.eigh(within)
    whitening = directions / np.sqrt(variances + base)
    # The small share of `total` orders the directions that no class mean lies along.
    separations, directions = np.linalg.eigh(whitening.T @ (1.001 * total - within) @ whitening)
    floor = FLOOR / (1 + shrinkage) ** 2
    emphasis = np.sqrt(separations / (1 + separations) + floor)
    mixing = (whitening @ directions * emphasis * np.sqrt(base)).T[::-1][:DIMENSION]
    sketch = _sketch(principal) * np.sqrt(floor)
    axes = as_rows(np.vstack([mixing @ principal, sketch]))
    return Space(mean, as_rows(axes * weights), _lift(centred, axes, LIFT))


def _lift(centred: np.ndarray, axes: np.ndarray, share: float) -> float:
    """This share of the samples' radius; more in few dimensions, where an angle says too little."""
    radius = np.sqrt(np.square(centred @ axes.T).sum(1).mean())
    return float(share * max(1, 32 / centred.shape[1]) * radius)


def _sketch(spanned: np.ndarray) -> np.ndarray:
    """Random rows, at right angles to those `spanned`, that fill the space up.

    While there are many they keep lengths, on average. A few are not stretched to do so, for
    their noise would drown the other axes.
    """
    length = spanned.shape[1]
    size = min(DIMENSION, length)
    random = np.random.default_rng(1).standard_normal((max(size - len(spanned), 0), length))
    basis = row_basis(random - random @ spanned.T @ spanned) * np.sqrt(length / size)
    return np.pad(basis, ((0, len(random) - len(basis)), (0, 0)))


def mean_of(vectors: np.ndarray) -> np.ndarray:
    return vectors.mean(0, np.float64).astype(np.float32)


def class_means(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The mean row of each class, in ascending order of class."""
    _, index, counts = np.unique(classes, return_inverse=True, return_counts=True)
    averaging = scipy.sparse.csr_array((1 / counts[index], (index, np.arange(len(index)))))
    return averaging @ scores
