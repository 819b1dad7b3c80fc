"""The thread that does an index's lazy work, off the path of queries and writes."""

import ctypes
import errno
import logging
import threading
import time
from collections.abc import Callable

from foveal.collection.index import Index
from foveal_client.errors import DiskFull, FovealError, Timeout, Unavailable

QUIET_SECONDS = 1.0
"""How long after the last write the index counts as idle."""
REST_FACTOR = 10
"""Idle work rests this many times as long as it took, so a trickle cannot keep a core busy."""
CHECKPOINT_SECONDS = 600.0
"""A stream that never pauses is settled this often, which bounds the work after a crash."""
RETRY_SECONDS = 5.0
TICK_SECONDS = 30.0
"""How often an idle index is looked at, and samples that could not be read are tried again."""
MOST_OVERTAKEN = 3
"""Settling ends after this many steps during which more writes came, or it might never end."""

log = logging.getLogger(__name__)

# glibc keeps the hundreds of megabytes that a rebuild frees, unless asked. Only it has this call.
_trim_heap = getattr(ctypes.CDLL(None), "malloc_trim", lambda keep: 0)


class Upkeep:
    def __init__(
        self, index: Index, catch_up: Callable[[Index], None], settled: Callable[[Index], None]
    ) -> None:
        self.index = index
        self.failure: FovealError | None = None
        self._catch_up, self._settled = catch_up, settled
        self._changed = threading.Condition()
        self._stopping = False
        # Counts of writes: all so far, those settled, and those that `sync` awaits.
        self._writes, self._done, self._awaited = 1, 0, 0
        self._last_write = self._last_settled = self._rested = time.monotonic()
        index.backlog.wake = self.note_write
        self._thread = threading.Thread(target=self._run, name="upkeep", daemon=True)
        self._thread.start()

    def note_write(self) -> None:
        with self._changed:
            self._writes += 1
            self._last_write = time.monotonic()
            self._changed.notify_all()

    def settle(self, deadline: float) -> None:
        """Wait until nothing is behind, stale or unsaved, as of this call."""
        self.index.backlog.retry()
        with self._changed:
            self.failure = None
            self.note_write()
            self._awaited = target = self._writes
            if not self._changed.wait_for(
                lambda: self._done >= target or self.failure or self._stopping,
                deadline - time.monotonic(),
            ):
                behind = len(self.index.backlog)
                raise Timeout(f"the indexes are still being built, {behind:,} samples behind")
            if self._done < target:
                raise self.failure or Unavailable("the collection has been closed")
        if problem := self.index.backlog.problem:
            raise Unavailable(problem)

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        self.index.interrupt()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _run(self) -> None:
        while not self._stopping:
            try:
                self._step()
            except Exception as error:
                if not self._stopping:
                    self._fail(error)

    def _step(self) -> None:
        seen = self._writes
        if self.index.backlog.moving:
            self._catch_up(self.index)
            self.index.maintain(idle=False)
        elif self._until_settling() == 0:
            self._settle()
        elif not self.index.maintain(idle=False):
            self._sleep(seen)

    def _until_settling(self) -> float | None:
        if self._done == self._writes:
            return None
        if self._awaited > self._done:
            return 0
        quiet = min(self._last_write + QUIET_SECONDS, self._last_settled + CHECKPOINT_SECONDS)
        return max(0, max(quiet, self._rested) - time.monotonic())

    def _settle(self) -> None:
        start, target, overtaken = time.monotonic(), self._writes, 0
        while overtaken < MOST_OVERTAKEN and not self._stopping:
            before = self._writes
            if not self.index.maintain(idle=True):
                break
            overtaken += self._writes != before
        if self._stopping:
            return
        self.index.save()
        _trim_heap(0)
        if self.index.backlog.moving and not overtaken:  # damage has just come to light
            return
        self._settled(self.index)
        with self._changed:
            self._last_settled = now = time.monotonic()
            self._rested = now + min(REST_FACTOR * (now - start), CHECKPOINT_SECONDS)
            self._done, self.failure = target, None
            self._changed.notify_all()

    def _sleep(self, seen: int) -> None:
        stuck = bool(self.index.backlog.problem)
        with self._changed:
            pause = self._until_settling()
            if pause is None:
                self._last_settled = time.monotonic()
                pause = TICK_SECONDS
            if self._changed.wait_for(lambda: self._writes != seen or self._stopping, pause):
                # Waking for every write of a stream would fight queries for the interpreter.
                self._changed.wait_for(lambda: self._awaited > self._done or self._stopping, 0.02)
            elif stuck and self._done == self._writes:
                self.index.backlog.retry()
                self.note_write()

    def _fail(self, error: Exception) -> None:
        if isinstance(error, FovealError):
            failure = error
        elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            failure = DiskFull("the disk is full, so the indexes cannot be saved; free some space")
        else:
            failure = FovealError(f"background work failed: {error!r}")
        if str(failure) != str(self.failure):
            log.warning("%s", failure, exc_info=type(failure) is FovealError)
        with self._changed:
            self.failure = failure
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self.failure or self._stopping, RETRY_SECONDS)
