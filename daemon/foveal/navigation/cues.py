"""The two ways to compare a view with a route's frames.

Both *whiten*: what all of the route's frames have in common, such as the floor or long horizontal
edges, says little of the place and is turned down. Both give *scores*: standard deviations above
the likeness of unrelated frames.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from foveal.navigation import kernels
from foveal.navigation.kernels import BINS, COLUMNS, ROWS, SKETCH

SAMPLE = 512
"""Statistics of a route come from this many of its frames."""
ALIKE = 0.75
"""Patterns that correlate this well show the same place from the same spot."""
ALIKE_VECTORS = 0.9
ORIENTATION_POWER, WAVE_POWER = 0.15, 0.33
"""Whitening in full, at 0.5, would bring up the noise."""
VECTOR_WHITENING = 10.0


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
    sketch: np.ndarray
    """int8 (SKETCH,): enough of it to search a long route quickly."""
    chance: float
    spread: float
    """The likeness that an unrelated frame has with it, and the standard deviation of that."""


class Looks:
    """Compares patterns of edges, sliding one over the other."""

    def __init__(self, looks: np.ndarray) -> None:
        """uint8 (n, COLUMNS * ROWS * BINS)."""
        sample = spaced(looks, 2 * SAMPLE).astype(np.float32)
        # A long stop must count once, or it would be taken for what all frames have in common.
        centred = _unit(sample - sample.mean(1, keepdims=True))
        sample = sample[run_starts(len(sample), lambda a, b: centred[a] @ centred[b] > 0.9)]
        self._whitening = _whitening(spaced(sample, SAMPLE))
        self.frames, self.sketches = kernels.whiten(looks, *self._whitening)

    def index(self, frames: np.ndarray) -> None:
        """Name the distinct frames. Only their `sketches` are kept."""
        self.sketches = self.sketches[frames]
        chance = [
            kernels.correlate(self.frames[frame], self.frames, spaced(frames, 48).copy())[0]
            for frame in spaced(frames[len(frames) // 100 :], 20)
        ]
        middle, spread = _middle_and_spread(np.array(chance))
        # Within limits, since the frames of a short or monotonous route are not unrelated.
        self._chance = min(max(middle, 0.07), 0.16), min(max(spread, 0.022), 0.055)

    def prepare(self, look: np.ndarray) -> Sight:
        [pattern], [sketch] = kernels.whiten(look[None], *self._whitening)
        return Sight(pattern, sketch, *self._chance)

    def compare(self, sight: Sight, frames: Sequence[int]) -> tuple[list[float], list[float]]:
        """Each frame's score, and how far right its scene now lies as a share of the width."""
        table = kernels.correlate(sight.fine, self.frames, np.array(frames, np.int64))
        fits, shifts = table.tolist()
        return [(fit - sight.chance) / sight.spread for fit in fits], [s / COLUMNS for s in shifts]

    def sameness(self, a: np.ndarray, b: np.ndarray) -> float:
        """1 or more for the same spot."""
        return kernels.likeness(a, b) / ALIKE


def _whitening(sample: np.ndarray) -> tuple[np.ndarray, ...]:
    """The mean, mixing and gains for `kernels.whiten`."""
    grids = sample.reshape(len(sample), -1, BINS)
    usual = grids.mean((0, 1))
    # A cell's own mean is taken off only where it hardly varies, as on the robot's nose. Elsewhere
    # any two bare walls would seem alike, for lacking the same edges.
    own = grids.mean(0) - usual
    constancy = np.square(own).sum(1) / (np.square(grids - usual).mean(0).sum(1) + 1)
    mean = usual + own * np.square(constancy[:, None] * len(sample) / (len(sample) + 2))
    cells = (grids - mean).reshape(-1, BINS)
    variances, axes = np.linalg.eigh(cells.T @ cells)
    mixing = (axes * _gains(variances, ORIENTATION_POWER)).T
    mixed = (cells @ mixing.T).reshape(-1, COLUMNS, ROWS, BINS)
    power = np.square(_along_both(*kernels.WAVES, mixed)).mean(0)
    smooth = _along_both(_blur(COLUMNS), _blur(ROWS), power[None])[0]
    gains = _gains(smooth.reshape(-1, BINS), WAVE_POWER)
    return tuple(np.ascontiguousarray(a, np.float32) for a in (mean.ravel(), mixing, gains.ravel()))


def _gains(variances: np.ndarray, power: float) -> np.ndarray:
    return (np.maximum(variances, 0) / (variances.mean(0).clip(1e-9)) + 0.1) ** -power


def _along_both(across: np.ndarray, down: np.ndarray, grids: np.ndarray) -> np.ndarray:
    return np.einsum("ix,jy,nxyb->nijb", across, down, grids, optimize=True)


def _blur(size: int) -> np.ndarray:
    weights = np.exp(-0.5 * (np.arange(size) - np.arange(size)[:, None]) ** 2)
    return weights / weights.sum(1, keepdims=True)


class Vectors:
    """Compares feature vectors: an encoder's, or the caller's own."""

    def __init__(self, vectors: np.ndarray) -> None:
        """float (n, d)."""
        sample = spaced(vectors, SAMPLE).astype(np.float32)
        self._mean = sample.sum(0) / (len(sample) + 1)
        centred = _unit(sample - self._mean)
        variances, mixes = np.linalg.eigh(centred @ centred.T)
        variances, mixes = np.maximum(variances[-64:], 1e-6), mixes[:, -64:]
        self._axes = mixes.T @ centred / np.sqrt(variances)[:, None]
        typical = VECTOR_WHITENING * max(len(sample) / min(centred.shape), 1)
        self._cuts = 1 - np.sqrt(typical / (typical + variances))
        self._least_spread = min(0.5 / np.sqrt(vectors.shape[1]), 0.05)
        self._shadow = np.random.default_rng(0).standard_normal((len(self._mean), SKETCH), "f4")
        self.frames = self._whiten(vectors)

    def _whiten(self, vectors: np.ndarray) -> np.ndarray:
        centred = _unit(vectors.astype(np.float32) - self._mean)
        return _unit(centred - (centred @ self._axes.T * self._cuts) @ self._axes)

    def _sketch(self, whitened: np.ndarray) -> np.ndarray:
        return np.rint(400 * _unit(whitened @ self._shadow)).clip(-127, 127).astype(np.int8)

    def index(self, frames: np.ndarray) -> None:
        self.sketches = self._sketch(self.frames[frames])
        self._others = self.frames[spaced(frames, 128)]

    def prepare(self, vector: np.ndarray) -> Sight:
        vector = self._whiten(vector)
        middle, spread = _middle_and_spread(self._others @ vector)
        chance = min(max(middle, 0), 0.2), min(max(spread, self._least_spread), 0.12)
        return Sight(vector, self._sketch(vector), *chance)

    def compare(self, sight: Sight, frames: Sequence[int]) -> tuple[list[float], list[float]]:
        scores = (self.frames[list(frames)] @ sight.fine - sight.chance) / sight.spread
        return scores.tolist(), [0.0] * len(frames)

    def sameness(self, a: np.ndarray, b: np.ndarray) -> float:
        return float(a @ b) / ALIKE_VECTORS


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-20))
