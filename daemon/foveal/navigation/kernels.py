"""Compiled loops over looks.

A *look* is int8 (COLUMNS, ROWS, BINS): for each cell of a grid, how much more edge of each
orientation it has than the cells around it. Edges are unsigned, because a wall that is darker
than the sky by day is brighter at night.
"""

import numpy as np

from foveal.compiling import kernel

compiled = kernel(fastmath=True)
f32 = np.float32

SIDE = 64
COLUMNS, ROWS, BINS = 16, 12, 8
LOOK = COLUMNS * ROWS * BINS
SKETCH = 4 * 4 * BINS
SIDEWAYS = 4
UPWARDS = 2
"""Looks are compared at up to this many columns to either side, and rows up or down."""
SHIFT_COST, RISE_COST = 0.002, 0.005
"""Taken off the correlation for each column, so that of two equal matches the straighter wins."""

# Blank rows below each column make any shift of a flattened look a plain offset.
_STRIDE = (ROWS + UPWARDS) * BINS
_PADDED = COLUMNS * _STRIDE
_MARGIN = SIDEWAYS * _STRIDE + UPWARDS * BINS


def _window(size: int, cells: int, reach: float, flat: bool = False) -> np.ndarray:
    """(cells, size): weighted means about each cell's middle, triangular unless `flat`."""
    apart = abs((np.arange(size) + 0.5) * cells / size - 0.5 - np.arange(cells)[:, None])
    weights = apart < reach if flat else np.maximum(reach - apart, 0)
    return (weights / weights.sum(1, keepdims=True)).astype(f32)


_CELLS = _window(SIDE, COLUMNS, 1), _window(SIDE, ROWS, 1)
_NEAR = _window(COLUMNS, COLUMNS, 1.5, True), _window(ROWS, ROWS, 1.5, True)
_AROUND = _window(COLUMNS, COLUMNS, 2.5, True), _window(ROWS, ROWS, 2.5, True)
_COARSE = _window(COLUMNS, 4, 1), _window(ROWS, 4, 0.75)
_TURNS = np.exp(2j * np.pi * np.arange(BINS) / BINS).astype(np.complex64)


