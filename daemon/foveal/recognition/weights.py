"""How much each block of features counts, chosen by cross-validation.

Refitting the root space for every candidate would take too long. Ridge regression onto the classes
stands in for it: it is LDA's close relative, and its held-out answers have a closed form.
"""

import numpy as np
from scipy.special import logsumexp

MOST_ROWS = 400
STEPS = (2.0, 2**0.5)
CAUTION = 1.0
"""The loss, summed over samples, that a change of a weight by the factor e must save."""
_RIDGE = 0.1
_SHARPNESS = np.geomspace(2, 64, 11)


def choose_weights(
    vectors: np.ndarray, classes: np.ndarray, folds: np.ndarray | None, blocks: tuple[int, ...]
) -> np.ndarray:
    """A weight (d,) for each feature of `vectors` (n, d), given their `classes` (n,).

    Whole `folds` (n,) are held out; without them, one sample at a time.
    """
    ones = np.ones(vectors.shape[1], np.float32)
    rows = _few_rows(classes)
    names, index = np.unique(classes[rows], return_inverse=True)
    if len(blocks) < 2 or len(names) < 2:
        return ones
    centred = vectors[rows] - vectors[rows].mean(0)
    parts = np.split(centred, np.cumsum(blocks)[:-1], axis=1)
    grams = np.array([part @ part.T for part in parts], np.float64)
    if not grams.any():
        return ones
    folds = None if folds is None else folds[rows]

    def loss(logs: np.ndarray) -> float:
        gram = np.tensordot(np.exp(2 * logs), grams, 1)
        return _held_out_loss(gram, index, folds) + CAUTION * float(np.square(logs).sum())

    logs = np.zeros(len(blocks))
    least = loss(logs)
    for step in np.log(STEPS):
        for move in np.eye(len(blocks))[grams.any(axis=(1, 2))] * step:
            for sign in (1, -1):
                start = least
                while (tried := loss(logs + sign * move)) < least:
                    logs, least = logs + sign * move, tried
                if least < start:
                    break
    return np.repeat(np.exp(logs - logs.max()), blocks).astype(np.float32)


def _few_rows(classes: np.ndarray) -> np.ndarray:
    """At most MOST_ROWS rows. With many classes, a few of some rather than one of each."""
    random = np.random.default_rng(0)
    names, counts = np.unique(classes, return_counts=True)
    names = random.permutation(names[counts > 1])[: MOST_ROWS // 6]
    each = MOST_ROWS // max(len(names), 1)
    chosen = [random.permutation(np.flatnonzero(classes == name))[:each] for name in names]
    return np.concatenate([np.empty(0, int), *chosen])


def _held_out_loss(gram: np.ndarray, classes: np.ndarray, folds: np.ndarray | None) -> float:
    """The summed log loss of held-out regression scores, at the sharpness that suits them best."""
    n = len(gram)
    targets = np.eye(classes.max() + 1)[classes]
    inverse = np.linalg.inv(gram * (n / gram.trace()) + 1 + _RIDGE * np.eye(n))
    misses = inverse @ targets
    if folds is None:
        misses /= inverse.diagonal()[:, None]
    else:
        for fold in np.unique(folds):
            held = folds == fold
            misses[held] = np.linalg.solve(inverse[np.ix_(held, held)], misses[held])
    scores = _SHARPNESS[:, None, None] * (targets - misses)
    return float((logsumexp(scores, 2) - scores[:, np.arange(n), classes]).sum(1).min())
