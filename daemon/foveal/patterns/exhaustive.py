"""Every window of an image at once, by FFT: for images that resist pruning, and for `per_image`."""

import ctypes
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from foveal.patterns import kernels
from foveal.patterns.plan import Pattern
from foveal.patterns.pyramid import HEIGHT, PIXELS, WIDTH, Integers, Pixels
from foveal.patterns.query import Hit

Distances = NDArray[np.float64]


def pixels_of(image: Integers) -> Pixels:
    """The pixels that a row of a table names, in place."""
    height, width = int(image[HEIGHT]), int(image[WIDTH])
    memory = (ctypes.c_uint8 * (height * width)).from_address(int(image[PIXELS]))
    return np.frombuffer(memory, np.uint8).reshape(height, width)


class Exhaustive:
    def __init__(self, pattern: Pattern) -> None:
        self._plan = pattern.plan
        self._spectrum = lru_cache(8)(lambda shape: fft.rfft2(pattern.pixels, shape).conj())

    def distances(self, pixels: Pixels) -> Distances:
        """The distance of each window on the stride's grid, as (rows, columns)."""
        plan = self._plan
        height, width = pixels.shape
        shape = fft.next_fast_len(height, real=True), fft.next_fast_len(width, real=True)
        # Doubles keep each dot product well within 1/2 of the whole number that it is.
        spectrum = fft.fft(fft.rfft(pixels, shape[1]), shape[0], axis=0, overwrite_x=True)
        spectrum *= self._spectrum(shape)
        rows = fft.ifft(spectrum, axis=0, overwrite_x=True)[: height - plan.height + 1]
        found = fft.irfft(rows, shape[1], overwrite_x=True)
        kernels.distances(plan, pixels, found)
        return found[:: plan.stride, : width - plan.width + 1 : plan.stride]


def occurrences(
    image_id: int, maps: Sequence[tuple[Pattern, Distances]], stride: int
) -> Iterator[Hit]:
    """An image's best window, then the best that does not overlap it, and so on.

    `maps` has the distances for each scale of the pattern, and is used up.
    """
    row_minima = [distances.min(axis=1) for _, distances in maps]
    while True:
        candidates = []
        for (pattern, distances), minima in zip(maps, row_minima, strict=True):
            row = int(minima.argmin())
            x, y = int(distances[row].argmin()) * stride, row * stride
            height, width = pattern.pixels.shape
            candidates.append(Hit(image_id, x, y, width, height, pattern.scale, float(minima[row])))
        hit = min(candidates, key=Hit.rank)
        if hit.distance == np.inf:
            return
        yield hit
        for (pattern, distances), minima in zip(maps, row_minima, strict=True):
            rows = _overlapping(hit.y, hit.height, pattern.plan.height, stride)
            distances[rows, _overlapping(hit.x, hit.width, pattern.plan.width, stride)] = np.inf
            minima[rows] = distances[rows].min(axis=1)


def _overlapping(start: int, length: int, window: int, stride: int) -> slice:
    """Along one axis, the grid positions whose window meets range(start, start + length)."""
    return slice(max((start - window) // stride + 1, 0), (start + length - 1) // stride + 1)
