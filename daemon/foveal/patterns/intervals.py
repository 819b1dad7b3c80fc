"""Lower bounds for L2: the gaps between the image's intervals and the pattern's, block by block.

A lane that overflows wraps around to less, so it is still a lower bound.
"""

import numpy as np

from foveal.lowering import CACHE_LINE
from foveal.patterns import simd
from foveal.patterns.layout import CELL_BYTES, PHASE_LANES, ROW_LANES, RUN, UNIT, Record, Records
from foveal.patterns.simd import Vector, inline

GROUP = 8
"""So many squared gaps fit a lane. Their sum then loses `_SHIFT` bits, so that many more fit."""
_FEW, _SEVERAL = 4, 6
"""The probes that most runs die of: against ranges, and against aligned cells, which cost less."""
_MANY = 24
_NARROW = 21
"""Exceeds the diagonal of many intervals for aligned cells, which are at most 3 units wide."""
_SHIFT = 7
_ROW_BYTES, _PHASE_BYTES = ROW_LANES * CELL_BYTES, PHASE_LANES * CELL_BYTES


@inline
def _squared_gap(low: Vector, high: Vector, least: Vector, most: Vector) -> Vector:
    gap = simd.excess(low, most) + simd.excess(least, high)
    return simd.products(gap, gap)


@inline
def unit(stage: Record) -> float:
    """The error that one count of summed gaps stands for."""
    return stage.block * stage.block * (2**_SHIFT / UNIT**2)


@inline
def gate(stage: Record, cutoff: float) -> int:
    """The count from which the error surely exceeds the cutoff."""
    return int(min(cutoff / unit(stage) + 1, 2.0**31 - 1))


@inline
def first_hope(
    probes: Records, low: int, high: int, pitch: int, gate: int, start: int, cells: int, ahead: int
) -> tuple[int, int]:
    """Passes over the runs that die of the first probes, as most do, with those in registers.

    Returns the cell at which the next run starts, and the blocks compared. Meanwhile it fetches
    what lies so far `ahead`.
    """
    compared = 0
    if low == high and len(probes) >= _SEVERAL:
        wider = int(min((np.sqrt(gate << _SHIFT) + _NARROW) ** 2 / 2**_SHIFT + 1, 2.0**31 - 1))
        while start < cells:
            at, gaps = low + start * CELL_BYTES, simd.repeated(0, RUN)
            read_ahead(at + ahead)
            for index in range(_SEVERAL):
                gaps += _offset(probes[index], at, pitch)
            compared += _SEVERAL
            if gaps >> _SHIFT < wider:
                for probe in probes[_SEVERAL:_MANY]:
                    gaps, compared = gaps + _offset(probe, at, pitch), compared + 1
                if gaps >> _SHIFT < wider:
                    break
            start += RUN
    elif len(probes) >= _FEW:
        while start < cells:
            lows, highs = low + start * CELL_BYTES, high + start * CELL_BYTES
            read_ahead(lows + ahead)
            read_ahead(highs + ahead)
            gaps, compared = simd.repeated(0, RUN), compared + _FEW
            for index in range(_FEW):
                gaps += _gap(probes[index], lows, highs, pitch)
            if gaps >> _SHIFT < gate:
                break
            start += RUN
    return start, compared


@inline
def read_ahead(run: int) -> None:
    for line in range(0, RUN * CELL_BYTES, CACHE_LINE):
        simd.prefetch(run + line)


@inline
def _offset(probe: Record, cells: int, pitch: int) -> Vector:
    """The squared distance from an interval's lower end, which is less work than the gap."""
    values = simd.load(cells + probe.row * pitch + probe.column * CELL_BYTES, RUN)
    offsets = simd.difference(values, simd.repeated(probe.low, RUN))
    return simd.products(offsets, offsets)


@inline
def _gap(probe: Record, low: int, high: int, pitch: int) -> Vector:
    at = probe.row * pitch + probe.column * CELL_BYTES
    least, most = simd.repeated(probe.low, RUN), simd.repeated(probe.high, RUN)
    return _squared_gap(simd.load(low + at, RUN), simd.load(high + at, RUN), least, most)


@inline
def run(
    probes: Records, low: int, high: int, pitch: int, gate: int, alive: int
) -> tuple[int, Vector, int]:
    """Which living cells of a run stay below the gate; their counts; and the blocks compared."""
    gaps = simd.repeated(0, RUN)
    for first in range(0, len(probes), GROUP):
        last = min(first + GROUP, len(probes))
        part = simd.repeated(0, RUN)
        for probe in probes[first:last]:
            part += _gap(probe, low, high, pitch)
        gaps += part >> _SHIFT
        alive &= gaps < gate
        if not alive:
            return alive, gaps, last
    return alive, gaps, len(probes)


@inline
def rows(stage: Record, low: int, high: int, pitch: int, gate: int) -> tuple[bool, int]:
    """Whether one cell stays below the gate, and the blocks compared."""
    gaps, template = 0, stage.template
    for first in range(0, stage.rows, GROUP):
        if gaps >> _SHIFT >= gate:
            return False, first * stage.columns
        for left in range(0, stage.columns * CELL_BYTES, _ROW_BYTES):
            part, at = simd.repeated(0, ROW_LANES), first * pitch + left
            for _ in range(min(GROUP, stage.rows - first)):
                part += _squared_gap(
                    simd.load(low + at, ROW_LANES),
                    simd.load(high + at, ROW_LANES),
                    simd.load(template, ROW_LANES),
                    simd.load(template + _ROW_BYTES, ROW_LANES),
                )
                at, template = at + pitch, template + 2 * _ROW_BYTES
            gaps += simd.total(part)
    return gaps >> _SHIFT < gate, stage.rows * stage.columns


@inline
def phases(stage: Record, cells: int, pitch: int, gate: int) -> tuple[int, int]:
    """A bit for each tile within a cell that stays below the gate, and the blocks compared."""
    gaps, template = simd.repeated(0, PHASE_LANES), stage.template
    for first in range(0, stage.rows, GROUP):
        if not gaps < gate:
            return 0, first * stage.columns
        for left in range(0, stage.columns * CELL_BYTES, CELL_BYTES):
            part, at = simd.repeated(0, PHASE_LANES), cells + first * pitch + left
            for _ in range(min(GROUP, stage.rows - first)):
                value = simd.load_repeated(at, PHASE_LANES)
                least = simd.load(template, PHASE_LANES)
                most = simd.load(template + _PHASE_BYTES, PHASE_LANES)
                part += _squared_gap(value, value, least, most)
                at, template = at + pitch, template + 2 * _PHASE_BYTES
            gaps += part >> _SHIFT
    return gaps < gate, stage.rows * stage.columns
