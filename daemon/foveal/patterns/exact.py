"""Distances, from sums of pixels that are whole numbers: for one window, or for all of them."""

import numpy as np
from numpy.typing import NDArray

from foveal.compiling import kernel
from foveal.patterns import simd
from foveal.patterns.layout import PIXEL_LANES, Plan
from foveal.patterns.pyramid import PIXELS, WIDTH, Integers, Pixels
from foveal.patterns.simd import inline

Doubles = NDArray[np.float64]

_GROUP = 16
"""The sums of so many rows of the widest pattern just fit a lane."""
_ONES = 0x10001


@inline
def cutoff_of(plan: Plan, distance: float) -> float:
    """The error above which a window is surely further than `distance`."""
    if not plan.correlate:
        return distance * distance / plan.weight * (1 + 1e-9)
    return plan.energy * (distance * (2 - distance) + 1e-9) if distance < 1 else np.inf


@inline
def compare(plan: Plan, image: Integers, y: int, x: int, cutoff: float) -> tuple[float, int]:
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
def distances(plan: Plan, pixels: Pixels, limit: float, dots: Doubles, minima: Doubles) -> None:
    """Turns the dot products of all windows, which an FFT left a little off, into distances.

    `minima` gets the least of each row. A row that has nothing within the limit is left as it is,
    with a minimum of infinity.
    """
    width = pixels.shape[1]
    count = width - plan.width + 1
    column_totals, column_squares = np.zeros(width + 1, np.uint32), np.zeros(width + 1, np.uint32)
    totals, squares = np.empty(count, np.int64), np.empty(count, np.int64)
    for y in range(1 - plan.height, len(minima)):
        entering, leaving = pixels[y + plan.height - 1], pixels[max(y - 1, 0)]
        for x in range(width):
            new, old = np.int32(entering[x]), np.int32(leaving[x] * (y > 0))
            column_totals[x] += new - old
            column_squares[x] += new * new - old * old
        if y < 0 or y % plan.stride:
            continue
        row = dots[y, :count]
        _window_sums(column_squares, plan.width, squares)
        if plan.correlate:
            _window_sums(column_totals, plan.width, totals)
        minima[y] = np.inf
        if _any_within(plan, totals, squares, row, limit):
            if plan.correlate:
                for x in range(count):
                    row[x] = _correlation_distance(plan, totals[x], squares[x], np.rint(row[x]))
            else:
                for x in range(count):
                    error = squares[x] - 2 * np.rint(row[x]) + plan.squares
                    row[x] = np.sqrt(error * plan.weight)
            for x in range(0, count, plan.stride):
                minima[y] = min(minima[y], row[x])


@inline
def _window_sums(values: NDArray[np.uint32], width: int, sums: Integers) -> None:
    total = 0
    for at in range(width):
        total += values[at]
    entering = values[width:]
    for at in range(len(sums)):
        sums[at] = total
        total += np.int64(entering[at]) - np.int64(values[at])


@inline
def _any_within(
    plan: Plan, totals: Integers, squares: Integers, dots: Doubles, limit: float
) -> bool:
    """Spares a row its roots and divisions. It errs only towards True."""
    within = False
    if not plan.correlate:
        most = cutoff_of(plan, limit) - plan.squares + 1
        for x in range(len(dots)):
            within |= squares[x] - 2 * dots[x] <= most
        return within
    count, r = float(plan.height * plan.width), max(1 - limit - 1e-9, 0.0)
    needed, noise = r * r * count * plan.energy, 1e-10 * count * count
    for x in range(len(dots)):
        total = float(totals[x])
        spread = count * squares[x] - total * total
        covariance = count * np.rint(dots[x]) - total * plan.total + noise
        within |= (covariance * abs(covariance) >= needed * (spread - noise)) & (spread > 0)
    return within or r == 0
