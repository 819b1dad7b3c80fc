"""The tree as its users see it: checks on input, locks, and when to refit."""

import threading
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foveal.tree import editing, searching, snapshot
from foveal.tree.fitting import Fitter, measure_scale
from foveal.tree.layout import (
    NEXT_ID,
    NO_ROWS,
    NODES,
    NONE,
    RANK,
    ROOT,
    STALE,
    Floats,
    Integers,
    Layout,
    Samples,
    empty_samples,
    index_of,
    sketch_of,
    width_of,
)
from foveal.tree.primitives import kernel
from foveal.tree.settings import TreeSettings
from foveal.tree.storage import BATCH, Storage
from foveal.tree.subspace import fit_subspace
from foveal_client.errors import BadRequest

LARGEST_VALUE = 1e15
"""Squared distances between larger coordinates could overflow a float32."""


class Node(NamedTuple):
    id: int
    parent: int | None
    level: int
    radius: float
    size: int
    stale: bool


class View(NamedTuple):
    """A node's samples, in features derived from them as they are now."""

    keys: NDArray[np.int64]
    points: Floats
    """(keys, 2) along the first two MDF, or MEF where there are too few classes."""
    mean: Floats
    mef: Floats
    mdf: Floats


class Tree:
    """Nearest neighbours among vectors that come and go. Any thread may call any method.

    Insertion only marks nodes as stale; call `rebuild` until it returns False to refit them.
    """

    def __init__(
        self, dimension: int, settings: TreeSettings | None = None, capacity: int = 0
    ) -> None:
        """`capacity` is how many samples to expect. It only spares copying."""
        if dimension < 1:
            raise BadRequest(f"a tree needs vectors of at least one value, not {dimension}")
        self.dimension = dimension
        self.settings = settings or TreeSettings()
        self.queries = 0
        self.scanned = 0
        """How many samples those `queries` were compared with, in all."""
        self._editing = threading.Lock()
        self._rebuilding = threading.Lock()
        samples, scale = empty_samples(capacity, width_of(dimension)), self.settings.scale or 1.0
        sketch = Fitter(samples, self.settings, scale, 0).sketch(
            NO_ROWS, 0, np.zeros(RANK, np.float32)
        )
        self._storage = Storage(self.settings, sketch, samples, scale, next_id=0)

    def __len__(self) -> int:
        return int(self._storage.state.layout.nodes["size"][ROOT])

    @property
    def scale(self) -> float:
        return self._storage.state.scale

    @property
    def stale(self) -> int:
        """How many nodes are due for a refit."""
        return int(self._storage.state.layout.counts[STALE])

    def insert(self, keys: ArrayLike, vectors: ArrayLike, classes: ArrayLike) -> None:
        """Add `vectors` (n, dimension), replacing any with the same key. Class -1 is none."""
        keys, classes = np.array(keys, np.int64), np.array(classes, np.int32)
        vectors = self._checked(vectors)
        if not keys.shape == classes.shape == (len(vectors),):
            raise BadRequest("the tree needs one key and one class for each vector")
        for start in range(0, len(keys), BATCH):
            part = slice(start, start + BATCH)
            with self._editing:
                self._storage.insert(keys[part], vectors[part], classes[part], len(keys) - start)

    def remove(self, keys: ArrayLike) -> None:
        """Take samples out at once. Unknown keys are ignored."""
        with self._editing:
            layout, samples, _ = self._storage.state
            editing.remove(layout, samples, np.array(keys, np.int64).ravel())

    def search(self, vectors: ArrayLike, k: int) -> tuple[NDArray[np.int64], Floats]:
        """The keys and Euclidean distances (m, k) of the nearest, padded with -1 and infinity."""
        samples, rows, distances = self._search(vectors, k)
        return samples.rows["key"][rows], distances

    def neighbours(self, vectors: ArrayLike, k: int) -> tuple[NDArray[np.int64], Floats, Floats]:
        """As `search`, and the neighbours' own vectors (m, k, dimension), padded with zeros."""
        samples, rows, distances = self._search(vectors, k)
        points = samples.vectors.take(rows, axis=0)[..., : self.dimension]
        return samples.rows["key"][rows], distances, points

    def rebuild(self, everything: bool = False) -> bool:
        """Refit the highest stale subtree, or with `everything` the root. False if none was due."""
        if not (everything or self.stale):
            return False
        with self._rebuilding:
            with self._editing:
                layout, samples, scale = self._storage.state
                if not (everything or self.stale):
                    return False
                node = ROOT if everything else _highest_stale(layout)
                name, level = layout.nodes[["id", "level"]][node].item()
                rows, written = editing.rows_under(layout, node), int(samples.written[0])
            if node == ROOT:
                scale = self.settings.scale or measure_scale(samples, rows)
            fitter = Fitter(samples, self.settings, scale, len(self))
            sketch = fitter.sketch(rows, level, layout.centres[node])
            sketch.nodes["id"][0] = name
            with self._editing:
                self._storage.graft(sketch, written, scale)
                self._storage.reclaim()
        return True

    def keys(self) -> NDArray[np.int64]:
        samples = self._storage.state.samples
        rows = samples.rows[: samples.written[0]]
        return rows["key"][rows["alive"]]

    def get(self, keys: ArrayLike) -> tuple[Floats, NDArray[np.int32]]:
        """The vectors (n, dimension) and classes of `keys`; zeros and -1 for a key not held."""
        samples = self._storage.state.samples
        rows = editing.rows_of(samples, np.array(keys, np.int64).ravel())
        return samples.vectors[rows, : self.dimension], samples.rows["label"][rows]

    def nodes(self) -> list[Node]:
        """The root, then every node that holds a sample, parents first."""
        with self._editing:
            layout, _, scale = self._storage.state
            nodes = layout.nodes[: layout.counts[NODES]].copy()
        shown = (nodes["id"] != NONE) & (nodes["size"] > 0)
        shown[ROOT] = True
        ids, ratio = nodes["id"].tolist(), self.settings.ratio
        fields = nodes[["id", "parent", "level", "size", "credit"]][shown].tolist()
        return [
            Node(
                id, ids[parent] if level else None, level, scale * ratio**-level, size, credit <= 0
            )
            for id, parent, level, size, credit in fields
        ]

    def path(self, vector: ArrayLike) -> list[int]:
        """The ids of the nodes from the root to the leaf that is nearest to `vector`."""
        with self._editing:
            layout = self._storage.state.layout
            path = layout.nodes[self._path(layout, vector)]
        return [int(node["id"]) for node in path if node["size"] or node["parent"] == NONE]

    def view(self, node: int, most: int = 2000) -> View:
        """Up to `most` samples, spread evenly over the node with this id."""
        with self._editing:
            layout, samples, _ = self._storage.state
            rows = editing.rows_under(layout, index_of(layout, node))
        rows = rows[:: len(rows) // most + 1]
        vectors, size = samples.vectors[rows], self.dimension
        mean = vectors.sum(axis=0) / max(len(rows), 1)
        mef, mdf, routing = fit_subspace(
            vectors - mean, samples.rows["label"][rows], self.settings.discriminants
        )
        points = (vectors - mean) @ routing[:2].T
        mef = mef[: max(0, min(size, len(rows) - 1))]
        return View(samples.rows["key"][rows], points, mean[:size], mef[:, :size], mdf[:, :size])

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The tree as it is now, in plain arrays, without the vectors of removed samples."""
        with self._editing:
            layout, samples, scale = self._storage.state
            sketch, next_id = sketch_of(layout, samples), int(layout.counts[NEXT_ID])
        return snapshot.pack(sketch, samples, self.dimension, self.settings, scale, next_id)

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, np.ndarray], settings: TreeSettings | None = None
    ) -> "Tree":
        """Raises ValueError if the arrays are damaged, or were made under another radius rule."""
        settings = settings or TreeSettings()
        dimension, sketch, samples, scale, next_id = snapshot.unpack(arrays, settings)
        tree = cls(dimension, settings)
        tree._storage = Storage(settings, sketch, samples, scale, next_id)
        return tree

    def __reduce__(self) -> tuple[object, ...]:
        return Tree.from_arrays, (self.to_arrays(), self.settings)

    def _checked(self, vectors: ArrayLike) -> Floats:
        array = np.asarray(vectors, np.float32)
        if not array.flags.carray:  # or the kernels would be compiled again, for this kind
            array = array.copy()
        if array.ndim != 2 or array.shape[1] != self.dimension:
            raise BadRequest(f"expected vectors of shape (n, {self.dimension}), not {array.shape}")
        if not _in_range(array):
            raise BadRequest(f"a vector's values must be finite and within ±{LARGEST_VALUE:g}")
        return array

    def _search(self, vectors: ArrayLike, k: int) -> tuple[Samples, Integers, Floats]:
        queries, settings = self._checked(vectors), self.settings
        if k < 1:
            raise BadRequest(f"k must be at least 1, not {k}")
        found = np.empty((len(queries), k), np.int64), np.empty((len(queries), k), np.float32)
        layout, samples, _ = self._storage.state
        if settings.search == "published":
            scanned = searching.by_paths(layout, samples, queries, settings.paths, *found)
        else:
            scanned = searching.by_margin(
                layout[:], samples[:], queries, settings.budget, float(settings.reach), *found
            )
        self.queries += len(queries)
        self.scanned += scanned
        return samples, *found

    def _path(self, layout: Layout, vector: ArrayLike) -> list[int]:
        path = [searching.leaf_of(layout, self._checked(np.asarray(vector)[None])[0])]
        while path[-1] != ROOT:
            path.append(int(layout.nodes["parent"][path[-1]]))
        return path[::-1]


def _highest_stale(layout: Layout) -> int:
    nodes = layout.nodes[: layout.counts[NODES]]
    stale = np.flatnonzero((nodes["credit"] <= 0) & (nodes["id"] != NONE))
    return int(stale[nodes["level"][stale].argmin()])


@kernel
def _in_range(vectors: Floats) -> bool:
    outside = False
    for i in range(vectors.shape[0]):
        for j in range(vectors.shape[1]):
            outside |= not abs(vectors[i, j]) <= LARGEST_VALUE
    return not outside


def warm_up(settings: TreeSettings | None = None) -> None:
    """Compile every kernel that these settings use, or load it from numba's cache."""
    tree = Tree(2, TreeSettings(search=(settings or TreeSettings()).search))
    vectors, keys = np.random.default_rng(0).random((200, 2)), np.arange(200)
    tree.insert(keys, vectors, keys % 2)
    tree.rebuild()
    tree.insert(keys[:50] + 200, vectors[:50] / 1000, keys[:50] % 2)  # a stale branch to graft
    tree.rebuild()
    tree.remove(keys[:1])
    tree.get(keys[:1])
    tree.search(vectors[:1], 1)
    tree.path(vectors[0])
