"""Lower bounds for correlation: the angle between the image's vector and a cone of the pattern's.

A window's vector is its blocks' means, less their mean, and their deviations. A tile stays if that
vector lies within a *gate*: the cone, widened by the angle that the cutoff allows.
"""

import numpy as np

from foveal.patterns import simd
from foveal.patterns.layout import CELL_BYTES, PHASE_LANES, RUN, Record, Records
from foveal.patterns.simd import Vector, inline

_GROUP = 16
"""So many cells' squares just fit a lane."""
_MEAN = 0xFFFF
_WIDE = 4 * PHASE_LANES


@inline
def _slip(stage: Record) -> float:
    """How far rounding can have moved a stored vector: half a unit in each component."""
    return 0.71 * np.sqrt(stage.rows * stage.columns)


@inline
def gate(stage: Record, cone: Record, cutoff: float) -> tuple[float, float]:
    """(slope, allowance): a vector stays if `dot > slope * sqrt(length**2 - slip**2) - allowance`.

    That is the gate's cosine, once it has been widened again by the angle of the slip.
    """
    if cutoff < cone.energy:
        sin = np.sqrt(cutoff / cone.energy)
        cos = np.sqrt(1 - sin * sin) * cone.cos - sin * cone.sin - 1e-7
        if cos > 0:
            return cos * cone.length, np.sqrt(1 - cos * cos) * cone.length * _slip(stage)
    return 0.0, np.inf


@inline
def error(cone: Record, dot: float, squared_length: float) -> float:
    """The error if the cone were only its axis. This is a guess, and no bound."""
    return cone.energy * (1 - min(max(dot, 0.0) ** 2 / (squared_length * cone.length**2 + 1), 1.0))


@inline
def run(
    stage: Record, probes: Records, cells: int, pitch: int, slope: float, allowance: float
) -> tuple[int, Vector, Vector]:
    """Which cells of a run stay; their dot products with the axis; and their squared lengths."""
    # Two sums take turns, so that no product waits for the one before.
    dots = other_dots = means = simd.repeated(0, RUN)
    squares = simd.doubles(dots)
    for first in range(0, len(probes), _GROUP):
        part = other_part = simd.repeated(0, RUN)
        for probe in probes[first : first + _GROUP]:
            values = simd.load(cells + probe.row * pitch + probe.column * CELL_BYTES, RUN)
            products = simd.products(values, simd.repeated(probe.low, RUN))
            dots, other_dots = other_dots + products, dots
            part, other_part = other_part + simd.products(values, values), part
            means += values & _MEAN
        squares += simd.unsigned_doubles(part + other_part)
    totals, count = simd.doubles(means), max(len(probes), 1)
    lengths = (squares * count - totals * totals) * (1 / count)
    scores = simd.doubles(dots + other_dots)
    return within(stage, scores, lengths, slope, allowance), scores, lengths


@inline
def within(stage: Record, dots: Vector, lengths: Vector, slope: float, allowance: float) -> int:
    """A bit for each vector of a run that lies within a gate. Its sides are compared squared."""
    if allowance == np.inf:
        return 2**RUN - 1
    reach = dots + allowance
    inside = (lengths - _slip(stage) ** 2) * (slope * slope) < reach * reach
    return inside & ~(reach < 0) & ~(lengths < 1)  # a flat window is stored exactly


@inline
def phases(stage: Record, cells: int, pitch: int, length: float, gates: int) -> int:
    """A bit for each tile within a cell that stays. `gates` has the slopes and the allowances."""
    slopes = simd.load_doubles(gates, PHASE_LANES)
    allowances = simd.load_doubles(gates + 8 * PHASE_LANES, PHASE_LANES)
    if length == 0:
        return ~(allowances < np.inf) & 2**PHASE_LANES - 1
    needed = slopes * np.sqrt(max(length - _slip(stage) ** 2, 0.0)) - allowances
    return needed < simd.doubles(_dots(stage, cells, pitch))


@inline
def _dots(stage: Record, cells: int, pitch: int) -> Vector:
    """Four columns at a time. Two sums take turns, so that no product waits for the one before."""
    sums = others = simd.repeated(0, _WIDE)
    axes = stage.template
    for left in range(cells, cells + stage.columns * CELL_BYTES, 4 * CELL_BYTES):
        at = left
        for _ in range(stage.rows):
            products = simd.products(simd.load_four_repeated(at, _WIDE), simd.load(axes, _WIDE))
            sums, others = others + products, sums
            at, axes = at + pitch, axes + _WIDE * CELL_BYTES
    return simd.totals_of_four(sums + others)


@inline
def squared_length(stage: Record, cells: int, pitch: int) -> float:
    means, squares = simd.repeated(0, PHASE_LANES), 0
    for left in range(0, stage.columns, PHASE_LANES):
        inside = simd.first_words(2 * (stage.columns - left), PHASE_LANES)
        at = cells + left * CELL_BYTES
        for first in range(0, stage.rows, _GROUP):
            part = simd.repeated(0, PHASE_LANES)
            for _ in range(min(_GROUP, stage.rows - first)):
                values = simd.load(at, PHASE_LANES) & inside
                means += values & _MEAN
                part += simd.products(values, values)
                at += pitch
            squares += simd.total(part)
    count = max(stage.rows * stage.columns, 1)
    return (count * squares - simd.total(means) ** 2) / count
