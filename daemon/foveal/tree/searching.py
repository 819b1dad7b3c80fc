"""Compiled searches. They take no lock, and may run while the tree is edited."""

import math

import numpy as np

from foveal.tree.layout import NONE, PAGE, RANK, ROOT, Floats, Index, Integers, Layout, Samples
from foveal.tree.primitives import fence, kernel, nearest_child, project, squared_distance, step

SPARE = 4
"""Candidates kept beyond k, since codes can misorder samples at nearly equal distances."""


@kernel
def by_margin(
    layout: Layout,
    samples: Samples,
    queries: Floats,
    budget: int,
    reach: float,
    rows: Integers,
    distances: Floats,
) -> int:
    """Fill `rows` and `distances` (m, k), and return how many samples were scanned.

    Cells are visited nearest first. A cell's squared distance is taken as the sum, over its
    ancestors, of the squared margin: how far the query is from the wall to the nearest sibling.
    """
    width, k = samples.vectors.shape[1], rows.shape[1]
    query, coded = np.zeros(width, np.float32), np.empty(width, np.int16)
    point = np.empty(RANK, np.float32)
    bounds, cells = np.empty(len(layout.nodes), np.float32), np.empty(len(layout.nodes), np.int32)
    rough, candidates = np.empty(k + SPARE, np.float32), np.empty(k + SPARE, np.int64)
    scanned = 0
    for q in range(len(queries)):
        _begin(queries[q], query, distances[q], rows[q])
        if layout.nodes[ROOT]["size"] <= budget:
            for row in range(samples.written[0]):
                scanned += _rank(samples, row, query, distances[q], rows[q])
            _finish(distances[q])
            continue

        _clear(rough, candidates)
        bounds[0], cells[0] = 0, ROOT
        waiting, spent = 1, 0
        while waiting and (spent < budget or candidates[k - 1] == NONE):
            bound, node = bounds[0], cells[0]
            farthest = reach * reach * rough[k - 1]
            if bound > farthest:
                break
            waiting = _pop(bounds, cells, waiting)
            record = layout.nodes[node]
            if record["fork"] == NONE:
                _scan_leaf(layout, node, query, coded, rough, candidates)
                scanned += record["size"]
                # One crowd of identical images must not use up the whole budget.
                spent += min(record["size"], budget // 4 + 1)
                continue
            project(layout, node, query, point)
            nearest, least = nearest_child(layout, node, point)
            child = record["child"]
            while child != NONE:
                fence()
                excess = squared_distance(point, layout.centres[child]) - least
                apart = squared_distance(layout.centres[child], layout.centres[nearest])
                margin = excess * (excess / (4 * apart)) if apart > 0 else 0
                if bound + margin <= farthest:
                    waiting = _push(bounds, cells, waiting, bound + margin, child)
                child = layout.nodes[child]["sibling"]
        for row in candidates:
            if row != NONE:
                _rank(samples, row, query, distances[q], rows[q])
        _finish(distances[q])
    return scanned


@kernel
def by_paths(
    layout: Layout, samples: Samples, queries: Floats, paths: int, rows: Integers, distances: Floats
) -> int:
    """The published search: keep the best `paths` nodes, depth by depth, by distance from subspace.

    For a child with centre a, of a node with MEF V and MDF M, that distance is
    |x - VV'x|^2 + |MM'(x - a)|^2. The samples of the leaves that remain are ranked exactly.
    """
    query, point = np.zeros(samples.vectors.shape[1], np.float32), np.empty(RANK, np.float32)
    scores, beam = np.empty((2, paths), np.float32), np.empty((2, paths), np.int64)
    scanned = 0
    for q in range(len(queries)):
        _begin(queries[q], query, distances[q], rows[q])
        now, descending = 0, True
        _clear(scores[now], beam[now])
        scores[now, 0], beam[now, 0] = 0, ROOT
        while descending:
            then, now, descending = now, 1 - now, False
            _clear(scores[now], beam[now])
            for path in range(paths):
                node = beam[then, path]
                if node == NONE:
                    break
                record = layout.nodes[node]
                if record["fork"] == NONE:
                    _offer(scores[now], beam[now], scores[then, path], node)
                    continue
                descending = True
                project(layout, node, query, point)
                outside = squared_distance(query, layout.origins[node])
                for axis in range(RANK):
                    outside -= point[axis] * point[axis]
                child = np.int64(record["child"])
                while child != NONE:
                    fence()
                    score = outside
                    for axis in range(record["discriminants"] or RANK):
                        score += (point[axis] - layout.centres[child, axis]) ** 2
                    if layout.nodes[child]["size"]:
                        _offer(scores[now], beam[now], np.float32(score), child)
                    child = layout.nodes[child]["sibling"]
        for node in beam[now]:
            page = layout.nodes[node]["page"] if node != NONE else NONE
            while page != NONE:
                fence()
                for slot in range(PAGE):
                    if layout.terms[page, 0, slot] < np.inf:
                        fence()
                        row = np.int64(layout.links[page, slot])
                        scanned += _rank(samples, row, query, distances[q], rows[q])
                page = layout.links[page, PAGE]
        _finish(distances[q])
    return scanned


@kernel
def leaves_of(layout: Layout, queries: Floats) -> Integers:
    """The leaf that each query reaches by always taking the nearest child."""
    query, point = np.zeros(layout.origins.shape[1], np.float32), np.empty(RANK, np.float32)
    leaves = np.empty(len(queries), np.int32)
    for q in range(len(queries)):
        for i in range(queries.shape[1]):
            query[i] = queries[q, i]
        node = np.int32(ROOT)
        while layout.nodes[node]["fork"] != NONE:
            project(layout, node, query, point)
            node = nearest_child(layout, node, point)[0]
        leaves[q] = node
    return leaves


@step
def _scan_leaf(
    layout: Layout, leaf: Index, query: Floats, coded: Integers, rough: Floats, candidates: Integers
) -> None:
    """Offer a leaf's rows at their distances by code: |q - c|^2 = |q|^2 + |c|^2 - 2 q.c."""
    origin = layout.origins[leaf]
    length = squared_distance(query, origin)
    unit = math.sqrt(length) / np.float32(32000) + np.float32(1e-30)
    for i in range(len(query)):
        coded[i] = np.int32(np.rint((query[i] - origin[i]) / unit))
    page = layout.nodes[leaf]["page"]
    while page != NONE:
        fence()
        for slot in range(PAGE):
            dot = np.int32(0)
            for i in range(len(query)):
                dot = np.int32(dot + np.int32(coded[i]) * np.int32(layout.codes[page, slot, i]))
            terms = layout.terms[page]
            distance = length + terms[0, slot] - (unit + unit) * terms[1, slot] * np.float32(dot)
            if distance < rough[-1]:
                fence()
                _offer(rough, candidates, distance, np.int64(layout.links[page, slot]))
        page = layout.links[page, PAGE]


@step
def _rank(samples: Samples, row: Index, query: Floats, distances: Floats, rows: Integers) -> int:
    """Offer a row at its true distance. Returns 1 if it is alive."""
    fence()
    if not samples.rows[row]["alive"]:
        return 0
    _offer(distances, rows, squared_distance(query, samples.vectors[row]), row)
    return 1


@step
def _offer(scores: Floats, items: Integers, score: np.float32, item: Index) -> None:
    """Put an item into a sorted list of fixed length, if it belongs there."""
    place = len(scores) - 1
    if score < scores[place]:
        while place and score < scores[place - 1]:
            scores[place], items[place] = scores[place - 1], items[place - 1]
            place -= 1
        scores[place], items[place] = score, item


@step
def _clear(scores: Floats, items: Integers) -> None:
    for i in range(len(scores)):
        scores[i], items[i] = np.inf, NONE


@step
def _begin(given: Floats, padded: Floats, distances: Floats, rows: Integers) -> None:
    for i in range(len(given)):
        padded[i] = given[i]
    _clear(distances, rows)


@step
def _finish(squared: Floats) -> None:
    for i in range(len(squared)):
        squared[i] = math.sqrt(squared[i])


@step
def _push(bounds: Floats, cells: Integers, size: int, bound: float, cell: Index) -> int:
    """Add to a binary heap, and return its new size."""
    place = size
    while place and bound < bounds[(place - 1) >> 1]:
        above = (place - 1) >> 1
        bounds[place], cells[place] = bounds[above], cells[above]
        place = above
    bounds[place], cells[place] = bound, cell
    return size + 1


@step
def _pop(bounds: Floats, cells: Integers, size: int) -> int:
    """Drop a binary heap's least item, and return its new size."""
    size -= 1
    place, below = 0, 1
    while below < size:
        below += below + 1 < size and bounds[below + 1] < bounds[below]
        if bounds[size] <= bounds[below]:
            break
        bounds[place], cells[place] = bounds[below], cells[below]
        place, below = below, 2 * below + 1
    bounds[place], cells[place] = bounds[size], cells[size]
    return size
