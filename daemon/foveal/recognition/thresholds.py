"""Sets each class's threshold from a rehearsal."""

import math
from collections.abc import Mapping

import numpy as np

from foveal.recognition.calibration import (
    NO_OVERLAP,
    Calibration,
    class_scales,
    first_threshold,
    limit,
    logistic_fit,
    overlap_fit,
    steepness,
    threshold_between,
)
from foveal.recognition.inspection import Inspection
from foveal.recognition.kernels import NEGATIVE, NEIGHBOURS
from foveal.recognition.settings import RecognitionSettings
from foveal.recognition.trials import FEW_LABELS, Rehearsal

DISTINCT = 0.8
"""Samples left out of the fit count as new views if this share of the fitted ones are distinct."""
PAIR_ALLOWANCE = 1.22
"""Of two pictures, a trial keeps one, at its space's centre. Distances come short by this much."""


def calibrate(
    rehearsal: Rehearsal,
    inspected: Mapping[int, Inspection],
    reach: float,
    settings: RecognitionSettings,
) -> Calibration:
    """`reach` is a guess at the threshold, which counts where there are hardly any trials."""
    trials, classes = rehearsal.trials, rehearsal.samples.classes
    known, accept = rehearsal.known, settings.accept
    labels = len(np.unique(classes[classes > NEGATIVE]))
    gaps = _lone_gaps(rehearsal)
    first = first_threshold(gaps, reach, accept)
    if not known.any():
        return Calibration(first)

    kinds, truth = np.unique(classes), classes[trials.rows][known]
    rows, sizes = kinds.searchsorted(truth), rehearsal.sizes(kinds, np.arange(len(classes)))
    distances = trials.distance[known]
    if labels > 1:
        unfitted = rehearsal.samples.thinning if sizes.sum() > DISTINCT * len(classes) else 1
        kin, full = trials.kin[known], sizes[rows] * unfitted
        # What was gained by filling the neighbourhood with kin ends once it is full.
        full = np.where(kin < 1.5 * NEIGHBOURS, np.clip(NEIGHBOURS, kin, full), full)
        distances *= (kin / full) ** rehearsal.gain()
    scales, trial_scales = class_scales(distances, rows, sizes)

    strangers = np.empty(0)
    if settings.strangers and (left_out := rehearsal.strangers()):
        nearest = np.minimum(kinds.searchsorted(left_out.best), len(kinds) - 1)
        strangers = (left_out.distance / scales[nearest])[left_out.measured]
    # A few labels, which may differ grossly, do not show how near a stranger can come.
    telling = strangers if labels > FEW_LABELS else np.empty(0)
    threshold = threshold_between(distances / trial_scales, telling, accept)
    # One or two trials may be of pictures that happen to be alike.
    threshold *= math.exp(np.clip(math.log(first / threshold), -1, 1) / (1 + len(rows) ** 2))

    limits, ratios = threshold * scales, distances / (threshold * trial_scales)
    # The more labels have one picture, the less the trials of the others say about them all.
    pull = min(2 * len(gaps) / labels, 1) ** 2 if len(gaps) > 1 else 0
    limits *= np.minimum(first / limits, 1) ** (pull / np.maximum(sizes - 2, 1))
    thresholds = dict(zip(kinds.tolist(), limits.tolist(), strict=True))
    # Flawed copies lie as near as sound parts. It is the inspection that refuses them.
    comparable = len(strangers) and not inspected and pull < 1
    overlap = overlap_fit(ratios, strangers / threshold) if comparable else NO_OVERLAP
    admitted = float(np.mean(strangers <= threshold)) if comparable else 0.0
    threshold *= min(first / threshold, 1) ** pull
    for kind, inspection in inspected.items():
        if (own := truth == kind).any():
            # Beside other labels, the vote is a third check.
            share = shared(shared(accept)) if labels > 1 else shared(accept)
            thresholds[kind] = limit(distances[own], share)
            ratios = np.append(ratios, inspection.scores)
    named = truth > NEGATIVE
    line = logistic_fit(trials.lead[known][named], (trials.best[known] == truth)[named])
    return Calibration(threshold, steepness(ratios, accept), *line, *overlap, admitted, thresholds)


def _lone_gaps(rehearsal: Rehearsal) -> np.ndarray:
    """For each tried label of one picture or burst, how far it was from the others."""
    trials, samples = rehearsal.trials, rehearsal.samples
    truth = samples.classes[trials.rows]
    lone = (trials.kin == 0) & trials.measured & (truth > NEGATIVE)
    gaps = [np.median(trials.distance[lone & (truth == kind)]) for kind in np.unique(truth[lone])]
    is_pair = len(np.unique(samples.classes)) == 2 and samples.views.shape[1] == 1
    return np.array(gaps) * (PAIR_ALLOWANCE if is_pair and len(gaps) == 2 else 1)


def shared(accept: float) -> float:
    """What each of two checks must accept, so that `accept` pass both."""
    return (1 + accept) / 2
