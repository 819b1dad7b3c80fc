"""From held-out trials to the thresholds of "unknown" and to a confidence.

Distances are handled as logarithms, which are close to normally distributed.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logit, ndtri, stdtrit

SPREAD = 0.15
"""The usual deviation of log distances, assumed until there are trials enough to measure it."""
STRANGER_GAP = 3.65
"""With one image a class: how many deviations nearer than strangers known images are assumed."""
STRANGER_SPREAD = 0.1
"""The deviation of strangers' log distances, assumed until there are labels enough to tell."""
CLEARANCE = 0.6
"""Where strangers lie far off, a threshold reaches at least this share of the way to them."""
SIZE_POWER = 0.15
"""A class with n distinct samples has a threshold in proportion to n ** -SIZE_POWER."""
NO_OVERLAP = (0.0, 40.0)
"""The slope and intercept of odds by which no stranger comes as near as a known image."""
_LEAD_PRIOR = np.array([8.0, 0.0])


@dataclass(frozen=True)
class Calibration:
    threshold: float
    """For a class that has none of its own."""
    steepness: float = 2 / SPREAD
    slope: float = float(_LEAD_PRIOR[0])
    intercept: float = 0.0
    overlap_slope: float = NO_OVERLAP[0]
    overlap_intercept: float = NO_OVERLAP[1]
    """The log odds of a known image against a stranger, at the threshold."""
    admitted: float = 0.0
    """The share of the samples that were named when their own label was left out."""
    thresholds: dict[int, float] = field(default_factory=dict)

    def threshold_of(self, kind: int) -> float:
        return self.thresholds.get(kind, self.threshold)

    def familiarity(self, ratio: float) -> float:
        """Of a strangeness over its threshold. Falls from 1 to 0, through a half at 1."""
        return _sigmoid(self.steepness * _nearness(ratio))

    def ratio_at(self, familiarity: float) -> float:
        return math.exp(-logit(familiarity) / self.steepness)

    def chance_known(self, ratio: float) -> float:
        """The familiarity, or less where strangers came as near as known images did."""
        odds = self.overlap_slope * _nearness(ratio) + self.overlap_intercept
        return min(self.familiarity(ratio), _sigmoid(odds))

    def chance_right(self, lead: float) -> float:
        """How often held-out samples were named rightly when their label had such a lead."""
        return _sigmoid(self.slope * lead + self.intercept)


def limit(known: np.ndarray, share: float) -> float:
    """What this share of new cases will stay within, going by these positive ones."""
    logs, count = np.log(known), len(known)
    share = min(share, 0.9999)
    # Conformal prediction: a new case falls below the r-th of n with the chance r / (n + 1).
    bound = np.quantile(logs, share, method="weibull")
    if share * (count + 1) > count:
        allowance = stdtrit(count + 5, share) * math.sqrt(1 + 1 / count)
        bound = max(bound, logs.mean() + allowance * _deviation(logs))
    # A few samples in the wrong folder must not open the door to everything like them.
    middle, upper = np.quantile(logs, [0.5, 0.85])
    ceiling = upper + (max(ndtri(share), 0) + 1) * max(upper - middle, SPREAD)
    return math.exp(min(bound, ceiling))


def threshold_between(known: np.ndarray, strangers: np.ndarray, accept: float) -> float:
    """Lets `accept` of `known` distances in, and more where that admits none of the `strangers`."""
    # So few trials fix the share only to within this. Inside that range, the strangers decide.
    doubt = min(math.sqrt(accept * (1 - accept) / len(known)), (1 - accept) / 2, accept / 2)
    if not len(strangers):
        return limit(known, accept + doubt / 2)
    low, high = limit(known, accept - doubt / 2), limit(known, accept + doubt / 5)
    nearest = float(np.quantile(strangers, 0.015))
    return max(low, min(nearest, high), CLEARANCE * nearest * _strictness(accept) ** 3)


