"""Derives a model from samples.

Samples huddle together in a space that was fitted on them, so their own distances say nothing of
a new image's. Every threshold here comes from trials: samples judged by a model refitted without
them and their near-duplicates.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from foveal.images.features import Features
from foveal.recognition import kernels
from foveal.recognition.calibration import Calibration, calibrate, first_threshold
from foveal.recognition.flaws import Flaws
from foveal.recognition.folds import duplicate_groups, squared_distances, stratified_folds
from foveal.recognition.kernels import ABSENT, NEGATIVE, UNLABELLED
from foveal.recognition.model import NEIGHBOURS, Model, with_flaw
from foveal.recognition.settings import RecognitionSettings
from foveal.recognition.space import Space, as_rows, discriminant_space, euclidean_space
from foveal.recognition.values import Predictor, classes_from_values, time_folds
from foveal.recognition.weights import SHRINKAGE, choose_weights

ENOUGH_TRIALS = 1000
"""No further fold is held out after this many."""
FOREIGN = 1.5
"""With several classes, only pictures that leave this much more unexplained than usual are
refused for it: sunglasses on a known face are no flaw."""


class Samples(NamedTuple):
    ids: np.ndarray
    views: np.ndarray
    """float32 (n, v, d)"""
    classes: np.ndarray
    values: Sequence[Mapping[str, float]]


class Trials(NamedTuple):
    """Held-out samples, one row each."""

    rows: np.ndarray
    known: np.ndarray
    """Whether the sample's class was among the rest."""
    distance: np.ndarray
    best: np.ndarray
    lead: np.ndarray
    rests: np.ndarray
    """(trials, d): what the rest could not explain."""
    neighbours: np.ndarray
    """(trials, NEIGHBOURS) rows, padded with -1."""
    gaps: np.ndarray


def fit(samples: Samples, features: Features, settings: RecognitionSettings) -> Model:
    pictures, classes = samples.views[:, 0], samples.classes
    recording = any(samples.values) and (classes == UNLABELLED).all()
    groups = duplicate_groups(pictures, classes, features.burst)
    folds = time_folds(len(classes)) if recording else stratified_folds(groups, classes)
    space_of = _space_fitter(samples, groups, folds if recording else None, features, settings)
    space, flaws = space_of(slice(None)), Flaws.fit(_flat(samples.views))
    reach = _reach(space, pictures, features.reach)
    predictor = Predictor(settings.circular)
    trials = _cross_fit(samples, folds, space_of)
    if trials is None:
        first = first_threshold(np.empty(0), reach, settings.accept)
        return Model(space, flaws, 0.0, Calibration(first), predictor, samples.ids)

    known, gain = trials.known, 0.0
    if known.sum() >= 3:
        inspecting = len(np.unique(classes[classes != NEGATIVE])) == 1 and not recording
        flaws = flaws.weighted(trials.rests[known], features.cells if inspecting else None)
        usual = np.quantile(flaws.score(trials.rests[known]), 0.9) * (1 if inspecting else FOREIGN)
        gain = float(np.quantile(trials.distance[known], 0.9) / usual) if usual else 0.0
    strangeness = np.array(list(map(with_flaw, trials.distance, gain * flaws.score(trials.rests))))
    truth = classes[trials.rows]
    strangers = ~known & (truth > NEGATIVE) & np.isfinite(strangeness)
    named = known & (truth > NEGATIVE)
    calibration = calibrate(
        strangeness[known],
        trials.lead[named],
        (trials.best == truth)[named],
        first_threshold(strangeness[strangers], reach, settings.accept),
        settings.accept,
    )
    if any(samples.values):
        neighbours = np.full((len(classes), NEIGHBOURS), -1)
        gaps = np.full(neighbours.shape, np.inf)
        neighbours[trials.rows], gaps[trials.rows] = trials.neighbours, trials.gaps
        predictor = Predictor.fit(
            settings.circular, pictures, samples.values, folds, neighbours, gaps
        )
    return Model(space, flaws, gain, calibration, predictor, samples.ids)


