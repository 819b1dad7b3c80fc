"""A collection that mirrors a folder.

One thread runs in rounds: take hints from events, scan if it is time, hand settled files to the
workers, record what they have read, and advance whatever is waiting for those files.
"""

import logging
import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from foveal.cores import READERS
from foveal.ingest import stamps
from foveal.ingest.journal import Journal
from foveal.ingest.labels import Labeller
from foveal.ingest.ledger import Ledger, Mirrored
from foveal.ingest.losses import LossGuard
from foveal.ingest.reading import Reader
from foveal.ingest.survey import SHEET, Survey
from foveal.ingest.watching import Watcher
from foveal.ingest.workers import Workers
from foveal_client.errors import FovealError, Offline, Timeout, Unavailable

log = logging.getLogger(__name__)

TICK_SECONDS = 1.0
"""How often the root and the mounts are checked."""
RESCAN_SECONDS = 60.0
IDLE_SHARE = 0.004
"""Unless `rescan` is set, routine scans are spaced to take at most this much of a core."""
BUSY_SHARE = 0.2
"""The same for the scans that events call for."""
LOSS_QUIET_SECONDS = 0.5
LOSS_WAIT_SECONDS = 30.0
"""Losses are judged together, once none has come for a moment or the first is this old."""

Steps = Iterator[None]
"""A job that yields whenever it must wait for another round."""


