"""The compiled search: branch and bound over the tiles of one image after another.

Bounds and cutoffs are squared errors, in grey levels. For L2 that is the sum of squared
differences. For correlation it is what remains of the pattern's energy once the window's brightness
and contrast have been fitted to it: `energy * (1 - r**2)`, or all of it where r < 0.

These functions share a file because numba's cache does not notice a change to a callee in another.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foveal.patterns import simd
from foveal.patterns.plan import Plan
from foveal.patterns.pyramid import CELL_BYTES, HEIGHT, ID, PIXELS, UNIT, WIDTH, Integers, Pixels

Records = NDArray[np.void]
Record = np.void

JOB = np.dtype([("image", "i8"), ("top", "i8"), ("bottom", "i8")])
"""The windows of one row of the table whose y is in range(top, bottom). 16 divides `top`."""
TILE = np.dtype([("bound", "f8"), ("y", "i4"), ("x", "i4"), ("stage", "i8")])
WINDOW = np.dtype([("distance", "f8"), ("id", "i8"), ("y", "i8"), ("x", "i8")])
WORK = np.dtype([("windows", "i8"), ("comparisons", "i8")])

RANKING, APEX = 0, 1
VECTOR_BYTES = 32
TILE_EFFORT = 16
"""Effort is counted in vectors compared, about half a nanosecond each. This is a tile's overhead."""
_NOWHERE = 2**31 - 1
_MASKS = np.repeat(np.array([255, 0], np.uint8), VECTOR_BYTES)

# Without numba's reference counts, handing an array to a function costs nothing.
kernel = njit(nogil=True, cache=True, error_model="numpy", _nrt=False)
inline = njit(error_model="numpy", _nrt=False, forceinline=True)


@kernel
def scan(
    plan: Plan,
    table: Integers,
    jobs: Records,
    limit: float,
    limit_id: int,
    effort: int,
    patience: float,
    found: Records,
    stack: Records,
    scratch: NDArray[np.float64],
    work: Records,
) -> tuple[int, int, bool, float]:
    """Puts in `found` the best window of each job, if it comes before (limit, limit_id).

    Stops when `found` is full, `effort` is spent, or a job resists pruning for longer than its
    `patience`, in effort a pixel. Returns the jobs taken, the windows found, whether the last job
    was given up, and the effort spent.
    """
    count = spent = 0
    for index in range(len(jobs)):
        job = jobs[index]
        image = table[job.image]
        if index + 1 < len(jobs):
            _prefetch_apex(plan, table[jobs[index + 1].image], jobs[index + 1], APEX)
        best = found[count]
        best.distance, best.id = limit, image[ID]
        best.y = best.x = unset = _NOWHERE if image[ID] <= limit_id else -1
        if limit == 0 and unset < 0:
            continue
        allowed = int(patience * (job.bottom - job.top + plan.height - 1) * image[WIDTH])
        tiles = _apex(plan, image, job, APEX, _cutoff(plan, limit), stack, scratch, work[APEX])
        used = _descend(plan, image, job, tiles, allowed, best, stack, work)
        spent += used + (job.bottom - job.top) * image[WIDTH] // 64
        count += best.y != unset
        if used > allowed or count == len(found) or spent >= effort:
            return index + 1, count, used > allowed, spent
    return len(jobs), count, False, spent


@kernel
def rank(
    plan: Plan,
    table: Integers,
    jobs: Records,
    guesses: NDArray[np.float64],
    stack: Records,
    scratch: NDArray[np.float64],
    work: Records,
) -> None:
    """Guesses each job's least error. The guesses only set the order of the search."""
    for index in range(len(jobs)):
        job = jobs[index]
        if index + 1 < len(jobs):
            _prefetch_apex(plan, table[jobs[index + 1].image], jobs[index + 1], RANKING)
        tiles = _apex(plan, table[job.image], job, RANKING, np.inf, stack, scratch, work[RANKING])
        guesses[index] = stack[tiles - 1].bound if tiles else np.inf


@inline
def _cutoff(plan: Plan, distance: float) -> float:
    """The error above which a window is surely further than `distance`."""
    if not plan.correlate:
        return distance * distance / plan.weight * (1 + 1e-9)
    return plan.energy * (distance * (2 - distance) + 1e-9) if distance < 1 else np.inf


@inline
def _on_grid(position: int, stride: int) -> int:
    """The first multiple of the stride from `position` on."""
    return position if stride == 1 else (position + stride - 1) // stride * stride


