"""What a stage compares with an image's cells, laid out in the order in which it is read.

What the pattern puts on an image's aligned blocks depends on the window's *phase*, its offset
within a cell. The template of a tile encloses all the tile's phases: by an interval a block for L2,
and by a cone for correlation.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from foveal.compiling import kernel
from foveal.patterns.intervals import GROUP
from foveal.patterns.layout import CONE, PROBE, UNIT, Records
from foveal.patterns.pyramid import Integers
from foveal.patterns.simd import inline
from foveal.patterns.summaries import Sums

Cells = NDArray[np.int32]
"""Two words each."""

_OPEN = -1
"""As a cell of upper ends: no value lies above it."""


@cache
def phases(block: int, tiles: int, spacing: int) -> Integers:
    """(tiles, phases) along one axis: how far into the pattern the first of the image's blocks is.

    Windows only take phases that are multiples of `spacing`. With 0 they lie on the cells.
    """
    if not spacing:
        return np.zeros((tiles, 1), np.int64)
    side = block // tiles
    return block - (np.add.outer(np.arange(0, block, side), np.arange(0, side, spacing)) & -spacing)


def intervals(
    sums: Sums,
    block: int,
    rows: Integers,
    columns: Integers,
    taken: Integers,
    width: int,
    margin: float,
    across: int,
) -> Cells:
    """The lower and upper ends, rounded outward by `margin` more, for the image's own rounding.

    They come as (vectors, 2, tiles * across). A vector has `across` columns of a row for each tile,
    and the vectors run down each GROUP of rows.
    """
    parts = -(-len(columns) // across)
    ends = np.zeros((len(rows) * parts, 2, len(taken) ** 2 * across), np.int32)
    ends[:, 1] = _OPEN
    _enclose(sums, width, block, rows, columns, taken, margin, across, ends)
    return ends


@kernel(_nrt=False)
def _enclose(
    sums: Sums,
    width: int,
    block: int,
    rows: Integers,
    columns: Integers,
    taken: Integers,
    margin: float,
    across: int,
    ends: Cells,
) -> None:
    """An interval is left open where some phase puts its block beyond the pattern."""
    parts, scale = len(ends) // max(len(rows), 1), UNIT / (block * block)
    for row in range(len(rows)):
        first = row - row % GROUP
        for column in range(len(columns)):
            vector = first * parts + column // across * min(GROUP, len(rows) - first) + row - first
            top, left, lane = rows[row] * block, columns[column] * block, column % across
            for down in taken:
                for right in taken:
                    if top + down[0] + block <= sums.shape[1] and left + right[0] + block <= width:
                        found = _ends(sums[:, top:, left:], block, down, right, scale, margin)
                        ends[vector, 0, lane], ends[vector, 1, lane] = found
                    lane += across


@inline
def _ends(
    sums: Sums, block: int, down: Integers, right: Integers, scale: float, margin: float
) -> tuple[int, int]:
    least_total = least_spread = 2**31
    most_total = most_spread = 0
    for y in down:
        for x in right:
            total = sums[0, y, x]
            spread = block * block * sums[1, y, x] - total * total
            least_total, least_spread = min(least_total, total), min(least_spread, spread)
            most_total, most_spread = max(most_total, total), max(most_spread, spread)
    low = int(least_total * scale - margin) | int(np.sqrt(least_spread) * scale - margin) << 16
    mean, deviation = most_total * scale + margin, np.sqrt(most_spread) * scale + margin
    return low, int(np.ceil(mean)) | int(np.ceil(deviation)) << 16


def cones(
    sums: Sums, block: int, rows: Integers, columns: Integers, taken: Integers
) -> tuple[Cells, Records]:
    """The axes (tiles, rows, columns), and the cones.

    An angle is measured from the axis as rounded, so the rounding costs no exactness.
    """
    lanes, members, count = len(taken) ** 2, taken.shape[1] ** 2, len(rows) * len(columns)
    shape, found = (lanes, len(rows), len(columns)), np.zeros(lanes, CONE)
    if not count:
        return np.zeros(shape, np.int32), found
    down, across = (taken[..., None] + block * at for at in (rows, columns))
    places = down[:, None, :, None, :, None] * sums.shape[2] + across[None, :, None, :, None, :]
    totals, squares = (part.take(places).reshape(lanes, members, count) for part in sums)
    vectors = np.empty((lanes, members, 2 * count))
    vectors[..., ::2] = totals - totals.mean(axis=2, keepdims=True)
    vectors[..., 1::2] = np.sqrt(block**2 * squares - totals * totals)
    vectors *= UNIT / block**2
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
    # Lengths and angles are rounded, too.
    found["cos"] = cos = np.cos(np.arccos(cosines.min(axis=1).clip(0, 1)) + 1e-6)
    found["sin"] = np.sqrt(1 - cos * cos)
    found["energy"] = (lengths.min(axis=1) * (1 - 1e-6) * block / UNIT) ** 2
    return axes.astype(np.int16).view(np.int32).reshape(shape), found


def for_apex(ends: Cells, rows: Integers, columns: Integers) -> Records:
    """From (rows, 2, columns). Brightest and darkest first, since they rule out most."""
    probes = np.empty((len(rows), len(columns)), PROBE)
    if probes.size:
        probes["row"], probes["column"] = rows[:, None], columns
        probes["low"], probes["high"] = ends[:, 0], ends[:, 1]
    rising = (probes["low"] & 0xFFFF).argsort(axis=None)
    return probes.take(np.array([rising[::-1], rising]).T.ravel()[: probes.size])


def for_cones(axes: Cells) -> Cells:
    """Four columns at a time, the last filled up with zeros."""
    tiles, rows, columns = axes.shape
    padded = np.zeros((tiles, rows, -(-columns // 4), 4), np.int32)
    padded.reshape(tiles, rows, 4 * padded.shape[2])[..., :columns] = axes
    return padded.transpose(2, 1, 0, 3)


def _lengths(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))
