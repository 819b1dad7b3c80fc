"""A node's own features: most expressive (MEF, by PCA) and most discriminating (MDF, by LDA)."""

from functools import cache
from typing import NamedTuple

import numpy as np

from foveal.tree.layout import RANK, Floats, Integers

EXPRESSIVE = 24
"""How many MEF a node has. LDA works within them."""
BASE_SCATTER = 0.2
"""The share of the mean variance added to every class's, which keeps one-sample classes usable."""


class Subspace(NamedTuple):
    mef: Floats
    """(up to EXPRESSIVE, width) orthonormal, by falling variance."""
    mdf: Floats
    """(up to classes - 1, width) best first, scaled to unit variance within a class."""
    routing: Floats
    """(up to RANK, width) orthonormal: the span of the MDF, then the leading MEF."""


def fit_subspace(centred: Floats, labels: Integers, discriminants: int) -> Subspace:
    """The features of `centred` (n, width). A negative label is no label."""
    mef = _principal_axes(centred)
    labelled = labels >= 0
    mixing = _fisher_axes((centred @ mef.T)[labelled], labels[labelled], discriminants)
    if not len(mixing):
        return Subspace(mef, mef[:0], mef[:RANK])
    # Orthonormal directions never lengthen a distance, so a margin in them bounds the true one.
    rotation = np.linalg.qr(np.vstack([mixing, np.eye(len(mef))])[:RANK].T)[0].T
    return Subspace(mef, mixing.astype(np.float32) @ mef, rotation.astype(np.float32) @ mef)


def _principal_axes(centred: Floats) -> Floats:
    """Randomised PCA (Halko, Martinsson and Tropp, 2011): far cheaper than a full one."""
    unit = centred / max(float(np.abs(centred).max(initial=0)), 1e-30)
    axes = _random_axes(centred.shape[1])
    for _ in range(3):
        axes = np.linalg.qr(unit.T @ (unit @ axes))[0]
    scores = unit @ axes
    return np.linalg.eigh(scores.T @ scores)[1].T[::-1] @ axes.T


@cache
def _random_axes(width: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((width, min(width, EXPRESSIVE)), np.float32)


def _fisher_axes(points: Floats, labels: Integers, most: int) -> np.ndarray:
    """Up to `most` rows that best separate the class means, relative to the scatter within."""
    sizes = np.unique(labels, return_counts=True)[1]
    count, dimension = min(most, len(sizes) - 1), points.shape[1]
    if count < 1:
        return np.empty((0, dimension))
    centred = points - points.mean(axis=0, dtype=np.float64)
    sums = np.add.reduceat(centred[labels.argsort()], sizes.cumsum() - sizes)
    total = centred.T @ centred / len(points)
    between = (sums.T / sizes) @ sums / len(points)
    base = BASE_SCATTER * np.trace(total) / dimension
    if base < 1e-36:
        return np.empty((0, dimension))
    whitening = np.linalg.inv(np.linalg.cholesky(total - between + base * np.eye(dimension)))
    axes = np.linalg.eigh(whitening @ between @ whitening.T)[1]
    return axes.T[::-1][:count] @ whitening
