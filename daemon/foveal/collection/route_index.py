"""What is derived from one route's frames, on a thread that runs while there is work."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foveal.navigation import Route, View, warm_up
from foveal.store import snapshot
from foveal.store.routes import RouteRecord, RouteTables
from foveal_client.errors import BadImage, BadStore, FovealError, NotFound, Unavailable

LEAST_UNSAVED, UNSAVED_SHARE = 32, 0.125
"""Views are saved whenever they have grown by this much, which keeps the writing linear."""

log = logging.getLogger(__name__)


class Followable(NamedTuple):
    id: int
    route: Route
    values: list[dict[str, float]]


class RouteIndex:
    def __init__(
        self,
        record: RouteRecord,
        file: Path,
        tables: RouteTables,
        view_of: Callable[[int, int], View],
    ) -> None:
        """`view_of` takes a route's id and a frame's position."""
        self.record = record
        self.used = time.monotonic()
        self._file, self._tables, self._view_of = file, tables, view_of
        self._views: list[View | None] | None = None
        self._saved = 0
        self._built: Followable | None = None
        self._wanted = 0
        """How many frames followers are waiting for."""
        self._closed = False
        self._failure: FovealError | None = None
        self._worker: threading.Thread | None = None
        self._changed = threading.Condition()

    @property
    def is_current(self) -> bool:
        return self._built is not None and self._followable_length == self.record.length

    @property
    def _followable_length(self) -> int:
        return len(self._built.values) if self._built else 0

    def grown(self, record: RouteRecord) -> None:
        """Derive the new frames' views now, so that a follower need not wait for them."""
        with self._changed:
            self.record = record
            self._start()

    def followable(self, deadline: float, *, exactly: bool) -> Followable:
        """The route with all its frames. Unless `exactly`, an earlier state serves in a hurry."""
        with self._changed:
            length = self.record.length

            def done() -> bool:
                return bool(self._followable_length >= length or self._closed or self._failure)

            if not self.is_current:
                self._wanted, self._failure = length, None
                self._start()
                share = 0.9 if exactly or self._built is None else 0.25
                finished = self._changed.wait_for(done, share * (deadline - time.monotonic()))
                if self._closed:
                    raise NotFound(f"the route {self.record.name!r} has just been removed")
                if self._built is None or (exactly and (self._failure or not finished)):
                    raise self._failure or Unavailable(
                        f"the route {self.record.name!r} is being prepared, with "
                        f"{len(self._views or ()):,} of {length:,} frames done; try again"
                    )
            assert self._built
            return self._built

    def close(self, *, keep: bool) -> None:
        """Stop, and either save the views or leave no trace of them."""
        with self._changed:
            self._closed, worker = True, self._worker
            self._changed.notify_all()
        if worker:
            worker.join()
        if keep:
            self._save()
        else:
            self._file.unlink(missing_ok=True)

    def _start(self) -> None:
        if not (self._worker or self._closed):
            self._worker = threading.Thread(target=self._work, name="route", daemon=True)
            self._worker.start()

    def _work(self) -> None:
        try:
            while self._step():
                pass
        except Exception as error:
            failure = error if isinstance(error, FovealError) else FovealError(repr(error))
            log.warning("a route was not prepared: %s", failure, exc_info=failure is not error)
            with self._changed:
                self._worker, self._failure = None, failure
                self._changed.notify_all()

    def _step(self) -> bool:
        if self._views is None:
            self._views = self._load()
        length = self.record.length
        while len(self._views) < length and not self._closed:
            self._views.append(self._derive(len(self._views)))
            if len(self._views) >= LEAST_UNSAVED + (1 + UNSAVED_SHARE) * self._saved:
                self._save()
        if self._followable_length < self._wanted and not self._closed:
            self._build(self._views)
        with self._changed:
            behind = length < self.record.length or self._followable_length < self._wanted
            self._changed.notify_all()
            if self._closed or not behind:
                self._worker = None
            return self._worker is not None

    def _derive(self, position: int) -> View | None:
        try:
            return self._view_of(self.record.id, position)
        except (BadStore, BadImage) as error:  # a route can be followed across a gap
            log.warning("the route %r has a gap: %s", self.record.name, error)
            return None

    def _build(self, views: list[View | None]) -> None:
        values = self._built.values.copy() if self._built else []
        frames = self._tables.frames(self.record.id, len(values), len(views) - len(values))
        values += [frame.values for frame in frames]
        if not any(views):
            raise BadStore(f"every frame of the route {self.record.name!r} is damaged")
        warm_up()
        stacked = _stack(views)
        route = Route(stacked.get("look"), stacked.get("vector"))
        self._built = Followable(self.record.id, route, values)

    def _load(self) -> list[View | None]:
        arrays = snapshot.load(self._file) or {}
        self._saved = max(map(len, arrays.values()), default=0)
        parts = [arrays.get(name, [None] * self._saved) for name in View._fields]
        return list(map(View, *parts))

    def _save(self) -> None:
        if self._views and len(self._views) > self._saved and any(self._views):
            self._saved = len(self._views)
            with suppress(OSError):  # a full disk only slows the next start
                snapshot.save(self._file, _stack(self._views))


def _stack(views: list[View | None]) -> dict[str, np.ndarray]:
    """An array (n, d) for each part that the views have. A gap is a row of zeros."""
    model = next(filter(None, views))
    blank = View(*(None if part is None else np.zeros_like(part) for part in model))
    columns = zip(*(view or blank for view in views), strict=True)
    return {
        name: np.array(column)
        for name, column in zip(View._fields, columns, strict=True)
        if column[0] is not None
    }