@inline
def _first_bytes(count: int) -> simd.Vector:
    """A mask of 1 to 32 bytes."""
    return simd.load(np.int64(_MASKS.ctypes.data) + VECTOR_BYTES - count)


@inline
def _push(stack: Records, size: int, floor: int, bound: float, y: int, x: int, stage: int) -> int:
    """Adds a tile, keeping on top the most promising of those above `floor`."""
    at = size
    if size > floor and stack[size - 1].bound < bound:
        at -= 1
        stack[size] = stack[at]
    tile = stack[at]
    tile.bound, tile.y, tile.x, tile.stage = bound, y, x, stage
    return size + 1


@inline
def _descend(
    plan: Plan,
    image: Integers,
    job: Record,
    size: int,
    allowed: int,
    best: Record,
    stack: Records,
    work: Records,
) -> int:
    """Splits the tiles on the stack down to windows, improving `best`. Returns the effort."""
    cutoff = _cutoff(plan, best.distance)
    right, stride = image[WIDTH] - plan.width + 1, plan.stride
    effort, measured, spread = 0, (0, 0, 0), 0.0
    while size and effort <= allowed:
        size -= 1
        parent = stack[size]
        top, left, index, floor = np.int64(parent.y), np.int64(parent.x), parent.stage + 1, size
        if parent.bound > cutoff or (best.distance == 0 and (top, left) > (best.y, best.x)):
            continue
        side, stage, done = plan.stages[index - 1].tile, plan.stages[index], work[index]
        y = _on_grid(top, stride)
        while y < min(top + side, job.bottom):
            y &= -stage.tile
            x = _on_grid(left, stride)
            while x < min(left + side, right):
                x &= -stage.tile
                done.windows += 1
                if stage.block == 1:
                    distance, rows = _compare(plan, image, y, x, cutoff)
                    done.comparisons += rows * plan.width
                    effort += TILE_EFFORT + (rows * plan.pitch >> 5) * (1 + plan.correlate)
                    if (distance, y, x) < (best.distance, best.y, best.x) and distance < np.inf:
                        best.distance, best.y, best.x = distance, y, x
                        cutoff = _cutoff(plan, distance)
                else:
                    template = _template(plan, stage, y, x)
                    offset, pitch = _cell(image, stage, y, x)
                    low, high = image[stage.low] + offset, image[stage.high] + offset
                    if plan.correlate:
                        # Neighbouring phases mostly lie on the same blocks.
                        if measured != (low, template.rows, template.columns):
                            measured = low, template.rows, template.columns
                            spread = _spread(template, low, pitch)
                            effort += template.rows * template.pitch >> 4
                        bound = _cone_bound(template, stage, _dot(template, low, pitch), spread)
                    else:
                        bound = _interval_bound(template, stage, low, high, pitch, cutoff)
                    done.comparisons += template.rows * template.columns
                    effort += TILE_EFFORT + (template.rows * template.pitch >> 5)
                    if bound <= cutoff:
                        size = _push(stack, size, floor, bound, y, x, index)
                x = _on_grid(x + stage.tile, stride)
            y = _on_grid(y + stage.tile, stride)
    return effort if size else min(effort, allowed)


@inline
def _template(plan: Plan, stage: Record, y: int, x: int) -> Record:
    row, column = (y & stage.block - 1) >> stage.tile_bits, (x & stage.block - 1) >> stage.tile_bits
    return plan.templates[stage.templates + (row << stage.block_bits - stage.tile_bits) + column]


@inline
def _cell(image: Integers, stage: Record, y: int, x: int) -> tuple[int, int]:
    """Where, within a plane, the blocks under a window begin; and the plane's bytes a row."""
    pitch = (image[WIDTH] >> stage.block_bits) * CELL_BYTES
    row, column = (y >> stage.block_bits) + stage.skip, (x >> stage.block_bits) + stage.skip
    return row * pitch + column * CELL_BYTES, pitch


# The apex: every tile of a job, eight neighbours at a time, one in each lane.


@inline
def _prefetch_apex(plan: Plan, image: Integers, job: Record, index: int) -> None:
    stage = plan.stages[index]
    offset, pitch = _cell(image, stage, job.top, 0)
    for at in range(offset, offset + min(pitch * (image[HEIGHT] >> stage.block_bits), 4096), 64):
        simd.prefetch(image[stage.low] + at)
        simd.prefetch(image[stage.high] + at)


