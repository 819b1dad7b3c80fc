"""What the index keeps of an image: its pixels, and a pyramid of block statistics.

At each level the image is a grid of *cells*, `block` pixels a side. A cell is two uint16, a mean
and a standard deviation, in 1/UNIT of a grey level. A level has up to three planes of cells:

    ALIGNED    of the block that lies on the cell, rounded to the nearest unit
    LOW, HIGH  the extremes over every block whose top-left corner is in the cell, rounded outward

The finest level has only the first.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from foveal.patterns import summaries
from foveal.patterns.layout import CELL_BYTES

Pixels = NDArray[np.uint8]
Integers = NDArray[np.int64]

BLOCKS = (16, 8, 4)
ALIGNED, LOW, HIGH = range(3)
PLANES = 3 * len(BLOCKS) - 1
"""The pixels are the last."""
PADDING = 256
"""Bytes after the last plane, since a vector may be read from the very end of a row."""

# The columns of a table of images; the planes' addresses follow.
ID, HEIGHT, WIDTH, FIRST_PLANE = range(4)
PIXELS = FIRST_PLANE + PLANES - 1


def plane_of(block: int, kind: int) -> int:
    return 3 * BLOCKS.index(block) + kind


def plane_sizes(shapes: Integers) -> Integers:
    """Bytes (PLANES, n) for images of shapes (n, 2)."""
    cells = [(shapes // block).prod(axis=1) for block in BLOCKS]
    return np.vstack([np.repeat(cells, 3, axis=0)[: PLANES - 1] * CELL_BYTES, shapes.prod(axis=1)])


@lru_cache(1024)
def _bytes_for(height: int, width: int) -> int:
    return int(plane_sizes(np.array([[height, width]])).sum()) + PADDING


class Pack:
    """Images in one buffer, plane by plane, so that a scan of one plane reads memory in order."""

    def __init__(self, ids: Integers, shapes: Integers, data: NDArray[np.uint8]) -> None:
        self.ids, self.shapes, self.data = ids, shapes, data
        self.sizes = plane_sizes(shapes)
        self.starts = self.sizes.cumsum().reshape(self.sizes.shape) - self.sizes
        if len(data) != self.sizes.sum() + PADDING:
            raise ValueError("its length does not match its images")
        self.table = np.column_stack([ids, shapes, self.starts.T + data.ctypes.data])

    @classmethod
    def of(cls, image_id: int, pixels: Pixels) -> "Pack":
        """Builds the pyramid of one image (H, W)."""
        shapes = np.array([pixels.shape], np.int64)
        data = np.empty(_bytes_for(*pixels.shape), np.uint8)
        pack = cls(np.array([image_id], np.int64), shapes, data)
        kept = pack.plane(PLANES - 1, 0).reshape(pixels.shape)
        kept[:] = pixels
        summaries.fill(kept, pack.table[0, FIRST_PLANE:PIXELS])
        return pack

    def plane(self, plane: int, row: int) -> NDArray[np.uint8]:
        start = self.starts[plane, row]
        return self.data[start : start + self.sizes[plane, row]]

    def cells(self, block: int, kind: int, row: int) -> NDArray[np.uint16]:
        """One plane of one image, as (H // block, W // block, 2)."""
        words = self.plane(plane_of(block, kind), row).view(np.uint16)
        return words.reshape(*(self.shapes[row] // block), 2)


@dataclass(frozen=True)
class Images:
    """Images to search: rows of packs' tables, and the packs, which keep the addresses valid."""

    table: Integers
    packs: Sequence[Pack] = field(repr=False)

    @classmethod
    def of(cls, parts: Sequence[tuple[Pack, NDArray[np.bool_] | slice]]) -> "Images":
        """The chosen rows of each pack."""
        tables = [pack.table[rows] for pack, rows in parts]
        none = np.empty((0, PIXELS + 1), np.int64)
        return cls(np.concatenate([none, *tables]), [pack for pack, _ in parts])

    def where(self, chosen: NDArray[np.bool_]) -> "Images":
        return Images(self.table[chosen], self.packs)


def aligned_bytes(count: int) -> NDArray[np.uint8]:
    """Room in which no vector straddles a cache line."""
    room = np.empty(count + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][:count]
