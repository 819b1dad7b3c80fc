"""Derives a model from samples. Every threshold in it comes from held-out trials."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from foveal.algebra import unit
from foveal.images.features import Features
from foveal.recognition.calibration import Calibration, first_threshold
from foveal.recognition.flaws import fit_foreign
from foveal.recognition.folds import duplicate_groups, stratified_folds
from foveal.recognition.inspection import Inspection, inspections
from foveal.recognition.kernels import NEGATIVE, NEIGHBOURS, UNLABELLED
from foveal.recognition.model import ANY, Model
from foveal.recognition.samples import Samples
from foveal.recognition.settings import RecognitionSettings
from foveal.recognition.space import Space
from foveal.recognition.space_choice import space_fitter
from foveal.recognition.thresholds import calibrate, shared
from foveal.recognition.trials import Rehearsal, Trials
from foveal.recognition.values import Predictor, time_folds


def fit(samples: Samples, features: Features, settings: RecognitionSettings) -> Model:
    pictures, classes, accept = samples.views[:, 0], samples.classes, settings.accept
    recording = any(samples.values) and bool((classes == UNLABELLED).all())
    checks = {} if recording else inspections(samples, features, shared(accept))
    inspected = {kind: check for kind, check in checks.items() if check.flaws.is_strict}
    flaws = {kind: check.flaws for kind, check in checks.items()}
    groups = duplicate_groups(pictures, classes, features.burst)
    for kind, inspection in inspected.items():  # shots of sound parts are alike, yet no burst
        groups[classes == kind] = np.flatnonzero(classes == kind)[inspection.groups]
    folds = time_folds(len(classes)) if recording else stratified_folds(groups, classes)
    blocks = folds if recording else None
    space_of, doubted = space_fitter(samples, groups, blocks, features, settings.circular)
    space = space_of(np.ones(len(classes), bool))
    reach = _reach(space, pictures, features.reach)
    if np.ptp(folds) == 0:
        calibration = Calibration(first_threshold(np.empty(0), reach, accept))
        return Model(space, calibration, {}, {}, Predictor(settings.circular), samples.ids, doubted)

    rehearsal = Rehearsal(samples, groups, folds, doubted, space_of)
    trials = rehearsal.trials
    positive = classes != NEGATIVE  # negatives must not teach it to explain a flaw
    unchecked = not np.isin(classes[positive], list(inspected)).all()
    if settings.strangers and unchecked and (trials.kin > 0).sum() >= 3:
        foreign = fit_foreign(samples.only(positive), folds[positive], shared(accept))
        flaws |= {ANY: foreign} if foreign else {}
    return Model(
        space,
        calibrate(rehearsal, inspected, reach, settings),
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
