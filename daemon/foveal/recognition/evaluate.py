"""How well a collection recognises its own samples, and which of them look wrong.

Each fold is answered by a recogniser that has learned only the other folds, with the collection's
own settings. Copies and bursts are held out together, or they would vouch for each other.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from foveal.images.features import Features
from foveal.recognition.advice import advise
from foveal.recognition.duplicates import find_duplicates
from foveal.recognition.folds import stratified_folds
from foveal.recognition.recogniser import MOST_FITTED, Fetch, Recogniser
from foveal.recognition.roster import UNKNOWN_LABEL
from foveal.recognition.settings import RecognitionSettings
from foveal_client.results import Confusion, Duplicate, Evaluation, Suspect

CHUNK = 1024
UNIFORM = 0.8
SUSPICIOUS = 0.7
"""The confidence in another label from which a sample's own is doubted."""


class Survey:
    """Call its `steps` in order, or only the first few, then `report`. `fetch` may raise."""

    def __init__(
        self,
        features: Features,
        settings: RecognitionSettings,
        fetch: Fetch,
        ids: np.ndarray,
        labels: Mapping[int, str],
    ) -> None:
        """`ids` are all the samples, ascending. `labels` has those that are labelled."""
        self._features, self._fetch, self._labels = features, fetch, labels
        self._settings = replace(settings, strangers=False)
        self._recogniser = Recogniser(features, self._settings, fetch)
        self._taught: int | None = None
        self._cells: Counter[tuple[str, str]] = Counter()
        self._suspects: dict[int, Suspect] = {}
        numbers = {label: number for number, label in enumerate(dict.fromkeys(labels.values()))}
        classes = np.array(
            [numbers[labels[id]] if id in labels else -1 for id in ids.tolist()], int
        )
        self._originals, groups = find_duplicates(ids, self._chunks, features.copy)

        labelled = classes >= 0
        self._ids, classes = ids[labelled], classes[labelled]
        groups, uniform = _dissolve_uniform(groups[labelled], classes)
        _, heads, groups = np.unique(groups, return_index=True, return_inverse=True)
        self._fold_of = stratified_folds(heads[groups], classes)
        # A label that lies in one fold is always learned and never tested, as are the negatives.
        spread = np.bincount(np.unique([classes, self._fold_of], axis=1)[0], minlength=len(numbers))
        named = {label: number for label, number in numbers.items() if label != UNKNOWN_LABEL}
        self._untestable = [label for label, number in named.items() if spread[number] < 2]
        self._uniform = [label for label, number in named.items() if number in uniform]
        self._tested = np.isin(classes, list(named.values())) & (spread[classes] > 1)
        self._tested &= len(named) > 1
        self._is_large = np.bincount(self._fold_of, minlength=2)[:2].min() >= MOST_FITTED
        folds = np.unique(self._fold_of[self._tested]).tolist()
        self.steps: list[Callable[[], None]] = [partial(self._try_fold, fold) for fold in folds]
        self.steps.append(self._try_suspects_again)

    def _try_fold(self, fold: int) -> None:
        # In a large collection one fold fills a model, which then serves all the other folds.
        taught = int(fold == 0) if self._is_large else None
        for id, best, confidence in self._hold_out(self._tested & (self._fold_of == fold), taught):
            label = self._labels[id]
            self._cells[label, best] += 1
            if best != label and confidence >= SUSPICIOUS:
                self._suspects[id] = Suspect(id, label, best, confidence)

    def _try_suspects_again(self) -> None:
        """A wrong label casts doubt on its neighbours too. They are cleared once it is gone."""
        if self._suspects:
            held = np.isin(self._ids, list(self._suspects))
            for id, best, confidence in self._hold_out(held, 0 if self._is_large else None):
                if best != self._suspects[id].predicted or confidence < SUSPICIOUS:
                    del self._suspects[id]

    def _hold_out(self, held: np.ndarray, taught: int | None) -> Iterator[tuple[int, str, float]]:
        """Each held sample's id, likeliest label and confidence, by what the others teach.

        The model is fitted on the fold `taught`, or else on all the others.
        """
        if taught is None or taught != self._taught:
            self._recogniser = Recogniser(self._features, self._settings, self._fetch)
            self._taught = taught
            self._learn(self._ids[~held & (taught is None or self._fold_of == taught)])
            while self._recogniser.rebuild(idle=True):
                pass
        recogniser = self._recogniser
        recogniser.remove(self._ids[held])
        self._learn(np.setdiff1d(self._ids[~held], recogniser.ids()))
        while recogniser.rebuild(idle=False, refit=False):
            pass
        for ids, views in self._chunks(self._ids[held]):
            for id, verdict in zip(ids.tolist(), recogniser.recognise(views[:, 0], 1), strict=True):
                if verdict.best is not None:  # or all the others were forgotten meanwhile
                    yield id, verdict.best, verdict.confidence

    def _learn(self, wanted: np.ndarray) -> None:
        for ids, views in self._chunks(wanted):
            labels = [self._labels[id] for id in ids.tolist()]
            self._recogniser.add(ids, views, labels, [{}] * len(ids))

    def report(self) -> Evaluation:
        """The samples' paths are left for the caller to fill in."""
        tested = self._cells.total()
        right = sum(count for (label, best), count in self._cells.items() if label == best)
        report = Evaluation(
            samples=tested,
            accuracy=right / tested if tested else 0.0,
            matrix=[Confusion(*cell, count) for cell, count in self._cells.most_common()],
            suspects=sorted(self._suspects.values(), key=lambda suspect: -suspect.confidence),
            duplicates=[Duplicate(*pair) for pair in self._originals.items()],
            advice=[],
        )
        report.advice += advise(
            report, self._labels, self._untestable, self._uniform, self._features
        )
        return report

    def _chunks(self, ids: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(ids), CHUNK):
            found, views = self._fetch(ids[start : start + CHUNK])
            if len(found):
                yield found, views


def _dissolve_uniform(groups: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, set[int]]:
    """Break up each group that is nearly all of a class, which it would leave nothing to learn.

    Gives the new groups (n,), and those classes.
    """
    (group, kind), counts = np.unique([groups, classes], axis=1, return_counts=True)
    uniform = (counts > 1) & (counts > UNIFORM * np.bincount(classes)[kind])
    alone = -1 - np.arange(len(groups))
    return np.where(np.isin(groups, group[uniform]), alone, groups), set(kind[uniform].tolist())