@kernel
def _apex(
    plan: Plan,
    image: Integers,
    job: Record,
    index: int,
    cutoff: float,
    stack: Records,
    scratch: NDArray[np.float64],
    done: Record,
) -> int:
    """Stacks the tiles that a stage cannot rule out, and counts them.

    It goes from the last tile to the first, so that among equals the first comes off first.
    """
    stage = plan.stages[index]
    template, bits = plan.templates[stage.templates], stage.block_bits
    count = (image[WIDTH] - plan.width >> bits) + 1
    first, last = job.top >> bits, job.bottom - 1 >> bits
    scale = (stage.block / UNIT) ** 2
    size = 0
    for row in range(last, first - 1, -1):
        y = row << bits
        offset, pitch = _cell(image, stage, y, 0)
        low, high = image[stage.low] + offset, image[stage.high] + offset
        if plan.correlate:
            _slide_sums(template, low, pitch, count, row == last, scratch)
        if plan.stride > stage.tile and _on_grid(y, plan.stride) >= y + stage.tile:
            continue
        done.windows += count
        done.comparisons += count * template.rows * template.columns
        if plan.correlate:
            _cone_bounds(template, stage, low, pitch, count, scratch)
            bounds = scratch[2]
            for column in range(count - 1, -1, -1):
                if bounds[column] <= cutoff:
                    size = _push(stack, size, 0, bounds[column], y, column << bits, index)
                    if index == RANKING:
                        cutoff = bounds[column]
            continue
        most = simd.repeated(int(min(cutoff / scale, 2.0**32 - 1)))
        for start in range(count - 1 & -8, -1, -8):
            at = start * CELL_BYTES
            gaps = _interval_gaps(template, low + at, high + at, pitch, most)
            alive = simd.at_most(gaps, most) & (1 << min(count - start, 8)) - 1
            while alive:
                lane = simd.highest_bit(alive)
                alive ^= 1 << lane
                bound = simd.lane(gaps, lane) * scale
                size = _push(stack, size, 0, bound, y, start + lane << bits, index)
                if index == RANKING:
                    cutoff = min(cutoff, bound)
    return size


# L2. A lane that overflows wraps around to less, so it is still a lower bound.


@inline
def _squared_gap(low: int, high: int, least: simd.Vector, most: simd.Vector) -> simd.Vector:
    """Between the image's intervals, at two addresses, and the pattern's."""
    gap = simd.add(simd.excess(simd.load(low), most), simd.excess(least, simd.load(high)))
    return simd.products(gap, gap)


@inline
def _interval_gaps(
    template: Record, low: int, high: int, pitch: int, enough: simd.Vector
) -> simd.Vector:
    """The summed squared gaps of eight tiles, cut short once all exceed `enough`."""
    gaps = simd.repeated(0)
    for row in range(template.rows):
        here, there = row * pitch, row * template.pitch
        at = 0
        while at < template.columns * CELL_BYTES:
            least = simd.load_repeated(template.low + there + at)
            most = simd.load_repeated(template.high + there + at)
            gaps = simd.add(gaps, _squared_gap(low + here + at, high + here + at, least, most))
            at += CELL_BYTES
        if not simd.at_most(gaps, enough):
            break
    return gaps


@inline
def _interval_bound(
    template: Record, stage: Record, low: int, high: int, pitch: int, cutoff: float
) -> float:
    """The least error in one tile, cut short once it exceeds the cutoff."""
    scale, bound = stage.block * stage.block * (1 / UNIT**2), 0.0
    for first in range(0, template.rows, 8):
        gaps = simd.repeated(0)
        for at in range(0, template.pitch, VECTOR_BYTES):
            for row in range(first, min(first + 8, template.rows)):
                here, there = row * pitch + at, row * template.pitch + at
                least, most = simd.load(template.low + there), simd.load(template.high + there)
                gaps = simd.add(gaps, _squared_gap(low + here, high + here, least, most))
        bound += simd.total(gaps) * scale
        if bound > cutoff:
            break
    return bound


# Correlation. The window's vector is its blocks' means, less their mean, and their deviations.


