"""Cross-fitting: samples judged by a space that was fitted without them.

Samples huddle together in a space fitted on them, so their own distances say nothing of a new
image's.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from foveal.recognition import kernels
from foveal.recognition.flaws import Flaws
from foveal.recognition.folds import squared_distances
from foveal.recognition.kernels import ABSENT, NEGATIVE
from foveal.recognition.model import NEIGHBOURS
from foveal.recognition.space import Space, as_rows

ENOUGH_TRIALS = 1000
"""No further fold is held out after this many."""
ENOUGH_PAIRS = 60

SpaceFitter = Callable[[np.ndarray], Space]
"""Fits a space on the samples that a mask selects."""


class Samples(NamedTuple):
    ids: np.ndarray
    views: np.ndarray
    """float32 (n, v, d)"""
    classes: np.ndarray
    values: Sequence[Mapping[str, float]]

    def vectors(self, mask: np.ndarray) -> np.ndarray:
        """Every view of the selected samples, (m * v, d)."""
        return self.views[mask].reshape(-1, self.views.shape[2])

    def flaws(self, mask: np.ndarray) -> Flaws:
        """Fitted on the selected samples. Negatives must not teach it to explain a flaw."""
        positive = mask & (self.classes != NEGATIVE)
        return Flaws.fit(self.vectors(positive if positive.any() else mask))


class Trials(NamedTuple):
    """Held-out samples, one row each."""

    rows: np.ndarray
    queries: np.ndarray
    """(trials, d): the view that was shown."""
    known: np.ndarray
    """Whether the sample's class was among the rest."""
    distance: np.ndarray
    best: np.ndarray
    lead: np.ndarray
    neighbours: np.ndarray
    """(trials, NEIGHBOURS) rows, padded with -1."""
    gaps: np.ndarray


def cross_fit(samples: Samples, folds: np.ndarray, space_of: SpaceFitter) -> Trials:
    """Hold out one of the `folds` (n,) after another. There are at least two."""
    parts: list[Trials] = []
    for fold in np.unique(folds):
        parts.append(_try(samples, folds == fold, folds != fold, space_of))
        # Blocks of time differ from each other, so values need them all.
        if sum(len(part.rows) for part in parts) >= ENOUGH_TRIALS and not any(samples.values):
            break
    return Trials(*map(np.concatenate, zip(*parts, strict=True)))


def fold_effect(
    samples: Samples, folds: np.ndarray, space_of: SpaceFitter, trials: Trials
) -> float:
    """By what factor distances shrink when the fold that each trial lacked is learned too.

    With few images a class this matters. It is estimated from the step before: the trials are
    repeated with a second fold missing.
    """
    names = np.unique(folds)
    logs = np.empty(0)
    for fold in np.unique(folds[trials.rows]) if len(names) > 2 else ():
        rest = (folds != fold) & (folds != names[names.searchsorted(fold) - 1])
        poorer = _try(samples, folds == fold, rest, space_of)
        richer = trials.distance[folds[trials.rows] == fold]
        usable = poorer.known & (poorer.distance > 0) & (richer > 0) & np.isfinite(richer)
        logs = np.append(logs, np.log(richer[usable] / poorer.distance[usable]))
        if len(logs) >= ENOUGH_PAIRS:
            break
    return float(np.clip(np.exp(logs.sum() / (len(logs) + 5)), 0.8, 1))


def unexplained(samples: Samples, folds: np.ndarray, trials: Trials) -> np.ndarray:
    """What the other folds cannot explain of each trial, (trials, d)."""
    rests = np.empty_like(trials.queries)
    for fold in np.unique(folds[trials.rows]):
        held = folds[trials.rows] == fold
        rests[held] = samples.flaws(folds != fold).unexplained(trials.queries[held])
    return rests


def _try(samples: Samples, held: np.ndarray, rest: np.ndarray, space_of: SpaceFitter) -> Trials:
    """Judge the `held` samples by the `rest`, as a query would be judged."""
    space, views = space_of(rest), samples.views.shape[1]
    others = space.project(samples.vectors(rest))
    held, rest = np.flatnonzero(held), np.flatnonzero(rest)
    # With tolerance, perturbed pictures are known things too.
    queries = as_rows(samples.views[held, np.random.default_rng(0).integers(views, size=len(held))])
    points = space.project(queries)
    squares = squared_distances(points, others).reshape(len(held), len(rest), views)
    nearest = squares.min(2)
    k = min(NEIGHBOURS, len(rest))
    near = nearest.argpartition(k - 1, axis=1)[:, :k]
    near = np.take_along_axis(near, np.take_along_axis(nearest, near, 1).argsort(1), 1)
    view = squares[np.arange(len(held))[:, None], near].argmin(2)
    classes, truth = samples.classes[rest], samples.classes[held]
    best, evidence = kernels.judge(points, others[near * views + view], classes[near], ABSENT, k)
    distance = np.minimum(evidence[:, 0], evidence[:, 3])
    padding = ((0, 0), (0, NEIGHBOURS - k))
    return Trials(
        held,
        queries,
        np.isin(truth, classes) & (truth != NEGATIVE) & np.isfinite(distance),
        distance,
        best,
        evidence[:, 1],
        np.pad(rest[near], padding, constant_values=-1),
        np.pad(np.sqrt(np.take_along_axis(nearest, near, 1)), padding, constant_values=np.inf),
    )
