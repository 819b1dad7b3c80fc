"""Derives a model from samples. Every threshold in it comes from held-out trials."""

from collections.abc import Mapping

import numpy as np

from foveal.images.features import Features
from foveal.recognition.calibration import Calibration, calibrate, first_threshold
from foveal.recognition.folds import duplicate_groups, stratified_folds
from foveal.recognition.kernels import NEGATIVE, UNLABELLED
from foveal.recognition.model import NEIGHBOURS, Model, with_flaw
from foveal.recognition.settings import RecognitionSettings
from foveal.recognition.space import Space, discriminant_space, euclidean_space
from foveal.recognition.trials import (
    Samples,
    SpaceFitter,
    Trials,
    cross_fit,
    fold_effect,
    unexplained,
)
from foveal.recognition.values import Predictor, classes_from_values, time_folds
from foveal.recognition.weights import choose_weights

FOREIGN = 1.5
"""With several classes, a picture is refused for what is unexplained only if that is this much
more than usual, over the whole picture: sunglasses on a known face are no flaw."""


def fit(samples: Samples, features: Features, settings: RecognitionSettings) -> Model:
    pictures, classes = samples.views[:, 0], samples.classes
    recording = any(samples.values) and bool((classes == UNLABELLED).all())
    inspecting = len(np.unique(classes[classes != NEGATIVE])) == 1 and not recording
    groups = duplicate_groups(pictures, classes, features.burst)
    folds = time_folds(len(classes)) if recording else stratified_folds(groups, classes)
    space_of = _space_fitter(samples, groups, folds if recording else None, features, settings)
    everything = np.ones(len(classes), bool)
    space, flaws = space_of(everything), samples.flaws(everything)
    reach = _reach(space, pictures, features.reach)
    if np.ptp(folds) == 0:
        calibration = Calibration(first_threshold(np.empty(0), reach, settings.accept))
        return Model(space, flaws, 0.0, calibration, Predictor(settings.circular), samples.ids)

    trials = cross_fit(samples, folds, space_of)
    known, truth, strangeness = trials.known, classes[trials.rows], trials.distance.copy()
    if not (inspecting or recording):
        strangeness[known] *= fold_effect(samples, folds, space_of, trials)
    gain = 0.0
    if known.sum() >= 3:
        rests = unexplained(samples, folds, trials)[known]
        flaws, scores = flaws.weighted(rests, features.cells if inspecting else None)
        usual = np.quantile(scores, 0.9) * (1 if inspecting else FOREIGN)
        gain = float(np.quantile(strangeness[known], 0.9) / usual) if usual else 0.0
        strangeness[known] = list(map(with_flaw, strangeness[known], gain * scores))
    strangers = ~known & (truth > NEGATIVE) & np.isfinite(strangeness)
    named = known & (truth > NEGATIVE)
    calibration = calibrate(
        strangeness[known],
        trials.lead[named],
        (trials.best == truth)[named],
        first_threshold(strangeness[strangers], reach, settings.accept),
        settings.accept,
    )
    predictor = _predictor(samples, folds, trials, settings.circular)
    return Model(space, flaws, gain, calibration, predictor, samples.ids)


def _space_fitter(
    samples: Samples,
    groups: np.ndarray,
    folds: np.ndarray | None,
    features: Features,
    settings: RecognitionSettings,
) -> SpaceFitter:
    """What fits the root space: the same kind of space, whichever samples it is given."""
    pictures, views = samples.views[:, 0], samples.views.shape[1]
    classes = _classes_to_part(samples, settings.circular)
    count = len(np.unique(classes))
    if count < 2 or count == len(classes) * views:
        return lambda mask: euclidean_space(samples.vectors(mask))
    if folds is None:
        distinct = np.unique(groups)
        weights = choose_weights(pictures[distinct], classes[distinct], None, features.blocks)
    else:
        weights = choose_weights(pictures, classes, folds, features.blocks)
    return lambda mask: discriminant_space(
        samples.vectors(mask), classes[mask].repeat(views), weights
    )


def _classes_to_part(samples: Samples, circular: Mapping[str, float]) -> np.ndarray:
    """A sample's label, or else the bin of its values. A negative or bare sample stands alone."""
    classes = samples.classes
    pairs = zip(samples.values, classes, strict=True)
    bins = classes_from_values([v if c == UNLABELLED else {} for v, c in pairs], circular)
    others = np.where(bins >= 0, bins, len(classes) + np.arange(len(classes)))
    return np.where(classes > NEGATIVE, classes, -1 - others)


def _reach(space: Space, pictures: np.ndarray, share: float) -> float:
    """How far a picture moves in `space` when its features change by this share of their length."""
    pictures = pictures[np.arange(16) % len(pictures)]
    noise = np.random.default_rng(0).standard_normal(pictures.shape) / np.sqrt(pictures.shape[1])
    moved = pictures + noise * share * np.linalg.norm(pictures, axis=1).mean()
    return float(np.linalg.norm(space.project(moved) - space.project(pictures), axis=1).mean())


def _predictor(
    samples: Samples, folds: np.ndarray, trials: Trials, circular: Mapping[str, float]
) -> Predictor:
    if not any(samples.values):
        return Predictor(circular)
    neighbours = np.full((len(folds), NEIGHBOURS), -1)
    gaps = np.full(neighbours.shape, np.inf)
    neighbours[trials.rows], gaps[trials.rows] = trials.neighbours, trials.gaps
    return Predictor.fit(circular, samples.views[:, 0], samples.values, folds, neighbours, gaps)
