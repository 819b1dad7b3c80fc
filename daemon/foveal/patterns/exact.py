"""Distances, from sums of pixels that are whole numbers: for one window, or for all of them."""

import numpy as np
from numpy.typing import NDArray

from foveal.compiling import kernel
from foveal.patterns import simd, summaries
from foveal.patterns.layout import PIXEL_LANES, Area, Desk, Plan, Record
from foveal.patterns.pyramid import PIXELS, WIDTH, Integers
from foveal.patterns.simd import address_of, inline

Doubles = NDArray[np.float64]

_GROUP = 16
"""The sums of so many rows of the widest pattern just fit a lane."""
_ONES = 0x10001
SUM_LANES = 16


@inline
def cutoff_of(plan: Plan, distance: float) -> float:
    """The error above which a window is surely further than `distance`."""
    if not plan.correlate:
        return distance * distance / plan.weight * (1 + 1e-9)
    return plan.energy * (distance * (2 - distance) + 1e-9) if distance < 1 else np.inf


@kernel(_nrt=False)
def consider(plan: Plan, image: Integers, y: int, x: int, best: Record, desk: Desk) -> None:
    """Puts a window in `best`, if it comes before what is there."""
    distance, rows = _compare(plan, image, y, x, cutoff_of(plan, best.distance))
    work = desk.work[len(desk.work) - 1]
    work.windows += 1
    work.comparisons += rows * plan.width
    earlier = y < best.y or (y == best.y and x < best.x)
    if distance < best.distance or (distance == best.distance < np.inf and earlier):
        best.distance, best.y, best.x = distance, y, x


@inline
def _compare(plan: Plan, image: Integers, y: int, x: int, cutoff: float) -> tuple[float, int]:
    """One window's distance, or infinity once it exceeds the cutoff; and the rows read."""
    width = image[WIDTH]
    corner = image[PIXELS] + y * width + x
    total = squares = dot = 0
    for first in range(0, plan.height, _GROUP):
        rows = min(_GROUP, plan.height - first)
        part_total = part_squares = part_dot = simd.repeated(0, PIXEL_LANES)
        for left in range(0, plan.width, 2 * PIXEL_LANES):
            inside = simd.first_words(plan.width - left, PIXEL_LANES)
            here, there = corner + first * width + left, plan.pixels + first * plan.pitch + 2 * left
            for _ in range(rows):
                values = simd.load_bytes(here, PIXEL_LANES) & inside
                wanted = simd.load(there, PIXEL_LANES)
                if plan.correlate:
                    part_total += simd.products(values, simd.repeated(_ONES, PIXEL_LANES))
                    part_dot += simd.products(values, wanted)
                else:
                    values = simd.difference(values, wanted)
                part_squares += simd.products(values, values)
                here, there = here + width, there + plan.pitch
        squares += simd.total(part_squares)
        if plan.correlate:
            total, dot = total + simd.total(part_total), dot + simd.total(part_dot)
        elif squares > cutoff:
            return np.inf, first + rows
    if plan.correlate:
        return _correlation_distance(plan, float(total), float(squares), float(dot)), plan.height
    return np.sqrt(squares * plan.weight), plan.height


@inline
def _correlation_distance(plan: Plan, total: float, squares: float, dot: float) -> float:
    """1 - r from a window's exact sums; infinity if it is flat."""
    count = plan.height * plan.width
    # Whole numbers near the means are taken out first, which is exact and leaves no cancellation.
    near, pattern_near = np.rint(total * (1 / count)), np.rint(plan.total / count)
    rest, pattern_rest = total - near * count, plan.total - pattern_near * count
    covariance = dot - near * plan.total - pattern_near * rest - rest * (pattern_rest / count)
    spread = squares - near * (total + rest) - rest * rest * (1 / count)
    distance = 1 - covariance / np.sqrt(spread * plan.energy)
    # Twelve decimals drop the rounding noise: every perfect match is at exactly 0.
    return np.rint(abs(distance) * 1e12) / 1e12 if spread > 0 else np.inf


@kernel()
def distances(plan: Plan, area: Area, dots: Doubles) -> None:
    """Turns the dot products (H - h + 1, >= W - w + 1) of all windows into their distances.

    They come from an FFT in double precision: rounding makes them exact.
    """
    columns = room_for_columns(plan, area)
    totals, squares = np.empty(area[3]), np.empty(area[3])
    row_totals, row_squares = totals[plan.width - 1 :], squares[plan.width - 1 :]
    for y in range(1 - plan.height, len(dots)):
        if slide_down(plan, area, y, columns):
            row = dots[y, : area[3] - plan.width + 1]
            _slide_across(columns[1], plan.width, squares)
            if plan.correlate:
                _slide_across(columns[0], plan.width, totals)
                for x in range(len(row)):
                    dot = np.rint(row[x])
                    row[x] = _correlation_distance(plan, row_totals[x], row_squares[x], dot)
            else:
                for x in range(len(row)):
                    error = row_squares[x] - 2 * np.rint(row[x]) + plan.squares
                    row[x] = np.sqrt(error * plan.weight)


@inline
def _slide_across(columns: NDArray[np.uint32], width: int, room: Doubles) -> None:
    total, entering = 0, columns[width:]
    for x in range(len(room)):
        total += np.int64(entering[x]) - columns[x]
        room[x] = total


@kernel()
def room_for_columns(plan: Plan, area: Area) -> NDArray[np.uint32]:
    return np.zeros((2, plan.width + area[3] + 2 * SUM_LANES), np.uint32)


@inline
def slide_down(plan: Plan, area: Area, y: int, columns: NDArray[np.uint32]) -> bool:
    """Call it for each y from 1 - height on. True if that row has windows on the stride's grid.

    After a window's width of zeros, `columns` then has the sums of the pixels and of their squares
    down those windows' columns.
    """
    corner, row_bytes, _, width = area
    totals, squares = address_of(columns[0, plan.width :]), address_of(columns[1, plan.width :])
    top = corner + y * row_bytes
    summaries.slide_down(top, row_bytes, plan.height, width, y > 0, totals, squares)
    return y >= 0 and y % plan.stride == 0
