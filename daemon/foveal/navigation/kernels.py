"""Compiled loops over looks.

A *look* is uint8 (COLUMNS, ROWS, BINS): for each cell of a grid, how much edge of each orientation
it has. Edges are unsigned, because a wall that is darker than the sky by day is brighter at night.

A *pattern* is a look that a route has whitened: int8 (PATTERN,), of length NORM. Blank rows below
each of its columns make any shift of it a plain offset.
"""

import numpy as np

from foveal.compiling import kernel

compiled = kernel(fastmath=True)
f32, i32 = np.float32, np.int32

SIDE = 96
COLUMNS, ROWS, BINS = 16, 12, 8
SIDEWAYS, UPWARDS = 4, 2
"""Patterns are compared at up to this many columns to either side, and rows up or down."""
SHIFT_COST, RISE_COST = 0.002, 0.005
"""Taken off the correlation for each cell, so that of two equal matches the straighter wins."""
_STRIDE = (ROWS + UPWARDS) * BINS
_MARGIN = SIDEWAYS * _STRIDE + UPWARDS * BINS
PATTERN = COLUMNS * _STRIDE
NORM = 1000
SKETCH_COLUMNS, SKETCH_ROWS = 6, 4
SKETCH = SKETCH_COLUMNS * SKETCH_ROWS * BINS


def _window(size: int, cells: int, reach: float = 1) -> np.ndarray:
    """(cells, size): triangular weights about each cell's middle."""
    apart = abs((np.arange(size) + 0.5) * cells / size - 0.5 - np.arange(cells)[:, None])
    weights = np.maximum(reach - apart, 0)
    return (weights / weights.sum(1, keepdims=True)).astype(f32)


def _cosines(size: int) -> np.ndarray:
    """The orthonormal discrete cosine transform, (size, size)."""
    waves = np.cos(np.pi / size * np.arange(size)[:, None] * (np.arange(size) + 0.5))
    return (waves / np.linalg.norm(waves, axis=1, keepdims=True)).astype(f32)


WAVES = _cosines(COLUMNS), _cosines(ROWS)
_UNWAVES = WAVES[0].T.copy(), WAVES[1].T.copy()
_CELLS = _window(SIDE, COLUMNS), _window(SIDE, ROWS)
_COARSE = _window(COLUMNS, SKETCH_COLUMNS, 1.2), _window(ROWS, SKETCH_ROWS)
_COS, _SIN = (wave(2 * np.pi * np.arange(BINS) / BINS).astype(f32) for wave in (np.cos, np.sin))


