"""Compiled changes to a tree. One thread edits at a time, and has made room beforehand."""

import numpy as np
from numpy.typing import NDArray

from foveal.tree.layout import (
    FORKS,
    NEXT_ID,
    NODES,
    NONE,
    PAGE,
    PAGES,
    RANK,
    ROOT,
    STALE,
    Floats,
    Index,
    Integers,
    Layout,
    Samples,
    Sketch,
)
from foveal.tree.machine import fence
from foveal.tree.primitives import kernel, nearest_child, project, step

REMOVAL_COST = 2
"""In credit, of which an insertion costs 1: a node is refitted before it is empty."""


@kernel
def insert(
    layout: Layout, samples: Samples, keys: Integers, vectors: Floats, labels: Integers, credit: int
) -> None:
    """Add samples, replacing any with the same key. New leaves start with `credit`."""
    point = np.empty(RANK, np.float32)
    for i in range(len(keys)):
        bucket = _bucket(samples, keys[i])
        _remove_row(layout, samples, samples.buckets[bucket])
        row = samples.written[0]
        record = samples.rows[row]
        record["key"], record["label"], record["alive"] = keys[i], labels[i], True
        for j in range(vectors.shape[1]):
            samples.vectors[row, j] = vectors[i, j]
        fence()
        samples.buckets[bucket] = row
        samples.written[0] = row + 1
        _descend(layout, samples, np.int64(ROOT), row, credit, point)


@kernel
def remove(layout: Layout, samples: Samples, keys: Integers) -> None:
    for key in keys:
        _remove_row(layout, samples, samples.buckets[_bucket(samples, key)])


@kernel
def rows_of(samples: Samples, keys: Integers) -> Integers:
    """The living row of each key, or NONE."""
    rows = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        row = samples.buckets[_bucket(samples, keys[i])]
        fence()
        rows[i] = row if row != NONE and samples.rows[row]["alive"] else NONE
    return rows


@kernel
def index_keys(samples: Samples) -> None:
    for row in range(samples.written[0]):
        samples.buckets[_bucket(samples, samples.rows[row]["key"])] = row


@kernel
def rows_under(layout: Layout, top: Index) -> NDArray[np.int32]:
    rows = np.empty(layout.nodes[top]["size"], np.int32)
    found, node = 0, top
    while node != NONE:
        page = layout.nodes[node]["page"]
        while page != NONE:
            for slot in range(PAGE):
                if layout.terms[page, 0, slot] < np.inf:
                    rows[found] = layout.links[page, slot]
                    found += 1
            page = layout.links[page, PAGE]
        node = _following(layout, node, top)
    return rows


@kernel
def plant(layout: Layout, samples: Samples, sketch: Sketch, late: Integers, credit: int) -> int:
    """Lay out a sketch where no search reaches it yet, add the `late` rows, and return its top."""
    top, first_fork = layout.counts[NODES], layout.counts[FORKS]
    _copy(sketch.centres, layout.centres[top:])
    _copy(sketch.origins, layout.origins[top:])
    for fork in range(len(sketch.projections)):
        _copy(sketch.projections[fork], layout.projections[first_fork + fork])
    layout.counts[NODES] += len(sketch.nodes)
    layout.counts[FORKS] += len(sketch.projections)

    for i in range(len(sketch.nodes)):
        layout.nodes[top + i] = sketch.nodes[i]
        node = layout.nodes[top + i]
        _start(layout, top + i, top + node["parent"] if i else NONE)
        if node["fork"] != NONE:
            node["fork"] += first_fork
        if node["credit"] <= 0:
            layout.counts[STALE] += 1
    for i in range(len(sketch.rows)):
        if samples.rows[sketch.rows[i]]["alive"]:
            _place(layout, samples, top + sketch.leaves[i], np.int64(sketch.rows[i]))
            layout.nodes[top + sketch.leaves[i]]["size"] += 1
    for index in range(top + len(sketch.nodes) - 1, top, -1):
        _adopt(layout, index)
        layout.nodes[layout.nodes[index]["parent"]]["size"] += layout.nodes[index]["size"]

    point = np.empty(RANK, np.float32)
    for row in late:
        _descend(layout, samples, top, np.int64(row), credit, point)
    return top


@kernel
def swap(layout: Layout, old: int, new: int) -> None:
    """Put a planted subtree in the place of another, which is not the root, by one store."""
    nodes = layout.nodes
    parent = nodes[old]["parent"]
    nodes[new]["parent"], nodes[new]["sibling"] = parent, nodes[old]["sibling"]
    fence()
    if nodes[parent]["child"] == old:
        nodes[parent]["child"] = new
    else:
        before = nodes[parent]["child"]
        while nodes[before]["sibling"] != old:
            before = nodes[before]["sibling"]
        nodes[before]["sibling"] = new
    node = old
    while node != NONE:
        nodes[node]["id"] = NONE
        if nodes[node]["credit"] <= 0:
            layout.counts[STALE] -= 1
        node = _following(layout, node, old)


