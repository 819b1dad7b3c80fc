"""Which samples to fit on, and which to hold out together."""

import numpy as np

from foveal.recognition import kernels
from foveal.recognition.space import euclidean_space

FOLDS = 5
DUPLICATE_SHARE = 0.35
"""Samples this much closer than those of one class usually are count as one."""
BURST_SHARE = 0.4
"""A burst of shots is at least this much tighter than the gap to the next class."""
WHOLE_BURST_SHARE = 0.65
"""If most classes are this tight as a whole, each is taken for a single burst."""
_PROBES = 300


def balanced_rows(classes: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` rows, ascending, taken from each class in turn, four at a time."""
    random = np.random.default_rng(0)
    shuffled = random.permutation(len(classes))
    order = shuffled[classes[shuffled].argsort(kind="stable")]
    _, starts, counts = np.unique(classes[order], return_index=True, return_counts=True)
    turn = (np.arange(len(order)) - np.repeat(starts, counts)) // 4
    priority = turn + np.repeat(random.random(len(counts)), counts)
    return np.sort(order[priority.argsort(kind="stable")[:most]])


def duplicate_groups(vectors: np.ndarray, classes: np.ndarray, burst: float) -> np.ndarray:
    """For each of `vectors` (n, d), the first row of its group of near-duplicates.

    `burst` is how far apart two shots of an unchanged scene lie, as a share of their length.
    """
    random = np.random.default_rng(0)
    probes = random.permutation(len(vectors))[:_PROBES]
    points = euclidean_space(vectors[probes[:48]]).project(vectors)
    gaps = np.sqrt(squared_distances(points[probes], points))
    same = classes[probes, None] == classes
    to_others = np.where(same, np.inf, gaps).min(1) if not same.all() else np.zeros(len(probes))
    gap = _by_class(to_others, classes[probes], classes)
    burst *= np.linalg.norm(vectors[probes], axis=1).mean()
    radii = np.minimum(burst, BURST_SHARE * gap)
    same[np.arange(len(probes)), probes] = False
    if (kin := same.any(1)).any():
        ranked = np.sort(np.where(same, gaps, np.inf)[kin], axis=1)
        spreads = ranked[np.arange(len(ranked)), same[kin].sum(1) * 3 // 4]
        # In few dimensions distinct samples lie close together too.
        share = DUPLICATE_SHARE * min(1, vectors.shape[1] / 32)
        radii = np.maximum(radii, share * _by_class(spreads, classes[probes[kin]], classes))
        spread = np.quantile(spreads, 0.75)
        if spread < min(burst, WHOLE_BURST_SHARE * np.median(to_others)):
            radii = np.maximum(radii, 2 * spread)
    return kernels.leaders(points, radii)


def _by_class(values: np.ndarray, owners: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each of `classes`, the median of the `values` that it owns; if none, of all."""
    medians = np.full(len(classes), np.median(values), np.float64)
    for owner in np.unique(owners):
        medians[classes == owner] = np.median(values[owners == owner])
    return medians


def stratified_folds(groups: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """A fold (n,) for each row. A group stays together, and a class is spread over the folds."""
    heads = np.random.default_rng(0).permutation(np.unique(groups))
    heads = heads[classes[heads].argsort(kind="stable")]
    folds = np.empty(len(groups), np.int64)
    folds[heads] = np.arange(len(heads)) % FOLDS
    return folds[groups]


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(m, D), (n, D) -> (m, n)."""
    squares = np.square(a).sum(1)[:, None] + np.square(b).sum(1) - 2 * (a @ b.T)
    return np.maximum(squares, 0, out=squares)
