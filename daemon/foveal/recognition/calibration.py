"""From held-out trials to the threshold of "unknown" and to a confidence."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

SPREAD = 0.15
"""The usual deviation of log strangeness, assumed until there are trials enough to measure it."""
STRANGER_GAP = 2.4
"""With one image a class: how many deviations nearer than strangers known images are assumed."""
_LEAD_PRIOR = np.array([8.0, 0.0])


@dataclass(frozen=True)
class Calibration:
    threshold: float
    steepness: float = 2 / SPREAD
    slope: float = float(_LEAD_PRIOR[0])
    intercept: float = 0.0

    def familiarity(self, strangeness: float) -> float:
        """Falls from 1 to 0, through a half at the threshold."""
        ratio = min(max(strangeness / self.threshold, 1e-9), 1e9)
        return _sigmoid(-self.steepness * math.log(ratio))

    def chance_right(self, lead: float) -> float:
        """How often held-out samples were named rightly when their label had such a lead."""
        return _sigmoid(self.slope * lead + self.intercept)


def first_threshold(strangers: np.ndarray, reach: float, accept: float) -> float:
    """A threshold for when no class has two distinct samples.

    It rests on the features' `reach`, and on how strange other classes' samples were.
    """
    allowance = float(ndtri(min(accept, 0.999)))
    threshold = reach * math.exp(SPREAD * (allowance - ndtri(0.95)))
    logs = np.log(strangers[strangers > 0])
    if len(logs):
        below = logs.mean() + _deviation(logs) * (allowance - STRANGER_GAP)
        threshold = min(1.5 * threshold, math.exp(below))
    return max(threshold, 1e-12)


def calibrate(
    known: np.ndarray, leads: np.ndarray, right: np.ndarray, first: float, accept: float
) -> Calibration:
    """From the strangeness of held-out `known` samples, and from whether those that were given a
    label with such `leads` got it `right`. With few of them the `first` threshold still counts.
    """
    logs = np.log(known[known > 0])
    if not len(logs):
        return Calibration(first)
    deviation = _deviation(logs)
    # Conformal prediction: a new sample falls below the r-th of n with the chance r / (n + 1).
    rank = math.ceil(accept * (len(logs) + 1))
    if rank <= len(logs):
        limit = np.sort(logs)[rank - 1]
    else:
        tail = logs.mean() + ndtri(min(accept, 0.9999)) * deviation * math.sqrt(1 + 1 / len(logs))
        doubt = 1 / (1 + len(logs) ** 2)
        limit = max(logs.max(), tail + doubt * np.clip(math.log(first) - tail, -1, 1))
    steepness = 4 / max(limit - np.quantile(logs, accept * 0.85), 0.02)
    return Calibration(math.exp(limit), float(steepness), *_logistic_fit(leads, right))


def _deviation(logs: np.ndarray) -> float:
    return math.sqrt((np.square(logs - logs.mean()).sum() + 2 * SPREAD**2) / (len(logs) + 1))


def _logistic_fit(leads: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """Slope and intercept, drawn towards a prior so that they exist even without any error."""
    inputs = np.column_stack([leads, np.ones(len(leads))])
    pull = np.diag([0.05, 0.5])
    line = _LEAD_PRIOR.copy()
    for _ in range(40):
        chance = expit(inputs @ line)
        gradient = inputs.T @ (right - chance) - pull @ (line - _LEAD_PRIOR)
        step = np.linalg.solve((inputs.T * (chance * (1 - chance))) @ inputs + pull, gradient)
        line += step / max(1, np.abs(step).max())  # Newton's, kept short
    return max(float(line[0]), 0.0), float(line[1])


def _sigmoid(x: float) -> float:
    return 0.5 + 0.5 * math.tanh(x / 2)