@compiled
def _pool(grid: np.ndarray, across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """(columns, rows, BINS) -> (len(across), len(down), BINS)."""
    out = np.zeros((len(across), len(down), BINS), f32)
    strip = np.empty((grid.shape[1], BINS), f32)
    flat, source = strip.reshape(-1), grid.reshape(len(grid), -1)
    for column in range(len(across)):
        flat[:] = 0
        for x in range(len(grid)):
            weight = across[column, x]
            if weight != 0:
                for i in range(len(flat)):
                    flat[i] += weight * source[x, i]
        for row in range(len(down)):
            for y in range(len(strip)):
                weight = down[row, y]
                if weight != 0:
                    for b in range(BINS):
                        out[column, row, b] += weight * strip[y, b]
    return out


@compiled
def look_of(grey: np.ndarray) -> np.ndarray:
    """float32 (SIDE, SIDE) in 0..1 -> a look; all zero if the picture shows nothing."""
    root = np.empty((SIDE, SIDE), f32)
    for x in range(SIDE):
        for y in range(SIDE):
            root[x, y] = np.sqrt(grey[y, x] + f32(0.016))
    edges = np.zeros((SIDE, SIDE, BINS), f32)
    for x in range(1, SIDE - 1):
        left, middle, right = root[x - 1], root[x], root[x + 1]
        for y in range(SIDE - 2):
            falling, rising = right[y + 2] - left[y], right[y] - left[y + 2]
            dx = falling + rising + 2 * (right[y + 1] - left[y + 1])
            dy = falling - rising + 2 * (middle[y + 2] - middle[y])
            strength = np.sqrt(dx * dx + dy * dy + f32(1e-12))
            # Doubling the angle makes opposite gradients equal.
            cos, sin = (dx * dx - dy * dy) / strength, 2 * dx * dy / strength
            for b in range(BINS):
                along = cos * _TURNS[b].real + sin * _TURNS[b].imag
                edges[x, y + 1, b] = max(along - f32(0.6) * strength, f32(0))
    cells = _pool(edges, _CELLS[0], _CELLS[1])
    look = np.zeros((COLUMNS, ROWS, BINS), np.int8)
    mean = cells.sum() / (COLUMNS * ROWS)
    if mean < 0.004:
        return look
    near = _pool(cells, _NEAR[0], _NEAR[1])
    for x in range(COLUMNS):
        for y in range(ROWS):
            contrast = f32(0.5) * mean
            for b in range(BINS):
                contrast += near[x, y, b]
            for b in range(BINS):
                cells[x, y, b] = np.sqrt(cells[x, y, b] / contrast)
    around = _pool(cells, _AROUND[0], _AROUND[1]).reshape(-1)
    flat, out = cells.reshape(-1), look.reshape(-1)
    for i in range(LOOK):
        out[i] = min(max(np.rint(100 * (flat[i] - f32(0.85) * around[i])), -127), 127)
    return look


@compiled
def _dot(a: np.ndarray, b: np.ndarray) -> np.int32:
    total = np.int32(0)
    for i in range(len(a)):  # the casts keep the loop in 32 bits, where it is vectorised
        total = np.int32(total + np.int32(np.int32(a[i]) * np.int32(b[i])))
    return total


@compiled
def _centre(look: np.ndarray, mean: np.ndarray, out: np.ndarray) -> float:
    """Write a flat look less the mean into padded `out`, and return its length."""
    height = ROWS * BINS
    for x in range(COLUMNS):
        column, less, into = look[x * height :], mean[x * height :], out[x * _STRIDE :]
        for i in range(height):
            into[i] = column[i] - less[i]
    return np.sqrt(_dot(out, out) + 1.0)


@compiled
def likeness(a: np.ndarray, b: np.ndarray, mean: np.ndarray) -> float:
    """The correlation of two flat looks, unshifted."""
    first, second = np.zeros(_PADDED, np.int16), np.zeros(_PADDED, np.int16)
    lengths = _centre(a, mean, first) * _centre(b, mean, second)
    return (_dot(first, second) + 1) / lengths


@compiled
def place_starts(looks: np.ndarray, mean: np.ndarray, alike: float) -> np.ndarray:
    """Cut flat looks (n, LOOK) into runs that resemble their first. True where one starts."""
    starts = np.zeros(len(looks), np.bool_)
    first = 0
    for i in range(len(looks)):
        if i == 0 or likeness(looks[first], looks[i], mean) < alike:
            starts[i], first = True, i
    return starts


@compiled
def correlate(
    look: np.ndarray, looks: np.ndarray, frames: np.ndarray, mean: np.ndarray
) -> np.ndarray:
    """(len(frames), 2 * SIDEWAYS + 1): how well each frame matches, moved right by each shift."""
    seen = np.zeros(_PADDED + 2 * _MARGIN, np.int16)
    taught = np.zeros(_PADDED, np.int16)
    length = _centre(look, mean, seen[_MARGIN:-_MARGIN])
    out = np.empty((len(frames), 2 * SIDEWAYS + 1), f32)
    for i, frame in enumerate(frames):
        scale = 1 / (length * _centre(looks[frame], mean, taught))
        for shift in range(2 * SIDEWAYS + 1):
            best = -1.0
            for rise in range(2 * UPWARDS + 1):
                fit = _dot(taught, seen[shift * _STRIDE + rise * BINS :]) * scale
                best = max(best, fit - RISE_COST * abs(rise - UPWARDS))
            out[i, shift] = best - SHIFT_COST * abs(shift - SIDEWAYS)
    return out


@compiled
def sketches_of(looks: np.ndarray, frames: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """int8 (len(frames), SKETCH): looks so blurred that a shift hardly changes them."""
    out = np.empty((len(frames), SKETCH), np.int8)
    centred = np.empty((COLUMNS, ROWS, BINS), f32)
    flat = centred.reshape(-1)
    for i, frame in enumerate(frames):
        for j in range(LOOK):
            flat[j] = looks[frame, j] - mean[j]
        sketch = _pool(centred, _COARSE[0], _COARSE[1]).reshape(-1)
        length = f32(1e-6)
        for value in sketch:
            length += value * value
        for j in range(SKETCH):
            out[i, j] = min(max(np.rint(sketch[j] * 320 / np.sqrt(length)), -127), 127)
    return out


@compiled
def nearest_sketches(sketch: np.ndarray, sketches: np.ndarray, count: int) -> np.ndarray:
    """The rows of the `count` sketches most like this one."""
    rows = np.arange(min(count, len(sketches)))
    best = np.full(len(rows), -(2**31), np.int64)  # descending
    wide = sketch.astype(np.int16)
    for row in range(len(sketches)):
        score = np.int32(0)
        for j in range(SKETCH):
            score = np.int32(score + np.int32(np.int32(wide[j]) * np.int32(sketches[row, j])))
        at = len(rows) - 1
        if score > best[at]:
            while at and score > best[at - 1]:
                best[at], rows[at] = best[at - 1], rows[at - 1]
                at -= 1
            best[at], rows[at] = score, row
    return rows
