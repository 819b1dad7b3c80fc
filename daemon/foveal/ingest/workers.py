"""Keeps the reading threads fed, and gathers their results into transactions worth making."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager

from foveal import images
from foveal.cores import READERS
from foveal.ingest.arrivals import Arrival
from foveal.ingest.reading import Reader, Reading

TASK_FILES = 32
TASK_BYTES = 1 << 20
GATHER_SECONDS = 0.2
GATHER_PIXELS = 50_000_000


class Workers:
    def __init__(self, pool: Executor, reader: Reader, wake: Callable[[], None]) -> None:
        self._pool, self._reader, self._wake = pool, reader, wake
        self._tasks: list[Future[list[Reading]]] = []
        self._gathered: list[Reading] = []
        self._record_by = 0.0
        self._refused = self._keeps_buffers = False

    @property
    def busy(self) -> bool:
        return bool(self._tasks or self._gathered)

    @property
    def have_room(self) -> bool:
        # While results cannot be recorded, as on a full disk, reading more would only fill memory.
        return len(self._tasks) < 3 * READERS and not self._refused

    def feed(self, take: Callable[[int, int], list[Arrival]]) -> None:
        """Start tasks, each on the arrivals that `take(most files, most bytes)` gives."""
        while self.have_room and (arrivals := take(TASK_FILES, TASK_BYTES)):
            self._tasks.append(self._pool.submit(self._reader.read_all, arrivals))
            self._tasks[-1].add_done_callback(lambda _: self._wake())
        if self._keeps_buffers != bool(self._tasks):
            self._keeps_buffers = bool(self._tasks)
            images.keep_buffers(READERS if self._tasks else 0)

    @contextmanager
    def finished(self) -> Iterator[list[Reading]]:
        """The readings that are due to be recorded. They come again if that raises."""
        if self._is_due():
            self._refused = True
            yield self._gathered
            self._gathered, self._refused = [], False
            self._wake()
        else:
            yield []

    def gather(self) -> None:
        # In order, so that a folder gives the same ids however the threads are scheduled.
        while self._tasks and self._tasks[0].done():
            if not self._gathered:
                self._record_by = time.monotonic() + GATHER_SECONDS
            self._gathered += self._tasks.pop(0).result()

    def _is_due(self) -> bool:
        return bool(self._gathered) and (
            self._refused
            or not self._tasks
            or time.monotonic() >= self._record_by
            or sum(reading.pixels for reading in self._gathered) >= GATHER_PIXELS
        )