def _space_fitter(
    samples: Samples,
    groups: np.ndarray,
    folds: np.ndarray | None,
    features: Features,
    settings: RecognitionSettings,
) -> Callable[[np.ndarray | slice], Space]:
    """What fits the root space on some of the rows, the same kind of space for any rows."""
    views = samples.views
    classes = _classes_to_part(samples, settings.circular)
    distinct = groups == np.arange(len(groups))
    count = len(np.unique(classes))
    if count < 2 or count == len(classes) * views.shape[1]:
        return lambda rows: euclidean_space(_flat(views[rows]))
    if folds is None:
        weights = choose_weights(views[distinct, 0], classes[distinct], None, features.blocks)
    else:
        weights = choose_weights(views[:, 0], classes, folds, features.blocks)
    return lambda rows: discriminant_space(
        _flat(views[rows]), classes[rows].repeat(views.shape[1]), weights, SHRINKAGE
    )


def _classes_to_part(samples: Samples, circular: Mapping[str, float]) -> np.ndarray:
    """A sample's label, or else the bin of its values. A negative or bare sample stands alone."""
    classes = samples.classes
    unlabelled = [
        v if c == UNLABELLED else {} for v, c in zip(samples.values, classes, strict=True)
    ]
    bins = classes_from_values(unlabelled, circular)
    others = np.where(bins >= 0, bins, len(classes) + np.arange(len(classes)))
    return np.where(classes > NEGATIVE, classes, -1 - others)


def _cross_fit(
    samples: Samples, folds: np.ndarray, space_of: Callable[[np.ndarray], Space]
) -> Trials | None:
    parts: list[Trials] = []
    for fold in np.unique(folds):
        held = folds == fold
        if held.all():
            return None
        parts.append(_try(samples, np.flatnonzero(held), np.flatnonzero(~held), space_of(~held)))
        # Blocks of time differ from each other, so values need them all.
        if sum(len(part.rows) for part in parts) >= ENOUGH_TRIALS and not any(samples.values):
            break
    return Trials(*map(np.concatenate, zip(*parts, strict=True)))


def _try(samples: Samples, held: np.ndarray, rest: np.ndarray, space: Space) -> Trials:
    """Judge the `held` rows by the `rest`, as a query would be judged."""
    views = samples.views.shape[1]
    # With tolerance, perturbed pictures are known things too.
    queries = as_rows(samples.views[held, np.random.default_rng(0).integers(views, size=len(held))])
    references = _flat(samples.views[rest])
    points, others = space.project(queries), space.project(references)
    squares = squared_distances(points, others).reshape(len(held), len(rest), views)
    nearest = squares.min(2)
    k = min(NEIGHBOURS, len(rest))
    near = nearest.argpartition(k - 1, axis=1)[:, :k]
    near = np.take_along_axis(near, np.take_along_axis(nearest, near, 1).argsort(1), 1)
    view = squares[np.arange(len(held))[:, None], near].argmin(2)
    classes = samples.classes[rest]
    best, evidence = kernels.judge(points, others[near * views + view], classes[near], ABSENT, k)
    distance = np.minimum(evidence[:, 0], evidence[:, 3])
    truth = samples.classes[held]
    padding = ((0, 0), (0, NEIGHBOURS - k))
    return Trials(
        held,
        np.isin(truth, classes) & (truth != NEGATIVE) & np.isfinite(distance),
        distance,
        best,
        evidence[:, 1],
        Flaws.fit(references).unexplained(queries),
        np.pad(rest[near], padding, constant_values=-1),
        np.pad(np.sqrt(np.take_along_axis(nearest, near, 1)), padding, constant_values=np.inf),
    )


def _reach(space: Space, pictures: np.ndarray, share: float) -> float:
    """How far a picture moves in `space` when its features change by this share of their length."""
    pictures = pictures[np.arange(16) % len(pictures)]
    noise = np.random.default_rng(0).standard_normal(pictures.shape) / np.sqrt(pictures.shape[1])
    moved = pictures + noise * share * np.linalg.norm(pictures, axis=1).mean()
    return float(np.linalg.norm(space.project(moved) - space.project(pictures), axis=1).mean())


def _flat(views: np.ndarray) -> np.ndarray:
    return views.reshape(-1, views.shape[2])
