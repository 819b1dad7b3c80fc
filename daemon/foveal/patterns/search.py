"""One search: deals the images out to threads, which share the limit that their hits set."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from itertools import islice, takewhile

import numpy as np
from numpy.typing import NDArray

from foveal.patterns import kernels
from foveal.patterns.exhaustive import Exhaustive, occurrences, pixels_of
from foveal.patterns.kernels import Records
from foveal.patterns.plan import Pattern
from foveal.patterns.pyramid import HEIGHT, ID, WIDTH, Images, Integers
from foveal.patterns.query import Hit, Query
from foveal.patterns.tally import Best, Cost

Task = Callable[[], "Task | None"]
"""Some milliseconds of work. It returns what is left to do of it, if anything."""

_BAND_PIXELS = 1 << 19
"""A larger image is searched in bands, so that threads share it and an FFT stays small."""
_TASK_EFFORT = 10_000_000
_PATIENCE = 6.0
"""The effort a pixel that an image may take before the FFT takes over: about half the FFT's."""

_helpers = ThreadPoolExecutor(256, "foveal-find")


class Search:
    """It can be paused, and `best` tightened from outside: that is how machines share a search."""

    def __init__(self, query: Query, images: Images, threads: int = 1) -> None:
        self.best = Best(query)
        self._query, self._images, self._threads = query, images, threads
        self._scans: list[_Scan] = []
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
            jobs = _jobs(table, *shape, stride)
            if not len(jobs):
                continue
            pixels = query.resized(shape)
            if not (correlate and np.ptp(pixels) == 0):
                weight = query.pattern.size / pixels.size
                pattern = Pattern(pixels, scale, weight, correlate, stride)
                self._scans.append(_Scan(pattern, table, jobs, self.best, query.wanted))
                yield []
        if query.k is not None and stride < 8:
            yield [task for scan in self._scans for task in scan.ranking(self._threads)]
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
                (scan.pattern, scan.every_window(image, 0, int(image[HEIGHT])))
                for scan in self._scans
                if (scan.pattern.pixels.shape <= image[[HEIGHT, WIDTH]]).all()
            ]
            hits = takewhile(wanted, occurrences(first.id, maps, int(self._query.stride)))
            most = min(self._query.per_image, self._query.wanted)
            self.best.offer(list(enumerate(islice(hits, most))))