@inline
def _cone_bound(template: Record, stage: Record, dot: float, spread: float) -> float:
    """The least error in one tile, from the vector's dot product and its squared length."""
    length = np.sqrt(spread)
    # Rounding moved the stored vector by up to sqrt(1/2) for each block that is not flat, and such
    # a block adds at least 60 / block to the length. So a flat window is stored exactly.
    slip = 0.71 * min(
        np.sqrt(np.float64(template.rows * template.columns)), length * stage.block / 60
    )
    cos = (dot + slip * template.length) / max((length - slip) * template.length, 1e-9)
    cos = min(max(cos, 0.0), 1.0)
    # The sine of the angle between the vector and the nearest side of the cone.
    sin = max(np.sqrt(1 - cos * cos) * template.cos - cos * template.sin, 0.0)
    return template.energy * sin * sin


@inline
def _dot(template: Record, cells: int, pitch: int) -> int:
    dot = simd.repeated(0)
    for at in range(0, template.pitch, VECTOR_BYTES):
        for row in range(template.rows):
            axis = simd.load(template.axis + row * template.pitch + at)
            dot = simd.add(dot, simd.products(simd.load(cells + row * pitch + at), axis))
    return simd.signed_total(dot)


@inline
def _spread(template: Record, cells: int, pitch: int) -> float:
    """The squared length of one window's vector."""
    means, squares = simd.repeated(0), 0
    for at in range(0, template.pitch, VECTOR_BYTES):
        mask = _first_bytes(min(template.columns * CELL_BYTES - at, VECTOR_BYTES))
        for first in range(0, template.rows, 16):  # sixteen cells' squares just fit a lane
            part = simd.repeated(0)
            for row in range(first, min(first + 16, template.rows)):
                values = simd.masked(simd.load(cells + row * pitch + at), mask)
                means = simd.add(means, simd.masked(values, simd.repeated(0xFFFF)))
                part = simd.add(part, simd.products(values, values))
            squares += simd.total(part)
    return _about_mean(simd.total(means), squares, template.rows * template.columns)


@inline
def _about_mean(total: float, squares: float, count: int) -> float:
    """A sum of squares about the mean, from exact sums: without cancellation, and 0 if flat."""
    near = np.rint(total * (1 / max(count, 1)))
    rest = total - near * count
    return squares - near * (total + rest) - rest * rest * (1 / max(count, 1))


@inline
def _slide_sums(
    template: Record, cells: int, pitch: int, count: int, anew: bool, scratch: NDArray[np.float64]
) -> None:
    """Keeps in scratch[0] and [1] each column's sums of means and of squares, one row higher."""
    columns = count + template.columns - 1
    if anew:
        for column in range(columns):
            scratch[0, column] = scratch[1, column] = 0
        for row in range(template.rows):
            _add_cells(cells + row * pitch, 1.0, columns, scratch)
    elif template.rows:
        _add_cells(cells, 1.0, columns, scratch)
        _add_cells(cells + template.rows * pitch, -1.0, columns, scratch)


@inline
def _add_cells(address: int, sign: float, columns: int, scratch: NDArray[np.float64]) -> None:
    means, squares = scratch[0], scratch[1]
    for column in range(columns):
        cell = simd.element(address, column)
        mean, deviation = np.int32(cell & 0xFFFF), np.int32(cell >> 16)
        means[column] += sign * mean
        squares[column] += sign * np.int32(mean * mean + deviation * deviation)


@inline
def _cone_bounds(
    template: Record,
    stage: Record,
    cells: int,
    pitch: int,
    count: int,
    scratch: NDArray[np.float64],
) -> None:
    """Puts in scratch[2] the bounds of a row of tiles, given `_slide_sums`."""
    bounds, totals, squares = scratch[2], scratch[3], scratch[4]
    dots = np.int64(scratch[5].ctypes.data)
    for start in range(0, count, 16):
        near = far = simd.repeated(0)
        for row in range(template.rows):
            here, there = cells + row * pitch + start * CELL_BYTES, row * template.pitch
            for at in range(0, template.columns * CELL_BYTES, CELL_BYTES):
                axis = simd.load_repeated(template.axis + there + at)
                near = simd.add(near, simd.products(simd.load(here + at), axis))
                far = simd.add(far, simd.products(simd.load(here + at + VECTOR_BYTES), axis))
        simd.store(dots + start * 4, near)
        simd.store(dots + start * 4 + VECTOR_BYTES, far)
    _window_sums(scratch[0], template.columns, count, totals)
    _window_sums(scratch[1], template.columns, count, squares)
    for column in range(count):
        spread = _about_mean(totals[column], squares[column], template.rows * template.columns)
        bounds[column] = _cone_bound(template, stage, simd.element(dots, column), spread)


