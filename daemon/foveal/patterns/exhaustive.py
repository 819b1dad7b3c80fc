"""Every window of an image at once, by FFT: for images that resist pruning, and for `per_image`.

A quick FFT in single precision is one more lower bound, which leaves a few windows to compare. One
in double precision gives every distance exactly.
"""

import ctypes
from functools import lru_cache, partial

import numpy as np
from scipy import fft

from foveal.patterns import exact, fourier, shortlist
from foveal.patterns.exact import Doubles
from foveal.patterns.layout import Box, Desk, Records
from foveal.patterns.plan import Pattern
from foveal.patterns.pyramid import HEIGHT, PIXELS, WIDTH, Integers, Pixels

_SPECTRA_BYTES = 64 << 20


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
        if plan.height <= shortlist.TALLEST:
            self._book(pixels, desk)
            spectrum = self._quick(*fourier.shape_for(pixels.shape, (plan.height, plan.width)))
            dots, error, centre = spectrum.dots(pixels, bottom - top, right - left)
            shift = centre * (plan.total - self._centre * plan.height * plan.width)
            if shortlist.improve(plan, image, box, (dots, self._centre, shift, error), best, desk):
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
