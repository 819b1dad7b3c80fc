"""Copies and bursts among any number of samples, found in one pass."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from foveal.algebra import as_rows
from foveal.recognition.folds import squared_distances
from foveal.recognition.space import euclidean_space
from foveal.tree import Tree

COPY_OF_SPREAD = 0.2
"""A copy lies within this share of the samples' usual distance, which a fixed camera shrinks."""
SHOT = 1.5
"""Samples within so many times a copy's distance are shots of one burst."""
STUDIED = 512

Chunks = Callable[[np.ndarray], Iterable[tuple[np.ndarray, np.ndarray]]]
"""Ascending ids -> in chunks, those that still exist and their (m, v, d) views."""


def find_duplicates(
    ids: np.ndarray, chunks: Chunks, copy: float
) -> tuple[dict[int, int], np.ndarray]:
    """The original of each copy among ascending `ids`, and a group (n,) for each id.

    `copy` is how far a copy may lie from its original, as a share of a vector's length.
    An original is no copy itself. A group has the copies of a picture, and the shots of a burst.
    """
    studied = [views[:, 0] for _, views in chunks(ids[:: len(ids) // STUDIED + 1])]
    if not studied:
        return {}, np.arange(len(ids))
    earlier = _Originals(as_rows(np.vstack(studied)), chunks, copy)
    originals, leaders = np.arange(len(ids)), np.arange(len(ids))
    for found, views in chunks(ids):
        vectors, rows = as_rows(views[:, 0]), ids.searchsorted(found)
        # Single precision is twice as fast, but cannot tell whether two vectors are equal.
        centred = (vectors - vectors[0]).astype(np.float32 if copy else np.float64, copy=False)
        squares = squared_distances(centred, centred)
        # The shots of a burst arrive together, so they are only looked for within a chunk.
        leaders[rows] = rows[_leaders(squares <= (SHOT * earlier.radius) ** 2)]
        originals[rows] = ids.searchsorted(earlier.add(found, vectors, squares))
    rows = np.arange(len(ids))
    ends = np.tile(rows, 2), np.concatenate([originals, leaders])
    groups = connected_components(coo_array((np.ones(2 * len(ids)), ends), (len(ids),) * 2))[1]
    copies = originals != rows
    return dict(zip(ids[copies].tolist(), ids[originals[copies]].tolist(), strict=True)), groups


class _Originals:
    """The samples so far that are no copies."""

    def __init__(self, studied: np.ndarray, chunks: Chunks, copy: float) -> None:
        self._chunks = chunks
        self._space = euclidean_space(studied)
        self._tree = Tree(len(self._space.axes))
        length = np.linalg.norm(studied, axis=1).mean()
        spread = np.sqrt(2 * studied.var(axis=0).sum())
        self.radius = float(max(min(copy * length, COPY_OF_SPREAD * spread), length / 1e6))

    def add(self, ids: np.ndarray, vectors: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """Take in samples, so far apart (m, m). Gives each one's original, which may be itself."""
        points = self._space.project(vectors)
        originals = self._among_earlier(points, vectors)
        rest = np.flatnonzero(originals < 0)
        originals[rest] = ids[rest[_leaders((squares <= self.radius**2)[np.ix_(rest, rest)])]]
        new = originals == ids
        self._tree.insert(ids[new], points[new], np.full(new.sum(), -1))
        while self._tree.rebuild():
            pass
        return originals

    def _among_earlier(self, points: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Each sample's original, or -1. The projection proposes, and the features decide."""
        nearest, distances = (part[:, 0] for part in self._tree.search(points, 1))
        nearest[distances > 2 * self.radius] = -1
        originals = np.full(len(points), -1)
        for found, views in self._chunks(np.unique(nearest[nearest >= 0])):
            rows = np.flatnonzero(np.isin(nearest, found))
            gaps = vectors[rows] - views[found.searchsorted(nearest[rows]), 0]
            copies = rows[np.linalg.norm(gaps, axis=1) <= self.radius]
            originals[copies] = nearest[copies]
        return originals


def _leaders(near: np.ndarray) -> np.ndarray:
    """For each row of `near` (m, m), the first leader that it is near; or else it leads."""
    rows = np.arange(len(near))
    leaders, before = rows.copy(), np.tril(near, -1)
    for row in np.flatnonzero(before.any(axis=1)):
        if len(candidates := np.flatnonzero(before[row] & (leaders == rows))):
            leaders[row] = candidates[0]
    return leaders
