"""How much each block of features counts and how far LDA is shrunk, chosen by cross-validation.

Refitting the root space for every candidate would take too long. Ridge regression onto the classes
stands in for it: it is LDA's close relative, and its held-out answers have a closed form.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import logsumexp

from foveal.images.features import Features
from foveal.recognition.space import Weighting

MOST_ROWS = 400
STEPS = (2.0, 2**0.5)
CAUTION = 1.0
"""The loss, summed over samples, that a change of a weight by the factor e must save."""
SHRINKAGES = {1e-5: 1e-4, 1e-3: 0.005, 0.03: 0.05, 0.1: 0.2, 0.3: 1.0, 1.0: 3.0}
"""For each ridge that is tried, the base scatter that does the same for LDA."""
_WEIGHING_RIDGE = 0.1
_SHARPNESS = np.geomspace(2, 64, 11)


def choose_weighting(
    vectors: np.ndarray, classes: np.ndarray, folds: np.ndarray | None, features: Features
) -> Weighting:
    """What suits `vectors` (n, d), given their `classes` (n,).

    Whole `folds` (n,) are held out; without them, one sample at a time.
    """
    blocks = features.blocks or (vectors.shape[1],)
    plain = Weighting(np.ones(vectors.shape[1], np.float32), features.shrinkage)
    rows = _few_rows(classes)
    names, index = np.unique(classes[rows], return_inverse=True)
    if len(names) < 2:
        return plain
    centred = vectors[rows] - vectors[rows].mean(0)
    centred /= np.abs(centred).max() or 1
    parts = np.split(centred, np.cumsum(blocks)[:-1], axis=1)
    grams = np.array([part @ part.T for part in parts], np.float64)
    if not grams.any():
        return plain
    folds = None if folds is None else folds[rows]

    def loss(logs: np.ndarray, ridge: float = _WEIGHING_RIDGE) -> float:
        gram = np.tensordot(np.exp(2 * logs), grams, 1)
        change = np.square(logs).sum() + abs(np.log(SHRINKAGES[ridge] / features.shrinkage))
        return _held_out_loss(gram, index, folds, ridge) + CAUTION * float(change)

    varying = grams.any(axis=(1, 2))
    logs = _descend(loss, np.eye(len(blocks))[varying & (varying.sum() > 1)])
    ridge = min(SHRINKAGES, key=partial(loss, logs))
    weights = np.repeat(np.exp(logs - logs.max()), blocks).astype(np.float32)
    return Weighting(weights, SHRINKAGES[ridge])


def _descend(loss: Callable[[np.ndarray], float], directions: np.ndarray) -> np.ndarray:
    """From the origin, step along one of the `directions` after another while `loss` falls."""
    point = np.zeros(directions.shape[1])
    least = loss(point)
    for step in np.log(STEPS):
        for move in directions * step:
            for sign in (1, -1):
                start = least
                while (tried := loss(point + sign * move)) < least:
                    point, least = point + sign * move, tried
                if least < start:
                    break
    return point


def _few_rows(classes: np.ndarray) -> np.ndarray:
    """At most MOST_ROWS rows. With many classes, a few of some rather than one of each."""
    random = np.random.default_rng(0)
    names, counts = np.unique(classes, return_counts=True)
    names = random.permutation(names[counts > 1])[: MOST_ROWS // 6]
    each = MOST_ROWS // max(len(names), 1)
    chosen = [random.permutation(np.flatnonzero(classes == name))[:each] for name in names]
    return np.concatenate([np.empty(0, int), *chosen])


def _held_out_loss(
    gram: np.ndarray, classes: np.ndarray, folds: np.ndarray | None, ridge: float
) -> float:
    """The summed log loss of held-out regression scores, at the sharpness that suits them best."""
    n = len(gram)
    targets = np.eye(classes.max() + 1)[classes]
    inverse = np.linalg.inv(gram * (n / gram.trace()) + 1 + ridge * np.eye(n))
    misses = inverse @ targets
    if folds is None:
        misses /= inverse.diagonal()[:, None]
    else:
        for fold in np.unique(folds):
            held = folds == fold
            misses[held] = np.linalg.solve(inverse[np.ix_(held, held)], misses[held])
    scores = _SHARPNESS[:, None, None] * (targets - misses)
    return float((logsumexp(scores, 2) - scores[:, np.arange(n), classes]).sum(1).min())
