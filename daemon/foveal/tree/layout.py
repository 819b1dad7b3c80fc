"""The arrays that hold a tree.

`Samples` has a row for each vector. `Layout` has the nodes: siblings form a linked list, and a
leaf owns a linked list of pages, each with the int8 codes of up to PAGE samples.

Searches take no lock. That is safe because both are append-only: a new row, slot, page or subtree
is written where no search can reach it, and then published by storing one word. Space is never
reused. It is reclaimed by copying what is alive into new arrays, and the old ones go away with the
last search that holds them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foveal_client.errors import NotFound

Floats = NDArray[np.float32]
Integers = NDArray[np.integer]
Records = NDArray[np.void]
Index = Any
"""An integer inside a kernel. Callers cast to int64, or numba compiles a function twice."""

NONE = -1
NO_ROWS = np.empty(0, np.int32)
ROOT = 0
PAGE = 16
LANES = 16
"""Vectors are padded with zeros to a multiple of this `width`, so that loops have no remainder."""
RANK = 16
"""How many directions a node routes by."""

# Indexes into `Layout.counts`.
NODES, FORKS, PAGES, NEXT_ID, STALE = range(5)

ROW = np.dtype(
    [("key", "i8"), ("label", "i4"), ("leaf", "i4"), ("slot", "i4"), ("alive", "?")], align=True
)
NODE = np.dtype(
    [
        ("id", "i8"),  # NONE once a refit has replaced the node
        ("parent", "i4"),
        ("sibling", "i4"),
        ("child", "i4"),  # the first one
        ("fork", "i4"),  # the index of its projection; NONE for a leaf
        ("page", "i4"),  # a leaf's first page
        ("last_page", "i4"),
        ("filled", "i4"),  # slots written in a leaf
        ("size", "i4"),  # living samples beneath
        ("level", "i4"),
        ("child_level", "i4"),
        ("discriminants", "i4"),  # how many MDF it has
        ("credit", "i4"),  # how much more change it can take; stale from 0 down
        ("founding_cost", "i4"),  # the credit that a new child uses up
        ("child_radius", "f8"),
    ],
    align=True,
)


class Samples(NamedTuple):
    written: NDArray[np.int64]
    """(1,) how many rows are in use, the dead included."""
    rows: Records
    vectors: Floats
    """(rows, width)"""
    buckets: NDArray[np.int32]
    """An open-addressing hash table from a key to its newest row."""


class Layout(NamedTuple):
    counts: NDArray[np.int64]
    nodes: Records
    centres: Floats
    """(nodes, RANK) each node's centre, in its parent's projection."""
    origins: Floats
    """(nodes, width) the mean of each node's samples when it was fitted."""
    projections: Floats
    """(forks, RANK, width) orthonormal directions, of which the first span the MDF."""
    links: NDArray[np.int32]
    """(pages, PAGE + 1) each slot's row, then the leaf's next page."""
    terms: Floats
    """(pages, 2, PAGE) each code's squared length (infinite in an empty slot), and its step."""
    codes: NDArray[np.int8]
    """(pages, width / 2, PAGE, 2) each sample less its leaf's origin, in steps."""


class Sketch(NamedTuple):
    """A subtree without pages or links: what a refit makes and a snapshot keeps.

    Parents come before their children, and `parent`, `fork` and `leaves` count within the sketch.
    """

    nodes: Records
    centres: Floats
    origins: Floats
    projections: Floats
    rows: NDArray[np.int32]
    leaves: NDArray[np.int32]
    """The leaf of each of `rows`."""

    @property
    def pages(self) -> int:
        """No fewer than its leaves need."""
        return len(self.rows) // PAGE + len(self.nodes)


def width_of(dimension: int) -> int:
    return -(-dimension // LANES) * LANES


def empty_samples(capacity: int, width: int) -> Samples:
    """One more row, never written, is what the row NONE indexes: no key, no class, zeros."""
    rows = np.zeros(capacity + 1, ROW)
    rows["key"][NONE] = rows["label"][NONE] = NONE
    return Samples(
        written=np.zeros(1, np.int64),
        rows=rows,
        vectors=np.zeros((capacity + 1, width), np.float32),
        buckets=np.full(1 << (2 * capacity).bit_length(), NONE, np.int32),
    )


def empty_layout(nodes: int, forks: int, pages: int, width: int) -> Layout:
    """Spare capacity costs no memory until it is written."""
    return Layout(
        counts=np.zeros(5, np.int64),
        nodes=np.zeros(nodes, NODE),
        centres=np.empty((nodes, RANK), np.float32),
        origins=np.empty((nodes, width), np.float32),
        projections=np.empty((forks, RANK, width), np.float32),
        links=np.empty((pages, PAGE + 1), np.int32),
        terms=np.empty((pages, 2, PAGE), np.float32),
        codes=np.empty((pages, width // 2, PAGE, 2), np.int8),
    )


def index_of(layout: Layout, name: int) -> int:
    """Where the node with this id is."""
    found = np.flatnonzero(layout.nodes["id"][: layout.counts[NODES]] == name)
    if name < 0 or not len(found):
        raise NotFound(f"there is no node {name}; a rebuild may have replaced it")
    return int(found[0])


def sketch_of(layout: Layout, samples: Samples) -> Sketch:
    """The whole tree, less replaced nodes and dead rows."""
    kept = np.flatnonzero(layout.nodes["id"][: layout.counts[NODES]] != NONE)
    renumbered = np.full(layout.counts[NODES], NONE, np.int32)
    renumbered[kept] = np.arange(len(kept))
    nodes = layout.nodes[kept]
    nodes["parent"][1:] = renumbered[nodes["parent"][1:]]
    forks = nodes["fork"] != NONE
    projections = layout.projections[nodes["fork"][forks]]
    nodes["fork"][forks] = np.arange(len(projections))
    rows = np.flatnonzero(samples.rows["alive"][: samples.written[0]]).astype(np.int32)
    leaves = renumbered[samples.rows["leaf"][rows]]
    return Sketch(nodes, layout.centres[kept], layout.origins[kept], projections, rows, leaves)
