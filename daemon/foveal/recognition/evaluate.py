"""How well a collection recognises its own samples, and which of them look wrong.

Each fold is answered by a recogniser made afresh from the other folds, with the collection's own
settings. Copies and bursts are held out together, or they would vouch for each other.
"""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from foveal.images.features import Features
from foveal.recognition.advice import advise
from foveal.recognition.duplicates import find_duplicates
from foveal.recognition.folds import stratified_folds
from foveal.recognition.recogniser import Fetch, Recogniser
from foveal.recognition.roster import UNKNOWN_LABEL
from foveal.recognition.settings import RecognitionSettings
from foveal_client.results import Confusion, Duplicate, Evaluation, Suspect

CHUNK = 1024
SUSPICIOUS = 0.7
"""The confidence in another label from which a sample's own is doubted."""


class Survey:
    """Call `try_fold` for some or all of the `folds`, then `report`. `fetch` may raise to stop."""

    def __init__(
        self,
        features: Features,
        settings: RecognitionSettings,
        fetch: Fetch,
        ids: np.ndarray,
        labels: Mapping[int, str],
    ) -> None:
        """`ids` are all the samples, ascending. `labels` has those that are labelled."""
        self._features, self._settings, self._fetch = features, settings, fetch
        self._labels = labels
        self._cells: Counter[tuple[str, str]] = Counter()
        self._suspects: list[Suspect] = []
        numbers = {label: number for number, label in enumerate(dict.fromkeys(labels.values()))}
        classes = np.array(
            [numbers[labels[id]] if id in labels else -1 for id in ids.tolist()], int
        )
        self._originals, groups = find_duplicates(ids, self._chunks, features.burst)

        labelled = classes >= 0
        self._ids, classes = ids[labelled], classes[labelled]
        _, heads, groups = np.unique(groups[labelled], return_index=True, return_inverse=True)
        self._fold_of = stratified_folds(heads[groups], classes)
        # A label that lies in one fold is always learned and never tested, as are the negatives.
        spread = np.bincount(np.unique([classes, self._fold_of], axis=1)[0], minlength=len(numbers))
        named = {label: number for label, number in numbers.items() if label != UNKNOWN_LABEL}
        self._untestable = [label for label, number in named.items() if spread[number] < 2]
        self._tested = np.isin(classes, list(named.values())) & (spread[classes] > 1)
        self._tested &= len(named) > 1
        self.folds: list[int] = np.unique(self._fold_of[self._tested]).tolist()

    def try_fold(self, fold: int) -> None:
        held = self._tested & (self._fold_of == fold)
        recogniser = Recogniser(self._features, self._settings, self._fetch)
        for ids, views in self._chunks(self._ids[~held]):
            recogniser.add(ids, views, [self._labels[id] for id in ids.tolist()], [{}] * len(ids))
        while recogniser.rebuild(idle=True):
            pass
        for ids, views in self._chunks(self._ids[held]):
            for id, verdict in zip(ids.tolist(), recogniser.recognise(views[:, 0], 1), strict=True):
                label, best = self._labels[id], verdict.best
                if best is None:  # all the others have been forgotten meanwhile
                    continue
                self._cells[label, best] += 1
                if best != label and verdict.confidence >= SUSPICIOUS:
                    self._suspects.append(Suspect(id, label, best, verdict.confidence))

    def report(self) -> Evaluation:
        """The samples' paths are left for the caller to fill in."""
        tested = self._cells.total()
        right = sum(count for (label, best), count in self._cells.items() if label == best)
        report = Evaluation(
            samples=tested,
            accuracy=right / tested if tested else 0.0,
            matrix=[Confusion(*cell, count) for cell, count in self._cells.most_common()],
            suspects=sorted(self._suspects, key=lambda suspect: -suspect.confidence),
            duplicates=[Duplicate(*pair) for pair in self._originals.items()],
            advice=[],
        )
        report.advice += advise(report, self._labels, self._untestable, self._features)
        return report

    def _chunks(self, ids: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(ids), CHUNK):
            found, views = self._fetch(ids[start : start + CHUNK])
            if len(found):
                yield found, views
