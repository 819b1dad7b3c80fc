"""Refit a subtree from its samples: a projection for each fork, and the cells of its children."""

import math

import numpy as np
from numpy.typing import NDArray

from foveal.tree.layout import NODE, NONE, RANK, Floats, Integers, Samples, Sketch
from foveal.tree.machine import squared_distance
from foveal.tree.primitives import kernel, step
from foveal.tree.settings import TreeSettings
from foveal.tree.subspace import fit_subspace

FAN_OUT = 24
"""The most children that a refit gives a fork, before outliers found their own."""
STUDIED = 2048
"""The most samples that a fork's projection and centres are estimated from."""
COVERED = 0.999
"""Children take the deepest level whose radius holds this share of the samples."""
OVERFULL = 4
"""A leaf may be so many times too large, if the next level's radius would shatter it."""
RECENTRINGS = 10


def leaf_limit(settings: TreeSettings, samples: int) -> int:
    """The size above which a refit splits a node, in a tree of so many samples."""
    return min(settings.leaf_size, max(16, samples // 128))


def measure_scale(samples: Samples, rows: Integers) -> float:
    """A radius that covers all samples from any one of them."""
    if not len(rows):
        return 1.0
    return 2 * _spread(samples.vectors, rows, _mean(samples.vectors, rows)) or 1.0


class Fitter:
    """Makes one sketch. It only reads the samples, so the tree can be used meanwhile."""

    def __init__(self, samples: Samples, settings: TreeSettings, scale: float, total: int) -> None:
        """`total` is the size of the whole tree."""
        self._samples, self._settings, self._scale = samples, settings, scale
        self._limit = leaf_limit(settings, total)
        self._random = np.random.default_rng(0)

    def sketch(self, rows: NDArray[np.int32], level: int, centre: Floats) -> Sketch:
        """The subtree of a node that keeps its `level` and `centre`."""
        vectors = self._samples.vectors
        cells = [(rows, NONE, level, centre)]
        nodes, origins, leaves = [], [], []
        projections: list[Floats] = []
        for index, (members, parent, level, _) in enumerate(cells):  # grows as it is read
            size = len(members)
            node = np.zeros((), NODE)
            node["id"], node["parent"], node["level"], node["fork"] = NONE, parent, level, NONE
            origins.append(_mean(vectors, members))
            nodes.append(node)
            split = self._split(members, origins[-1], node) if size > self._limit else None
            if split is None:
                node["credit"] = max(2 * self._limit - size, size)
                leaves.append(index)
                continue
            projection, children = split
            node["fork"] = len(projections)
            # The top goes stale first, so that under even growth the rest is not refitted twice.
            node["credit"] = size // 2 if index == 0 else size
            node["founding_cost"] = size // (len(children) + 2 * FAN_OUT)
            projections.append(projection)
            cells += [(part, index, int(node["child_level"]), at) for part, at in children]
        return Sketch(
            nodes=np.array(nodes, NODE),
            centres=np.array([cell[3] for cell in cells]),
            origins=np.array(origins),
            projections=np.array(projections, np.float32).reshape(-1, RANK, vectors.shape[1]),
            rows=np.concatenate([cells[leaf][0] for leaf in leaves]),
            leaves=np.repeat(np.array(leaves, np.int32), [len(cells[leaf][0]) for leaf in leaves]),
        )

    def _split(
        self, rows: NDArray[np.int32], origin: Floats, node: np.ndarray
    ) -> tuple[Floats, list[tuple[NDArray[np.int32], Floats]]] | None:
        """A projection, and each child's rows and centre. None if it should stay a leaf."""
        vectors = self._samples.vectors
        studied = self._random.choice(len(rows), min(len(rows), STUDIED), replace=False)
        subspace = fit_subspace(
            vectors[rows[studied]] - origin,
            self._samples.rows["label"][rows[studied]],
            self._settings.discriminants,
        )
        points = np.concatenate(
            [
                (vectors[rows[start : start + 4096]] - origin) @ subspace.routing.T
                for start in range(0, len(rows), 4096)
            ]
        )

        wanted = min(FAN_OUT, math.ceil(2 * len(rows) / self._limit))
        centres, distances = _cluster(points[studied], self._random.random(wanted))
        rank = int(COVERED * (len(studied) - 1))
        # Copies of one image fit in any radius: the floor keeps their level within reason.
        needed = math.sqrt(max(np.partition(distances, rank)[rank], points[:, 0].var() / 100))
        if needed == 0:
            return None
        fitting = math.floor(math.log(self._scale / needed, self._settings.ratio))
        # Each fork below must take a deeper level, though in its own projection its samples may
        # spread as widely as these. Without a level to spare, they would found a leaf each.
        spare = math.floor(math.log(len(rows) / self._limit, FAN_OUT / 3))
        level = max(int(node["level"]) + 1, fitting - spare)
        if level > fitting and len(rows) <= OVERFULL * self._limit:
            return None
        radius = self._scale * self._settings.ratio**-level

        centres, cell = _tessellate(points, centres, radius)
        sizes = np.bincount(cell, minlength=len(centres))
        if sizes.max() == len(rows):
            return None
        node["child_level"], node["child_radius"] = level, radius
        node["discriminants"] = len(subspace.mdf)
        parts = np.split(rows[np.argsort(cell, kind="stable")], np.cumsum(sizes)[:-1])
        children = [pair for pair in zip(parts, centres, strict=True) if len(pair[0])]
        return subspace.routing, children


@kernel
def _mean(vectors: Floats, rows: Integers) -> Floats:
    total = np.zeros(vectors.shape[1])
    for row in rows:
        for i in range(len(total)):
            total[i] += vectors[row, i]
    mean = np.empty(len(total), np.float32)
    for i in range(len(total)):
        mean[i] = total[i] / max(len(rows), 1)
    return mean


@kernel
def _spread(vectors: Floats, rows: Integers, origin: Floats) -> float:
    farthest = np.float32(0)
    for row in rows:
        farthest = max(farthest, squared_distance(vectors[row], origin, len(origin)))
    return math.sqrt(farthest)


@kernel
def _cluster(points: Floats, draws: np.ndarray) -> tuple[Floats, Floats]:
    """k-means++ with a uniform draw for each centre; also each point's squared distance to one."""
    centres = np.empty((len(draws), RANK), np.float32)
    distances = np.empty(len(points), np.float32)
    chosen = 0
    for centre in range(len(draws)):
        _set(centres[centre], points[chosen])
        total = 0.0
        for i in range(len(points)):
            distance = squared_distance(points[i], centres[centre], RANK)
            distances[i] = min(distances[i], distance) if centre else distance
            total += distances[i]
        remaining, chosen = draws[centre] * total - distances[0], 0
        while remaining > 0 and chosen < len(points) - 1:
            chosen += 1
            remaining -= distances[chosen]

    for _ in range(RECENTRINGS):
        sums, sizes = np.zeros((len(centres), RANK)), np.zeros(len(centres))
        for i in range(len(points)):
            centre, distances[i] = _nearest(points[i], centres)
            sizes[centre] += 1
            for axis in range(RANK):
                sums[centre, axis] += points[i, axis]
        for centre in range(len(centres)):
            for axis in range(RANK if sizes[centre] else 0):
                centres[centre, axis] = sums[centre, axis] / sizes[centre]
    return centres, distances


@kernel
def _tessellate(points: Floats, given: Floats, radius: float) -> tuple[Floats, Integers]:
    """The radius rule, from the `given` centres on: all centres, and the cell of each point."""
    centres = np.empty((len(given) + len(points), RANK), np.float32)
    cells = np.empty(len(points), np.int32)
    count = len(given)
    for centre in range(count):
        _set(centres[centre], given[centre])
    for i in range(len(points)):
        cells[i], squared = _nearest(points[i], centres[:count])
        if squared > radius * radius:
            _set(centres[count], points[i])
            count += 1
    if count > len(given):  # a founder may be nearer than the centre that a point first chose
        for i in range(len(points)):
            cells[i] = _nearest(points[i], centres[:count])[0]
    return centres[:count], cells


@step
def _nearest(point: Floats, centres: Floats) -> tuple[int, np.float32]:
    nearest, least = 0, np.float32(np.inf)
    for centre in range(len(centres)):
        distance = squared_distance(point, centres[centre], RANK)
        if distance < least:
            nearest, least = centre, distance
    return nearest, least


@step
def _set(centre: Floats, point: Floats) -> None:
    for axis in range(RANK):
        centre[axis] = point[axis]
