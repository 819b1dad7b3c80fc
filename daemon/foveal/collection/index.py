"""What the indexes of a collection have in common: they follow the catalogue, and may lag."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import islice

import numpy as np

from foveal.collection.originals import Original
from foveal_client.errors import Unavailable


class Backlog:
    """The samples that an index has yet to take in."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._waiting: dict[int, None] = {}
        self._stuck: dict[int, str] = {}
        self._changed = threading.Condition()
        self.wake: Callable[[], None] = lambda: None
        """Tells whoever works off the backlog that it has grown."""

    def __len__(self) -> int:
        return len(self._waiting) + len(self._stuck)

    def __contains__(self, id: int) -> bool:
        return id in self._waiting

    @property
    def moving(self) -> bool:
        return bool(self._waiting)

    @property
    def problem(self) -> str | None:
        with self._changed:
            return next(iter(self._stuck.values()), None)

    def add(self, ids: Iterable[int]) -> None:
        with self._changed:
            self._waiting.update(dict.fromkeys(ids))
        if self._waiting:
            self.wake()

    def next(self, most: int) -> list[int]:
        with self._changed:
            return list(islice(reversed(self._waiting), most))

    def done(self, ids: Iterable[int]) -> None:
        with self._changed:
            for id in ids:
                self._waiting.pop(id, None)
                self._stuck.pop(id, None)
            if not self._waiting:
                self._waiting = {}  # a dict never shrinks
            self._changed.notify_all()

    def set_aside(self, id: int, reason: str) -> None:
        """Leave a sample that cannot be taken in now until `retry`."""
        with self._changed:
            if id in self._waiting:
                self._stuck[id] = reason
                del self._waiting[id]
                self._changed.notify_all()

    def retry(self) -> None:
        with self._changed:
            self._waiting.update(dict.fromkeys(self._stuck))
            self._stuck = {}

    def wait(self, deadline: float, *, for_stuck: bool) -> None:
        def ready() -> bool:
            return not (len(self) if for_stuck else self._waiting)

        with self._changed:
            if not self._changed.wait_for(ready, deadline - time.monotonic()):
                raise Unavailable(
                    f"{self._name} is catching up, with {len(self):,} samples to go; "
                    + (self.problem or "try again, or wait with `sync`")
                )


class Index(ABC):
    """Derived data. `add`, `revise` and `remove` are called under the collection's write lock."""

    backlog: Backlog

    @abstractmethod
    def derive(self, original: Original, depth: int) -> np.ndarray:
        """What the index needs of a sample. This is the slow part, and takes no lock."""

    def recall(self, ids: Sequence[int]) -> dict[int, np.ndarray]:
        """What was derived earlier and is still at hand."""
        return {}

    @abstractmethod
    def add(self, derived: Mapping[int, np.ndarray], recalled: Collection[int] = ()) -> None: ...

    @abstractmethod
    def revise(self, ids: Sequence[int]) -> None:
        """Follow a change of label or values."""

    @abstractmethod
    def remove(self, ids: Sequence[int]) -> None: ...

    @abstractmethod
    def maintain(self, idle: bool) -> bool:
        """Do a step of lazy work; False if none was due. More is due when idle."""

    @abstractmethod
    def save(self) -> None:
        """Bring the disk up to date, leaving no trace of removed samples."""

    def interrupt(self) -> None:  # noqa: B027
        """Cut a long step of lazy work short, before closing."""

    @abstractmethod
    def close(self) -> None: ...

    def reconcile(self, have: np.ndarray, wanted: np.ndarray, outdated: np.ndarray) -> None:
        """Start from the samples that were saved, given those that the catalogue has now."""
        good = np.isin(have, wanted) & ~np.isin(have, outdated)
        if not good.all():
            self.remove(have[~good].tolist())
        self.backlog.add(wanted[~np.isin(wanted, have[good])][::-1].tolist())
