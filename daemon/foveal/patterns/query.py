"""What a search is asked, and what it answers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from foveal.patterns.pyramid import ID, Images, Integers, Pixels
from foveal_client.errors import BadRequest, TooLarge

METRICS = ("l2", "correlation")
MAX_HITS = 100_000
MAX_SCALES = 32
MAX_SIDE = 65_535
"""Of a pattern at any scale, and of the stride."""
MAX_PIXELS = 64_000_000
"""Of a pattern, summed over its scales."""


class Hit(NamedTuple):
    id: int
    x: int
    y: int
    width: int
    height: int
    scale: float
    distance: float

    def rank(self) -> tuple[float, int, int, int, float]:
        """The order of hits, ties included."""
        return self.distance, self.id, self.y, self.x, self.scale


class Found(NamedTuple):
    hits: list[Hit]
    truncated: bool
    """Whether more hits lie within `max_distance`, or MAX_HITS, than were returned."""
    cost: dict[str, Any]


class Choice(NamedTuple):
    """Which images a search is kept to."""

    among: Integers | None = None
    excluding: int | None = None

    def of(self, images: Images) -> Images:
        if self.among is not None:
            images = images.where(np.isin(images.table[:, ID], self.among))
        if self.excluding is not None:
            images = images.where(images.table[:, ID] != self.excluding)
        return images


@dataclass(frozen=True, eq=False)
class Query:
    pattern: Pixels = field(repr=False)
    k: int | None = 10
    metric: str = "l2"
    stride: int = 1
    scales: Sequence[float] = (1.0,)
    max_distance: float | None = None
    per_image: int = 1

    def __post_init__(self) -> None:
        if self.pattern.dtype != np.uint8 or self.pattern.ndim != 2 or not self.pattern.size:
            raise BadRequest("a pattern must be a grey 8-bit image of at least one pixel")
        if self.metric not in METRICS:
            raise BadRequest(f"metric must be 'l2' or 'correlation', not {self.metric!r}")
        if self.k is not None:
            _check_count("k", self.k, MAX_HITS)
        _check_count("per_image", self.per_image, MAX_HITS)
        _check_count("stride", self.stride, MAX_SIDE)
        distance = self.max_distance
        if distance is not None and not (isinstance(distance, float | Real) and distance >= 0):
            raise BadRequest(f"max_distance must be zero or more, not {distance!r}")
        self._check_scales()
        if self.metric == "correlation" and np.ptp(self.pattern) == 0:
            raise BadRequest(
                "the pattern is flat, so its correlation with anything is undefined: "
                "choose a region with some contrast, or use the metric 'l2'"
            )

    @property
    def most_hits(self) -> int:
        return MAX_HITS if self.k is None else int(self.k)

    @property
    def wanted(self) -> int:
        """How many hits to look for. One to spare shows that a range was cut short."""
        return self.most_hits + (self.k is None or self.max_distance is not None)

    def shapes(self) -> dict[tuple[int, int], float]:
        """Each distinct (height, width) that the pattern takes, with its first scale."""
        height, width = self.pattern.shape
        shapes: dict[tuple[int, int], float] = {}
        for scale in self.scales:
            shape = max(round(height * scale), 1), max(round(width * scale), 1)
            shapes.setdefault(shape, float(scale))
        return shapes

    def resized(self, shape: tuple[int, int]) -> Pixels:
        if shape == self.pattern.shape:
            return self.pattern.copy()
        return np.array(Image.fromarray(self.pattern).resize(shape[::-1], Image.Resampling.BICUBIC))

    def check_fits(self, shapes: Integers) -> None:
        """Refuses a pattern that none of the images (n, 2) could hold, unless there are none."""
        heights, widths = shapes.T
        fits = (((heights >= h) & (widths >= w)).any() for h, w in self.shapes())
        if len(shapes) and not any(fits):
            height, width = min(self.shapes())
            largest = np.argmax(heights * widths)
            raise BadRequest(
                f"the pattern ({width}x{height}) is larger than every image (the largest is "
                f"{widths[largest]}x{heights[largest]}): crop it with a box, or shrink it with "
                "scales below 1"
            )

    def _check_scales(self) -> None:
        if not 1 <= len(self.scales) <= MAX_SCALES:
            raise BadRequest(f"give 1 to {MAX_SCALES} scales, not {len(self.scales)}")
        for scale in self.scales:
            if not (isinstance(scale, float | Real) and 0 < scale < math.inf):
                raise BadRequest(f"a scale must be a positive number, not {scale!r}")
        too_long = max(self.scales) * max(self.pattern.shape) > MAX_SIDE
        if too_long or sum(h * w for h, w in self.shapes()) > MAX_PIXELS:
            raise TooLarge(
                f"a pattern may have {MAX_SIDE:,} pixels a side, and {MAX_PIXELS:,} pixels over "
                "all its scales: crop it, or use fewer or smaller scales"
            )


def _check_count(name: str, value: object, most: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int | Integral) or value < 1:
        raise BadRequest(f"{name} must be a whole number of at least 1, not {value!r}")
    if int(value) > most:
        raise TooLarge(f"{name} may be at most {most:,}")