@step
def _descend(
    layout: Layout, samples: Samples, node: Index, row: Index, credit: int, point: Floats
) -> None:
    """The radius rule: go to the nearest child, or found one if every centre is too far."""
    vector = samples.vectors[row]
    while True:
        record = layout.nodes[node]
        record["size"] += 1
        _charge(layout, node, np.int64(1))
        if record["fork"] == NONE:
            _place(layout, samples, node, row)
            return
        project(layout, node, vector, point)
        child, squared = nearest_child(layout, node, point)
        if squared > record["child_radius"] ** 2:
            _charge(layout, node, np.int64(record["founding_cost"]))
            child = _found(layout, node, vector, point, credit)
        node = child


@step
def _found(layout: Layout, parent: Index, vector: Floats, point: Floats, credit: int) -> int:
    leaf = layout.counts[NODES]
    record = layout.nodes[leaf]
    record["id"], record["fork"], record["credit"] = NONE, NONE, credit
    record["level"] = layout.nodes[parent]["child_level"]
    _start(layout, leaf, parent)
    for i in range(RANK):
        layout.centres[leaf, i] = point[i]
    for i in range(len(vector)):
        layout.origins[leaf, i] = vector[i]
    layout.counts[NODES] += 1
    _adopt(layout, leaf)
    return leaf


@step
def _start(layout: Layout, node: Index, parent: Index) -> None:
    """Make a node empty and childless, and give it an id if it has none."""
    record = layout.nodes[node]
    record["parent"] = parent
    record["sibling"] = record["child"] = record["page"] = NONE
    record["size"] = record["filled"] = 0
    if record["id"] == NONE:
        record["id"] = layout.counts[NEXT_ID]
        layout.counts[NEXT_ID] += 1


@step
def _adopt(layout: Layout, node: Index) -> None:
    parent = layout.nodes[layout.nodes[node]["parent"]]
    layout.nodes[node]["sibling"] = parent["child"]
    fence()
    parent["child"] = node


@step
def _place(layout: Layout, samples: Samples, leaf: Index, row: Index) -> None:
    """Write a row's code into a leaf's next slot."""
    record = layout.nodes[leaf]
    slot = record["filled"] % PAGE
    if slot == 0:
        fresh = layout.counts[PAGES]
        layout.counts[PAGES] += 1
        layout.links[fresh, PAGE] = NONE
        for i in range(PAGE):
            layout.terms[fresh, 0, i], layout.terms[fresh, 1, i] = np.inf, 0
        fence()
        if record["filled"]:
            layout.links[record["last_page"], PAGE] = fresh
        else:
            record["page"] = fresh
        record["last_page"] = fresh
    page = record["last_page"]
    record["filled"] += 1

    vector, origin, code = samples.vectors[row], layout.origins[leaf], layout.codes[page]
    largest = np.float32(1e-30)
    for i in range(len(vector)):
        largest = max(largest, abs(vector[i] - origin[i]))
    gain, length = np.float32(127) / largest, np.float32(0)
    for i in range(len(vector)):
        steps = np.rint((vector[i] - origin[i]) * gain)
        code[i >> 1, slot, i & 1] = np.int32(steps)
        length += steps * steps
    layout.links[page, slot] = row
    layout.terms[page, 1, slot] = 1 / gain
    samples.rows[row]["leaf"], samples.rows[row]["slot"] = leaf, page * PAGE + slot
    fence()
    layout.terms[page, 0, slot] = length / np.float64(gain) ** 2


@step
def _remove_row(layout: Layout, samples: Samples, row: Index) -> None:
    if row == NONE or not samples.rows[row]["alive"]:
        return
    record = samples.rows[row]
    record["alive"] = False
    layout.terms[record["slot"] // PAGE, 0, record["slot"] % PAGE] = np.inf
    node = np.int64(record["leaf"])
    while node != NONE:
        layout.nodes[node]["size"] -= 1
        _charge(layout, node, np.int64(REMOVAL_COST))
        node = layout.nodes[node]["parent"]


@step
def _charge(layout: Layout, node: Index, cost: Index) -> None:
    record = layout.nodes[node]
    if record["credit"] > 0:
        record["credit"] -= cost
        if record["credit"] <= 0:
            layout.counts[STALE] += 1


@step
def _following(layout: Layout, node: Index, top: Index) -> Index:
    """The next node in a depth-first walk of `top`'s subtree, or NONE."""
    if layout.nodes[node]["child"] != NONE:
        return layout.nodes[node]["child"]
    while node != top and layout.nodes[node]["sibling"] == NONE:
        node = layout.nodes[node]["parent"]
    return NONE if node == top else layout.nodes[node]["sibling"]


@step
def _bucket(samples: Samples, key: int) -> Index:
    """Where the hash table has this key, or would put it."""
    mask = len(samples.buckets) - 1
    mixed = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    bucket = np.int64(mixed ^ (mixed >> np.uint64(32))) & mask
    while samples.buckets[bucket] != NONE and samples.rows[samples.buckets[bucket]]["key"] != key:
        bucket = (bucket + 1) & mask
    return bucket


@step
def _copy(source: Floats, target: Floats) -> None:
    """`target[: len(source)] = source`, which takes numba seconds to compile."""
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j]
