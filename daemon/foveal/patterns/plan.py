"""A pattern, prepared for the kernels: the stages of its search, and their templates.

A *tile* is a square of window positions. A *stage* bounds the distance of all the windows of a
tile at once, by comparing one level of the image's pyramid with a *template* made from the
pattern. Later stages have smaller tiles or finer blocks. docs/patterns.md derives the bounds.

A *ranged* stage lays the pattern's own blocks on the image's LOW and HIGH planes. Any other stage
uses the ALIGNED plane. What the pattern puts on those blocks depends on the window's *phase*, its
offset within a cell, so there is a template for each tile of phases, which encloses them all:
an interval a block for L2, and a cone for correlation.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foveal.patterns.pyramid import (
    ALIGNED,
    FIRST_PLANE,
    HIGH,
    LOW,
    UNIT,
    Boxes,
    Pixels,
    plane_of,
)

STAGE = np.dtype(
    [
        ("tile", "i8"),
        ("tile_bits", "i8"),  # log2
        ("block", "i8"),
        ("block_bits", "i8"),
        ("low", "i8"),  # the table's columns for the planes; equal unless the stage is ranged
        ("high", "i8"),
        ("skip", "i8"),  # 1 if the window may cover its first row and column of cells only in part
        ("templates", "i8"),  # the index of the first
    ]
)
TEMPLATE = np.dtype(
    [
        ("rows", "i8"),
        ("columns", "i8"),
        ("pitch", "i8"),  # bytes a row: a whole number of vectors
        ("low", "i8"),  # L2: the addresses of the intervals' ends
        ("high", "i8"),
        ("axis", "i8"),  # correlation: the address of the cone's axis,
        ("length", "f8"),  # its length,
        ("cos", "f8"),  # the cone's half-angle,
        ("sin", "f8"),
        ("energy", "f8"),  # and the least squared length, in grey levels, of a phase inside it
    ]
)

_MOST_CONE_BLOCKS = 32_768
"""Beyond this, an axis short enough for 32-bit dot products is too coarse to be of use."""


class Step(NamedTuple):
    tile: int
    block: int
    ranged: bool = False


class Plan(NamedTuple):
    """The kernels' view of a pattern. It holds addresses: keep its `Pattern` alive."""

    correlate: bool
    height: int
    width: int
    stride: int
    weight: float
    """L2: what a squared distance is multiplied by, to be that of the unscaled pattern."""
    total: int
    squares: int
    energy: float
    """The sum of squares about the mean."""
    pixels: int
    """The address of int16 (height, pitch / 2), zero beyond the width."""
    pitch: int
    stages: NDArray[np.void]
    """The first only ranks the images. The second is the apex. The last stands for the pixels."""
    templates: NDArray[np.void]


def steps_for(height: int, width: int, correlate: bool) -> list[Step]:
    """The stages that measured fastest on radiographs, at stride 1."""
    side = min(height, width)
    if not correlate:
        ranged = [Step(block, block, True) for block in (16, 8) if side >= 2 * block]
        return [*ranged, Step(4, 4, True), Step(2, 4), Step(1, 4)]
    if side >= 96:
        return [
            Step(16, 16),
            Step(8, 16),
            Step(8, 8),
            Step(4, 8),
            Step(2, 8),
            Step(2, 4),
            Step(1, 4),
        ]
    if side >= 40:
        return [Step(8, 8), Step(4, 8), Step(4, 4), Step(2, 4), Step(1, 4)]
    return [Step(4, 4), Step(2, 4), Step(1, 4)]


