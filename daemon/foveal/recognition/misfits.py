"""Finds samples that seem to be in the wrong folder.

With few samples LDA can part any labelling, so it would bend the space to fit one of them, which
would then outvote its rightly labelled neighbours.
"""

import numpy as np
import scipy.sparse

from foveal.recognition.folds import squared_distances
from foveal.recognition.space import EXPRESSIVE, principal_axes

RIDGE = 0.1
UNDERSTOOD = 0.75
"""In a class of which the regression gets less than this right, a misfit is just a hard case."""
MARGIN = 0.3
"""By how much another class must outscore a sample's own, where a perfect score is 1."""


def likely_classes(vectors: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The `classes` (n,) of `vectors` (n, d), changed where the other samples clearly disagree.

    Both ridge regression without the sample and its nearest neighbour must object.
    """
    centred = vectors - vectors.mean(0)
    points = (centred @ principal_axes(centred, EXPRESSIVE).T).astype(np.float64)
    points /= np.sqrt(np.square(points).sum(1).mean()) or 1
    names, index, counts = np.unique(classes, return_inverse=True, return_counts=True)
    rows = np.arange(len(index))
    inputs = np.column_stack([points, np.ones(len(points))])
    solved = inputs @ np.linalg.inv(inputs.T @ inputs + RIDGE * np.eye(inputs.shape[1]))
    leverage = (solved * inputs).sum(1)
    sums = scipy.sparse.csr_array((np.ones(len(rows)), (index, rows))) @ inputs
    # Leaving a sample out has a closed form: take away its own pull, and rescale.
    scores = solved.astype(np.float32) @ sums.T.astype(np.float32)
    scores[rows, index] -= leverage
    behind = (scores.max(1) - scores[rows, index]) / np.maximum(1 - leverage, 1e-6)
    understood = np.bincount(index, behind == 0) >= UNDERSTOOD * counts
    suspects = np.flatnonzero((behind > MARGIN) & understood[index])
    squares = squared_distances(points[suspects], points)
    squares[np.arange(len(suspects)), suspects] = np.inf
    misfits = suspects[index[squares.argmin(1)] != index[suspects]]
    index[misfits] = scores[misfits].argmax(1)
    return names[index]
