"""The means and deviations of blocks: an image's planes, and a pattern's blocks at every offset.

A block's *spread* is (area * deviation)**2. It is a whole number, and fits 31 bits.
"""

import numpy as np
from numpy.typing import NDArray

from foveal.compiling import kernel
from foveal.patterns import simd
from foveal.patterns.layout import CELL_BYTES, UNIT
from foveal.patterns.simd import Vector, address_of, inline, int64

Pixels = NDArray[np.uint8]
Sums = NDArray[np.int32]
"""(2, rows, pitch): of pixels, and of their squares."""

_LANES, _PAIRS = 16, 32
_BYTES = 4 * _LANES
_UP = 1 - 1e-7
"""Added before rounding down, it rounds up: no value lies within 1e-7 above a whole unit."""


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


def _pitch(width: int) -> int:
    """Leaves a vector to spare."""
    return width + 2 * _LANES - 1 & -_LANES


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


def fill(pixels: Pixels, planes: NDArray[np.int64]) -> None:
    """Writes the planes at those addresses. A vector may be read past each, and past the pixels."""
    pitch = 4 * _pitch(pixels.shape[1] + _LANES)
    room = np.zeros(26 * pitch + 4 * _BYTES, np.uint8)
    _fill(pixels, planes, room.ctypes.data + _BYTES & -_BYTES, pitch)


@kernel(_nrt=False)
def _fill(pixels: Pixels, planes: NDArray[np.int64], room: int, pitch: int) -> None:
    _extremes(pixels, planes, room, pitch)
    for level in range(3):
        _aligned(pixels, 16 >> level, planes[3 * level], room, pitch)


@inline
def _aligned(pixels: Pixels, block: int, plane: int, room: int, pitch: int) -> None:
    height, width = pixels.shape
    columns, squares_at = width // block, room + pitch // block
    for top in range(0, height - block + 1, block):
        for x in range(0, width, _LANES):
            totals = squares = simd.repeated(0, _LANES)
            for y in range(top, top + block):
                values = simd.load_widened(address_of(pixels) + y * width + x, _LANES)
                totals, squares = totals + values, squares + simd.products(values, values)
            simd.store(totals, room + 4 * x)
            simd.store(squares, room + pitch + 4 * x)
        _fold(room, room, 2 * pitch, block, np.bool_(True))
        for at in range(0, 4 * columns, _BYTES):
            totals = simd.load(room + at, _LANES)
            spreads = simd.load(squares_at + at, _LANES) * (block * block) - totals * totals
            _write(totals, spreads, block, 0.5, plane + at, 4 * columns - at)
        plane += CELL_BYTES * columns


@inline
def _extremes(pixels: Pixels, planes: NDArray[np.int64], room: int, pitch: int) -> None:
    """Blocks of 8 slide down the image, and four of them make one of 16.

    The room's rows go by a block's last column. They hold what `_note` gathers for each level, the
    sums down the columns, and those over the upper halves of the last eight rows of large blocks.
    """
    height, width = pixels.shape
    sums = room + 8 * pitch + _BYTES
    for y in range(-7, height - 7):
        slide_down(address_of(pixels) + y * width, width, 8, width, y > 0, sums, sums + pitch)
        upper = room + (10 + 2 * (y & 7)) * pitch
        zeros = simd.repeated(0, _LANES)
        totals = squares = zeros, zeros, zeros
        for at in range(0, 4 * width, _BYTES):
            totals = _slide_across(totals, sums + at, upper + at)
            squares = _slide_across(squares, sums + pitch + at, upper + pitch + at)
            _note(totals[2], squares[2], int64(16), room + at, pitch)
            _note(totals[1], squares[1], int64(8), room + 4 * pitch + at, pitch)
        for level in range(2):
            block, found = 16 >> level, room + 4 * level * pitch
            top = y + 8 - block
            if not (top + 1) & block - 1 or top == height - block:
                _end_row(top, width, block, planes[3 * level :], found, pitch)


