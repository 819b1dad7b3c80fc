"""The two ways to compare a view with a route's frames.

Both *whiten*: what all of the route's frames have in common, such as the floor or long horizontal
edges, says little of the place and is turned down. Both give *scores*: standard deviations above
the likeness of unrelated frames.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from foveal.algebra import as_rows, unit
from foveal.navigation.looks import (
    BINS,
    COLUMNS,
    COSINES,
    ROWS,
    SKETCH,
    Whitening,
    patterns_of,
    probes_of,
)
from foveal.navigation.matching import correlate, likeness

SAMPLE = 512
"""Statistics of a route come from this many of its frames."""
ALIKE = 0.75
"""Patterns that correlate this well show the same place from the same spot."""
ALIKE_VECTORS = 0.9
ORIENTATION_POWER, WAVE_POWER = 0.02, 0.35
"""Whitening in full, at 0.5, would bring up the noise."""
VECTOR_WHITENING = 10.0
REFERENCES = 8
"""A view is compared with so many frames from all over the route, to learn what chance gives."""
MOST_CHANCE, SPREADS = 0.15, (0.012, 0.045)
"""Limits on that and on its deviation, since a short or monotonous route's frames are related."""
CLOSELY = 5
"""In each comparison, so many of the best frames get a second look."""

Scores = tuple[list[float], list[float]]
"""Each frame's score, and how far right its scene now lies as a share of the width."""