@compiled
def look_of(grey: np.ndarray) -> np.ndarray:
    """float32 (SIDE, SIDE) in 0..1 -> a flat look; all zero if the picture shows nothing."""
    root = np.empty((SIDE, SIDE), f32)
    for y in range(SIDE):
        for x in range(SIDE):
            root[y, x] = np.sqrt(grey[y, x] + f32(0.016))
    bands = np.zeros((ROWS, BINS, SIDE), f32)
    cos, sin, floor = np.zeros(SIDE, f32), np.zeros(SIDE, f32), np.zeros(SIDE, f32)
    for y in range(1, SIDE - 1):
        above, middle, below = root[y - 1], root[y], root[y + 1]
        for x in range(SIDE - 2):
            falling, rising = below[x + 2] - above[x], above[x + 2] - below[x]
            dx = falling + rising + f32(2) * (middle[x + 2] - middle[x])
            dy = falling - rising + f32(2) * (below[x + 1] - above[x + 1])
            strength = np.sqrt(dx * dx + dy * dy + f32(1e-12))
            # Doubling the angle makes opposite gradients equal.
            cos[x + 1], sin[x + 1] = (dx * dx - dy * dy) / strength, f32(2) * dx * dy / strength
            floor[x + 1] = f32(0.7) * strength
        for row in range(ROWS):
            weight = _CELLS[1][row, y]
            for b in range(BINS if weight else 0):
                band, c, s = bands[row, b], _COS[b], _SIN[b]
                for x in range(SIDE):
                    band[x] += weight * max(c * cos[x] + s * sin[x] - floor[x], f32(0))

    cells, totals = np.empty((COLUMNS * ROWS, BINS), f32), np.zeros(COLUMNS * ROWS, f32)
    mean = f32(0)
    for cell in range(COLUMNS * ROWS):
        window = _CELLS[0][cell // ROWS]
        for b in range(BINS):
            band, total = bands[cell % ROWS, b], f32(0)
            for x in range(SIDE):
                total += window[x] * band[x]
            cells[cell, b] = total
            totals[cell] += total
        mean += totals[cell] / f32(COLUMNS * ROWS)
    look = np.zeros(COLUMNS * ROWS * BINS, np.uint8)
    for cell in range(COLUMNS * ROWS if mean > 0.002 else 0):
        scale = f32(255**2) / (totals[cell] + f32(0.7) * mean)
        for b in range(BINS):
            look[cell * BINS + b] = np.sqrt(cells[cell, b] * scale) + f32(0.5)
    return look


@compiled
def _combine(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """weights (m, n) @ rows (n, k)."""
    out = np.zeros((len(weights), rows.shape[1]), f32)
    for i in range(len(weights)):
        for j in range(len(rows)):
            weight, row, into = weights[i, j], rows[j], out[i]
            for k in range(len(row)):
                into[k] += weight * row[k]
    return out


@compiled
def _turned(table: np.ndarray, last: int) -> np.ndarray:
    """Axes (a, b, c) -> (c, a, b), where c has the length `last`. Both come flattened to 2-D."""
    source = table.reshape(table.size // last, last)
    out = np.empty((last, len(source)), f32)
    for i in range(len(source)):
        for j in range(last):
            out[j, i] = source[i, j]
    return out


@compiled
def whiten(
    looks: np.ndarray, mean: np.ndarray, mixing: np.ndarray, gains: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The patterns of flat looks, and their *sketches*: so blurred that a shift matters little.

    `mixing` (BINS, BINS) combines orientations, and `gains`, laid out as a look, weigh the WAVES.
    """
    patterns = np.zeros((len(looks), PATTERN), np.int8)
    sketches = np.zeros((len(looks), SKETCH), np.int8)
    centred = np.empty((COLUMNS, ROWS * BINS), f32)
    for n in range(len(looks)):
        flat = centred.reshape(-1)
        for i in range(len(flat)):
            flat[i] = looks[n, i] - mean[i]
        # Each axis in turn is brought to the front, where the loops over the rest are long.
        mixed = _combine(mixing, _turned(centred, BINS))
        waves = _combine(WAVES[0], _turned(_combine(WAVES[1], _turned(mixed, ROWS)), COLUMNS))
        flat = waves.reshape(-1)
        for i in range(len(flat)):
            flat[i] *= gains[i]
        down = _turned(_turned(_combine(_UNWAVES[0], waves), BINS), ROWS)
        white = _turned(_combine(_UNWAVES[1], down), COLUMNS)
        _quantise(white, NORM, patterns[n].reshape(COLUMNS, _STRIDE))
        coarse = _combine(_COARSE[1], _turned(_turned(_combine(_COARSE[0], white), BINS), ROWS))
        _quantise(coarse, 400, sketches[n].reshape(SKETCH_ROWS, SKETCH // SKETCH_ROWS))
    return patterns, sketches


@compiled
def _quantise(table: np.ndarray, length: int, out: np.ndarray) -> None:
    """Scale a table to this length, and write its rows at the starts of those of int8 `out`."""
    squares = f32(1e-6)
    for value in table.reshape(-1):
        squares += value * value
    scale = f32(length) / np.sqrt(squares)
    for i in range(len(table)):
        for j in range(table.shape[1]):
            out[i, j] = min(max(np.rint(table[i, j] * scale), f32(-127)), f32(127))


@compiled
def _dot(a: np.ndarray, b: np.ndarray) -> np.int32:
    total = i32(0)
    for i in range(len(a)):  # the casts keep the loop in 32 bits, where it is vectorised
        total = i32(total + i32(i32(a[i]) * i32(b[i])))
    return total


@compiled
def likeness(a: np.ndarray, b: np.ndarray) -> float:
    """The correlation of two patterns, unshifted."""
    return _dot(a, b) / NORM**2


@compiled
def correlate(pattern: np.ndarray, patterns: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """(2, len(frames)): how well each frame matches at best, and by how many columns it moved."""
    seen, taught = np.zeros(PATTERN + 2 * _MARGIN, np.int16), np.empty(PATTERN, np.int16)
    for i in range(PATTERN):
        seen[_MARGIN + i] = pattern[i]
    out, fits = np.empty((2, len(frames))), np.empty(2 * SIDEWAYS + 1)
    for n, frame in enumerate(frames):
        for i in range(PATTERN):
            taught[i] = patterns[frame, i]
        peak = 0
        for shift in range(len(fits)):
            best = -1.0
            for rise in range(2 * UPWARDS + 1):
                fit = _dot(taught, seen[shift * _STRIDE + rise * BINS :]) / NORM**2
                best = max(best, fit - RISE_COST * abs(rise - UPWARDS))
            fits[shift] = best - SHIFT_COST * abs(shift - SIDEWAYS)
            peak = shift if fits[shift] > fits[peak] else peak
        out[0, n], out[1, n] = fits[peak], peak - SIDEWAYS
        if 0 < peak < len(fits) - 1:  # the top of a parabola through three columns
            left, right = fits[peak - 1], fits[peak + 1]
            out[1, n] += (right - left) / (2 * (2 * fits[peak] - left - right) + 1e-9)
    return out


@compiled
def nearest_sketches(sketch: np.ndarray, sketches: np.ndarray, count: int) -> np.ndarray:
    """The rows of the `count` sketches most like this one."""
    rows, best = np.zeros(count, np.int64), np.full(count, -(2**31), np.int64)  # descending
    wide = np.empty(SKETCH, np.int16)
    for j in range(SKETCH):
        wide[j] = sketch[j]
    for row in range(len(sketches)):
        score = i32(0)
        for j in range(SKETCH):
            score = i32(score + i32(i32(wide[j]) * i32(sketches[row, j])))
        at = count - 1
        if score > best[at]:
            while at and score > best[at - 1]:
                best[at], rows[at] = best[at - 1], rows[at - 1]
                at -= 1
            best[at], rows[at] = score, row
    return rows[: len(sketches)]
