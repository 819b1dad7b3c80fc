"""Cross-fitting: samples judged by a space that was fitted without them.

Samples huddle together in a space fitted on them, so their own distances say nothing of a new
image's.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foveal.recognition import kernels
from foveal.recognition.folds import FOLDS, squared_distances
from foveal.recognition.kernels import ABSENT, NEGATIVE, NEIGHBOURS
from foveal.recognition.samples import Samples
from foveal.recognition.space import Space

ENOUGH_TRIALS = 1000
"""No further fold is held out after this many."""
ENOUGH_PAIRS = 60
ENOUGH_STRANGERS = 60
FEW_LABELS = 3
USUAL_GAIN = 0.3
"""See `Rehearsal.gain`. This is assumed where it cannot be measured: with two samples a class."""

SpaceFitter = Callable[[np.ndarray], Space]
"""Fits a space on the samples that a mask selects."""


class Trials(NamedTuple):
    """Held-out samples, one row each."""

    rows: np.ndarray
    kin: np.ndarray
    """How many distinct samples of its class were among the rest."""
    distance: np.ndarray
    best: np.ndarray
    lead: np.ndarray
    neighbours: np.ndarray
    """(trials, NEIGHBOURS) rows, padded with -1."""
    gaps: np.ndarray

    @property
    def measured(self) -> np.ndarray:
        return (self.distance > 0) & np.isfinite(self.distance)


@dataclass(frozen=True)
class Rehearsal:
    """Trials of `samples`, in at least two `folds` (n,). Near-duplicates share their `groups`."""

    samples: Samples
    groups: np.ndarray
    folds: np.ndarray
    doubted: np.ndarray
    space_of: SpaceFitter

    @cached_property
    def trials(self) -> Trials:
        parts: list[Trials] = []
        for fold in np.unique(self.folds):
            parts.append(self._try(self.folds == fold, self.folds != fold))
            # Blocks of time differ from each other, so values need them all.
            if sum(len(p.rows) for p in parts) >= ENOUGH_TRIALS and not any(self.samples.values):
                break
        return _joined(parts)

    def strangers(self) -> Trials | None:
        """Trials of whole labels that were left out. None if there is only one."""
        classes = self.samples.classes
        labels = np.random.default_rng(0).permutation(np.unique(classes[classes > NEGATIVE]))
        parts: list[Trials] = []
        for fold in range(min(FOLDS, len(labels)) if len(labels) > 1 else 0):
            held = np.isin(classes, labels[fold::FOLDS])
            parts.append(
                self._try(held, ~held) if len(labels) > FEW_LABELS else self._try_rescaled(held)
            )
            # Labels differ in how near they come to others, so it takes several.
            tried = len(labels) * len(parts) / FOLDS
            if sum(len(part.rows) for part in parts) >= ENOUGH_STRANGERS and tried >= 8:
                break
        return _joined(parts) if parts else None

    @cached_property
    def known(self) -> np.ndarray:
        """Which trials stand for known images: those with kin, in a space like the whole one."""
        folds, known = self.folds, (self.trials.kin > 0) & self.trials.measured
        whole = [fold for fold in np.unique(folds) if not self._is_reduced(folds != fold)]
        typical = known & np.isin(folds[self.trials.rows], whole)
        return typical if typical.any() else known

    def _is_reduced(self, rest: np.ndarray) -> bool:
        """Whether these samples are of one class, out of several. Their space has another scale."""
        return bool(np.ptp(self.samples.classes) and not np.ptp(self.samples.classes[rest]))

    def gain(self) -> float:
        """Distances shrink as a class grows, by its size to this power. Trials lack some of it.

        It is measured on the step before: the trials are repeated with a second fold missing.
        """
        folds, trials, names = self.folds, self.trials, np.unique(self.folds)
        shrinking, growth, pairs = USUAL_GAIN, 1.0, 0
        for fold in np.unique(folds[trials.rows]) if len(names) > 2 else ():
            held = folds[trials.rows] == fold
            if pairs >= ENOUGH_PAIRS or trials.kin[held].max() < 2:
                break
            rest = (folds != fold) & (folds != names[names.searchsorted(fold) - 1])
            if self._is_reduced(rest) or self._is_reduced(folds != fold):
                continue
            poorer = self._try(folds == fold, rest)
            both = (poorer.kin > 0) & poorer.measured & trials.measured[held]
            shrinking += np.log(poorer.distance[both] / trials.distance[held][both]).sum()
            growth += np.log(trials.kin[held][both] / poorer.kin[both]).sum()
            pairs += both.sum()
        # Distances that hardly vary are of many dimensions, where more samples come no nearer.
        variance = np.log(trials.distance[self.known]).var()
        return float(np.clip(shrinking / growth, 0, min(2.5 * variance, 0.6)))

    def sizes(self, kinds: np.ndarray, among: np.ndarray) -> np.ndarray:
        """How many distinct samples each of the classes `kinds` has `among` these rows."""
        classes = np.unique([self.samples.classes[among], self.groups[among]], axis=1)[0]
        return classes.searchsorted(kinds, "right") - classes.searchsorted(kinds)

    def _try_rescaled(self, held: np.ndarray) -> Trials:
        """Without one of a few labels the space is another. Known samples give the scale."""
        trials = self.trials
        kept = trials.rows[self.known & ~held[trials.rows]]
        gauge = ~held & np.isin(self.folds, self.folds[kept[:1]])
        if (held | gauge).all():
            gauge[:] = False
        rest = ~held & ~gauge
        space = self.space_of(rest)
        if self._is_reduced(rest):  # angles about one class's middle say nothing
            space = replace(space, lift=0.0)
        tried = self._try(held | gauge, rest, space)
        there, here = (
            part.distance[gauge[part.rows] & part.measured & (part.kin > 0)]
            for part in (trials, tried)
        )
        scale = np.median(there) / np.median(here) if len(there) and len(here) else np.nan
        tried = tried._replace(distance=tried.distance * scale)
        return Trials(*(column[held[tried.rows]] for column in tried))

    def _try(self, held: np.ndarray, rest: np.ndarray, space: Space | None = None) -> Trials:
        """Judge the `held` samples by the `rest`, as a query would be judged."""
        samples = self.samples
        space, views = space or self.space_of(rest), samples.views.shape[1]
        others, points = space.project(samples.vectors(rest)), space.project(samples.shown(held))
        held, rest = np.flatnonzero(held), np.flatnonzero(rest)
        squares = squared_distances(points, others).reshape(len(held), len(rest), views)
        nearest = squares.min(2)
        k = min(NEIGHBOURS, len(rest))
        near = nearest.argpartition(k - 1, axis=1)[:, :k]
        near = np.take_along_axis(near, np.take_along_axis(nearest, near, 1).argsort(1), 1)
        view = squares[np.arange(len(held))[:, None], near].argmin(2)
        classes, truth = samples.classes[rest][near], samples.classes[held]
        ids = samples.ids[rest][near]
        best, evidence = kernels.judge(
            points, others[near * views + view], ids, classes, self.doubted, ABSENT
        )
        padding = ((0, 0), (0, NEIGHBOURS - k))
        return Trials(
            held,
            self.sizes(truth, rest) * (truth != NEGATIVE),
            np.minimum(evidence[:, 0], evidence[:, 3]),
            best,
            evidence[:, 1],
            np.pad(rest[near], padding, constant_values=-1),
            np.pad(np.sqrt(np.take_along_axis(nearest, near, 1)), padding, constant_values=np.inf),
        )


def _joined(parts: list[Trials]) -> Trials:
    return Trials(*map(np.concatenate, zip(*parts, strict=True)))
