"""Compiled searches. They take no lock, and may run while the tree is edited.

Both fill `rows` and `distances` (queries, k), nearest first, and return how many samples they
scanned. The distances are exact.
"""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from foveal.tree.heaps import VACANT, clear, entry, item_of, offer, pop, push, score_of
from foveal.tree.layout import NONE, PAGE, RANK, ROOT, Floats, Index, Integers, Layout, Samples
from foveal.tree.machine import fence, page_distances, prefetch, squared_distance
from foveal.tree.primitives import kernel, nearest_child, project, step

AHEAD = 4
"""How many pages the loading of codes runs ahead of the scan."""
SPARE = 3
"""Candidates kept beyond k, since codes can misorder samples at nearly equal distances."""
THOROUGH = 800
"""`reach` applies after so many samples. In few dimensions, the search is complete before that."""
CROWD = 1000
"""The most budget that one leaf uses up, though it may hold any number of identical images."""


@kernel
def by_margin(
    layout_arrays: tuple,
    sample_arrays: tuple,
    queries: Floats,
    budget: int,
    reach: float,
    rows: Integers,
    distances: Floats,
) -> int:
    """Visit the nearest cells first, shortlist by code, and rank the shortlist by the vectors.

    A cell's squared distance is taken as the sum, over its ancestors, of the squared margin: how
    far the query is from the wall between that ancestor and its nearest sibling.

    The tree comes as plain tuples: numba takes a microsecond longer to accept named ones.
    """
    layout, samples = Layout(*layout_arrays), Samples(*sample_arrays)
    width, k = samples.vectors.shape[1], rows.shape[1]
    query, coded = np.zeros(width, np.float32), np.empty(width, np.int16)
    point, slots = np.empty(RANK, np.float32), np.empty(PAGE, np.float32)
    frontier = np.empty(len(layout.nodes) + 1, np.int64)  # of negated entries: nearest on top
    candidates, best = np.empty(1 + k + SPARE, np.int64), np.empty(1 + k, np.int64)
    scanned = 0
    for q in range(len(queries)):
        _pad(queries[q], query)
        clear(best)
        if layout.nodes[ROOT]["size"] <= budget:
            for row in range(samples.written[0]):
                scanned += _rank(samples, row, query, best)
            _report(best, rows[q], distances[q])
            continue

        clear(candidates)
        frontier[1], waiting, spent = -entry(np.float32(0), np.int64(ROOT)), 1, 0
        while waiting and (spent < budget or candidates[1] == VACANT):
            bound, node = score_of(-frontier[1]), item_of(-frontier[1])
            share = np.float32(reach if spent > THOROUGH else max(reach, 1))
            farthest = share * share * score_of(candidates[1])
            if bound > farthest:
                break
            waiting = pop(frontier, waiting)
            record = layout.nodes[node]
            if record["fork"] != NONE:
                project(layout, node, query, point)
                waiting = _open_fork(layout, node, point, bound, farthest, frontier, waiting)
            elif record["size"]:
                following = item_of(-frontier[1]) if waiting else node
                _prefetch_node(layout, following)
                _scan_leaf(layout, node, following, query, coded, slots, candidates)
                scanned += record["size"]
                spent += min(int(record["size"]), CROWD)
        for place in range(1, len(candidates)):
            prefetch(samples.rows, item_of(candidates[place]), 1)
            prefetch(samples.vectors, item_of(candidates[place]), width // 16)
        for place in range(1, len(candidates)):
            _rank(samples, item_of(candidates[place]), query, best)
        _report(best, rows[q], distances[q])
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
    beam, before = np.empty(1 + paths, np.int64), np.empty(1 + paths, np.int64)
    best = np.empty(1 + rows.shape[1], np.int64)
    scanned = 0
    for q in range(len(queries)):
        _pad(queries[q], query)
        clear(beam)
        offer(beam, entry(np.float32(0), np.int64(ROOT)))
        descending = True
        while descending:
            before, beam, descending = beam, before, False
            clear(beam)
            for place in range(1, len(before)):
                node = item_of(before[place])
                if node == NONE or layout.nodes[node]["fork"] == NONE:
                    offer(beam, before[place])
                else:
                    descending = True
                    _offer_children(layout, node, query, point, beam)
        clear(best)
        for place in range(1, len(beam)):
            page = NONE if beam[place] == VACANT else layout.nodes[item_of(beam[place])]["page"]
            while page != NONE:
                fence()
                for slot in range(PAGE):
                    if layout.terms[page, 0, slot] < np.inf:
                        fence()
                        scanned += _rank(samples, np.int64(layout.links[page, slot]), query, best)
                page = layout.links[page, PAGE]
        _report(best, rows[q], distances[q])
    return scanned


@kernel
def leaf_of(layout: Layout, vector: Floats) -> Index:
    """The leaf that a vector reaches by always taking the nearest child."""
    query, point = np.zeros(layout.origins.shape[1], np.float32), np.empty(RANK, np.float32)
    _pad(vector, query)
    node = np.int64(ROOT)
    while layout.nodes[node]["fork"] != NONE:
        project(layout, node, query, point)
        node = np.int64(nearest_child(layout, node, point)[0])
    return node


@step
def _open_fork(
    layout: Layout,
    node: Index,
    point: Floats,
    bound: np.float32,
    farthest: np.float32,
    frontier: Integers,
    waiting: Index,
) -> Index:
    """Put the children that are near enough on the frontier, and return its new size."""
    nearest, least = nearest_child(layout, node, point)
    child = np.int64(layout.nodes[node]["child"])
    while child >= 0:
        fence()
        excess = squared_distance(point, layout.centres[child], RANK) - least
        apart = squared_distance(layout.centres[child], layout.centres[nearest], RANK)
        # In double precision, since a squared square can leave float32's range.
        away = np.float32(bound + np.float64(excess) ** 2 / (4.0 * apart + 1e-300))
        if away <= farthest:
            waiting = push(frontier, waiting, -entry(away, child))
        child = layout.nodes[child]["sibling"]
    return waiting


@step
def _offer_children(
    layout: Layout, node: Index, query: Floats, point: Floats, beam: Integers
) -> None:
    project(layout, node, query, point)
    outside = squared_distance(query, layout.origins[node], len(query))
    for axis in range(RANK):
        outside -= point[axis] * point[axis]
    child = np.int64(layout.nodes[node]["child"])
    while child >= 0:
        fence()
        score = outside
        for axis in range(layout.nodes[node]["discriminants"] or RANK):
            gap = point[axis] - layout.centres[child, axis]
            score += gap * gap
        if layout.nodes[child]["size"]:
            offer(beam, entry(score, child))
        child = layout.nodes[child]["sibling"]


@step
def _prefetch_node(layout: Layout, node: Index) -> None:
    record, lines = layout.nodes[node], layout.origins.shape[1] // 16
    prefetch(layout.origins, node, lines)
    if record["fork"] == NONE:
        prefetch(layout.links, record["page"], 8)
        prefetch(layout.terms, record["page"], 8)
    else:
        prefetch(layout.nodes, record["child"], 24)
        prefetch(layout.centres, record["child"], 24)
        prefetch(layout.projections, record["fork"], 4 * lines)


@step
def _scan_leaf(
    layout: Layout,
    leaf: Index,
    following: Index,
    query: Floats,
    coded: Integers,
    slots: Floats,
    candidates: Integers,
) -> None:
    """Offer a leaf's rows at their distances by code: |q - c|^2 = |q|^2 + |c|^2 - 2 q.c."""
    origin = layout.origins[leaf]
    length = squared_distance(query, origin, len(query))
    gain = np.float32(32000) / (math.sqrt(length) + np.float32(1e-18))
    for i in range(len(query)):
        coded[i] = np.int32(np.rint((query[i] - origin[i]) * gain))
    page, factor = layout.nodes[leaf]["page"], np.float32(-2) / gain
    last, beyond = layout.nodes[leaf]["last_page"], layout.nodes[following]["page"]
    while page >= 0:
        fence()
        # A leaf's pages mostly lie in a row. Any page is harmless to prefetch.
        ahead = page + AHEAD if page + AHEAD <= last else beyond + page + AHEAD - last - 1
        codes, terms, limit = layout.codes[page], layout.terms[page], score_of(candidates[1])
        nearer = page_distances(
            codes, layout.codes[ahead], terms, coded, slots, length, factor, limit
        )
        fence()
        while nearer:
            slot = trailing_zeros(nearer)
            nearer &= nearer - 1
            offer(candidates, entry(slots[slot], np.int64(layout.links[page, slot])))
        page = layout.links[page, PAGE]


@step
def _rank(samples: Samples, row: Index, query: Floats, best: Integers) -> int:
    """Offer a row at its true distance. Returns 1 if it is alive."""
    fence()
    if not samples.rows[row]["alive"]:
        return 0
    offer(best, entry(squared_distance(query, samples.vectors[row], len(query)), row))
    return 1


@step
def _pad(vector: Floats, padded: Floats) -> None:
    for i in range(len(vector)):
        padded[i] = vector[i]


@step
def _report(best: Integers, rows: Integers, distances: Floats) -> None:
    for size in range(len(rows), 0, -1):
        rows[size - 1], distances[size - 1] = item_of(best[1]), math.sqrt(score_of(best[1]))
        pop(best, size)