@inline
def _window_sums(
    values: NDArray[np.float64], width: int, count: int, sums: NDArray[np.float64]
) -> None:
    total = 0.0
    for at in range(width):
        total += values[at]
    entering = values[width:]
    for at in range(count):
        sums[at] = total
        total += entering[at] - values[at]


# The pixels.


@inline
def _compare(plan: Plan, image: Integers, y: int, x: int, cutoff: float) -> tuple[float, int]:
    """One window's distance, or infinity once it exceeds the cutoff; and the rows read."""
    width = image[WIDTH]
    corner = image[PIXELS] + y * width + x
    total = squares = dot = 0
    for first in range(0, plan.height, 16):
        last = min(first + 16, plan.height)
        part_total = part_squares = part_dot = simd.repeated(0)
        for left in range(0, plan.width, 16):
            mask = _first_bytes(2 * min(plan.width - left, 16))
            here, there = corner + left, plan.pixels + 2 * left
            if plan.correlate:
                for row in range(first, last):
                    values = simd.masked(simd.load_bytes(here + row * width), mask)
                    wanted = simd.load(there + row * plan.pitch)
                    part_total = simd.add(part_total, simd.products(values, simd.repeated(0x10001)))
                    part_squares = simd.add(part_squares, simd.products(values, values))
                    part_dot = simd.add(part_dot, simd.products(values, wanted))
            else:
                for row in range(first, last):
                    values = simd.masked(simd.load_bytes(here + row * width), mask)
                    errors = simd.difference(values, simd.load(there + row * plan.pitch))
                    part_squares = simd.add(part_squares, simd.products(errors, errors))
            if left & 16383 == 16368:  # a lane holds the sums of 2,048 vectors of a column of rows
                total, squares = total + simd.total(part_total), squares + simd.total(part_squares)
                dot += simd.total(part_dot)
                part_total = part_squares = part_dot = simd.repeated(0)
        squares += simd.total(part_squares)
        if plan.correlate:
            total, dot = total + simd.total(part_total), dot + simd.total(part_dot)
        elif squares > cutoff:
            return np.inf, last
    if plan.correlate:
        return _correlation_distance(plan, float(total), float(squares), float(dot)), plan.height
    return np.sqrt(squares * plan.weight), plan.height


@inline
def _correlation_distance(plan: Plan, total: float, squares: float, dot: float) -> float:
    """1 - r from a window's exact sums; infinity if it is flat."""
    count = plan.height * plan.width
    # Whole numbers near the means are taken out first, which is exact and leaves no cancellation.
    near, pattern_near = np.rint(total * (1 / count)), np.rint(plan.total / count)
    rest, pattern_rest = total - near * count, plan.total - pattern_near * count
    covariance = dot - near * plan.total - pattern_near * rest - rest * (pattern_rest / count)
    spread = _about_mean(total, squares, count)
    distance = 1 - covariance / np.sqrt(spread * plan.energy)
    # Twelve decimals drop the rounding noise: every perfect match is at exactly 0.
    return np.rint(abs(distance) * 1e12) / 1e12 if spread > 0 else np.inf


@njit(nogil=True, cache=True, error_model="numpy")
def distances(plan: Plan, pixels: Pixels, dots: NDArray[np.float64]) -> None:
    """Turns the dot products (H - h + 1, >= W - w + 1) of all windows into their distances.

    They come from an FFT: rounding makes them exact.
    """
    width = pixels.shape[1]
    count = width - plan.width + 1
    scratch = np.zeros((4, width + 1))
    column_totals, column_squares, totals, squares = scratch[0], scratch[1], scratch[2], scratch[3]
    for y in range(1 - plan.height, len(dots)):
        entering, leaving = pixels[y + plan.height - 1], pixels[max(y - 1, 0)]
        for x in range(width):
            new, old = np.int32(entering[x]), np.int32(leaving[x] * (y > 0))
            column_totals[x] += np.int32(new - old)
            column_squares[x] += np.int32(new * new - old * old)
        if y < 0 or y % plan.stride:
            continue
        row = dots[y]
        _window_sums(column_squares, plan.width, count, squares)
        if plan.correlate:
            _window_sums(column_totals, plan.width, count, totals)
            for x in range(count):
                row[x] = _correlation_distance(plan, totals[x], squares[x], np.rint(row[x]))
        else:
            for x in range(count):
                row[x] = np.sqrt((squares[x] - 2 * np.rint(row[x]) + plan.squares) * plan.weight)
