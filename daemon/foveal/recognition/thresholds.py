"""Sets each class's threshold from a rehearsal."""

import math
from collections.abc import Mapping

import numpy as np

from foveal.recognition.calibration import (
    Calibration,
    class_scales,
    first_threshold,
    limit,
    logistic_fit,
    steepness,
    threshold_between,
)
from foveal.recognition.inspection import Inspection
from foveal.recognition.kernels import NEGATIVE, NEIGHBOURS
from foveal.recognition.trials import Rehearsal

DISTINCT = 0.8
"""Samples left out of the fit count as new views if this share of the fitted ones are distinct."""


def calibrate(
    rehearsal: Rehearsal, inspected: Mapping[int, Inspection], reach: float, accept: float
) -> Calibration:
    """`reach` is a guess at the threshold, which counts where there are hardly any trials."""
    trials, classes = rehearsal.trials, rehearsal.samples.classes
    known = (trials.kin > 0) & trials.measured
    truth = classes[trials.rows]
    unmet = trials.distance[(trials.kin == 0) & trials.measured & (truth > NEGATIVE)]
    first = first_threshold(unmet, reach, accept)
    if not known.any():
        return Calibration(first)

    kinds, truth = np.unique(classes), truth[known]
    rows, sizes = kinds.searchsorted(truth), rehearsal.sizes(kinds, np.arange(len(classes)))
    distances = trials.distance[known]
    if several := (kinds > NEGATIVE).sum() > 1:
        unfitted = rehearsal.samples.thinning if sizes.sum() > DISTINCT * len(classes) else 1
        kin, full = trials.kin[known], sizes[rows] * unfitted
        # What was gained by filling the neighbourhood with kin ends once it is full.
        full = np.where(kin < 1.5 * NEIGHBOURS, np.clip(NEIGHBOURS, kin, full), full)
        distances *= (kin / full) ** rehearsal.gain()
    scales, trial_scales = class_scales(distances, rows, sizes)

    strangers = np.empty(0)
    if left_out := rehearsal.strangers():
        nearest = np.minimum(kinds.searchsorted(left_out.best), len(kinds) - 1)
        strangers = (left_out.distance / scales[nearest])[left_out.measured]
    threshold = threshold_between(distances / trial_scales, strangers, accept)
    # One or two trials may be of pictures that happen to be alike.
    threshold *= math.exp(np.clip(math.log(first / threshold), -1, 1) / (1 + len(rows) ** 2))

    thresholds = dict(zip(kinds.tolist(), (threshold * scales).tolist(), strict=True))
    ratios = distances / (threshold * trial_scales)
    for kind, inspection in inspected.items():
        if (own := truth == kind).any():
            # Beside other labels, the vote is a third check.
            share = shared(shared(accept)) if several else shared(accept)
            thresholds[kind] = limit(distances[own], share)
            ratios = np.append(ratios, inspection.scores)
    named = truth > NEGATIVE
    line = logistic_fit(trials.lead[known][named], (trials.best[known] == truth)[named])
    return Calibration(threshold, steepness(ratios, accept), *line, thresholds)


def shared(accept: float) -> float:
    """What each of two checks must accept, so that `accept` pass both."""
    return (1 + accept) / 2
