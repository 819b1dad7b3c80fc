"""Exact sub-pattern search by the hierarchical linear subspace method. See docs/patterns.md.

query, tally       what is asked and answered; the best hits so far
pyramid            what is kept of an image
plan, templates    what is made of a pattern
search, scan       threads, and the order of the work
sieve, stages      the compiled search, which `layout` describes
intervals, cones   its lower bounds, for L2 and for correlation
exact              distances, from the pixels
exhaustive         every window at once by `fourier`, for where bounds do not help
simd               the kernels' vectors
"""

import numpy as np

from foveal.patterns.pyramid import Images, Pack
from foveal.patterns.query import METRICS, Choice, Found, Hit, Query
from foveal.patterns.search import Search

__all__ = ["METRICS", "Choice", "Found", "Hit", "Images", "Pack", "Query", "Search", "warm_up"]


def warm_up() -> None:
    """Compiles the kernels, or loads them from the cache."""
    pixels = np.arange(256, dtype=np.uint8).reshape(16, 16)
    images = Images.of([(Pack.of(0, pixels), slice(None))])
    for metric in METRICS:
        Search(Query(pixels[:12, :12], metric=metric, per_image=2), images).advance(lambda: False)
