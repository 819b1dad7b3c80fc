"""What the index keeps of an image: its pixels, and a pyramid of block statistics.

At each level the image is a grid of *cells*, `block` pixels a side. A cell is two uint16, a mean
and a standard deviation, in 1/UNIT of a grey level. A level has three planes of cells:

    ALIGNED    of the block that lies on the cell, rounded to the nearest unit
    LOW, HIGH  the extremes over every block whose top-left corner is in the cell, rounded outward
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from foveal.compiling import kernel

Pixels = NDArray[np.uint8]
Integers = NDArray[np.int64]

BLOCKS = (16, 8, 4)
UNIT = 64
CELL_BYTES = 4
ALIGNED, LOW, HIGH = range(3)
PLANES = 3 * len(BLOCKS) + 1
"""The pixels are the last."""
PADDING = 256
"""Bytes after the last plane, since a vector may be read from the very end of a row."""

# The columns of a table of images; the planes' addresses follow.
ID, HEIGHT, WIDTH, FIRST_PLANE = range(4)
PIXELS = FIRST_PLANE + PLANES - 1

_BAND = 128
"""Rows summarised at a time, so that the sums stay in the processor's cache."""


def plane_of(block: int, kind: int) -> int:
    return 3 * BLOCKS.index(block) + kind


def plane_sizes(shapes: Integers) -> Integers:
    """Bytes (PLANES, n) for images of shapes (n, 2)."""
    cells = [(shapes // block).prod(axis=1) for block in BLOCKS]
    return np.vstack([np.repeat(cells, 3, axis=0) * CELL_BYTES, shapes.prod(axis=1)])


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
        data = np.zeros(plane_sizes(shapes).sum() + PADDING, np.uint8)
        pack = cls(np.array([image_id], np.int64), shapes, data)
        kept = pack.plane(PLANES - 1, 0).reshape(pixels.shape)
        kept[:] = pixels
        for top in range(0, len(kept), _BAND):
            boxes = Boxes(kept[top : top + _BAND + max(BLOCKS) - 1])
            for block in sorted(BLOCKS):
                band = slice(top // block, (top + _BAND) // block)
                planes = (pack.cells(block, kind, 0)[band] for kind in (ALIGNED, LOW, HIGH))
                _summarise(*boxes.of_side(block), block, *planes)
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


class Boxes:
    """Sums of the pixels and of their squares over a square box, at every offset of an image."""

    def __init__(self, pixels: Pixels) -> None:
        self._sums = pixels.astype(np.int32)
        self._squares = self._sums * self._sums
        self._side = 1

    def of_side(self, side: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Both (H, W), valid where the box fits. Ask for powers of two in rising order."""
        while self._side < side:
            _double(self._sums, self._side)
            _double(self._squares, self._side)
            self._side *= 2
        return self._sums, self._squares


@kernel()
def _double(sums: NDArray[np.int32], side: int) -> None:
    """Turns sums over boxes of `side` into sums over boxes of twice that, in place."""
    height, width = sums.shape
    tall = np.empty(width, np.int32)
    right = tall[side:]
    for y in range(height - 2 * side + 1):
        row, below = sums[y], sums[y + side]
        for x in range(width):
            tall[x] = row[x] + below[x]
        for x in range(width - 2 * side + 1):
            row[x] = tall[x] + right[x]


@kernel()
def _summarise(
    sums: NDArray[np.int32],
    squares: NDArray[np.int32],
    block: int,
    aligned: NDArray[np.uint16],
    low: NDArray[np.uint16],
    high: NDArray[np.uint16],
) -> None:
    """Fills three planes (rows, columns, 2) from the sums over the block at every offset."""
    area = block * block
    scale = UNIT / area
    ys, xs = sums.shape[0] - block + 1, sums.shape[1] - block + 1
    # Down each column of a row of cells: the sum, and the spread, which is (area * deviation)**2.
    extremes = np.empty((4, sums.shape[1]), np.int32)
    least_sum, most_sum = extremes[0], extremes[1]
    least_spread, most_spread = extremes[2], extremes[3]
    for row in range(len(aligned)):
        top = row * block
        for x in range(xs):
            least_sum[x] = least_spread[x] = 2**31 - 1
            most_sum[x] = most_spread[x] = 0
        for y in range(top, min(top + block, ys)):
            row_sums, row_squares = sums[y], squares[y]
            for x in range(xs):
                total = row_sums[x]
                spread = np.int32(area * row_squares[x] - total * total)
                least_sum[x], most_sum[x] = min(least_sum[x], total), max(most_sum[x], total)
                least_spread[x] = min(least_spread[x], spread)
                most_spread[x] = max(most_spread[x], spread)
        for column in range(aligned.shape[1]):
            left = np.uint64(column * block)
            a, b, c, d = least_sum[left], most_sum[left], least_spread[left], most_spread[left]
            for at in range(left, np.uint64(min(column * block + block, xs))):
                a, b = min(a, least_sum[at]), max(b, most_sum[at])
                c, d = min(c, least_spread[at]), max(d, most_spread[at])
            total = sums[top, left]
            aligned[row, column, 0] = np.rint(total * scale)
            aligned[row, column, 1] = np.rint(np.sqrt(area * squares[top, left] - total**2) * scale)
            low[row, column, 0] = np.floor(a * scale)
            high[row, column, 0] = np.ceil(b * scale)
            low[row, column, 1] = np.floor(np.sqrt(np.float64(c)) * scale)
            high[row, column, 1] = np.ceil(np.sqrt(np.float64(d)) * scale)
