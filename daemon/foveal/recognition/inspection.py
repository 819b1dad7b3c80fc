"""Finds the classes whose pictures are checked cell by cell for flaws. Their names play no part.

A class of sound parts is checked strictly. It is one if it has the bulk of the samples, if another
consists of flawed copies of it, or if it is steady and stands out by its number of separate shots.
A steady class shows one unchanged scene.

Any other steady class may be a part in a jig or a burst of a face, so it refuses only flawed
copies: pictures that are ordinary for it in most cells, and not in the rest. Elsewhere a local
change is no reason to refuse a picture: sunglasses on a known face are no flaw.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foveal.images.features import Features
from foveal.recognition.flaws import Flaws, fit_flaws
from foveal.recognition.folds import duplicate_groups, stratified_folds
from foveal.recognition.kernels import NEGATIVE
from foveal.recognition.samples import Samples

HANDFUL = 3
MOST_LABELS = 12
"""Among more, only the largest can be a sound part, and only if it is steady."""
MOST_CHECKED = 64
"""Only so many of the largest classes are."""
BULK = 0.75
STEADY = 0.75
"""How far a steady class's samples lie from their mean, as a share of a burst's width."""
STEADY_OF_MANY = 0.875
"""Many pictures are hardly that alike by chance, so their jig may have more play."""
DRIFT = 0.6
"""In a video, the squared step between frames is under this share of that between any two."""
LEAST_SHOTS = 5
"""Among several classes, one needs this many distinct samples to be checked."""
MANY_SHOTS = 20
ORDINARY = 1.5
"""A median cell that leaves over this many times the usual square is still ordinary."""
DOUBT = 1.3
"""Where a class may be no part at all, a flaw must be this many times as clear."""
FLAWED_SHARE = 0.3
"""Of a class of flawed copies, the check need catch only this share."""


class Inspection(NamedTuple):
    flaws: Flaws
    groups: np.ndarray
    """The near-duplicates among the class's own samples."""
    scores: np.ndarray
    """Of its held-out samples. Above 1 is flawed."""
    defects: list[int]
    """The labels of its flawed copies."""


def inspections(samples: Samples, features: Features, share: float) -> dict[int, Inspection]:
    """A check for each sound or steady class, that this `share` of its new pictures pass."""
    classes = samples.classes
    kinds, counts = np.unique(classes[classes != NEGATIVE], return_counts=True)
    alone = len(kinds) == 1
    if not alone and features.cells is None:
        return {}
    order = np.argsort(-counts, kind="stable")[:MOST_CHECKED]
    sizes = dict(zip(kinds[order].tolist(), counts[order].tolist(), strict=True))
    steady = {
        kind: size
        for kind, size in sizes.items()
        if _is_steady(samples.views[classes == kind, 0], features.burst)
    }
    largest = int(kinds[order[0]]) if len(kinds) else None
    candidates = set(sizes) if len(kinds) <= MOST_LABELS else steady.keys() & {largest}
    found = {}
    for kind in sorted({*candidates, *steady}):
        own = samples.only(classes == kind)
        groups = duplicate_groups(own.views[:, 0], own.classes, 0)
        if not alone and len(np.unique(groups)) < LEAST_SHOTS:
            continue
        fitted = fit_flaws(own, stratified_folds(groups, own.classes), features.cells, share)
        if not fitted:
            continue
        strict, held = fitted
        scores = np.sqrt(held.max(1))
        lenient = replace(strict, ordinary=ORDINARY * float(np.median(held)) + 1e-30)
        if kind in steady:
            found[kind] = Inspection(lenient.eased(DOUBT), groups, scores / DOUBT, [])
        if kind in candidates:
            others = [other for other in [NEGATIVE, *sizes] if other != kind and other in classes]
            copies = [c for c in others if _are_copies(samples.shown(classes == c), lenient)]
            is_part = _stands_out(kind, steady, len(kinds)) and not _is_video(own.views[:, 0])
            if copies or is_part or sizes[kind] >= BULK * counts.sum():
                defects = [other for other in copies if other > NEGATIVE]
                found[kind] = Inspection(strict, groups, scores, defects)
    return found


def _stands_out(kind: int, steady: Mapping[int, int], labels: int) -> bool:
    """Whether a class is one of the `steady`, and has more shots than bursts like theirs would."""
    size = steady.get(kind, 0)
    rivals = sum(2 * shots > size for other, shots in steady.items() if other != kind)
    if rivals:
        return rivals < HANDFUL and size >= MANY_SHOTS
    return size >= (LEAST_SHOTS if labels <= HANDFUL else 2 * LEAST_SHOTS)


def _is_video(pictures: np.ndarray) -> bool:
    """Whether each of features (n, d) is much nearer to the one before than to the rest."""
    steps = np.square(np.diff(pictures, axis=0)).sum(1).mean()
    return bool(steps < DRIFT * 2 * pictures.var(0, ddof=1).sum())


def _is_steady(pictures: np.ndarray, burst: float) -> bool:
    """Whether features (n, d) are shots of one scene, within a jig's play."""
    spread = np.median(np.linalg.norm(pictures - pictures.mean(0), axis=1))
    length = np.linalg.norm(pictures, axis=1).mean()
    share = STEADY_OF_MANY if len(pictures) >= MANY_SHOTS else STEADY
    return len(pictures) >= LEAST_SHOTS and bool(spread < share * burst * length)


def _are_copies(vectors: np.ndarray, lenient: Flaws) -> bool:
    return bool(np.mean([lenient.score(vector) > 1 for vector in vectors[:200]]) >= FLAWED_SHARE)
