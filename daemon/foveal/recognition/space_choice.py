"""Which kind of root space suits the samples, and how it is fitted on any part of them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from foveal.images.features import Features
from foveal.recognition.kernels import NEGATIVE, UNLABELLED
from foveal.recognition.misfits import misfits
from foveal.recognition.samples import Samples
from foveal.recognition.space import (
    Space,
    class_means,
    contrast_space,
    discriminant_space,
    euclidean_space,
    mean_of,
)
from foveal.recognition.trials import SpaceFitter
from foveal.recognition.values import classes_from_values
from foveal.recognition.weights import choose_weighting

SPARSE = 1.5
"""With fewer distinct samples a class than this, too little shows how a class varies."""


def space_fitter(
    samples: Samples,
    groups: np.ndarray,
    folds: np.ndarray | None,
    features: Features,
    circular: Mapping[str, float],
) -> tuple[SpaceFitter, np.ndarray]:
    """What fits the root space, alike on any of the samples; and the ids of likely mislabels.

    Near-duplicates share their `groups` (n,). `folds` (n,) are a recording's blocks of time.
    """
    classes = _classes_to_part(samples, circular)
    if len(np.unique(classes[classes > NEGATIVE])) < 2:  # values may depend on the very pose
        return _parting_fitter(samples, classes, groups, folds, features)

    pictures = samples.views[:, 0]
    # Centred first, so that equal pictures stay exactly equal.
    soft = features.softened((samples.views - mean_of(pictures)).reshape(-1, pictures.shape[1]))
    softened = samples._replace(views=soft.reshape(samples.views.shape))
    if np.unique([classes, groups], axis=1).shape[1] < SPARSE * len(np.unique(classes)):
        soft_space_of, doubted = _contrast_fitter(softened.views[:, 0], classes), samples.ids[:0]
    else:
        soft_space_of, doubted = _parting_fitter(softened, classes, groups, folds, features)

    def space_of(mask: np.ndarray) -> Space:
        space = soft_space_of(mask)
        return Space(mean_of(samples.vectors(mask)), features.softened(space.axes), space.lift)

    return space_of, doubted


def _parting_fitter(
    samples: Samples,
    classes: np.ndarray,
    groups: np.ndarray,
    folds: np.ndarray | None,
    features: Features,
) -> tuple[SpaceFitter, np.ndarray]:
    pictures, views = samples.views[:, 0], samples.views.shape[1]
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


def _contrast_fitter(pictures: np.ndarray, classes: np.ndarray) -> SpaceFitter:
    """For one picture, or one burst, a class."""
    # Of two or three classes, those left in a trial would give a lift that is far too low.
    lift = contrast_space(class_means(pictures, classes)).lift
    return lambda mask: replace(
        contrast_space(class_means(pictures[mask], classes[mask])), lift=lift
    )


def _classes_to_part(samples: Samples, circular: Mapping[str, float]) -> np.ndarray:
    """A sample's label, or else the bin of its values. A negative or bare sample stands alone."""
    classes = samples.classes
    pairs = zip(samples.values, classes, strict=True)
    bins = classes_from_values([v if c == UNLABELLED else {} for v, c in pairs], circular)
    others = np.where(bins >= 0, bins, len(classes) + np.arange(len(classes)))
    return np.where(classes > NEGATIVE, classes, -1 - others)
