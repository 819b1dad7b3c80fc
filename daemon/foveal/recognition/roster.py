"""Which samples there are, with their labels and values, in a few bytes each."""

import json
import threading
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from foveal.recognition.kernels import ABSENT, NEGATIVE, UNLABELLED

UNKNOWN_LABEL = "_unknown"
"""The reserved label of negative examples."""
_END = np.iinfo(np.int64).max

Values = Mapping[str, float]


class Roster:
    """A label is known by its class, a number that is never given to another label.

    One thread at a time may write, while any number read.
    """

    def __init__(self) -> None:
        self.names: dict[int, str] = {}
        """The label of each class that has samples, negatives apart."""
        self.values: dict[int, Values] = {}
        self.next_class = NEGATIVE + 1
        self._classes_by_name: dict[str, int] = {}
        self._counts: dict[int, int] = {}
        # Ids ascend, and are followed by spare room filled with _END. A removed id stays, as
        # ABSENT, until the arrays are next replaced.
        self._table = np.array([_END]), np.array([ABSENT])
        self._used = 0
        self._counting = threading.Lock()

    def __len__(self) -> int:
        with self._counting:
            return sum(self._counts.values())

    def classes(self, ids: np.ndarray) -> np.ndarray:
        """int64 classes in the shape of `ids`; ABSENT for an id that is not here."""
        known, classes = self._table
        rows = known.searchsorted(ids)
        return np.where(known[rows] == ids, classes[rows], ABSENT)

    def class_of(self, label: str) -> int | None:
        return self._classes_by_name.get(label)

    def commonest(self) -> int:
        """The label with most samples, or UNLABELLED."""
        with self._counting:
            labels = (c for c in self._counts if c > NEGATIVE)
            return max(labels, key=self._counts.__getitem__, default=UNLABELLED)

    def listing(self) -> tuple[np.ndarray, np.ndarray]:
        """All ids, ascending, and their classes."""
        ids, classes = self._table
        present = classes != ABSENT
        return ids[present], classes[present]

    def put(self, ids: np.ndarray, labels: Iterable[str | None], values: Iterable[Values]) -> None:
        """Add or replace samples. Their `ids` differ from each other."""
        for id, numbers in zip(ids.tolist(), values, strict=True):
            if numbers:
                self.values[id] = dict(numbers)
            else:
                self.values.pop(id, None)
        self._assign(ids, np.array([self._enrol(label) for label in labels], np.int64))

    def remove(self, ids: np.ndarray) -> None:
        ids = np.unique(ids[self.classes(ids) != ABSENT])
        self._assign(ids, np.full(len(ids), ABSENT))
        for id in ids.tolist():
            self.values.pop(id, None)

    def _enrol(self, label: str | None) -> int:
        if label is None:
            return UNLABELLED
        if label == UNKNOWN_LABEL:
            return NEGATIVE
        if label not in self._classes_by_name:
            self.names[self.next_class] = label
            self._classes_by_name[label] = self.next_class
            self.next_class += 1
        return self._classes_by_name[label]

    def _assign(self, ids: np.ndarray, classes: np.ndarray) -> None:
        before = self.classes(ids)
        known, table = self._table
        rows = known.searchsorted(ids)
        listed = known[rows] == ids
        table[rows[listed]] = classes[listed]
        if not listed.all():
            self._insert(ids[~listed], classes[~listed])
        self._count(classes, +1)
        self._count(before, -1)

    def _insert(self, ids: np.ndarray, classes: np.ndarray) -> None:
        order = ids.argsort()
        ids, classes = ids[order], classes[order]
        known, table = self._table
        end = self._used + len(ids)
        if end < len(known) and (not self._used or ids[0] > known[self._used - 1]):
            table[self._used : end] = classes
            known[self._used : end] = ids
            self._used = end
            return
        known, table = self.listing()
        rows = known.searchsorted(ids)
        self._used = len(known) + len(ids)
        room = (0, self._used // 4 + 64)
        self._table = (
            np.pad(np.insert(known, rows, ids), room, constant_values=_END),
            np.pad(np.insert(table, rows, classes), room, constant_values=ABSENT),
        )

    def _count(self, classes: np.ndarray, sign: int) -> None:
        distinct, counts = np.unique(classes[classes != ABSENT], return_counts=True)
        with self._counting:
            for code, count in zip(distinct.tolist(), counts.tolist(), strict=True):
                self._counts[code] = self._counts.get(code, 0) + sign * count
                if not self._counts[code]:
                    del self._counts[code]
                    if code > NEGATIVE:
                        del self._classes_by_name[self.names.pop(code)]

    def to_arrays(self) -> dict[str, np.ndarray]:
        ids, classes = self.listing()
        # One line at a time: a single call to json would hold up the other threads.
        lines = [json.dumps([self.next_class, list(self.names.items())])]
        lines += [json.dumps(item) for item in self.values.items()]
        text = np.frombuffer("\n".join(lines).encode(), np.uint8)
        return {"ids": ids, "classes": classes, "text": text}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Roster":
        roster = cls()
        lines: Sequence[bytes] = arrays["text"].tobytes().split(b"\n")
        roster.next_class, names = json.loads(lines[0])
        roster.names = dict(names)
        roster._classes_by_name = {name: code for code, name in names}
        roster.values = dict(json.loads(line) for line in lines[1:])
        roster._assign(arrays["ids"], arrays["classes"])
        return roster
