"""One search: deals the images out to threads, which share the limit that their hits set."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain

import numpy as np

from foveal.patterns.occurrences import occurrences
from foveal.patterns.plan import Pattern
from foveal.patterns.pyramid import ID, Images
from foveal.patterns.query import Hit, Query
from foveal.patterns.scan import Scan, Task, jobs_for
from foveal.patterns.tally import Best, Cost


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since its threads do not survive a fork."""
    return ThreadPoolExecutor(256, "foveal-find")


class Search:
    """It can be paused, and `best` tightened from outside: that is how machines share a search."""

    def __init__(self, query: Query, images: Images, threads: int = 1) -> None:
        self.best = Best(query)
        self._query, self._images, self._threads = query, images, threads
        self.seeded = False
        """Whether the quick first hits are in, which is the best moment to share the limit."""
        self._scans: list[Scan] = []
        self._rounds = self._plan_rounds()
        self._tasks: deque[Task] = deque()

    def advance(self, pause: Callable[[], bool]) -> bool:
        """Works until it has finished (True), or until `pause` says so between two tasks."""
        while True:
            if not self._tasks:
                tasks = next(self._rounds, None)
                if tasks is None:
                    return True
                self._tasks.extend(tasks)
            elif pause():
                return False
            others = min(self._threads, len(self._tasks)) - 1
            helpers = [_helpers(os.getpid()).submit(self._work, pause) for _ in range(others)]
            try:
                self._work(pause)
            finally:
                failures = [helper.exception() for helper in helpers]  # waits for each
            for failure in filter(None, failures):
                raise failure

    def close(self) -> None:
        """Lets go of an unfinished search's images now, and not at some later collection."""
        self._rounds.close()
        self._tasks.clear()

    def cost(self) -> Cost:
        return sum((scan.cost() for scan in self._scans), Cost())

    def _work(self, pause: Callable[[], bool]) -> None:
        while not pause():
            try:
                task = self._tasks.popleft()
            except IndexError:
                return
            if rest := task():
                self._tasks.appendleft(rest)

    def _plan_rounds(self) -> Generator[list[Task], None, None]:
        """The tasks of a round may run together. A round begins when the last has ended."""
        query, table = self._query, self._images.table
        correlate, stride = query.metric == "correlation", int(query.stride)
        for shape, scale in query.shapes().items():
            jobs = jobs_for(table, *shape, stride)
            if not jobs.windows:
                continue
            pixels = query.resized(shape)
            if not (correlate and np.ptp(pixels) == 0):
                weight = query.pattern.size / pixels.size
                pattern = Pattern(pixels, scale, weight, correlate, stride)
                self._scans.append(Scan(pattern, table, jobs, self.best, query.wanted))
                yield []
        if query.k is not None and stride < 8:
            yield [task for scan in self._scans for task in scan.ranking(self._threads)]
            yield [task for scan in self._scans for task in scan.seeding(self._threads)]
            self.seeded = True
        yield _interleaved([scan.searching(self._threads) for scan in self._scans])
        if query.per_image > 1:
            # The best hits all lie in the images whose own best hits are the best.
            firsts = [hit for _, hit in self.best.placed()]
            rows = np.flatnonzero(np.isin(table[:, ID], [hit.id for hit in firsts]))
            row_of = dict(zip(table[rows, ID].tolist(), rows.tolist(), strict=True))
            yield [_in_steps(self._find_further(hit, row_of[hit.id])) for hit in firsts]

    def _find_further(self, last: Hit, row: int) -> Iterator[bool]:
        place, most = 0, min(self._query.per_image, self._query.wanted)
        for hit in chain([None], occurrences(self._scans, row)):
            if hit:
                self.best.offer([(place, hit)])
                last, place = hit, place + 1
            if place == most or (last.distance, last.id) > self.best.limit:
                return
            yield True


def _in_steps(steps: Iterator[bool]) -> Task:
    return lambda: _in_steps(steps) if next(steps, False) else None


def _interleaved(lists: list[list[Task]]) -> list[Task]:
    longest = max(map(len, lists), default=0)
    return [tasks[at] for at in range(longest) for tasks in lists if at < len(tasks)]