class Pattern:
    """One scale of a query's pattern."""

    def __init__(self, pixels: Pixels, scale: float, weight: float, correlate: bool, stride: int):
        self.pixels, self.scale = pixels, scale
        self._correlate = correlate
        self._spacing = stride & -stride  # windows only take phases that are multiples of this
        self._buffers: list[NDArray[np.generic]] = []
        height, width = pixels.shape
        words = np.zeros((height, _round_up(width, 16)), np.int16)
        words[:, :width] = pixels
        total = int(pixels.sum(dtype=np.int64))
        squares = int(np.square(pixels, dtype=np.uint16).sum(dtype=np.int64))
        energy = (squares * pixels.size - total**2) / pixels.size
        self.plan = Plan(
            *(correlate, height, width, stride, weight, total, squares, energy),
            *(self._keep(words), words.strides[0], *self._stages()),
        )

    def _steps(self) -> list[Step]:
        """The stages, without those that the stride makes alike."""
        distinct: dict[Step, Step] = {}
        for tile, block, ranged in steps_for(*self.pixels.shape, self._correlate):
            if self._correlate and self.pixels.size > _MOST_CONE_BLOCKS * block**2:
                continue
            step = Step(tile, block, ranged and self._spacing < block)
            distinct.setdefault(step._replace(tile=max(tile, min(self._spacing, block))), step)
        return list(distinct.values()) or [Step(16, 16)]

    def _stages(self) -> tuple[NDArray[np.void], NDArray[np.void]]:
        steps = self._steps()
        boxes = Boxes(self.pixels)
        statistics = {
            block: _statistics(*boxes.of_side(block), block)
            for block in sorted({step.block for step in steps})
        }
        stages, templates = [], []
        apex = steps[0].block
        # Images are ranked as if windows only lay on the apex's cells.
        for step, spacing in [(Step(apex, apex), apex), *((s, self._spacing) for s in steps)]:
            tile, block, ranged = step
            kinds = (LOW, HIGH) if ranged else (ALIGNED, ALIGNED)
            low, high = (FIRST_PLANE + plane_of(block, kind) for kind in kinds)
            spacing = block if ranged else min(spacing, block)
            skip = int(spacing < block)
            bits = tile.bit_length() - 1, block.bit_length() - 1
            stages.append((tile, bits[0], block, bits[1], low, high, skip, len(templates)))
            templates += self._templates(statistics[block], step, spacing, skip)
        stages.append((1, 0, 1, 0, 0, 0, 0, 0))
        return np.array(stages, STAGE), np.array(templates, TEMPLATE)

    def _templates(
        self, statistics: NDArray[np.float32], step: Step, spacing: int, skip: int
    ) -> list[tuple[float, ...]]:
        """One for each tile of phases, row by row."""
        tile, block, ranged = step
        height, width = self.pixels.shape
        templates: list[tuple[float, ...]] = []
        for top in range(0, block, tile):
            for left in range(0, block, tile):
                rows = max((top + height) // block - skip, 0)
                columns = max((left + width) // block - skip, 0)
                if not rows * columns or top % spacing or left % spacing:
                    templates.append((0,) * len(TEMPLATE))
                    continue
                phases = _phases(
                    statistics,
                    *(skip * block - top, skip * block - left),
                    *(tile, spacing, block, rows, columns),
                )
                words = np.zeros((2, rows, _round_up(columns, 8), 2), np.uint16)
                first = self._keep(words)
                shape = rows, columns, words.strides[1]
                if self._correlate:
                    *cone, energy = _cone(phases, words[0].view(np.int16))
                    templates.append((*shape, 0, 0, first, *cone, energy * (block / UNIT) ** 2))
                else:
                    _intervals(phases, 0.0 if ranged else 0.5, words[0], words[1])
                    templates.append((*shape, first, first + words.strides[0], 0, 0, 0, 0, 0))
        return templates

    def _keep(self, buffer: NDArray[np.generic]) -> int:
        self._buffers.append(buffer)
        return buffer.ctypes.data


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


@njit(nogil=True, cache=True)
def _statistics(
    sums: NDArray[np.int32], squares: NDArray[np.int32], block: int
) -> NDArray[np.float32]:
    """(h, w, 2): the mean and deviation, in units, of the block at every offset where it fits."""
    area = block * block
    found = np.empty((sums.shape[0], sums.shape[1], 2), np.float32)
    for y in range(sums.shape[0] - block + 1):
        for x in range(sums.shape[1] - block + 1):
            found[y, x, 0] = sums[y, x] * (UNIT / area)
            found[y, x, 1] = np.sqrt(area * squares[y, x] - sums[y, x] ** 2) * (UNIT / area)
    return found


@njit(nogil=True, cache=True)
def _phases(
    statistics: NDArray[np.float32],
    top: int,
    left: int,
    tile: int,
    spacing: int,
    block: int,
    rows: int,
    columns: int,
) -> NDArray[np.float32]:
    """(phases, rows, columns, 2): what the pattern puts on the image's blocks at each phase.

    At the tile's first phase, the first of those blocks is at (top, left) in the pattern.
    """
    side = (tile + spacing - 1) // spacing
    found = np.empty((side * side, rows, columns, 2), np.float32)
    for phase in range(side * side):
        y, x = top - phase // side * spacing, left - phase % side * spacing
        for row in range(rows):
            source, target = statistics[y + row * block, x:], found[phase, row]
            for column in range(columns):
                target[column, 0] = source[column * block, 0]
                target[column, 1] = source[column * block, 1]
    return found


@njit(nogil=True, cache=True)
def _intervals(
    phases: NDArray[np.float32], margin: float, low: NDArray[np.uint16], high: NDArray[np.uint16]
) -> None:
    """Encloses the phases. Beyond their columns, the intervals hold every value."""
    count, rows, columns, _ = phases.shape
    for row in range(rows):
        for column in range(high.shape[1]):
            for part in range(2):
                if column >= columns:
                    high[row, column, part] = 65535
                    continue
                least = most = phases[0, row, column, part]
                for phase in range(1, count):
                    value = phases[phase, row, column, part]
                    least, most = min(least, value), max(most, value)
                slack = margin + 0.001 * part  # a deviation was rounded to float32; a mean is exact
                low[row, column, part] = max(np.floor(least - slack), 0)
                high[row, column, part] = np.ceil(most + slack)


@njit(nogil=True, cache=True, error_model="numpy")
def _cone(phases: NDArray[np.float32], axis: NDArray[np.int16]) -> tuple[float, ...]:
    """Encloses the phases, less their mean brightness: (length, cos, sin, energy) and `axis`.

    The angle is measured from the axis as rounded, so the rounding costs no exactness.
    """
    count, rows, columns, _ = phases.shape
    blocks = rows * columns
    vectors = phases.reshape(count, blocks, 2)
    means, lengths = np.zeros(count), np.zeros(count)
    middle = np.zeros((blocks, 2))
    for phase in range(count):
        vector, mean, energy = vectors[phase], 0.0, 0.0
        for i in range(blocks):
            mean += vector[i, 0]
        mean /= blocks
        for i in range(blocks):
            energy += (vector[i, 0] - mean) ** 2 + np.float64(vector[i, 1]) ** 2
        if energy == 0:
            return 0.0, 0.0, 0.0, 0.0
        means[phase], lengths[phase] = mean, np.sqrt(energy)
        share = 1 / lengths[phase]
        for i in range(blocks):
            middle[i, 0] += (vector[i, 0] - mean) * share
            middle[i, 1] += vector[i, 1] * share

    # No image's vector is longer than 128 grey levels a block; its dot product must fit 31 bits.
    longest = min(2.0**31 / (128 * UNIT * np.sqrt(blocks)) - 2 * np.sqrt(blocks), 32_000.0)
    energy = 0.0
    for i in range(blocks):
        energy += middle[i, 0] ** 2 + middle[i, 1] ** 2
    if longest <= 0 or energy < 1e-6:
        return 0.0, 0.0, 0.0, 0.0
    gain, owed, length = longest / np.sqrt(energy), 0.0, 0.0
    for i in range(blocks):
        # Carrying the error keeps the means' sum at zero, so brightness drops out of a dot product.
        owed += middle[i, 0] * gain
        middle[i, 0], middle[i, 1] = np.rint(owed), np.rint(middle[i, 1] * gain)
        owed -= middle[i, 0]
        axis[i // columns, i % columns, 0] = middle[i, 0]
        axis[i // columns, i % columns, 1] = middle[i, 1]
        length += middle[i, 0] ** 2 + middle[i, 1] ** 2
    if length == 0:
        return 0.0, 0.0, 0.0, 0.0
    length, cos, shortest = np.sqrt(length), 1.0, np.inf
    for phase in range(count):
        vector, dot = vectors[phase], 0.0
        for i in range(blocks):
            dot += vector[i, 0] * middle[i, 0] + vector[i, 1] * middle[i, 1]
        cos, shortest = min(cos, dot / (length * lengths[phase])), min(shortest, lengths[phase])
    cos = max(cos - 1e-6, 0.0)  # for the deviations' rounding to float32
    return length, cos, np.sqrt(1 - cos * cos), shortest**2
