"""What pattern search is measured against: OpenCV, and the MEM variant of HLSM."""

import os
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view

THREADS = len(os.sched_getaffinity(0))
_threads = ThreadPoolExecutor(THREADS)


def opencv(images, pattern, metric, k=10):
    """The best (image, x, y). Threads take an image each."""
    method = cv2.TM_SQDIFF if metric == "l2" else cv2.TM_CCOEFF_NORMED

    def best(number):
        least, most, at_least, at_most = cv2.minMaxLoc(
            cv2.matchTemplate(images[number], pattern, method)
        )
        return (least, number, *at_least) if metric == "l2" else (-most, number, *at_most)

    cv2.setNumThreads(1)
    height, width = pattern.shape
    fitting = [n for n, i in enumerate(images) if len(i) >= height and i.shape[1] >= width]
    return [found[1:] for found in sorted(_threads.map(best, fitting))[:k]]


def distance(image, pattern, x, y, metric):
    """In double precision, where OpenCV has single."""
    window = image[y : y + len(pattern), x : x + pattern.shape[1]].astype(float).ravel()
    if metric == "l2":
        return np.linalg.norm(window - pattern.ravel())
    return 1 - np.corrcoef(window, pattern.ravel())[0, 1] if np.ptp(window) else np.inf


def agreement(hits, images, pattern, metric, theirs):
    """The same, or better where OpenCV's rounding or a tie made it choose another window."""
    if [(hit.x, hit.y) for hit in hits] == [(x, y) for _, x, y in theirs]:
        outcome = "same"
    else:
        outcome = "better"
    rescored = sorted(distance(images[number], pattern, x, y, metric) for number, x, y in theirs)
    assert np.all([hit.distance for hit in hits] <= np.add(rescored, 1e-9)), "a hit was missed"
    return outcome


class Mem:
    """For windows of 64x64 at stride 16. Each one's 4x4 apex lies in memory, and is scanned.

    Survivors are compared at 8x8, 16x16 and then on the pixels. The paper reads those from disk;
    here they are in memory too.
    """

    def __init__(self, images):
        self._numbers = [n for n, image in enumerate(images) if min(image.shape) >= 64]
        images = [images[number] for number in self._numbers]
        self._widths = np.array([image.shape[1] for image in images])
        levels = [[_means(i, block) for i in images] for block in (8, 4)] + [images]
        self._levels = tuple(np.concatenate([i.ravel() for i in level]) for level in levels)
        self._starts = np.array([np.cumsum([0] + [i.size for i in level]) for level in levels])
        apexes = [sliding_window_view(_means(image, 16), (4, 4)) for image in images]
        self._apexes = np.concatenate([apex.reshape(-1, 16) for apex in apexes])
        self._firsts = np.cumsum([0] + [apex.size // 16 for apex in apexes])

    def distances(self, pattern, epsilon):
        """Of each image's best window, if it is within epsilon."""
        wanted = (_means(pattern, 16).ravel(), _means(pattern, 8), _means(pattern, 4), pattern)
        best = np.full(len(self._widths), np.inf)
        index = self._apexes, self._firsts, self._widths, self._levels, self._starts

        def scan(part):
            first, last = (len(best) * at // (4 * THREADS) for at in (part, part + 1))
            _scan(*index, wanted, round(epsilon**2), first, last, best)

        list(_threads.map(scan, range(4 * THREADS)))
        return np.sqrt(np.sort(best[best < np.inf]))


def _means(image, block):
    rows, columns = np.array(image.shape) // block
    whole = image[: rows * block, : columns * block].astype(np.float32)
    return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)


@njit(nogil=True, fastmath=True)
def _scan(apexes, firsts, widths, levels, starts, wanted, most, first, last, best):
    gate, top = most * 1.0001, wanted[0]
    for image in range(first, last):
        width = widths[image]
        mine = apexes[firsts[image] : firsts[image + 1]]
        for window in range(len(mine)):
            error = np.float32(0)
            for i in range(16):
                error += (mine[window, i] - top[i]) ** 2
            if error * 256 > gate:
                continue
            y, x = divmod(window, width // 16 - 3)
            if (
                _error(levels[0][starts[0, image] :], width // 8, 2 * y, 2 * x, wanted[1]) * 64
                > gate
            ):
                continue
            if (
                _error(levels[1][starts[1, image] :], width // 4, 4 * y, 4 * x, wanted[2]) * 16
                > gate
            ):
                continue
            exact = _error(levels[2][starts[2, image] :], width, 16 * y, 16 * x, wanted[3])
            if exact <= most:
                best[image] = min(best[image], exact)


@njit(nogil=True, fastmath=True)
def _error(level, width, top, left, wanted):
    total = 0.0
    for y in range(len(wanted)):
        row, target, part = level[(top + y) * width + left :], wanted[y], np.float32(0)
        for x in range(len(target)):
            part += (np.float32(row[x]) - np.float32(target[x])) ** 2
        total += part
    return total
