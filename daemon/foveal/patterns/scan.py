"""The search for one scale of the pattern, as tasks for threads."""

import math
import threading
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from foveal.patterns import sieve
from foveal.patterns.exact import Doubles
from foveal.patterns.exhaustive import Exhaustive, pixels_of
from foveal.patterns.layout import JOB, PHASE_LANES, TILE, WINDOW, WORK, Desk, Jobs, Record, Records
from foveal.patterns.plan import Pattern
from foveal.patterns.pyramid import ID, Integers
from foveal.patterns.query import Hit
from foveal.patterns.tally import Best, Cost

Task = Callable[[], "Task | None"]
"""Some milliseconds of work. It returns what is left to do of it, if anything."""

_BAND_PIXELS = 1 << 18
"""A larger image is searched in bands, so that threads share it and an FFT stays small."""
_TASK_EFFORT = 10_000_000
_PATIENCE = 1.0
"""Times an FFT's effort: what one stage may take before the FFT takes over."""
_HOPELESS = 48
"""After so many jobs in a row that went to the FFT, most go there at once."""
_SEEDS = 64
"""So many of the most promising jobs, and two for each hit wanted, set the first limit."""


class Scan:
    def __init__(self, pattern: Pattern, table: Integers, listed: Jobs, best: Best, wanted: int):
        self.pattern = pattern
        self._table, self._best, self._wanted = table, best, wanted
        self._jobs, self._windows, self._most_places, self._most_pixels = listed
        self._leading = self._jobs[:0]
        self._resisted = 0
        self._desks: dict[int, Desk] = {}

    @cached_property
    def _exhaustive(self) -> Exhaustive:
        return Exhaustive(self.pattern, self._most_pixels)

    def ranking(self, threads: int) -> list[Task]:
        """Guesses which jobs are the best."""
        leaders = np.full(min(_SEEDS + 2 * self._wanted, 1024), math.inf)

        def guess(jobs: Records) -> None:
            # Threads race on the leaders. That may spoil a guess, but never a result.
            sieve.rank(self.pattern.plan, self._table, jobs, leaders, self._desk())

        return [partial(guess, jobs) for jobs in self._shared_out(self._jobs, threads)]

    def seeding(self, threads: int) -> list[Task]:
        """Finds a good window in each of the best jobs, for a tight limit from the start."""
        guesses = self._jobs["guess"]
        guessed = np.flatnonzero(guesses < math.inf)
        chosen = guessed[np.argsort(guesses[guessed])[: _SEEDS + 2 * self._wanted]]
        others = np.delete(np.arange(len(guesses)), chosen)
        self._leading, self._jobs = self._jobs.take(chosen), self._jobs.take(others)

        def walk(jobs: Records) -> None:
            found = np.empty(len(jobs), WINDOW)
            sieve.seed(self.pattern.plan, self._table, jobs, found, self._desk())
            self._offer(self._hits(found))

        size = min(len(chosen) // threads, _TASK_EFFORT // self.pattern.pixels.size) + 1
        return [partial(walk, self._leading[at : at + size]) for at in range(0, len(chosen), size)]

    def searching(self, threads: int) -> list[Task]:
        """The leaders go first, and the rest in the order of memory, which reads faster."""
        parts = [self._leading[at : at + 16] for at in range(0, len(self._leading), 16)]
        return [partial(self._search, j) for j in parts + self._shared_out(self._jobs, threads)]

    def jobs_of(self, row: int) -> Records:
        plan = self.pattern.plan
        jobs = jobs_for(self._table[row : row + 1], plan.height, plan.width, plan.stride).jobs
        jobs["image"] = row
        return jobs

    def best_of(self, job: Records) -> Hit | None:
        """Of a list of one job, if it is within the limit."""
        return next(iter(self._sift(job)[1]), None)

    def every_window(self, job: Record) -> tuple[int, int, Doubles]:
        """The image's id, the y of the job's first windows, and their distances (rows, columns)."""
        plan, image = self.pattern.plan, self._table[job["image"]]
        top = int(job["top"] + -job["top"] % plan.stride)
        pixels = pixels_of(image)[top : job["bottom"] + plan.height - 1]
        return int(image[ID]), top, self._exhaustive.distances(pixels, self._desk())

    def hit(self, distance: float, image_id: int, y: int, x: int) -> Hit:
        plan = self.pattern.plan
        return Hit(image_id, x, y, plan.width, plan.height, self.pattern.scale, distance)

    def cost(self) -> Cost:
        plan = self.pattern.plan
        comparisons = min(self._windows * self.pattern.pixels.size, 2**63 // 64)
        cost = Cost(scan_windows=self._windows, scan_comparisons=comparisons)
        for desk in self._desks.values():
            for block, done in zip(plan.stages["block"].tolist(), desk.work.tolist(), strict=True):
                cost.count(block, *done)
        return cost

    def _shared_out(self, jobs: Records, threads: int) -> list[Records]:
        """In ever smaller parts, so that they are few and yet the threads end together."""
        parts, least = [], len(jobs) // (16 * threads)
        while len(jobs):
            size = min(max(len(jobs) // (2 * threads), least), 2**29 // self._most_places) + 1
            parts.append(jobs[:size])
            jobs = jobs[size:]
        return parts

    def _search(self, jobs: Records) -> Task | None:
        taken, hits = self._sift(jobs)
        self._offer(hits)
        return partial(self._search, jobs[taken:]) if taken < len(jobs) else None

    def _sift(self, jobs: Records) -> tuple[int, list[Hit]]:
        """Takes some of the first jobs. Returns how many, and their hits."""
        plan, desk = self.pattern.plan, self._desk()
        found = np.empty(min(self._wanted // 2 + 1, len(jobs)) + 1, WINDOW)
        limit, limit_id = self._best.limit
        # Where pruning keeps failing it is seldom tried, since it only adds to the FFT's time.
        resisted = self._resisted
        hopeful = resisted % min(resisted // 4 + 1, 16) == 0
        patience = _PATIENCE if hopeful else _PATIENCE / 8 if resisted < _HOPELESS else 0.0
        taken, count, rest = sieve.scan(
            plan, self._table, jobs, limit, limit_id, _TASK_EFFORT, patience, found, desk
        )
        failed = rest[1] and taken == 1
        self._resisted = resisted + 1 if failed else min(resisted, _HOPELESS) // 2
        if rest[1]:
            image = self._table[jobs[taken - 1]["image"]]
            self._exhaustive.improve(image, rest, found[count : count + 1], desk)
            count += 1
        return taken, self._hits(found[:count])

    def _hits(self, windows: Records) -> list[Hit]:
        hits = (self.hit(*window) for window in windows.tolist())
        return [hit for hit in hits if hit.distance < math.inf and 0 <= hit.y < sieve.NOWHERE]

    def _offer(self, hits: list[Hit]) -> None:
        if hits:
            self._best.offer((0, hit) for hit in hits)

    def _desk(self) -> Desk:
        thread = threading.get_ident()
        if thread not in self._desks:
            self._desks[thread] = Desk(
                np.empty((2, self._most_places + PHASE_LANES), TILE),
                np.empty(2 * PHASE_LANES),
                np.zeros(len(self.pattern.plan.stages), WORK),
            )
        return self._desks[thread]


def jobs_for(table: Integers, height: int, width: int, stride: int) -> Jobs:
    count = len(table)
    while True:
        jobs = np.empty(count, JOB)
        count, *sizes = sieve.list_jobs(table, height, width, stride, _BAND_PIXELS, jobs)
        if count <= len(jobs):
            return Jobs(jobs[:count], *sizes)
