"""Room for a tree: growing its arrays, grafting refitted subtrees, and reclaiming space."""

from typing import NamedTuple

import numpy as np

from foveal.tree import editing
from foveal.tree.fitting import leaf_limit
from foveal.tree.layout import (
    FORKS,
    NEXT_ID,
    NO_ROWS,
    NODES,
    PAGES,
    ROOT,
    Floats,
    Integers,
    Layout,
    Samples,
    Sketch,
    empty_layout,
    empty_samples,
    index_of,
    sketch_of,
)
from foveal.tree.settings import TreeSettings

BATCH = 256
"""The most samples to `insert` at once. Each may found a leaf, so each needs room for one."""


class State(NamedTuple):
    layout: Layout
    samples: Samples
    scale: float


class Storage:
    """Any thread may read `state`, once for each search. Only one at a time may call a method."""

    state: State

    def __init__(
        self, settings: TreeSettings, sketch: Sketch, samples: Samples, scale: float, next_id: int
    ) -> None:
        self._settings = settings
        editing.index_keys(samples)
        self._replant(sketch, samples, scale, next_id)

    def insert(self, keys: Integers, vectors: Floats, classes: Integers, expected: int) -> None:
        """Add up to BATCH samples, the first of so many `expected`."""
        self._make_room(rows=expected, nodes=BATCH, forks=0, pages=BATCH)
        layout, samples, _ = self.state
        editing.insert(layout, samples, keys, vectors, classes, self._leaf_credit)

    def graft(self, sketch: Sketch, written: int, scale: float) -> None:
        """Swap a refitted subtree in, with the rows that reached the old one after `written`."""
        layout, samples, _ = self.state
        name = sketch.nodes["id"][0]
        old = index_of(layout, name)
        rows = editing.rows_under(layout, old)
        late = rows[rows >= written]
        if old == ROOT:
            self._replant(sketch, samples, scale, layout.counts[NEXT_ID], late=late)
            return
        nodes, pages = len(sketch.nodes) + len(late), sketch.pages + len(late)
        self._make_room(0, nodes, len(sketch.projections), pages)
        layout = self.state.layout
        old = index_of(layout, name)  # making room renumbers the nodes
        editing.swap(layout, old, editing.plant(layout, samples, sketch, late, self._leaf_credit))

    def reclaim(self) -> None:
        """Drop the dead rows once they are a fifth of all. No refit may be under way."""
        layout, samples, scale = self.state
        if 4 * samples.written[0] > 5 * int(layout.nodes["size"][ROOT]):
            sketch = sketch_of(layout, samples)
            renumbered = sketch._replace(rows=np.arange(len(sketch.rows), dtype=np.int32))
            self._replant(renumbered, _copied(samples, sketch.rows), scale, layout.counts[NEXT_ID])

    def _make_room(self, rows: int, nodes: int, forks: int, pages: int) -> None:
        layout, samples, scale = self.state
        written, used = samples.written.item(), layout.counts.tolist()
        if written + rows >= len(samples.rows):
            # Row numbers stay, for a refit may be under way. The layout is copied as well, or a
            # search that holds the old samples would find new rows in it.
            samples = _copied(samples, np.arange(written), spare=rows)
        elif (
            used[NODES] + nodes <= len(layout.nodes)
            and used[FORKS] + forks <= len(layout.projections)
            and used[PAGES] + pages <= len(layout.codes)
        ):
            return
        sketch = sketch_of(layout, samples)
        self._replant(sketch, samples, scale, used[NEXT_ID], spare=(nodes, forks, pages))

    def _replant(
        self,
        sketch: Sketch,
        samples: Samples,
        scale: float,
        next_id: int,
        late: Integers = NO_ROWS,
        spare: tuple[int, int, int] = (0, 0, 0),
    ) -> None:
        """Lay the whole tree out in new arrays, with room to grow, and publish them."""
        extra = len(late) + 2 * BATCH
        layout = empty_layout(
            nodes=2 * len(sketch.nodes) + spare[0] + extra,
            forks=2 * len(sketch.projections) + spare[1] + 16,
            pages=2 * sketch.pages + spare[2] + extra,
            width=samples.vectors.shape[1],
        )
        layout.counts[NEXT_ID] = next_id
        order = np.argsort(sketch.leaves, kind="stable")  # so that a leaf's pages lie together
        sketch = sketch._replace(rows=sketch.rows[order], leaves=sketch.leaves[order])
        self._leaf_credit = 2 * leaf_limit(self._settings, len(order))
        editing.plant(layout, samples, sketch, late, self._leaf_credit)
        self.state = State(layout, samples, scale)


def _copied(samples: Samples, rows: Integers, spare: int = 0) -> Samples:
    """The given rows, renumbered, with room for as many again."""
    copy = empty_samples(2 * len(rows) + spare + BATCH, samples.vectors.shape[1])
    copy.written[0] = len(rows)
    copy.rows[: len(rows)] = samples.rows[rows]
    # Under the default mode, `take` would fill a temporary array first.
    samples.vectors.take(rows, axis=0, out=copy.vectors[: len(rows)], mode="clip")
    editing.index_keys(copy)
    return copy
