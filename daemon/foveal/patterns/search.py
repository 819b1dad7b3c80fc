"""One search: deals the images out to threads, which share the limit that their hits set."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from itertools import islice, takewhile

import numpy as np

from foveal.patterns.occurrences import occurrences
from foveal.patterns.plan import Pattern
from foveal.patterns.pyramid import HEIGHT, ID, WIDTH, Images
from foveal.patterns.query import Hit, Query
from foveal.patterns.scan import Scan, Task, jobs_for
from foveal.patterns.tally import Best, Cost

_helpers = ThreadPoolExecutor(256, "foveal-find")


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
            helpers = [_helpers.submit(self._work, pause) for _ in range(others)]
            try:
                self._work(pause)
            finally:
                wait(helpers)
            for helper in helpers:
                helper.result()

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

    def _plan_rounds(self) -> Iterator[list[Task]]:
        """The tasks of a round may run together. A round begins when the last has ended."""
        query, table = self._query, self._images.table
        correlate, stride = query.metric == "correlation", int(query.stride)
        for shape, scale in query.shapes().items():
            jobs = jobs_for(table, *shape, stride)
            if not len(jobs):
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
            yield [partial(self._find_further, hit) for _, hit in self.best.placed()]

    def _find_further(self, first: Hit) -> None:
        def wanted(hit: Hit) -> bool:
            return (hit.distance, hit.id) <= self.best.limit

        if wanted(first):
            table = self._images.table
            image = table[np.argmax(table[:, ID] == first.id)]
            maps = [
                (scan.pattern, scan.every_window(image))
                for scan in self._scans
                if (scan.pattern.pixels.shape <= image[[HEIGHT, WIDTH]]).all()
            ]
            hits = takewhile(wanted, occurrences(first.id, maps, int(self._query.stride)))
            most = min(self._query.per_image, self._query.wanted)
            self.best.offer(list(enumerate(islice(hits, most))))


def _interleaved(lists: list[list[Task]]) -> list[Task]:
    longest = max(map(len, lists), default=0)
    return [tasks[at] for at in range(longest) for tasks in lists if at < len(tasks)]
