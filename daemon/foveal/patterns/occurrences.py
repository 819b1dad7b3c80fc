"""Several hits in one image."""

from collections.abc import Iterator, Sequence

import numpy as np

from foveal.patterns.exact import Doubles
from foveal.patterns.plan import Pattern
from foveal.patterns.query import Hit


def occurrences(
    image_id: int, maps: Sequence[tuple[Pattern, Doubles]], stride: int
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
