"""The two ways to compare a view with a route's frames.

Both give *scores*: standard deviations above the likeness of unrelated frames.
"""

import numpy as np

from foveal.navigation import kernels

SAMPLE = 512
"""Statistics of a route come from this many of its frames."""
ALIKE = 0.7
"""Looks that correlate this well show the same place from the same spot."""
ALIKE_VECTORS = 0.9
WHITENING = 10.0


def spaced(items: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the items, evenly spread."""
    return items[:: -(-len(items) // most)]


def _middle_and_spread(numbers: np.ndarray) -> tuple[float, float]:
    """A median and a standard deviation that the true matches among the numbers do not move."""
    low, middle, high = np.sort(numbers, None)[np.arange(1, 4) * numbers.size // 4].tolist()
    return middle, (high - low) / 1.35


class Looks:
    """Compares edge patterns, sliding one over the other."""

    def __init__(self, looks: np.ndarray) -> None:
        """int8 (n, LOOK)."""
        self._looks = looks
        distinct = looks[spaced(np.flatnonzero(self._starts(np.zeros_like(looks[0]))), SAMPLE)]
        # What every frame shows, such as the floor or the robot's own nose, says nothing of the
        # place. A route of very few views must keep some of it, or nothing would be left.
        self._mean = np.rint(distinct.sum(0) / (len(distinct) + 8)).astype(np.int8)
        self.starts = self._starts(self._mean)
        others = np.arange(len(distinct))
        chance = [
            kernels.correlate(look, distinct, spaced(others, 48), self._mean).max(1)
            for look in spaced(distinct[len(distinct) // 50 :], 20)
        ]
        middle, spread = _middle_and_spread(np.array(chance))
        self._chance, self._spread = min(max(middle, 0.1), 0.2), min(max(spread, 0.04), 0.07)

    def _starts(self, mean: np.ndarray) -> np.ndarray:
        return kernels.place_starts(self._looks, mean, ALIKE)

    def index(self, frames: np.ndarray) -> None:
        """Name the frames among which `propose` chooses."""
        self._sketches = kernels.sketches_of(self._looks, frames, self._mean)

    def propose(self, look: np.ndarray, count: int) -> np.ndarray:
        sketch = kernels.sketches_of(look[None], np.zeros(1, np.int64), self._mean)[0]
        return kernels.nearest_sketches(sketch, self._sketches, count)

    def score(self, look: np.ndarray, frames: np.ndarray) -> np.ndarray:
        best = kernels.correlate(look, self._looks, frames, self._mean).max(1)
        return (best - self._chance) / self._spread

    def sameness(self, a: np.ndarray, b: np.ndarray) -> float:
        return kernels.likeness(a, b, self._mean) / ALIKE

    def offset(self, look: np.ndarray, frame: int) -> float:
        """How far right of the taught frame the scene now lies, as a share of the width."""
        fits = kernels.correlate(look, self._looks, np.array([frame]), self._mean)[0].tolist()
        peak = fits.index(max(fits))
        shift = float(peak - kernels.SIDEWAYS)
        if 0 < peak < len(fits) - 1:  # the top of a parabola through three columns
            left, top, right = fits[peak - 1 : peak + 2]
            shift += (right - left) / (2 * (2 * top - left - right) + 1e-9)
        return shift / kernels.COLUMNS


class Vectors:
    """Compares feature vectors, with the directions that vary most along the route turned down."""

    def __init__(self, vectors: np.ndarray) -> None:
        """float (n, d)."""
        sample = spaced(vectors, SAMPLE).astype(np.float32)
        self._mean = sample.sum(0) / (len(sample) + 1)
        centred = _unit(sample - self._mean)
        variances, mixes = np.linalg.eigh(centred @ centred.T)
        variances, mixes = np.maximum(variances[-64:], 1e-6), mixes[:, -64:]
        self._axes = mixes.T @ centred / np.sqrt(variances)[:, None]
        typical = WHITENING * max(len(sample) / min(centred.shape), 1)
        self._cuts = 1 - np.sqrt(typical / (typical + variances))
        self._vectors = self._whiten(vectors)
        self._others = np.ascontiguousarray(spaced(self._vectors, 128))
        self._least_spread = min(0.5 / np.sqrt(vectors.shape[1]), 0.05)
        self.starts = np.zeros(len(vectors), bool)
        first = 0
        for i, vector in enumerate(self._vectors):
            if i == 0 or vector @ self._vectors[first] < ALIKE_VECTORS:
                self.starts[i], first = True, i

    def _whiten(self, vectors: np.ndarray) -> np.ndarray:
        centred = _unit(vectors.astype(np.float32) - self._mean)
        return _unit(centred - (centred @ self._axes.T * self._cuts) @ self._axes)

    def index(self, frames: np.ndarray) -> None:
        self._indexed = (
            self._vectors if len(frames) == len(self._vectors) else self._vectors[frames]
        )

    def propose(self, vector: np.ndarray, count: int) -> np.ndarray:
        unlike = self._indexed @ -self._whiten(vector)
        return np.argpartition(unlike, min(count, len(unlike)) - 1)[:count]

    def score(self, vector: np.ndarray, frames: np.ndarray | slice) -> np.ndarray:
        vector = self._whiten(vector)
        middle, spread = _middle_and_spread(self._others @ vector)
        spread = min(max(spread, self._least_spread), 0.12)
        return (self._vectors[frames] @ vector - min(max(middle, 0), 0.2)) / spread

    def best_score(self, vector: np.ndarray) -> float:
        return float(self.score(vector, slice(None)).max())

    def sameness(self, a: np.ndarray, b: np.ndarray) -> float:
        return float(self._whiten(a) @ self._whiten(b)) / ALIKE_VECTORS


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-20))