def first_threshold(strangers: np.ndarray, reach: float, accept: float) -> float:
    """A threshold for when no class has two distinct samples.

    It rests on the features' `reach`, and on how far each label, left out, was from the others.
    """
    threshold = reach * _strictness(accept)
    if len(strangers):
        logs = np.log(strangers)
        squares = np.square(logs - logs.mean()).sum() + 3 * STRANGER_SPREAD**2
        deviation = max(math.sqrt(squares / (len(logs) + 2)), 0.7 * STRANGER_SPREAD)
        below = deviation * (ndtri(min(accept, 0.999)) - STRANGER_GAP)
        threshold = min(1.25 * threshold, math.exp(logs.mean() + below))
    return max(threshold, 1e-12)


def class_scales(
    distances: np.ndarray, classes: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How loose each class is, from trials' `distances` (n,) and `classes` (n,), rows of `sizes`.

    A class's own mean counts as far as classes are seen to differ by more than chance (empirical
    Bayes). Gives a scale for each class, and for each trial the scale that the other trials imply.
    """
    expected = -SIZE_POWER * np.log(sizes / np.median(sizes))
    logs = np.log(distances) - expected[classes]
    logs -= logs.mean()
    counts = np.bincount(classes, minlength=len(sizes))
    sums = np.bincount(classes, logs, len(sizes))
    means = sums / np.maximum(counts, 1)
    # Trials of one class measure distances to each other, so two of them tell nothing.
    evidence = np.clip(np.minimum(counts, sizes - 2), 0, None)
    telling = evidence > 0
    if telling.sum() < 2:
        return np.exp(expected), np.exp(expected[classes])
    scatter = np.square(logs - means[classes])[telling[classes]].sum()
    within = (scatter + 0.2) / (evidence.sum() + 2)
    between = max(np.mean(means[telling] ** 2 - within / evidence[telling]), 0)
    trust = between * evidence / (between * evidence + within)
    others = (sums[classes] - logs) / np.maximum(counts[classes] - 1, 1)
    return (
        np.exp(expected + _tempered(trust * means)),
        np.exp(expected[classes] + _tempered(trust[classes] * others)),
    )


def _tempered(logs: np.ndarray) -> np.ndarray:
    """A threshold does not follow its class's spread fully, since a loose class draws strangers."""
    return logs - np.clip(0.2 * logs, -0.1, 0.1)


def steepness(ratios: np.ndarray, accept: float) -> float:
    """Makes most known images confident, given their strangeness over their thresholds."""
    return 4 / max(-math.log(np.quantile(ratios, accept * 0.85)), 0.05)


def overlap_fit(known: np.ndarray, strangers: np.ndarray) -> tuple[float, float]:
    """The log odds of being known, as a line in nearness, if strangers are as common.

    Both are held-out strangenesses over their thresholds.
    """
    is_known = np.arange(len(known) + len(strangers)) < len(known)
    weights = len(is_known) / 2 / np.where(is_known, len(known), len(strangers))
    return logistic_fit(-np.log(np.append(known, strangers)), is_known, weights, caution=0.1)


def logistic_fit(
    leads: np.ndarray, right: np.ndarray, weights: np.ndarray | float = 1.0, caution: float = 1.0
) -> tuple[float, float]:
    """Slope and intercept, drawn towards a prior so that they exist even without any error."""
    inputs = np.column_stack([leads, np.ones(len(leads))])
    pull = caution * np.diag([0.05, 0.5])
    line = _LEAD_PRIOR.copy()
    for _ in range(80):
        chance = expit(inputs @ line)
        gradient = inputs.T @ (weights * (right - chance)) - pull @ (line - _LEAD_PRIOR)
        curvature = (inputs.T * (weights * chance * (1 - chance))) @ inputs + pull
        step = np.linalg.solve(curvature, gradient)
        line += step / max(1, np.abs(step).max())  # Newton's, kept short
        if np.abs(step).max() < 1e-6:
            break
    return max(float(line[0]), 0.0), float(line[1])


def _strictness(accept: float) -> float:
    """The factor by which `accept` moves a threshold that no trials of known images set."""
    return math.exp(SPREAD * (ndtri(min(accept, 0.999)) - ndtri(0.95)))


def _deviation(logs: np.ndarray) -> float:
    return math.sqrt((np.square(logs - logs.mean()).sum() + 2 * SPREAD**2) / (len(logs) + 1))


def _nearness(ratio: float) -> float:
    return -math.log(min(max(ratio, 1e-9), 1e9))


def _sigmoid(x: float) -> float:
    return 0.5 + 0.5 * math.tanh(x / 2)
