"""What a stage compares with an image's cells, laid out in the order in which it is read.

What the pattern puts on an image's aligned blocks depends on the window's *phase*, its offset
within a cell. The template of a tile encloses all the tile's phases: by an interval a block for L2,
and by a cone for correlation.
"""

import numpy as np
from numpy.typing import NDArray

from foveal.patterns.intervals import GROUP
from foveal.patterns.layout import CONE, PROBE, ROW_LANES, UNIT, Records

Blocks = NDArray[np.float32]
"""(..., rows, columns, 2): means and deviations, in units. NaN where a block is not covered."""
Cells = NDArray[np.int32]
"""Two words each."""

_OPEN = -1
"""As a cell of upper ends: no value lies above it."""


def statistics(sums: NDArray[np.int32], squares: NDArray[np.int32], block: int) -> Blocks:
    """From sums over blocks. A mean is exact, and a deviation right to single precision."""
    found = np.empty((*sums.shape, 2), np.float32)
    found[..., 0] = sums
    found[..., 1] = np.sqrt((block**2 * squares - sums * sums).astype(np.float32))
    found *= np.float32(UNIT / block**2)
    return found


def phases(blocks: Blocks, block: int, lanes: int, spacing: int, rows: int, columns: int) -> Blocks:
    """(lanes**2, phases, rows, columns, 2) from the blocks at every offset of a pattern.

    Windows only take phases that are multiples of `spacing`, which is less than the block.
    """
    tile = block // lanes
    taken = np.add.outer(np.arange(0, block, tile), np.arange(0, tile, spacing)) & -spacing
    down, across = (np.arange(1, n + 1) * block - taken[..., None] for n in (rows, columns))
    padded = np.full((rows * block + 1, columns * block + 1), complex(np.nan, np.nan), np.complex64)
    pairs = blocks[: len(padded), : padded.shape[1]].view(np.complex64)[..., 0]
    padded[: len(pairs), : pairs.shape[1]] = pairs
    found = padded.take(
        down[:, None, :, None, :, None] * padded.shape[1] + across[None, :, None, :, None, :]
    )
    return found.view(np.float32).reshape(lanes**2, taken.shape[1] ** 2, rows, columns, 2)


def intervals(blocks: Blocks, margin: float) -> tuple[Cells, Cells]:
    """For (lanes, phases, rows, columns, 2): the lower and upper ends, rounded outward.

    `margin` allows for the image's own rounding.
    """
    slack = np.array([margin, margin + 0.002], np.float32)
    low = np.fmax(np.floor(blocks.min(axis=1) - slack), 0)
    high = np.fmin(np.ceil(blocks.max(axis=1) + slack), 65535)
    return _cells(low.astype(np.uint16)), _cells(high.astype(np.uint16))


def cones(blocks: Blocks, block: int) -> tuple[Cells, Records]:
    """For (lanes, phases, rows, columns, 2): the axes (lanes, rows, columns), and the cones.

    An angle is measured from the axis as rounded, so the rounding costs no exactness.
    """
    lanes, members, rows, columns, _ = blocks.shape
    count = rows * columns
    found = np.zeros(lanes, CONE)
    if not count:
        return np.zeros((lanes, rows, columns), np.int32), found
    vectors = blocks.reshape(lanes, members, 2 * count).astype(np.float64)
    vectors[..., ::2] -= vectors[..., ::2].mean(axis=2, keepdims=True)
    lengths = _lengths(vectors)
    middle = np.einsum("lpi,lp->li", vectors, 1 / np.maximum(lengths, 1e-6))
    # No image's vector is longer than 128 grey levels a block; its dot product must fit 31 bits.
    longest = min(2.0**31 / (128 * UNIT * count**0.5) - 2 * count**0.5, 32_000)
    middle *= longest / np.maximum(_lengths(middle), 1e-3)[:, None]
    axes = np.rint(middle)
    # Carrying the error keeps the means' sum at zero, so brightness drops out of a dot product.
    axes[:, ::2] = np.diff(np.rint(middle[:, ::2].cumsum(axis=1)), prepend=0)
    found["length"] = _lengths(axes)
    cosines = np.einsum("lpi,li->lp", vectors, axes)
    cosines /= np.maximum(lengths * found["length"][:, None], 1e-6)
    # Lengths and angles carry the deviations' rounding to single precision.
    found["cos"] = cos = np.cos(np.arccos(cosines.min(axis=1).clip(0, 1)) + 1e-6)
    found["sin"] = np.sqrt(1 - cos * cos)
    found["energy"] = (lengths.min(axis=1) * (1 - 1e-6) * block / UNIT) ** 2
    return _cells(axes.astype(np.int16).reshape(lanes, rows, columns, 2)), found


def for_apex(low: Cells, high: Cells, gap: int) -> Records:
    """Brightest and darkest first, since they rule out most. They lie `gap` cells apart."""
    probes = np.empty(low.shape, PROBE)
    probes["row"], probes["column"] = np.indices(low.shape) * gap + gap // 2
    probes["low"], probes["high"] = low, high
    rising = np.argsort(low & 0xFFFF, axis=None)
    return probes.ravel()[np.column_stack([rising[::-1], rising]).ravel()[: probes.size]]


def for_rows(low: Cells, high: Cells) -> Cells:
    ends = np.stack([_padded(low, ROW_LANES, 0), _padded(high, ROW_LANES, _OPEN)])
    return _in_groups(_by(ends, ROW_LANES).transpose(1, 2, 0, 3))


def for_phases(low: Cells, high: Cells) -> Cells:
    return _in_groups(np.stack([low, high]).transpose(2, 3, 0, 1))


def for_cones(axes: Cells) -> Cells:
    return _by(_padded(axes, 4, 0), 4).transpose(2, 1, 0, 3)


def _in_groups(vectors: Cells) -> Cells:
    """(rows, columns, ...), column by column within each group of rows."""
    groups = (vectors[first : first + GROUP] for first in range(0, len(vectors) + 1, GROUP))
    return np.concatenate([group.swapaxes(0, 1).ravel() for group in groups])


def _padded(cells: Cells, multiple: int, value: int) -> Cells:
    *others, columns = cells.shape
    padded = np.full((*others, columns + -columns % multiple), value, np.int32)
    padded[..., :columns] = cells
    return padded


def _by(cells: Cells, count: int) -> Cells:
    return cells.reshape(*cells.shape[:-1], cells.shape[-1] // count, count)


def _cells(words: NDArray[np.integer]) -> Cells:
    return np.ascontiguousarray(words).view(np.int32)[..., 0]


def _lengths(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))
