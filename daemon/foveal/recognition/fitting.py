"""Derives a model from samples. Every threshold in it comes from held-out trials."""

from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np

from foveal.algebra import unit
from foveal.images.features import Features
from foveal.recognition.calibration import Calibration, first_threshold
from foveal.recognition.flaws import fit_foreign
from foveal.recognition.folds import duplicate_groups, stratified_folds
from foveal.recognition.inspection import Inspection, inspections
from foveal.recognition.kernels import NEGATIVE, NEIGHBOURS, UNLABELLED
from foveal.recognition.misfits import misfits
from foveal.recognition.model import ANY, Model
from foveal.recognition.samples import Samples
from foveal.recognition.settings import RecognitionSettings
from foveal.recognition.space import Space, discriminant_space, euclidean_space
from foveal.recognition.thresholds import calibrate, shared
from foveal.recognition.trials import Rehearsal, SpaceFitter, Trials
from foveal.recognition.values import Predictor, classes_from_values, time_folds
from foveal.recognition.weights import choose_weighting


def fit(
    samples: Samples, features: Features, settings: RecognitionSettings, sound: Collection[int] = ()
) -> Model:
    pictures, classes, accept = samples.views[:, 0], samples.classes, settings.accept
    recording = any(samples.values) and bool((classes == UNLABELLED).all())
    inspected = {} if recording else inspections(samples, features.cells, shared(accept), sound)
    groups = duplicate_groups(pictures, classes, features.burst)
    for kind, inspection in inspected.items():  # shots of sound parts are alike, yet no burst
        groups[classes == kind] = np.flatnonzero(classes == kind)[inspection.groups]
    folds = time_folds(len(classes)) if recording else stratified_folds(groups, classes)
    blocks = folds if recording else None
    space_of, doubted = _space_fitter(samples, groups, blocks, features, settings)
    space = space_of(np.ones(len(classes), bool))
    reach = _reach(space, pictures, features.reach)
    if np.ptp(folds) == 0:
        calibration = Calibration(first_threshold(np.empty(0), reach, accept))
        return Model(space, calibration, {}, {}, Predictor(settings.circular), samples.ids, doubted)

    rehearsal = Rehearsal(samples, groups, folds, doubted, space_of)
    trials = rehearsal.trials
    flaws = {kind: inspection.flaws for kind, inspection in inspected.items()}
    positive = classes != NEGATIVE  # negatives must not teach it to explain a flaw
    if (trials.kin > 0).sum() >= 3 and not np.isin(classes[positive], list(flaws)).all():
        foreign = fit_foreign(samples.only(positive), folds[positive], shared(accept))
        flaws |= {ANY: foreign} if foreign else {}
    return Model(
        space,
        calibrate(rehearsal, inspected, reach, accept),
        flaws,
        _defects(inspected, trials, classes),
        _predictor(samples, folds, trials, settings.circular, features.mirror),
        samples.ids,
        doubted,
    )


def _defects(
    inspected: Mapping[int, Inspection], trials: Trials, classes: np.ndarray
) -> dict[int, list[int]]:
    """For each sound class, the flawed labels that trials mistook for it, commonest first."""
    defects = {}
    for kind, inspection in inspected.items():
        mistaken = Counter(classes[trials.rows][trials.best == kind].tolist()).most_common()
        defects[kind] = [label for label, _ in mistaken if label in inspection.defects]
    return defects


def _space_fitter(
    samples: Samples,
    groups: np.ndarray,
    folds: np.ndarray | None,
    features: Features,
    settings: RecognitionSettings,
) -> tuple[SpaceFitter, np.ndarray]:
    """What fits the root space, alike on any of the samples; and the ids of likely mislabels."""
    pictures, views = samples.views[:, 0], samples.views.shape[1]
    classes = _classes_to_part(samples, settings.circular)
    count = len(np.unique(classes))
    if count < 2 or count == len(classes) * views:
        return lambda mask: euclidean_space(samples.vectors(mask)), samples.ids[:0]
    if folds is None:
        distinct = np.unique(groups)
        weighting = choose_weighting(pictures[distinct], classes[distinct], None, features)
    else:
        weighting = choose_weighting(pictures, classes, folds, features)
    doubted = samples.classes > NEGATIVE
    doubted[doubted] = misfits(pictures[doubted] * weighting.weights, classes[doubted])

    def space_of(mask: np.ndarray) -> Space:
        mask = mask & ~doubted if (mask & ~doubted).any() else mask
        return discriminant_space(samples.vectors(mask), classes[mask].repeat(views), weighting)

    return space_of, samples.ids[doubted]


def _classes_to_part(samples: Samples, circular: Mapping[str, float]) -> np.ndarray:
    """A sample's label, or else the bin of its values. A negative or bare sample stands alone."""
    classes = samples.classes
    pairs = zip(samples.values, classes, strict=True)
    bins = classes_from_values([v if c == UNLABELLED else {} for v, c in pairs], circular)
    others = np.where(bins >= 0, bins, len(classes) + np.arange(len(classes)))
    return np.where(classes > NEGATIVE, classes, -1 - others)


def _reach(space: Space, pictures: np.ndarray, share: float) -> float:
    """How far a picture moves in `space` when its features change by this share of their length."""
    random = np.random.default_rng(0)
    starts, others = pictures[random.integers(len(pictures), size=(2, 32))]
    # Real changes run more along the differences between samples than noise does.
    ways = unit(unit(others - starts) + unit(random.standard_normal(starts.shape)))
    moved = starts + ways * share * np.linalg.norm(starts, axis=1).mean()
    return float(np.linalg.norm(space.project(moved) - space.project(starts), axis=1).mean())


def _predictor(
    samples: Samples,
    folds: np.ndarray,
    trials: Trials,
    circular: Mapping[str, float],
    mirror: np.ndarray | None,
) -> Predictor:
    if not any(samples.values):
        return Predictor(circular)
    neighbours = np.full((len(folds), NEIGHBOURS), -1)
    gaps = np.full(neighbours.shape, np.inf)
    neighbours[trials.rows], gaps[trials.rows] = trials.neighbours, trials.gaps
    return Predictor.fit(
        circular, samples.views[:, 0], samples.values, folds, neighbours, gaps, mirror
    )
