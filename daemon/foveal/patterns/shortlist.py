"""From the quick FFT's dot products, which are a little off, to the exact best window."""

import numpy as np
from numpy.typing import NDArray

from foveal.compiling import kernel
from foveal.patterns import exact, simd
from foveal.patterns.exact import SUM_LANES
from foveal.patterns.fourier import Floats
from foveal.patterns.layout import Box, Desk, Plan, Records
from foveal.patterns.pyramid import PIXELS, WIDTH, Integers
from foveal.patterns.simd import Vector, address_of, inline, int64

TALLEST = 2048
"""Of a pattern, since the squares of sixteen columns must fit 31 bits."""
_PATIENCE = 20
"""Cycles a pixel that comparing windows may take. Only a mass of ties takes more."""
_NOISE = 1e-10
"""Times the pixel count squared: more than doubles can lose of a covariance or a spread."""

Dots = tuple[Floats, int, int, float]
"""(dots, centre, shift, error): a window's dot product with the pattern is within `error` of
`dots + centre * its total + shift`."""


@kernel()
def improve(plan: Plan, image: Integers, box: Box, dots: Dots, found: Records, desk: Desk) -> bool:
    """Compares the windows that the dots cannot rule out. False if they are too many."""
    (top, bottom, left, right), best = box, found[0]
    corner = image[PIXELS] + top * image[WIDTH] + left
    area = corner, image[WIDTH], bottom - top + plan.height - 1, right - left + plan.width - 1
    columns, listed = exact.room_for_columns(plan, area), desk.tiles[0]
    values, centre, shift, error = dots
    limit, count, flat_error = best.distance, 0, np.inf
    cutoff = exact.cutoff_of(plan, limit)
    for y in range(1 - plan.height, bottom - top):
        if not exact.slide_down(plan, area, y, columns):
            continue
        totals, squares = _first_sums(columns[0], plan.width), _first_sums(columns[1], plan.width)
        for start in range(0, right - left, SUM_LANES):
            totals = _next_sums(totals, columns[0], start, plan.width)
            squares = _next_sums(squares, columns[1], start, plan.width)
            most = simd.doubles(simd.load_floats(address_of(values[y]) + 4 * start, SUM_LANES))
            most += totals * centre + (shift + error)
            alive = _close(plan, totals, squares, most, cutoff, flat_error)
            while alive:
                lane = simd.lowest_bit(alive)
                alive &= alive - 1
                if start + lane >= right - left or (
                    plan.stride > 1 and (start + lane) % plan.stride
                ):
                    continue
                total, square = simd.lane(totals, lane), simd.lane(squares, lane)
                if square * (plan.height * plan.width) == total * total:
                    flat_error = min(flat_error, _flat_error(plan, total, square))
                least, worst = _range(plan, total, square, simd.lane(most, lane) - error, error)
                window = listed[count]
                window.y, window.x, window.number = top + y, left + start + lane, least
                count += 1
                if worst < limit:
                    limit, cutoff = worst, exact.cutoff_of(plan, worst)

    allowed = _PATIENCE * area[2] * area[3] // (40 + plan.height * plan.pitch // 32)
    for window in listed[:count]:
        if window.number <= min(limit, best.distance):
            exact.consider(plan, image, int64(window.y), int64(window.x), best, desk)
            allowed -= 1
            if best.distance == 0 and (best.y, best.x) <= (window.y, window.x):
                break
            if allowed < 0:
                return False
    return True


@inline
def _first_sums(columns: NDArray[np.uint32], width: int) -> Vector:
    """That of the window before the first, in every lane."""
    total = 0
    for start in range(0, width - 1, SUM_LANES):
        inside = simd.first_words(2 * (width - 1 - start), SUM_LANES)
        total += simd.total(simd.load(address_of(columns[width + start :]), SUM_LANES) & inside)
    return simd.doubles(simd.repeated(0, SUM_LANES)) + total


@inline
def _next_sums(before: Vector, columns: NDArray[np.uint32], start: int, width: int) -> Vector:
    """Each window gains a column on the one before it, and loses one."""
    lost = address_of(columns) + 4 * (start + width - 1)
    changes = simd.load(lost + 4 * width, SUM_LANES) - simd.load(lost, SUM_LANES)
    return simd.last_repeated(before) + simd.doubles(simd.running_total(changes))


@inline
def _close(
    plan: Plan, totals: Vector, squares: Vector, dots: Vector, cutoff: float, flat_error: float
) -> int:
    """A bit for each window that may be within the cutoff, if its dot product is at most `dots`.

    Flat windows tie in masses. For L2 one must beat the flat ones before it.
    """
    count = float(plan.height * plan.width)
    spreads = squares * count - totals * totals  # exactly 0 if flat, and else at least count - 1
    alive = ~(spreads < 0.5) & 2**SUM_LANES - 1
    if not plan.correlate:
        alive |= _flat_error(plan, totals, squares) < flat_error - 0.5
        return alive & (squares - (dots + dots) < cutoff - plan.squares + 1)
    if cutoff < plan.energy:
        noise = _NOISE * count * count
        covariances = dots * count - totals * plan.total + noise
        needed = (spreads - noise) * ((plan.energy - cutoff) * count)
        alive &= (needed < covariances * covariances) & ~(covariances < 0)
    return alive


@inline
def _flat_error(plan: Plan, totals: Vector, squares: Vector) -> Vector:
    """Of vectors or of numbers."""
    return squares - totals * (2 * plan.total / (plan.height * plan.width)) + plan.squares


@inline
def _range(
    plan: Plan, total: float, squares: float, dot: float, error: float
) -> tuple[float, float]:
    """Where a window's distance lies."""
    if not plan.correlate:
        middle, slack = squares - 2 * dot + plan.squares, 2 * error + 1
        least, most = max(middle - slack, 0.0), middle + slack
        return np.sqrt(least * plan.weight), np.sqrt(most * plan.weight)
    count = float(plan.height * plan.width)
    spread, noise = squares * count - total * total, _NOISE * count * count
    scale = 1 / np.sqrt(spread * count * plan.energy)
    middle = 1 - (dot * count - total * plan.total) * scale
    slack = (error * count + noise) * scale
    slack += (1 + slack) * noise / spread + 1e-9
    return middle - slack, middle + slack
