"""Compiled loops that compare a view with taught frames.

The product of two patterns holds their correlation at every shift, at a tenth of the cost of
sliding one over the other.
"""

import numpy as np

from foveal.algebra import as_rows
from foveal.compiling import kernel
from foveal.navigation.looks import ACROSS, BINS, DOWN, LOOK, NORM, SKETCH, STRIPS, fourier

compiled = kernel(fastmath=True)
f32, i32 = np.float32, np.int32

SHIFTS, RISES = np.linspace(-0.3, 0.3, 25), np.linspace(-0.2, 0.2, 11)
"""A view is moved by these shares of its width and of its height."""
COSTS = as_rows(0.02 * abs(RISES)[:, None] + 0.015 * abs(SHIFTS))
"""Taken off the correlation at each move, so that of two equal matches the straighter wins."""
SLACK_ACROSS, SLACK_DOWN, SLACK_COST = 2, 1, 0.005
"""Near things move more than far ones, so a strip may slip by some moves, at this cost for each."""

_WAVES = len(DOWN) * len(ACROSS)
_TO_RISES = as_rows(fourier(-RISES, DOWN).swapaxes(2, 3).reshape(2 * len(RISES), -1))
_TO_SHIFTS = as_rows(fourier(-SHIFTS, ACROSS)[:, 0].T.reshape(-1, len(SHIFTS)) / NORM**2)
_BROAD = as_rows(np.tile(np.exp(-((DOWN[:, None] / 6) ** 2) - (ACROSS / 8) ** 2).ravel(), 2 * BINS))


@compiled
def likeness(a: np.ndarray, b: np.ndarray) -> float:
    """The correlation of two patterns' broad shapes, unshifted."""
    aa, ab, bb = f32(1e-3), f32(0), f32(1e-3)
    for i in range(LOOK):
        x, y = f32(a[i]), f32(b[i])
        aa, ab, bb = aa + _BROAD[i] * x * x, ab + _BROAD[i] * x * y, bb + _BROAD[i] * y * y
    return ab / np.sqrt(aa * bb)


@compiled
def correlate(
    probes: np.ndarray, patterns: np.ndarray, frames: np.ndarray, closely: int
) -> np.ndarray:
    """(2, len(frames)): how well each frame matches a view at best, and at which shift.

    The best `closely` of them are looked at again, strip by strip, which can only raise their fit.
    """
    out, zooms = np.full((2, len(frames)), -1.0), np.zeros(len(frames), np.int64)
    for n, frame in enumerate(frames):
        for zoom in range(len(probes)):
            fit, shift = _peak(_fits(probes[zoom, STRIPS], patterns[frame]))
            if fit > out[0, n]:
                out[0, n], out[1, n], zooms[n] = fit, shift, zoom
    seen = np.zeros(len(frames), np.bool_)
    for _ in range(min(closely, len(frames))):
        best = -1
        for n in range(len(frames)):
            if not seen[n] and (best < 0 or out[0, n] > out[0, best]):
                best = n
        seen[best], fits = True, np.zeros(COSTS.shape, f32)
        for strip in range(STRIPS):
            _add_with_slack(_fits(probes[zooms[best], strip], patterns[frames[best]]), fits)
        out[0, best] = _peak(fits)[0]
    return out


@compiled
def _fits(probe: np.ndarray, pattern: np.ndarray) -> np.ndarray:
    """(RISES, SHIFTS): the correlation at each move."""
    product = np.empty(2 * _WAVES, f32)
    for wave in range(_WAVES):
        real, imaginary = f32(0), f32(0)
        for b in range(BINS):
            re, im = 2 * b * _WAVES + wave, (2 * b + 1) * _WAVES + wave
            real += probe[re] * f32(pattern[re]) + probe[im] * f32(pattern[im])
            imaginary += probe[im] * f32(pattern[re]) - probe[re] * f32(pattern[im])
        product[wave], product[_WAVES + wave] = real, imaginary
    risen = np.dot(_TO_RISES, product.reshape(2 * len(DOWN), len(ACROSS)))
    return np.dot(risen.reshape(len(RISES), 2 * len(ACROSS)), _TO_SHIFTS)


@compiled
def _add_with_slack(fits: np.ndarray, total: np.ndarray) -> None:
    """Add to each move the best fit among the moves near it."""
    height, width = COSTS.shape
    stride = width + 2 * SLACK_ACROSS  # margins make each slip a plain offset
    padded = np.full((height + 2 * SLACK_DOWN + 1) * stride, -1, f32)
    for y in range(height):
        for x in range(width):
            padded[(y + SLACK_DOWN) * stride + x + SLACK_ACROSS] = fits[y, x]
    best = np.full(height * stride, -1, f32)
    for down in range(2 * SLACK_DOWN + 1):
        for across in range(2 * SLACK_ACROSS + 1):
            cost = f32(SLACK_COST * (abs(down - SLACK_DOWN) + abs(across - SLACK_ACROSS)))
            slipped = padded[down * stride + across :]
            for i in range(len(best)):
                best[i] = max(best[i], slipped[i] - cost)
    for y in range(height):
        for x in range(width):
            total[y, x] += best[y * stride + x]


@compiled
def _peak(fits: np.ndarray) -> tuple[float, float]:
    """The best of the fits (RISES, SHIFTS) once each has paid its cost, and its shift."""
    best, row, column = f32(-2), 0, 0
    for y in range(len(RISES)):
        for x in range(len(SHIFTS)):
            if fits[y, x] - COSTS[y, x] > best:
                best, row, column = fits[y, x] - COSTS[y, x], y, x
    shift = SHIFTS[column]
    if 0 < column < len(SHIFTS) - 1:  # the top of a parabola through three shifts
        left, middle, right = fits[row, column - 1], fits[row, column], fits[row, column + 1]
        between = (right - left) / max(2 * (2 * middle - left - right), abs(right - left) + 1e-9)
        shift += between * (SHIFTS[1] - SHIFTS[0])
    return float(best), shift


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