def spaced(items: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the items, evenly spread."""
    return items[:: -(-len(items) // most)]


def run_starts(count: int, same: Callable[[int, int], bool]) -> np.ndarray:
    """Cut frames into runs that are the `same` as their first. Returns the firsts."""
    firsts = [0]
    for frame in range(1, count):
        if not same(firsts[-1], frame):
            firsts.append(frame)
    return np.array(firsts)


def _middle_and_spread(numbers: np.ndarray) -> tuple[float, float]:
    """A median and a standard deviation that the true matches among the numbers do not move."""
    low, middle, high = np.sort(numbers, None)[np.arange(1, 4) * numbers.size // 4].tolist()
    return middle, (high - low) / 1.35


class Sight(NamedTuple):
    """A view as a cue has prepared it."""

    fine: np.ndarray
    """In the form of the cue's `frames`."""
    probes: np.ndarray
    """In the form that is compared with them."""
    sketch: np.ndarray
    """int8 (SKETCH,): enough of it to search a long route quickly."""
    chance: float
    spread: float
    """The likeness that an unrelated frame has with it, and the standard deviation of that."""


class Looks:
    """Compares patterns of edges, at every shift and at a few zooms."""

    def __init__(self, looks: np.ndarray) -> None:
        """uint8 (n, LOOK)."""
        sample = spaced(looks, 2 * SAMPLE)
        # A long stop must count once, or it would be taken for what all frames have in common.
        centred = unit(sample - sample.mean(1, np.float32, keepdims=True))
        sample = sample[run_starts(len(sample), lambda a, b: centred[a] @ centred[b] > 0.9)]
        self._whitening = _whitening(as_rows(spaced(sample, SAMPLE)))
        self._examples = spaced(sample[len(sample) // 100 :], 20).copy()
        self.frames, self.sketches = patterns_of(looks, self._whitening)

    def index(self, frames: np.ndarray) -> None:
        """Name the distinct frames. Only their `sketches` are kept."""
        self.sketches = self.sketches[frames]
        others = spaced(frames, 48).copy()
        chance = [
            correlate(probes_of(look, self._whitening), self.frames, others, 0)[0]
            for look in self._examples
        ]
        spread = _middle_and_spread(np.array(chance))[1] if len(frames) >= REFERENCES else np.inf
        self._spread = min(max(spread, SPREADS[0]), SPREADS[1])
        self._references = spaced(frames, REFERENCES).copy()

    def prepare(self, look: np.ndarray) -> Sight:
        [pattern], [sketch] = patterns_of(look[None], self._whitening)
        probes = probes_of(look, self._whitening)
        # Chance depends on the view: one taken at night fits every frame less well.
        fits = sorted(correlate(probes, self.frames, self._references, 0)[0].tolist())
        unrelated = fits[:-2] or [MOST_CHANCE]
        chance = min(sum(unrelated) / len(unrelated), MOST_CHANCE)
        return Sight(pattern, probes, sketch, chance, self._spread)

    def compare(self, sight: Sight, among: np.ndarray, rows: Sequence[int]) -> Scores:
        table = correlate(sight.probes, among, np.array(rows, np.int64), CLOSELY)
        fits, shifts = table.tolist()
        return [(fit - sight.chance) / sight.spread for fit in fits], shifts

    def sameness(self, a: np.ndarray, b: np.ndarray) -> float:
        """1 or more for the same spot."""
        return likeness(a, b) / ALIKE


def _whitening(sample: np.ndarray) -> Whitening:
    grids = sample.reshape(len(sample), BINS, -1)
    usual = grids.mean((0, 2))[:, None]
    # A cell's own mean is taken off only where it hardly varies, as on the robot's nose. Elsewhere
    # any two bare walls would seem alike, for lacking the same edges.
    own = grids.mean(0) - usual
    constancy = np.square(own).sum(0) / (np.square(grids - usual).mean(0).sum(0) + 1)
    mean = usual + own * np.square(constancy * len(sample) / (len(sample) + 2))
    centred = grids - mean
    variances, axes = np.linalg.eigh((centred @ centred.swapaxes(1, 2)).sum(0))
    mixing = (axes * _gains(variances, ORIENTATION_POWER)).T
    mixed = (mixing @ centred).reshape(-1, BINS, ROWS, COLUMNS)
    power = np.square(COSINES[0] @ mixed @ COSINES[1].T).mean(0)
    smooth = _blur(ROWS) @ power @ _blur(COLUMNS).T
    gains = _gains(smooth.reshape(BINS, -1), WAVE_POWER)
    return as_rows(mean.ravel()), as_rows(mixing), as_rows(gains.ravel())


def _gains(variances: np.ndarray, power: float) -> np.ndarray:
    usual = variances.mean(-1, keepdims=True).clip(1e-9)
    return (np.maximum(variances, 0) / usual + 0.1) ** -power


def _blur(size: int) -> np.ndarray:
    weights = np.exp(-0.5 * (np.arange(size) - np.arange(size)[:, None]) ** 2)
    return weights / weights.sum(1, keepdims=True)


class Vectors:
    """Compares feature vectors: an encoder's, or the caller's own."""

    def __init__(self, vectors: np.ndarray) -> None:
        """float (n, d)."""
        sample = spaced(vectors, SAMPLE).astype(np.float32)
        self._mean = sample.sum(0) / (len(sample) + 1)
        centred = unit(sample - self._mean)
        variances, mixes = np.linalg.eigh(centred @ centred.T)
        variances, mixes = np.maximum(variances[-64:], 1e-6), mixes[:, -64:]
        self._axes = mixes.T @ centred / np.sqrt(variances)[:, None]
        typical = VECTOR_WHITENING * max(len(sample) / min(centred.shape), 1)
        self._cuts = 1 - np.sqrt(typical / (typical + variances))
        self._least_spread = min(0.5 / np.sqrt(vectors.shape[1]), 0.05)
        self._shadow = np.random.default_rng(0).standard_normal((len(self._mean), SKETCH), "f4")
        self.frames = self._whiten(vectors)

    def _whiten(self, vectors: np.ndarray) -> np.ndarray:
        centred = unit(vectors.astype(np.float32) - self._mean)
        return unit(centred - (centred @ self._axes.T * self._cuts) @ self._axes)

    def _sketch(self, whitened: np.ndarray) -> np.ndarray:
        return np.rint(400 * unit(whitened @ self._shadow)).clip(-127, 127).astype(np.int8)

    def index(self, frames: np.ndarray) -> None:
        self.sketches = self._sketch(self.frames[frames])
        self._others = self.frames[spaced(frames, 128)]

    def prepare(self, vector: np.ndarray) -> Sight:
        vector = self._whiten(vector)
        middle, spread = _middle_and_spread(self._others @ vector)
        chance = min(max(middle, 0), 0.2), min(max(spread, self._least_spread), 0.12)
        return Sight(vector, vector, self._sketch(vector), *chance)

    def compare(self, sight: Sight, among: np.ndarray, rows: Sequence[int]) -> Scores:
        scores = (among[list(rows)] @ sight.probes - sight.chance) / sight.spread
        return scores.tolist(), [0.0] * len(rows)

    def sameness(self, a: np.ndarray, b: np.ndarray) -> float:
        return float(a @ b) / ALIKE_VECTORS