class Mirror:
    def __init__(
        self,
        collection: Mirrored,
        root: Path,
        *,
        ignore: Sequence[str] = (),
        watch: bool = True,
        rescan: float | None = None,
        state: Path,
    ) -> None:
        """`state` is left out if it lies inside the folder. `rescan` is in seconds."""
        self._collection, self._watch, self._rescan = collection, watch, rescan
        self._wake = threading.Event()
        self._survey = Survey(root, ignore, state)
        self._watcher = Watcher(self._survey.root, self._survey.ignores, self._wake.set)
        self._labeller = Labeller(self._survey)
        self._journal = Journal(root.name)
        self._guard = LossGuard(self._survey.root, collection.catalogue)
        self._thread = threading.Thread(target=self._run, name="mirror", daemon=True)
        self._stopping = threading.Event()
        self._ledger: Ledger
        self._workers: Workers

        self._syncs: dict[Future[None], Steps] = {}
        self._removal: Steps | None = None
        self._judged_version = 0
        self._scan_wanted = True
        self._earliest_scan = self._routine_scan = 0.0
        self._footing: object = None
        self._next_tick = 0.0
        self._layout: object = None
        self._unfinished = 1

        self.offline: str | None = None
        """Why the folder, or a part of it, is offline."""
        self.problem: str | None = None
        """Why changes cannot be recorded at present, such as a full disk."""
        self.last_scan: float | None = None
        """When the last complete scan ended, in seconds since the epoch."""

    @property
    def pending(self) -> int:
        """About how many changes the collection has yet to follow."""
        return self._unfinished + self._watcher.backlog

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join(10)  # A dead network drive can hold it for ever.

    def sync(self, deadline: float, confirm_removals: bool = False) -> None:
        """Scan, and wait until everything found is learned, skipped or forgotten.

        `deadline` is on the monotonic clock. Raises Timeout, Offline or DiskFull.
        """
        done: Future[None] = Future()
        self._syncs[done] = self._sync_steps(confirm_removals)
        self._wake.set()
        try:
            if self._stopping.is_set():
                raise Unavailable("the folder is no longer being followed")
            done.result(min(deadline - time.monotonic(), threading.TIMEOUT_MAX))
        except TimeoutError:
            raise Timeout(
                f"the folder is not in sync yet: {self.pending:,} files are waiting or still "
                "changing. The work goes on; allow more time"
            ) from None
        finally:
            del self._syncs[done]

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._follow()
            except Exception as error:
                log.exception("following the folder failed; starting again")
                self._hold_up(FovealError(f"following the folder failed: {error!r}"), 10)
        self._watcher.stop()
        self._fail_syncs(Unavailable("the folder is no longer being followed"))

    def _follow(self) -> None:
        ledger = Ledger(self._collection, self._survey, self._labeller, self._journal)
        reader = Reader(self._survey.root, self._collection.prepare, ledger.has_lost)
        self._ledger, self._scan_wanted, self._judged_version = ledger, True, 0
        with ThreadPoolExecutor(READERS, "reader") as pool:
            self._workers = Workers(pool, reader, self._wake.set)
            while not self._stopping.is_set():
                self._wake.clear()
                try:
                    self._round()
                except FovealError as error:
                    self._hold_up(error, 1)
                else:
                    self.problem = None
                    self._wake.wait(self._time_to_next_round())
            pool.shutdown(cancel_futures=True)
        self._journal.summarise(len(ledger.arrivals), last=True)

    def _hold_up(self, error: FovealError, seconds: float) -> None:
        if self.problem != str(error):
            self.problem = str(error)
            log.warning("%s: %s", os.fsdecode(self._survey.root), error)
        self._removal = None
        self._fail_syncs(error)
        self._stopping.wait(seconds)

    def _fail_syncs(self, error: FovealError) -> None:
        for done in list(self._syncs):
            if not done.done():
                done.set_exception(error)

    def _round(self) -> None:
        ledger = self._ledger
        self._guard.count(ledger.image_count, ledger.missing)
        self._take_hints()
        if time.monotonic() >= self._next_scan():
            self._scan()
        ledger.follow_sheet(folder_is_whole=not (ledger.missing or self._guard.offline))

        self._workers.gather()
        self._workers.feed(ledger.take_settled)
        with self._workers.finished() as readings:
            ledger.record(readings)

        if self._removal is None and self._has_unjudged_losses():
            self._removal = self._removal_steps()
        if self._removal and _is_over(self._removal):
            self._removal = None
        self._publish()
        for done, steps in self._syncs.copy().items():
            if not done.done() and _is_over(steps):
                self._publish()
                if self.offline:
                    done.set_exception(Offline(self.offline))
                else:
                    done.set_result(None)

    def _take_hints(self) -> None:
        hints, scan_needed = self._watcher.take()
        self._unfinished += len(hints)
        for path, hint in hints.items():
            if path == SHEET:
                self._labeller.look()
            else:
                self._ledger.look(path, hint)
        if self._watch and time.monotonic() >= self._next_tick:
            self._next_tick = time.monotonic() + TICK_SECONDS
            scan_needed |= self._has_new_footing()
        self._scan_wanted |= scan_needed

    def _has_new_footing(self) -> bool:
        before, self._footing = self._footing, self._survey.footing()
        self._watcher.outdated |= self._footing != before
        return self._footing != before

    def _scan(self) -> None:
        began = time.thread_time()
        self._scan_wanted = False
        if self._watch:
            self._has_new_footing()
            self._watcher.renew()
        listing = self._survey.walk()
        self._labeller.look()
        self._ledger.compare(listing)
        if self._guard.scanned(listing, self._ledger.missing):
            self._judged_version = -1

        # A drive that has just been mounted, or a folder just made readable, is not yet watched.
        layout = listing.mounts, set(listing.unreadable)
        if self._layout not in (None, layout):
            self._watcher.outdated = self._scan_wanted = True
        self._layout = layout
        if not listing.unreadable:
            self.last_scan = time.time()

        cost, now = time.thread_time() - began, time.monotonic()
        self._earliest_scan = now + cost / BUSY_SHARE
        self._routine_scan = now + self._pause_after_scan(cost)

    def _pause_after_scan(self, cost: float) -> float:
        frugal = cost / IDLE_SHARE
        # Without events, scans are all that there is, so they are never stretched.
        pause = self._rescan or max(RESCAN_SECONDS, frugal if self._watcher.active else 0)
        return min(pause, max(TICK_SECONDS, frugal)) if self._guard.offline else pause

    def _next_scan(self) -> float:
        soonest = self._earliest_scan if self._scan_wanted else float("inf")
        return min(soonest, self._routine_scan)

    def _time_to_next_round(self) -> float:
        due = min(self._next_scan(), self._labeller.due)
        if self._workers.have_room:
            due = min(due, self._ledger.arrivals.next_due())
        is_waiting = self._removal or self._syncs or self._workers.busy
        return min(due - time.monotonic(), 0.05 if is_waiting else TICK_SECONDS)

    def _publish(self) -> None:
        ledger = self._ledger
        unjudged = len(ledger.missing) if self._has_unjudged_losses() else 0
        sheet = self._labeller.due < float("inf")
        self._unfinished = max(len(ledger.arrivals), unjudged) + sheet
        if self.offline != self._guard.offline:
            self.offline = self._guard.offline
            self._journal.connection(self.offline)
        if not (self._unfinished or self.offline):
            ledger.report_stray_rows()
        self._journal.summarise(self._unfinished)

    def _has_unjudged_losses(self) -> bool:
        ledger = self._ledger
        is_news = self._judged_version != ledger.missing_version
        return bool(ledger.arrivals.held or (ledger.missing and is_news))

    def _sync_steps(self, confirmed: bool) -> Steps:
        yield from self._scan_and_release()
        yield from self._until_read(list(self._ledger.arrivals))
        if self._ledger.missing:
            yield from self._judge_losses(confirmed)
            yield from self._until_read(list(self._ledger.arrivals))
        while self._labeller.due < float("inf"):
            yield

    def _until_read(self, paths: list[bytes]) -> Steps:
        for path in paths:
            while path in self._ledger.arrivals:
                yield

    def _removal_steps(self) -> Steps:
        give_up = time.monotonic() + LOSS_WAIT_SECONDS
        seen = None
        while seen != self._ledger.missing_version and time.monotonic() < give_up:
            seen = self._ledger.missing_version
            yield from self._pause()
        if self._has_unjudged_losses():
            yield from self._judge_losses(confirmed=False)

    def _pause(self) -> Steps:
        # Fixed now: other scans keep putting off the earliest next one.
        end = max(time.monotonic() + LOSS_QUIET_SECONDS, self._earliest_scan)
        while time.monotonic() < end:
            yield

    def _scan_and_release(self) -> Steps:
        """Let new files displace the images that two scans have not found under any name."""
        arrivals = self._ledger.arrivals
        seen_before = set(arrivals.held)
        self._scan()
        self._ledger.follow_renames()
        if any(arrivals.is_waiting(a) and a not in seen_before for a in arrivals.held):
            yield from self._pause()
            self._scan()
        arrivals.release()

    def _judge_losses(self, confirmed: bool) -> Steps:
        """Forget the missing files that a fresh scan does not find under any name."""
        ledger = self._ledger
        suspects = set(ledger.missing)
        yield from self._scan_and_release()
        ledger.follow_renames(expiring=suspects)
        sizes = {stamps.size(record.stamp) for record in ledger.missing.values()}
        for arrival in [a for a in ledger.arrivals.values() if stamps.size(a.stamp) in sizes]:
            while ledger.arrivals.is_waiting(arrival):
                yield
        ledger.follow_renames(expiring=suspects)
        ledger.forget(sorted(suspects & self._guard.deleted(ledger.missing, confirmed)))
        if suspects >= ledger.missing.keys():
            self._judged_version = ledger.missing_version
        self._labeller.look()


def _is_over(steps: Steps) -> bool:
    with suppress(StopIteration):
        next(steps)
        return False
    return True
