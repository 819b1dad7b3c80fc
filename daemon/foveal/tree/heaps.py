"""Compiled binary max-heaps of (score, item) entries, from index 1 of an int64 array.

An entry is one integer: the bits of a non-negative float32, which sort as it does, above a 32-bit
item. A shortlist is a heap that is always full, and keeps the least entries it was offered.
"""

import numpy as np

from foveal.tree.layout import Index, Integers
from foveal.tree.primitives import step

VACANT = 0x7F800000_FFFFFFFF
"""The entry of score infinity and item -1."""


@step
def entry(score: np.float32, item: Index) -> Index:
    return np.int64(np.float32(max(score, np.float32(0))).view(np.int32)) << 32 | item


@step
def score_of(entry: Index) -> np.float32:
    return np.int32(entry >> 32).view(np.float32)


@step
def item_of(entry: Index) -> Index:
    return np.int64(np.int32(entry))


@step
def push(heap: Integers, size: Index, entry: Index) -> Index:
    """Returns the new size."""
    place = size + 1
    while place > 1 and entry > heap[place >> 1]:
        heap[place] = heap[place >> 1]
        place >>= 1
    heap[place] = entry
    return size + 1


@step
def pop(heap: Integers, size: Index) -> Index:
    """Drop the greatest entry, and return the new size."""
    _replace_top(heap, size - 1, heap[size])
    return size - 1


@step
def clear(shortlist: Integers) -> None:
    for place in range(len(shortlist)):
        shortlist[place] = VACANT


@step
def offer(shortlist: Integers, entry: Index) -> None:
    if entry < shortlist[1]:
        _replace_top(shortlist, len(shortlist) - 1, entry)


@step
def _replace_top(heap: Integers, size: Index, entry: Index) -> None:
    # Unsigned, which spares numba's check for a negative index at every access.
    one, last = np.uint64(1), np.uint64(size)
    place, below = one, one + one
    while below <= last:
        below += np.uint64(heap[min(below + one, last)] > heap[below])
        if entry >= heap[below]:
            break
        heap[place] = heap[below]
        place, below = below, below + below
    heap[place] = entry
