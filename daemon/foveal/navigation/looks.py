"""Compiled loops that turn a picture into what routes compare.

A *look* is uint8 (BINS, ROWS, COLUMNS): for each cell of a grid, how much edge of each orientation
it has. Edges are unsigned, because a wall that is darker than the sky by day is brighter at night.

A *pattern* is the Fourier transform of a look that a route has whitened: int8 (BINS, 2, DOWN,
ACROSS), real and imaginary, of length NORM. The frequencies are whole numbers and a half, so that
none is its own opposite, and half of them tell all.

A *sketch* is a whitened look so blurred that a shift matters little. All three are kept flat.
"""

import numpy as np

from foveal.algebra import as_rows, unit
from foveal.compiling import kernel

compiled = kernel(fastmath=True)
f32 = np.float32

SIDE = 120
BINS, ROWS, COLUMNS = 6, 24, 32
LOOK = BINS * ROWS * COLUMNS
DOWN, ACROSS = np.arange(ROWS) + 0.5 - ROWS // 2, np.arange(COLUMNS // 2) + 0.5
"""A pattern's frequencies, in waves to the picture."""
NORM = 1000
ZOOMS = (1, 0.89, 1.125)
"""A view is tried at these sizes, for a step ahead or behind, or another lens."""
STRIPS = 3
GROUND = 0.45
"""The bottom row's weight. The ground moves most with the robot, and all paths look alike."""
SKETCH_ROWS, SKETCH_COLUMNS = 10, 3
"""Few columns, since a robot turns more than it nods."""
SKETCH = 192
"""A sketch's length, padded to whole vector registers."""

Whitening = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A mean look; (BINS, BINS) to mix orientations; and, laid out as a look, the COSINES' gains."""


def _window(size: int, cells: int, reach: float = 1) -> np.ndarray:
    """(cells, size): triangular weights about each cell's middle."""
    apart = abs((np.arange(size) + 0.5) * cells / size - 0.5 - np.arange(cells)[:, None])
    weights = np.maximum(reach - apart, 0)
    return weights / weights.sum(1, keepdims=True)


def _cosines(size: int) -> np.ndarray:
    """The orthonormal discrete cosine transform, (size, size)."""
    return unit(np.cos(np.pi / size * np.arange(size)[:, None] * (np.arange(size) + 0.5)))