@inline
def _slide_across(before: tuple[Vector, ...], columns: int, upper: int) -> tuple[Vector, ...]:
    """The sums over half a small block, a small one and a large one, given those to the left."""
    half = simd.load(columns, _LANES) + simd.load(columns - 4, _LANES)
    half += simd.load(columns - 8, _LANES) + simd.load(columns - 12, _LANES)
    small = half + simd.four_before(before[0], half)
    lower = small + simd.eight_before(before[1], small)
    large = lower + simd.load(upper, _LANES)
    simd.store(lower, upper)
    return half, small, large


@inline
def _note(totals: Vector, squares: Vector, block: int, at: int, pitch: int) -> None:
    """Four rows keep the least total, the least spread, and the complements of the greatest."""
    spreads, ones = squares * (block * block) - totals * totals, simd.repeated(-1, _LANES)
    for values in totals, spreads, ones - totals, ones - spreads:
        simd.store(simd.least(simd.load(at, _LANES), values), at)
        at += pitch


@inline
def _end_row(
    top: int, width: int, block: int, planes: NDArray[np.int64], found: int, pitch: int
) -> None:
    """Writes the LOW and HIGH cells that `top` lies in, and starts on the next."""
    ones, size, part = simd.repeated(-1, _LANES), width // block * CELL_BYTES, pitch // block
    for row in range(found, found + 4 * pitch, pitch):
        simd.store(ones, row + 4 * width)  # no block ends there
    _fold(found + 4 * (block - 1), found, 4 * pitch, block, np.bool_(False))
    for high in range(2 if top >= 0 else 0):
        cells, flip = planes[1 + high] + top // block * size, simd.repeated(-high, _LANES)
        for at in range(0, size, _BYTES):
            totals = simd.load(found + 2 * high * part + at, _LANES) ^ flip
            spreads = simd.load(found + (2 * high + 1) * part + at, _LANES) ^ flip
            _write(totals, spreads, block, high * _UP, cells + at, size - at)
    for at in range(found, found + 4 * pitch, _BYTES):
        simd.store(ones, at)


@inline
def slide_down(
    top: int, row_bytes: int, rows: int, width: int, leaves: bool, totals: int, squares: int
) -> None:
    """Moves the sums down each column on by one row, to cover `rows` from the address `top`."""
    entering = top + (rows - 1) * row_bytes
    leaving = top - row_bytes if leaves else entering
    for x in range(0, width, _LANES):
        new = simd.load_widened(entering + x, _LANES)
        old = simd.load_widened(leaving + x, _LANES) & -np.int64(leaves)
        simd.store(simd.load(totals + 4 * x, _LANES) + (new - old), totals + 4 * x)
        change = simd.products(new - old, new + old)
        simd.store(simd.load(squares + 4 * x, _LANES) + change, squares + 4 * x)


@inline
def _fold(source: int, target: int, size: int, block: int, adding: bool) -> None:
    """Leaves the sum or the least of each `block` neighbours among `size` bytes."""
    while block > 1:
        block, size = block // 2, size // 2
        for at in range(0, size, _BYTES):
            even, odd = simd.unzipped(simd.load(source + 2 * at, _PAIRS))
            simd.store(even + odd if adding else simd.least(even, odd), target + at)
        source = target


@inline
def _write(totals: Vector, spreads: Vector, block: int, bias: float, at: int, most: int) -> None:
    """Stores cells, of at most so many bytes."""
    scale, inside = UNIT / (block * block), simd.first_words(most // 2, _LANES)
    means = simd.wholes(simd.doubles(totals & inside) * scale + bias)
    deviations = simd.wholes(simd.root(simd.doubles(spreads & inside)) * scale + bias)
    before = simd.load(at, _LANES)
    simd.store(before - (before & inside) + means + deviations * 65536, at)
