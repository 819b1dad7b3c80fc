"""Several hits in one image."""

import heapq
from collections.abc import Iterator, Sequence

import numpy as np

from foveal.patterns.exact import Doubles
from foveal.patterns.layout import Records
from foveal.patterns.query import Hit
from foveal.patterns.scan import Scan


def occurrences(scans: Sequence[Scan], row: int) -> Iterator[Hit | None]:
    """An image's best window, then the best that does not overlap it, and so on.

    Windows beyond the search's limit may be left out. None marks a place to pause.
    """
    bands: list[_Band] = []
    taken: list[Hit] = []
    for scan in scans:
        jobs = scan.jobs_of(row)
        for at in range(len(jobs)):
            bands.append(_Band(scan, jobs[at : at + 1], alone=len(jobs) == 1))
            yield None
    heap = [(band.best.rank(), index) for index, band in enumerate(bands) if band.best]
    heapq.heapify(heap)
    while heap:
        rank, index = heapq.heappop(heap)
        best = bands[index].avoiding(taken)
        if best:
            heapq.heappush(heap, (best.rank(), index))
        if best and best.rank() == rank:
            taken.append(best)
            yield best
        else:
            yield None


class _Band:
    """One job's windows. All their distances are only worked out once its best is of no use."""

    def __init__(self, scan: Scan, job: Records, alone: bool) -> None:
        self._scan, self._job = scan, job
        self._distances: Doubles | None = None
        self._avoided = 0
        self.best = self._avoid([]) if alone else scan.best_of(job)

    def avoiding(self, taken: Sequence[Hit]) -> Hit | None:
        if self.best and any(_overlap(self.best, hit) for hit in taken[self._avoided :]):
            self.best = self._avoid(taken)
        return self.best

    def _avoid(self, taken: Sequence[Hit]) -> Hit | None:
        plan = self._scan.pattern.plan
        if self._distances is None:
            self._id, self._top, self._distances = self._scan.every_window(self._job[0])
            self._minima = self._distances.min(axis=1)
        distances = self._distances
        for hit in taken[self._avoided :]:
            rows = _overlapping(hit.y - self._top, hit.height, plan.height, plan.stride)
            distances[rows, _overlapping(hit.x, hit.width, plan.width, plan.stride)] = np.inf
            self._minima[rows] = distances[rows].min(axis=1)
        self._avoided = len(taken)
        row = int(self._minima.argmin())
        y, x = self._top + row * plan.stride, int(distances[row].argmin()) * plan.stride
        distance = float(self._minima[row])
        return self._scan.hit(distance, self._id, y, x) if distance < np.inf else None


def _overlap(a: Hit, b: Hit) -> bool:
    return -a.width < a.x - b.x < b.width and -a.height < a.y - b.y < b.height


def _overlapping(start: int, length: int, window: int, stride: int) -> slice:
    """Along one axis, the grid positions whose window meets range(start, start + length)."""
    first, last = (start - window) // stride + 1, (start + length - 1) // stride
    return slice(max(first, 0), max(last + 1, 0))
