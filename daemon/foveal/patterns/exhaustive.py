"""Every window of an image at once, by FFT: for images that resist pruning, and for `per_image`."""

import ctypes
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from foveal.patterns import exact, fourier
from foveal.patterns.exact import Doubles
from foveal.patterns.plan import Pattern
from foveal.patterns.pyramid import HEIGHT, PIXELS, WIDTH, Integers, Pixels
from foveal.patterns.query import Hit

_SPECTRA = 64


def pixels_of(image: Integers) -> Pixels:
    """The pixels that a row of a table names, in place."""
    height, width = int(image[HEIGHT]), int(image[WIDTH])
    memory = memoryview((ctypes.c_uint8 * (height * width)).from_address(int(image[PIXELS])))
    return np.frombuffer(memory, np.uint8).reshape(height, width)


class Distances(NamedTuple):
    """Of the windows on the stride's grid."""

    values: Doubles
    """(rows, columns). A row means nothing where its minimum is infinite."""
    minima: Doubles

    def best(self) -> tuple[float, int, int]:
        """(distance, row, column)"""
        row = int(self.minima.argmin())
        return float(self.minima[row]), row, int(self.values[row].argmin())

    def rule_out(self, rows: slice, columns: slice) -> None:
        self.values[rows, columns] = np.inf
        minima = self.minima[rows]
        np.copyto(minima, self.values[rows].min(axis=1), where=minima < np.inf)


class Exhaustive:
    def __init__(self, pattern: Pattern) -> None:
        self._plan = pattern.plan
        self._spectrum = lru_cache(_SPECTRA)(partial(fourier.spectrum_of, pattern.pixels))

    def distances(self, pixels: Pixels, limit: float) -> Distances:
        """`pixels` is any part of an image in a pack. Rows beyond the limit may be left out."""
        plan = self._plan
        rows, columns = len(pixels) - plan.height + 1, pixels.shape[1] - plan.width + 1
        half = (rows + 1) // 2
        height = fourier.length_for(half + plan.height - 1)
        width = fourier.length_for(pixels.shape[1])
        room = fourier.aligned(height + width + height * width // fourier.LANES)
        found, minima = np.empty((2 * half, columns + -columns % fourier.LANES)), np.empty(rows)
        area = pixels.ctypes.data, pixels.strides[0], *pixels.shape
        axes = fourier.axis(height), fourier.axis(width)
        fourier.correlate(area, self._spectrum(height, width), *axes, room, found)
        exact.distances(plan, np.ascontiguousarray(pixels), limit, found, minima)
        grid = slice(None, None, plan.stride)
        return Distances(found[:rows, :columns][grid, grid], minima[grid])


def occurrences(
    image_id: int, maps: Sequence[tuple[Pattern, Distances]], stride: int
) -> Iterator[Hit]:
    """An image's best window, then the best that does not overlap it, and so on.

    `maps` has the distances for each scale of the pattern, and is used up.
    """
    while True:
        candidates = []
        for pattern, distances in maps:
            distance, row, column = distances.best()
            height, width = pattern.pixels.shape
            place = column * stride, row * stride, width, height
            candidates.append(Hit(image_id, *place, pattern.scale, distance))
        hit = min(candidates, key=Hit.rank)
        if hit.distance == np.inf:
            return
        yield hit
        for pattern, distances in maps:
            distances.rule_out(
                _overlapping(hit.y, hit.height, pattern.plan.height, stride),
                _overlapping(hit.x, hit.width, pattern.plan.width, stride),
            )


def _overlapping(start: int, length: int, window: int, stride: int) -> slice:
    """Along one axis, the grid positions whose window meets range(start, start + length)."""
    return slice(max((start - window) // stride + 1, 0), (start + length - 1) // stride + 1)
