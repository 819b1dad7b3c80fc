"""Exact sub-pattern search by the hierarchical linear subspace method. See docs/patterns.md.

query, tally       what is asked and answered; the best hits so far
pyramid, summaries what is kept of an image, and how it is worked out
plan, templates    what is made of a pattern
search, scan       threads, and the order of the work
sieve, stages      the compiled search, which `layout` describes
intervals, cones   its lower bounds, for L2 and for correlation
exact              distances, from the pixels
exhaustive         every window at once by `fourier` and `shortlist`, where bounds do not help
occurrences        several hits in one image
simd, complexes    the kernels' vectors
"""

import numpy as np

from foveal.patterns.pyramid import Images, Pack
from foveal.patterns.query import METRICS, Choice, Found, Hit, Query
from foveal.patterns.search import Search

__all__ = ["METRICS", "Choice", "Found", "Hit", "Images", "Pack", "Query", "Search", "warm_up"]


def warm_up() -> None:
    """Compiles the kernels, or loads them from the cache."""
    # Noise resists pruning, so this also takes the way of the FFT.
    noise = np.random.default_rng(0).integers(0, 256, (200, 200), np.uint8)
    images = Images.of([(Pack.of(0, noise), slice(None))])
    query = Query(noise[:32, :32].T, metric="correlation", per_image=2)
    Search(query, images).advance(lambda: False)