class _Scan:
    """The search for one scale of the pattern."""

    def __init__(
        self, pattern: Pattern, table: Integers, jobs: Records, best: Best, wanted: int
    ) -> None:
        self.pattern = pattern
        self._table, self._jobs, self._best, self._wanted = table, jobs, best, wanted
        self._exhaustive = Exhaustive(pattern)
        self._guesses: NDArray[np.float64] | None = None
        self._patience = _PATIENCE
        self._widths = table[jobs["image"], WIDTH]
        self._desks: dict[int, _Desk] = {}

    def ranking(self, threads: int) -> list[Task]:
        guesses = self._guesses = np.empty(len(self._jobs))

        def guess(part: slice) -> None:
            desk = self._desk()
            kernels.rank(
                self.pattern.plan, self._table, self._jobs[part], guesses[part], *desk.arrays
            )

        size = min(len(guesses) // (2 * threads) + 1, 2048)
        return [partial(guess, slice(at, at + size)) for at in range(0, len(guesses), size)]

    def searching(self, threads: int) -> list[Task]:
        jobs = self._jobs
        if self._guesses is not None:
            # The most promising go first, to tighten the limit early. The rest stay in the order
            # of memory, which reads faster.
            order = np.argsort(self._guesses)
            order[len(order) // 16 + self._wanted :].sort()
            jobs = jobs[order]
        tasks: list[Task] = []
        start, largest = 0, len(jobs) // (4 * threads) + 1
        while start < len(jobs):
            size = min(start + 8 if self._guesses is not None else largest, largest)
            tasks.append(partial(self._search, jobs[start : start + size]))
            start += size
        return tasks

    def _search(self, jobs: Records) -> Task | None:
        found = np.empty(min(self._wanted // 2 + 1, len(jobs)), kernels.WINDOW)
        taken, count, given_up, _ = kernels.scan(
            *(self.pattern.plan, self._table, jobs, *self._best.limit),
            *(_TASK_EFFORT, self._patience, found, *self._desk().arrays),
        )
        self._offer(found[:count].tolist())
        # Where pruning keeps failing, trying it only adds to the FFT's time.
        change = 2.0 ** min(taken - 2 * given_up, 8)
        self._patience = min(max(self._patience * change, _PATIENCE / 16), _PATIENCE)
        if given_up:
            self._search_exhaustively(*jobs[taken - 1].tolist())
        return partial(self._search, jobs[taken:]) if taken < len(jobs) else None

    def _search_exhaustively(self, row: int, top: int, bottom: int) -> None:
        image, plan = self._table[row], self.pattern.plan
        top += -top % plan.stride
        distances = self.every_window(image, top, bottom + plan.height - 1)
        y = int(distances.min(axis=1).argmin())
        x = int(distances[y].argmin())
        if distances[y, x] < math.inf:
            window = float(distances[y, x]), int(image[ID]), top + y * plan.stride, x * plan.stride
            self._offer([window])

    def every_window(self, image: Integers, top: int, bottom: int) -> NDArray[np.float64]:
        """The distances within some rows of an image's pixels."""
        pixels = pixels_of(image)[top:bottom]
        distances = self._exhaustive.distances(pixels)
        done = self._desk().work[-1]
        done["windows"] += distances.size
        done["comparisons"] += pixels.size * pixels.size.bit_length()
        return distances

    def _offer(self, windows: list[tuple[float, int, int, int]]) -> None:
        if windows:
            plan, scale = self.pattern.plan, self.pattern.scale
            self._best.offer(
                (0, Hit(image_id, x, y, plan.width, plan.height, scale, distance))
                for distance, image_id, y, x in windows
            )

    def _desk(self) -> "_Desk":
        thread = threading.get_ident()
        if thread not in self._desks:
            self._desks[thread] = _Desk(self.pattern, self._jobs, self._widths)
        return self._desks[thread]

    def cost(self) -> Cost:
        plan, jobs = self.pattern.plan, self._jobs
        rows = (jobs["bottom"] - 1) // plan.stride - (jobs["top"] - 1) // plan.stride
        windows = int(rows @ ((self._widths - plan.width) // plan.stride + 1))
        comparisons = min(windows * self.pattern.pixels.size, 2**63 // 64)
        cost = Cost(scan_windows=windows, scan_comparisons=comparisons)
        for desk in self._desks.values():
            for block, done in zip(plan.stages["block"].tolist(), desk.work.tolist(), strict=True):
                cost.count(block, *done)
        return cost


class _Desk:
    """One thread's working memory."""

    def __init__(self, pattern: Pattern, jobs: Records, widths: Integers) -> None:
        stages = pattern.plan.stages
        bits = stages["block_bits"][kernels.APEX]
        tiles = ((jobs["bottom"] - jobs["top"] >> bits) + 1) * ((widths >> bits) + 1)
        # Beyond the apex's tiles, each stage leaves at most 16 x 16 siblings on the stack.
        stack = np.empty(tiles.max() + 256 * len(stages), kernels.TILE)
        self.work = np.zeros(len(stages), kernels.WORK)
        self.arrays = stack, np.zeros((6, (widths.max() >> bits) + 32)), self.work


def _jobs(table: Integers, height: int, width: int, stride: int) -> Records:
    """The images that can hold a window, the large ones in bands."""
    images = np.flatnonzero((table[:, HEIGHT] >= height) & (table[:, WIDTH] >= width))
    bottoms = table[images, HEIGHT] - height + 1
    bands = (np.maximum(_BAND_PIXELS // table[images, WIDTH], max(3 * height, stride)) | 15) + 1
    counts = (bottoms - 1) // bands + 1
    jobs = np.empty(counts.sum(), kernels.JOB)
    which = np.repeat(np.arange(len(images)), counts)
    jobs["image"] = images[which]
    jobs["top"] = (np.arange(len(jobs)) - (counts.cumsum() - counts)[which]) * bands[which]
    jobs["bottom"] = np.minimum(jobs["top"] + bands[which], bottoms[which])
    return jobs[jobs["top"] + -jobs["top"] % stride < jobs["bottom"]] if stride > 1 else jobs


def _interleaved(lists: list[list[Task]]) -> list[Task]:
    longest = max(map(len, lists), default=0)
    return [tasks[at] for at in range(longest) for tasks in lists if at < len(tasks)]
