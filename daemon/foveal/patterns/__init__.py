"""Exact sub-pattern search by the hierarchical linear subspace method. See docs/patterns.md.

pyramid     what is kept of an image
query       what is asked and answered
plan        what is made of a pattern
kernels     the bounds, and branch and bound; `simd` has their vectors
exhaustive  the FFT, for where bounds do not help
search      threads and the order of the work; `tally` has the best hits so far
"""

import numpy as np

from foveal.patterns.pyramid import Images, Pack
from foveal.patterns.query import METRICS, Found, Hit, Query
from foveal.patterns.search import Search

__all__ = ["METRICS", "Found", "Hit", "Images", "Pack", "Query", "Search", "warm_up"]


def warm_up() -> None:
    """Compiles the kernels, or loads them from the cache."""
    pixels = np.arange(256, dtype=np.uint8).reshape(16, 16)
    images = Images.of([(Pack.of(0, pixels), slice(None))])
    for metric in METRICS:
        Search(Query(pixels[:12, :12], metric=metric, per_image=2), images).advance(lambda: False)
