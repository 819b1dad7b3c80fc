"""Finds the classes that are sound parts, which are then checked cell by cell for flaws.

A class is one if its label says so, if it has the bulk of the samples, or if another consists of
flawed copies of it: pictures that are ordinary for it in most cells, and not in the rest. Elsewhere
a local change is no reason to refuse a picture: sunglasses on a known face are no flaw.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from foveal.recognition.flaws import Flaws, fit_flaws
from foveal.recognition.folds import duplicate_groups, stratified_folds
from foveal.recognition.kernels import NEGATIVE
from foveal.recognition.samples import Samples

SOUND_LABELS = ("good", "ok", "pass")
"""In any case. Beside gross defects alone, such as an empty jig, nothing else marks sound parts."""
MOST_LABELS = 12
BULK = 0.75
LEAST_SOUND = 5
"""Among several classes, one needs this many distinct samples to be taken for a sound part."""
ORDINARY = 1.5
"""A median cell that leaves over this many times the usual square is still ordinary."""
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


def inspections(
    samples: Samples, cells: np.ndarray | None, share: float, sound: Collection[int]
) -> dict[int, Inspection]:
    """A check for each sound class, that this `share` of its new pictures pass.

    `sound` are the classes whose labels say that they are.
    """
    classes = samples.classes
    kinds = np.unique(classes[classes != NEGATIVE]).tolist()
    alone = len(kinds) == 1
    if not alone and cells is None:
        return {}
    if len(kinds) > MOST_LABELS:
        kinds = [kind for kind in kinds if kind in sound]
    found = {}
    for kind in kinds:
        own = samples.only(classes == kind)
        groups = duplicate_groups(own.views[:, 0], own.classes, 0)
        if not alone and len(np.unique(groups)) < LEAST_SOUND:
            continue
        if fitted := fit_flaws(own, stratified_folds(groups, own.classes), cells, share):
            flaws, held = fitted
            others = [other for other in np.unique(classes).tolist() if other != kind]
            copies = [c for c in others if _are_copies(samples.shown(classes == c), flaws, held)]
            is_bulk = len(own.ids) >= BULK * (classes != NEGATIVE).sum()
            if kind in sound or copies or is_bulk:
                defects = [other for other in copies if other > NEGATIVE]
                found[kind] = Inspection(flaws, groups, np.sqrt(held.max(1)), defects)
    return found


def _are_copies(vectors: np.ndarray, flaws: Flaws, held: np.ndarray) -> bool:
    squares = flaws.by_cell(vectors[:200])
    # A gross flaw shows a little in every cell, but far more in its own.
    everywhere = np.median(squares, 1) / (ORDINARY * np.median(held) + 1e-30)
    return bool(np.mean(squares.max(1) > np.maximum(everywhere, 1) ** 2) >= FLAWED_SHARE)
