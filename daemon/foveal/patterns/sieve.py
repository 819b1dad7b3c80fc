"""The compiled search: ranks the jobs, seeds the limit, and passes each job through the stages."""

import numpy as np

from foveal.compiling import kernel
from foveal.patterns import stages
from foveal.patterns.exact import Doubles, consider, cutoff_of
from foveal.patterns.layout import ROWS, WINDOWS, Box, Desk, Plan, Record, Records
from foveal.patterns.pyramid import HEIGHT, ID, WIDTH, Integers
from foveal.patterns.simd import inline, int64
from foveal.patterns.stages import FIRST, RANKING, on_grid

NOWHERE = 2**31 - 1
_FFT_EFFORT, _FFT_OVERHEAD = 4.0, 100_000
"""Cycles a pixel, and for each call."""


@kernel(_nrt=False)
def list_jobs(
    table: Integers, height: int, width: int, stride: int, band_pixels: int, jobs: Records
) -> tuple[int, int, int, int]:
    """The images that can hold a window, the large ones in bands, as far as `jobs` has room.

    Returns the number of all, and the other fields of `Jobs`.
    """
    count = windows = most_places = most_pixels = 0
    for row in range(len(table)):
        bottom, pitch = table[row, HEIGHT] - height + 1, table[row, WIDTH]
        if bottom <= 0 or pitch < width:
            continue
        windows += ((bottom - 1) // stride + 1) * ((pitch - width) // stride + 1)
        top, band = 0, bottom
        if bottom * pitch > band_pixels:
            band = (max(band_pixels // pitch, 3 * height, stride) | 15) + 1
        most_places = max(most_places, min(band, bottom) * pitch)
        most_pixels = max(most_pixels, (min(band, bottom) + height) * pitch)
        while on_grid(top, stride) < bottom:
            if count < len(jobs):
                job = jobs[count]
                job.image, job.top, job.bottom = row, top, min(top + band, bottom)
                job.guess, job.y, job.x = np.inf, 0, 0
            top, count = top + band, count + 1
    return count, windows, most_places, most_pixels


@kernel(_nrt=False)
def rank(plan: Plan, table: Integers, jobs: Records, leaders: Doubles, desk: Desk) -> None:
    """Guesses each job's least error. It gives up on those that cannot join the best guesses."""
    last = _largest(leaders)
    for job in jobs:
        stages.apex(plan, table[job.image], job, int64(RANKING), leaders[last], desk)
        if job.guess < leaders[last]:
            leaders[last] = job.guess
            last = _largest(leaders)


@inline
def _largest(values: Doubles) -> int:
    largest = 0
    for at in range(len(values)):
        largest = at if values[at] > values[largest] else largest
    return largest


@kernel(_nrt=False)
def seed(plan: Plan, table: Integers, jobs: Records, found: Records, desk: Desk) -> None:
    """Puts a good window of each job in `found`."""
    for index, job in enumerate(jobs):
        _walk_downhill(plan, table[job.image], job, found[index], desk)


@kernel(_nrt=False)
def _walk_downhill(plan: Plan, image: Integers, job: Record, best: Record, desk: Desk) -> None:
    """From the job's guess, in ever shorter steps."""
    stride, right = plan.stride, image[WIDTH] - plan.width + 1
    best.distance, best.id = np.inf, image[ID]
    best.y, best.x = (
        max(job.y // stride * stride, on_grid(job.top, stride)),
        job.x // stride * stride,
    )
    consider(plan, image, best.y, best.x, best, desk)
    step = plan.stages[RANKING].block // 2
    while step >= stride:
        top, left, reach = best.y, best.x, step // stride * stride
        for y in range(top - reach, top + reach + 1, reach):
            for x in range(left - reach, left + reach + 1, reach):
                if job.top <= y < job.bottom and 0 <= x < right and (y != top or x != left):
                    consider(plan, image, y, x, best, desk)
        step //= 2


@kernel(_nrt=False)
def scan(
    plan: Plan,
    table: Integers,
    jobs: Records,
    limit: float,
    limit_id: int,
    effort: float,
    patience: float,
    found: Records,
    desk: Desk,
) -> tuple[int, int, Box]:
    """Puts in `found` the best window of each job, if it comes before (limit, limit_id).

    Stops when `found` is full but for its last place, `effort` is spent, or a job's next stage
    would cost more than `patience` times an FFT. Returns the jobs taken, the windows found, and the
    box of the last job's windows that are left to the FFT. Its best so far follows those found.
    """
    count = 0
    for index, job in enumerate(jobs):
        image, best = table[job.image], found[count]
        if limit == 0 and image[ID] > limit_id:
            continue
        best.distance, best.id = limit, image[ID]
        best.y = best.x = unset = NOWHERE if image[ID] <= limit_id else -1
        if not patience:
            right = image[WIDTH] - plan.width + 1
            return index + 1, count, (on_grid(job.top, plan.stride), job.bottom, 0, right)
        # An image's own best window may lie far within the limit, and then prunes far more.
        tried = limit == np.inf and _start_well(plan, image, job, best, found[-1], desk)
        while True:
            used, rest = _sift(plan, image, job, patience, best, desk)
            if not rest[1] or tried or not _start_well(plan, image, job, best, found[-1], desk):
                break
            tried = True
        if rest[1]:
            return index + 1, count, rest
        effort -= used
        count += best.y != unset and best.distance < np.inf
        if count == len(found) - 1 or effort <= 0:
            return index + 1, count, rest
    return len(jobs), count, (0, 0, 0, 0)


@kernel(_nrt=False)
def _start_well(
    plan: Plan, image: Integers, job: Record, best: Record, spare: Record, desk: Desk
) -> bool:
    """True if a quick look finds a better window than `best`."""
    if job.guess == np.inf:
        stages.apex(plan, image, job, int64(RANKING), np.inf, desk)
    _walk_downhill(plan, image, job, spare, desk)
    if spare.distance >= best.distance:
        return False
    best.distance, best.y, best.x = spare.distance, spare.y, spare.x
    return True


@inline
def _sift(
    plan: Plan, image: Integers, job: Record, patience: float, best: Record, desk: Desk
) -> tuple[float, Box]:
    """Improves `best`. Returns the effort, and the windows that are left."""
    cutoff = cutoff_of(plan, best.distance)
    count = stages.apex(plan, image, job, int64(FIRST), cutoff, desk)
    effort = (job.bottom - job.top) * image[WIDTH] * plan.stages[FIRST].effort
    for index in range(FIRST + 1, len(plan.stages)):
        if not count:
            break
        stage, side = plan.stages[index], plan.stages[index - 1].tile
        tiles, kept = desk.tiles[index & 1, :count], desk.tiles[~index & 1]
        needed = count * stage.effort
        if needed > patience * _FFT_OVERHEAD:
            top, bottom, left, right = box = _enclosing(plan, image, job, tiles, side)
            pixels = (bottom - top + 2 * plan.height) * (right - left + plan.width)
            if needed > patience * (_FFT_OVERHEAD + _FFT_EFFORT * pixels):
                return effort, box
        effort += needed
        if stage.kind == WINDOWS:
            _by_windows(plan, image, job, tiles, side, best, desk)
        elif stage.kind == ROWS:
            count = stages.by_rows(plan, image, job, index, cutoff, tiles, kept, desk)
        else:
            count = stages.by_phases(plan, image, job, index, cutoff, tiles, kept, desk)
    return effort, (0, 0, 0, 0)


@inline
def _by_windows(
    plan: Plan, image: Integers, job: Record, tiles: Records, side: int, best: Record, desk: Desk
) -> None:
    for tile in tiles:
        right = min(tile.x + side, image[WIDTH] - plan.width + 1)
        y = on_grid(tile.y, plan.stride)
        while y < min(tile.y + side, job.bottom):
            x = on_grid(tile.x, plan.stride)
            while x < right:
                consider(plan, image, y, x, best, desk)
                x += plan.stride
            y += plan.stride


@inline
def _enclosing(plan: Plan, image: Integers, job: Record, tiles: Records, side: int) -> Box:
    top, bottom, left, right = NOWHERE, 0, NOWHERE, 0
    for tile in tiles:
        top, bottom = min(top, tile.y), max(bottom, tile.y + side)
        left, right = min(left, tile.x), max(right, tile.x + side)
    bottom, right = min(bottom, job.bottom), min(right, image[WIDTH] - plan.width + 1)
    return on_grid(top, plan.stride), bottom, on_grid(left, plan.stride), right
