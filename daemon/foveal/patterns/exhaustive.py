"""Every window of an image at once, by FFT: for images that resist pruning, and for `per_image`.

A quick FFT in single precision is one more lower bound, which leaves a few windows to compare. One
in double precision gives every distance exactly.
"""

import ctypes
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from foveal.compiling import kernel
from foveal.patterns import exact, fourier, simd
from foveal.patterns.exact import SUM_LANES, Doubles
from foveal.patterns.fourier import Floats
from foveal.patterns.layout import Box, Desk, Plan, Records
from foveal.patterns.plan import Pattern
from foveal.patterns.pyramid import HEIGHT, PIXELS, WIDTH, Integers, Pixels
from foveal.patterns.simd import address_of, inline

_SPECTRA_BYTES = 64 << 20
_TALLEST = 2048
"""For the quick FFT, in which the squares of sixteen columns must fit 31 bits."""
_PATIENCE = 20
"""Cycles a pixel that comparing windows may take. Only a mass of ties takes more."""


def pixels_of(image: Integers) -> Pixels:
    """The pixels that a row of a table names, in place."""
    height, width = int(image[HEIGHT]), int(image[WIDTH])
    memory = memoryview((ctypes.c_uint8 * (height * width)).from_address(int(image[PIXELS])))
    return np.frombuffer(memory, np.uint8).reshape(height, width)


class Exhaustive:
    def __init__(self, pattern: Pattern, most_pixels: int) -> None:
        self._plan, pixels = pattern.plan, pattern.pixels
        self._centre = round(pattern.plan.total / pixels.size)
        spectra = _SPECTRA_BYTES // (4 * most_pixels) + 2
        self._quick = lru_cache(spectra)(partial(fourier.Spectrum, pixels, self._centre))
        self._precise = lru_cache(2)(lambda shape: fft.rfft2(pixels, shape).conj())

    def improve(self, image: Integers, box: Box, best: Records, desk: Desk) -> None:
        """Puts the best window of a box in `best` (1), if it comes before what is there."""
        plan, (top, bottom, left, right) = self._plan, box
        pixels = pixels_of(image)[top : bottom + plan.height - 1, left : right + plan.width - 1]
        if plan.height <= _TALLEST:
            self._book(pixels, desk)
            spectrum = self._quick(*fourier.shape_for(pixels.shape, (plan.height, plan.width)))
            dots, error, centre = spectrum.dots(pixels, bottom - top, right - left)
            shift = centre * (plan.total - self._centre * plan.height * plan.width) + error
            if _compare_the_close(plan, image, box, dots, self._centre, shift, best, desk):
                return
        distances = self.distances(pixels, desk)
        row, column = divmod(int(distances.argmin()), distances.shape[1])
        window = distances[row, column], top + row * plan.stride, left + column * plan.stride
        if window < best[["distance", "y", "x"]].item() and window[0] < np.inf:
            best[["distance", "y", "x"]] = window

    def distances(self, pixels: Pixels, desk: Desk) -> Doubles:
        """Of each window on the stride's grid, as (rows, columns). The pixels are in a pack."""
        plan = self._plan
        height, width = pixels.shape
        self._book(pixels, desk)
        shape = fft.next_fast_len(height, real=True), fft.next_fast_len(width, real=True)
        spectrum = fft.fft(fft.rfft(pixels, shape[1]), shape[0], axis=0, overwrite_x=True)
        spectrum *= self._precise(shape)
        rows = fft.ifft(spectrum, axis=0, overwrite_x=True)[: height - plan.height + 1]
        found = fft.irfft(rows, shape[1], overwrite_x=True)
        exact.distances(plan, (pixels.ctypes.data, pixels.strides[0], height, width), found)
        return found[:: plan.stride, : width - plan.width + 1 : plan.stride]

    def _book(self, pixels: Pixels, desk: Desk) -> None:
        plan, (height, width), work = self._plan, pixels.shape, desk.work[-1]
        rows, columns = (height - plan.height) // plan.stride, (width - plan.width) // plan.stride
        work["windows"] += (rows + 1) * (columns + 1)
        work["comparisons"] += pixels.size * pixels.size.bit_length()


@kernel()
def _compare_the_close(
    plan: Plan,
    image: Integers,
    box: Box,
    dots: Floats,
    centre: int,
    shift: float,
    found: Records,
    desk: Desk,
) -> bool:
    """Compares the windows that the dots cannot rule out. False if they are too many.

    A window's dot product with the pattern is at most `dots + centre * its total + shift`.
    """
    (top, bottom, left, right), best = box, found[0]
    corner = image[PIXELS] + top * image[WIDTH] + left
    area = corner, image[WIDTH], bottom - top + plan.height - 1, right - left + plan.width - 1
    columns = exact.room_for_columns(plan, area)
    allowed = _PATIENCE * area[2] * area[3] // (40 + plan.height * plan.pitch // 32)
    cutoff = exact.cutoff_of(plan, best.distance)
    for y in range(1 - plan.height, bottom - top):
        if not exact.slide_down(plan, area, y, columns):
            continue
        totals, squares = _first_sums(columns[0], plan.width), _first_sums(columns[1], plan.width)
        for start in range(0, right - left, SUM_LANES):
            totals = _next_sums(totals, columns[0], start, plan.width)
            squares = _next_sums(squares, columns[1], start, plan.width)
            most = simd.doubles(simd.load_floats(address_of(dots[y]) + 4 * start, SUM_LANES))
            alive = _close(plan, totals, squares, most + totals * centre + shift, cutoff)
            while alive:
                x = start + simd.lowest_bit(alive)
                alive &= alive - 1
                if x < right - left and x % plan.stride == 0:
                    exact.consider(plan, image, top + y, left + x, best, desk)
                    cutoff, allowed = exact.cutoff_of(plan, best.distance), allowed - 1
                    if allowed < 0:
                        return False
        if best.distance == 0 and best.y <= top + y:
            break
    return True


@inline
def _first_sums(columns: NDArray[np.uint32], width: int) -> simd.Vector:
    """That of the window before the first, in every lane."""
    total = 0
    for start in range(0, width - 1, SUM_LANES):
        inside = simd.first_words(2 * (width - 1 - start), SUM_LANES)
        total += simd.total(simd.load(address_of(columns[width + start :]), SUM_LANES) & inside)
    return simd.doubles(simd.repeated(0, SUM_LANES)) + total


@inline
def _next_sums(
    before: simd.Vector, columns: NDArray[np.uint32], start: int, width: int
) -> simd.Vector:
    """Each window gains a column on the one before it, and loses one."""
    lost = address_of(columns) + 4 * (start + width - 1)
    changes = simd.load(lost + 4 * width, SUM_LANES) - simd.load(lost, SUM_LANES)
    return simd.last_repeated(before) + simd.doubles(simd.running_total(changes))


@inline
def _close(
    plan: Plan, totals: simd.Vector, squares: simd.Vector, dots: simd.Vector, cutoff: float
) -> int:
    """A bit for each window that may be within the cutoff."""
    if not plan.correlate:
        return squares - (dots + dots) < cutoff - plan.squares + 1
    count = float(plan.height * plan.width)
    spreads = squares * count - totals * totals  # exactly 0 if flat, and else at least count - 1
    alive = ~(spreads < 0.5) & 2**SUM_LANES - 1
    if cutoff < plan.energy:
        noise = 1e-10 * count * count
        covariances = dots * count - totals * plan.total + noise
        needed = (spreads - noise) * ((plan.energy - cutoff) * count)
        alive &= (needed < covariances * covariances) & ~(covariances < 0)
    return alive
