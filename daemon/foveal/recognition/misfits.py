"""Finds samples that seem to be in the wrong folder.

With few samples LDA can part any labelling, so it would bend the space to fit one of them, which
would then outvote its rightly labelled neighbours.
"""

import numpy as np
import scipy.sparse

from foveal.algebra import principal_axes
from foveal.recognition.folds import squared_distances
from foveal.recognition.space import EXPRESSIVE

RIDGE = 0.1
UNDERSTOOD = 0.7
"""The share of a class that the regression must get right, to overrule any of it."""
DEVIATIONS = 3.5
"""A misfit's lead is this far below the usual. Where labels overlap, hard cases are not."""
MARGIN = 0.4
"""By how much another class must outscore a sample's own, where a perfect score is 1."""


def misfits(vectors: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Which of `vectors` (n, d) the others clearly put in another class than their own (n,).

    Both ridge regression without the sample and its nearest neighbour must object.
    """
    _, index, counts = np.unique(classes, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return np.zeros(len(classes), bool)
    centred = vectors - vectors.mean(0)
    points = (centred @ principal_axes(centred, EXPRESSIVE).T).astype(np.float64)
    points /= np.sqrt(np.square(points).sum(1).mean()) or 1
    rows = np.arange(len(index))
    inputs = np.column_stack([points, np.ones(len(points))])
    solved = inputs @ np.linalg.inv(inputs.T @ inputs + RIDGE * np.eye(inputs.shape[1]))
    leverage = (solved * inputs).sum(1)
    sums = scipy.sparse.csr_array((np.ones(len(rows)), (index, rows))) @ inputs
    # Leaving a sample out has a closed form: take away its own pull, and rescale.
    scores = solved.astype(np.float32) @ sums.T.astype(np.float32)
    own = scores[rows, index] - leverage
    scores[rows, index] = -np.inf
    leads = (own - scores.max(1)) / np.maximum(1 - leverage, 1e-6)
    usual = np.median(leads)
    bound = usual - DEVIATIONS * 1.48 * np.median(np.abs(leads - usual))
    understood = np.bincount(index, leads > 0) >= UNDERSTOOD * counts
    suspects = np.flatnonzero((leads < min(bound, -MARGIN)) & understood[index])
    squares = squared_distances(points[suspects], points)
    squares[np.arange(len(suspects)), suspects] = np.inf
    return np.isin(rows, suspects[index[squares.argmin(1)] != index[suspects]])