def fourier(frequencies: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(frequencies, 2, places, 2): the transform, as it acts on real and imaginary parts."""
    angles = 2 * np.pi * np.outer(frequencies, places)
    cos, sin = np.cos(angles), np.sin(angles)
    return np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 3, 1)


def _to_pattern_down(zoom: float) -> np.ndarray:
    places = (np.arange(ROWS) + 0.5) / ROWS
    weighted = COSINES[0] * np.interp(places, [0.5, 1], [1, GROUND])
    waves = fourier(DOWN, zoom * (places - 0.5))
    return np.einsum("fpyq,cy->pfcq", waves, weighted).reshape(2 * ROWS, 2 * ROWS)


def _to_pattern_across(zoom: float) -> np.ndarray:
    """One matrix for each strip of the picture."""
    places = (np.arange(COLUMNS) + 0.5) / COLUMNS
    strips = np.floor(places * STRIPS) == np.arange(STRIPS)[:, None]
    waves = fourier(ACROSS, zoom * (places - 0.5))[..., 0]
    return np.einsum("fpx,sx,cx->scpf", waves, strips, COSINES[1]).reshape(STRIPS, COLUMNS, -1)


COSINES = _cosines(ROWS), _cosines(COLUMNS)
# Each pair of matrices acts down a grid, and across it.
_TO_CELLS = as_rows(_window(SIDE, ROWS)), as_rows(_window(SIDE, COLUMNS).T)
_TO_COSINES = as_rows(COSINES[0]), as_rows(COSINES[1].T)
_TO_STRIPS = (
    as_rows(np.array([_to_pattern_down(zoom) for zoom in ZOOMS])),
    as_rows(np.array([_to_pattern_across(zoom) for zoom in ZOOMS])),
)
_TO_PATTERN = _TO_STRIPS[0][0], _TO_STRIPS[1][0].sum(0)
_TO_SKETCH = (
    as_rows(_window(ROWS, SKETCH_ROWS) @ COSINES[0].T),
    as_rows(COSINES[1] @ _window(COLUMNS, SKETCH_COLUMNS, 1.2).T),
)
_COS, _SIN = (as_rows(wave(2 * np.pi * np.arange(BINS) / BINS)) for wave in (np.cos, np.sin))


@compiled
def look_of(grey: np.ndarray) -> np.ndarray:
    """float32 (SIDE, SIDE) in 0..1 -> a flat look; all zero if the picture shows nothing."""
    root = np.empty((SIDE, SIDE), f32)
    for y in range(SIDE):
        for x in range(SIDE):
            root[y, x] = np.sqrt(np.sqrt(grey[y, x] + f32(0.016)))
    bands = np.zeros((BINS, ROWS, SIDE), f32)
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
            floor[x + 1] = f32(0.6) * strength
        for row in range(ROWS):
            weight = _TO_CELLS[0][row, y]
            for b in range(BINS if weight else 0):
                band, c, s = bands[b, row], _COS[b], _SIN[b]
                for x in range(SIDE):
                    band[x] += weight * max(c * cos[x] + s * sin[x] - floor[x], f32(0))

    cells, totals = np.empty((BINS, ROWS * COLUMNS), f32), np.zeros(ROWS * COLUMNS, f32)
    mean = f32(0)
    for b in range(BINS):
        np.dot(bands[b], _TO_CELLS[1], cells[b].reshape(ROWS, COLUMNS))
        for cell in range(len(totals)):
            totals[cell] += cells[b, cell]
            mean += cells[b, cell] / f32(len(totals))
    look = np.zeros(LOOK, np.uint8)
    for b in range(BINS if mean > 0.0011 else 0):
        for cell in range(len(totals)):
            share = cells[b, cell] / (totals[cell] + f32(0.7) * mean)
            look[b * len(totals) + cell] = f32(255) * np.sqrt(share) + f32(0.5)
    return look


@compiled
def _transform(down: np.ndarray, flat: np.ndarray, across: np.ndarray) -> np.ndarray:
    """down @ grid @ across, for each orientation's grid. They come and go flattened.

    If `down` is twice as wide as a grid is high, it takes each row of grid @ across as two.
    """
    rows = np.dot(flat.reshape(BINS * ROWS, COLUMNS), across).reshape(BINS, down.shape[1], -1)
    out = np.empty((BINS, len(down), rows.shape[2]), f32)
    for b in range(BINS):
        np.dot(down, rows[b], out[b])
    return out.reshape(-1)


@compiled
def _whiten(look: np.ndarray, whitening: Whitening) -> np.ndarray:
    """A look as weights of the COSINES."""
    mean, mixing, gains = whitening
    centred = np.empty(LOOK, f32)
    for i in range(LOOK):
        centred[i] = look[i] - mean[i]
    mixed = np.dot(mixing, centred.reshape(BINS, -1)).reshape(-1)
    white = _transform(_TO_COSINES[0], mixed, _TO_COSINES[1])
    for i in range(LOOK):
        white[i] *= gains[i]
    return white


@compiled
def patterns_of(looks: np.ndarray, whitening: Whitening) -> tuple[np.ndarray, np.ndarray]:
    """The patterns and the sketches of looks (n, LOOK)."""
    patterns, sketches = np.empty(looks.shape, np.int8), np.zeros((len(looks), SKETCH), np.int8)
    for n in range(len(looks)):
        white = _whiten(looks[n], whitening)
        _quantise(_transform(_TO_PATTERN[0], white, _TO_PATTERN[1]), NORM, patterns[n])
        _quantise(_transform(_TO_SKETCH[0], white, _TO_SKETCH[1]), 400, sketches[n])
    return patterns, sketches


@compiled
def probes_of(look: np.ndarray, whitening: Whitening) -> np.ndarray:
    """float32 (ZOOMS, STRIPS + 1, LOOK): at each zoom, the pattern of each strip and their sum."""
    white, probes = _whiten(look, whitening), np.zeros((len(ZOOMS), STRIPS + 1, LOOK), f32)
    for z in range(len(ZOOMS)):
        for s in range(STRIPS):
            strip = _transform(_TO_STRIPS[0][z], white, _TO_STRIPS[1][z, s])
            for i in range(LOOK):
                probes[z, s, i] = strip[i]
                probes[z, STRIPS, i] += strip[i]
        scale, flat = f32(NORM) / _length(probes[z, STRIPS]), probes[z].reshape(-1)
        for i in range(len(flat)):
            flat[i] *= scale
    return probes


@compiled
def _length(values: np.ndarray) -> np.float32:
    return np.sqrt(np.dot(values, values) + f32(1e-6))


@compiled
def _quantise(values: np.ndarray, length: int, out: np.ndarray) -> None:
    """Scale the values to this length, and write them to int8 `out`."""
    scale = f32(length) / _length(values)
    for i in range(len(values)):
        out[i] = np.int32(min(max(np.rint(values[i] * scale), f32(-127)), f32(127)))
