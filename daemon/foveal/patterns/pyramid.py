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

from foveal.compiling import kernel
from foveal.patterns import simd
from foveal.patterns.simd import address_of, inline

Pixels = NDArray[np.uint8]
Integers = NDArray[np.int64]
Sums = NDArray[np.int32]
"""(2, rows, pitch): of pixels, and of their squares."""

BLOCKS = (16, 8, 4)
UNIT = 64
CELL_BYTES = 4
ALIGNED, LOW, HIGH = range(3)
PLANES = 3 * len(BLOCKS) - 1
"""The pixels are the last."""
PADDING = 256
"""Bytes after the last plane, since a vector may be read from the very end of a row."""

# The columns of a table of images; the planes' addresses follow.
ID, HEIGHT, WIDTH, FIRST_PLANE = range(4)
PIXELS = FIRST_PLANE + PLANES - 1

_BAND = 128
"""Rows summarised at a time, so that the sums stay in the processor's cache."""
_LANES = 16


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
        _build(kept, data[: pack.starts[-1, 0]].view(np.uint16), pack.starts[:, 0] // 2)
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


class Boxes:
    """Sums of the pixels and of their squares over a square box, at every offset of an image."""

    def __init__(self, pixels: Pixels) -> None:
        height, width = pixels.shape
        self._sums = np.zeros((2, height, _pitch(width)), np.int32)
        self._sums[0, :, :width] = pixels
        np.square(self._sums[0], out=self._sums[1])
        self._side = 1

    def of_side(self, side: int) -> Sums:
        """Valid where the box fits. Ask for powers of two in rising order."""
        while self._side < side:
            _double(self._sums, self._sums.shape[1], self._side)
            self._side *= 2
        return self._sums


@kernel()
def _pitch(width: int) -> int:
    """Leaves a vector to spare."""
    return width + 2 * _LANES - 1 & -_LANES


@kernel()
def _build(pixels: Pixels, words: NDArray[np.uint16], starts: Integers) -> None:
    """Fills the planes, which begin at `starts`, from pixels in a pack."""
    height, width = pixels.shape
    sums = np.empty((2, _BAND + BLOCKS[0] - 1, _pitch(width)), np.int32)
    extremes = np.empty((4, _pitch(width)), np.int32)
    for top in range(0, height, _BAND):
        rows = min(sums.shape[1], height - top)
        for y in range(rows):
            for x in range(0, width, _LANES):
                values = simd.load_widened(address_of(pixels[top + y]) + x, _LANES)
                simd.store(values, address_of(sums[0, y]) + 4 * x)
                simd.store(values * values, address_of(sums[1, y]) + 4 * x)
        for level in range(len(BLOCKS), -1, -1):
            block = BLOCKS[0] >> level
            _double(sums, rows, block // 2)
            columns = width // block if level < len(BLOCKS) else 0
            for y in range(0, min(_BAND, rows - block + 1) if columns else 0, block):
                row, plane = words[(top + y) // block * columns * 2 :], 3 * level
                _write_aligned(sums, y, block, row[starts[plane + ALIGNED] :][: 2 * columns])
                if block > BLOCKS[-1]:
                    _extremes(sums, y, min(y + block, rows - block + 1), width, block, extremes)
                    low, high = row[starts[plane + LOW] :], row[starts[plane + HIGH] :]
                    _write_extremes(extremes, block, low[: 2 * columns], high)


@kernel(_nrt=False)
def _double(sums: Sums, rows: int, side: int) -> None:
    """Turns sums over boxes of `side` into sums over boxes of twice that, in place."""
    right, down = 4 * side, side * sums.strides[1]
    for part in range(2):
        for y in range(rows - 2 * side + 1):
            start = address_of(sums[part, y])
            for at in range(start, start + sums.strides[1] - 4 * _LANES, 4 * _LANES):
                upper = simd.load(at, _LANES) + simd.load(at + right, _LANES)
                lower = simd.load(at + down, _LANES) + simd.load(at + down + right, _LANES)
                simd.store(upper + lower, at)


@inline
def _extremes(sums: Sums, top: int, bottom: int, width: int, block: int, found: Sums) -> None:
    """Over the blocks with a corner in each cell of a row, at the cell's first x.

    `found` gets the least sum, the least spread, which is (area * deviation)**2, and then the
    complements of the greatest.
    """
    ones, start, pitch = simd.repeated(-1, _LANES), address_of(found), found.strides[0]
    for at in range(0, 4 * width, 4 * _LANES):
        a = b = c = d = ones
        for y in range(top, bottom):
            total = simd.load(address_of(sums[0, y]) + at, _LANES)
            spread = (
                simd.load(address_of(sums[1, y]) + at, _LANES) * (block * block) - total * total
            )
            a, b = simd.least(a, total), simd.least(b, spread)
            c, d = simd.least(c, ones - total), simd.least(d, ones - spread)
        for index, least in enumerate((a, b, c, d)):
            simd.store(least, start + index * pitch + at)
    for row in range(start, start + 4 * pitch, pitch):
        simd.store(ones, row + 4 * (width - block + 1))  # no block begins there
        reach = 1
        while reach < block:
            for at in range(row, row + 4 * width, 4 * _LANES):
                both = simd.least(simd.load(at, _LANES), simd.load(at + 4 * reach, _LANES))
                simd.store(both, at)
            reach *= 2


@inline
def _write_aligned(sums: Sums, y: int, block: int, cells: NDArray[np.uint16]) -> None:
    area, totals, squares = block * block, sums[0, y], sums[1, y]
    for column in range(len(cells) // 2):
        x = np.uint64(column * block)
        spread = area * squares[x] - totals[x] * totals[x]
        cells[2 * column] = np.rint(totals[x] * (UNIT / area))
        cells[2 * column + 1] = np.rint(np.sqrt(spread) * (UNIT / area))


@inline
def _write_extremes(
    extremes: Sums, block: int, low: NDArray[np.uint16], high: NDArray[np.uint16]
) -> None:
    scale = UNIT / (block * block)
    for column in range(len(low) // 2):
        x, mean, deviation = np.uint64(column * block), 2 * column, 2 * column + 1
        low[mean] = np.floor(extremes[0, x] * scale)
        low[deviation] = np.floor(np.sqrt(np.float64(extremes[1, x])) * scale)
        high[mean] = np.ceil(~extremes[2, x] * scale)
        high[deviation] = np.ceil(np.sqrt(np.float64(~extremes[3, x])) * scale)
