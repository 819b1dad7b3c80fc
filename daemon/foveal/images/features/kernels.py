"""Compiled image descriptors. Inner loops run along rows, so that they are vectorised."""

import numpy as np

from foveal.compiling import kernel

compiled = kernel(fastmath=True)
f32 = np.float32

SIDE = 64
"""Every picture is resampled to a square fovea of this side."""
GRID = 8
DIRECTIONS = 8
PATTERNS = 59
RADII = (1, 2, 4)
HUES = 9
BLOCKS = (DIRECTIONS * GRID**2, PATTERNS * len(RADII), HUES**2, GRID**2 + 1, 2 * GRID**2)
"""The lengths of edges, texture, colour, layout and tint."""
LENGTH = sum(BLOCKS)
TINT = 0.7
BRIGHTNESS = 0.25
"""Small, so that a change of light matters only where nothing else tells the labels apart."""


def _pattern_bins() -> np.ndarray:
    """A bin for each 8-bit ring with at most two changes around it, and one for all others."""
    uniform = np.array([(c ^ (c >> 1 | c << 7 & 255)).bit_count() <= 2 for c in range(256)])
    return np.where(uniform, np.cumsum(uniform), 0)


PATTERN_BINS = _pattern_bins()


def cells() -> np.ndarray:
    """The grid cell that each feature of `describe` looks at; -1 for the whole picture."""
    grid = np.arange(GRID * GRID)
    histograms = np.full(BLOCKS[1] + BLOCKS[2], -1)
    return np.concatenate([np.tile(grid, DIRECTIONS), histograms, grid, [-1], grid, grid])


def mirror() -> np.ndarray:
    """Where each feature of the edges goes when the picture is flipped left to right."""
    edges = np.arange(BLOCKS[0]).reshape(DIRECTIONS, GRID, GRID)
    return edges[(DIRECTIONS // 2 - np.arange(DIRECTIONS)) % DIRECTIONS, :, ::-1].ravel()


def softening(blur: float, mirrored: float) -> np.ndarray:
    """A symmetric matrix that blurs the edges by so many cells, and mixes in their mirror image."""
    along = np.exp(-0.5 * np.square(np.subtract.outer(*[np.arange(GRID)] * 2) / blur))
    along /= along.sum(1).max()
    along += np.diag(1 - along.sum(1))  # what would leave the grid stays
    matrix = np.kron(np.eye(DIRECTIONS), np.kron(along, along))
    return ((1 - mirrored) * matrix + mirrored * matrix[mirror()]).astype(f32)


def as_channels(pixels: np.ndarray) -> np.ndarray:
    """A picture as the one array type that the kernels are compiled for: read-only (h, w, c)."""
    view = np.ascontiguousarray(pixels, np.uint8).reshape(*pixels.shape[:2], -1)
    view.flags.writeable = False
    return view


@compiled
def _resample_rows(rows: np.ndarray, count: int) -> np.ndarray:
    """(n, w) -> (count, w) through a triangular filter, widened when shrinking."""
    step = len(rows) / count
    reach = max(step, 1.0)
    out = np.zeros((count, rows.shape[1]), f32)
    for i in range(count):
        centre = (i + 0.5) * step - 0.5
        first, last = max(int(centre - reach + 1), 0), min(int(centre + reach), len(rows) - 1)
        total = 0.0
        for j in range(first, last + 1):
            total += 1 - abs(j - centre) / reach
        for j in range(first, last + 1):
            weight = f32((1 - abs(j - centre) / reach) / total)
            for x in range(rows.shape[1]):
                out[i, x] += weight * f32(rows[j, x])
    return out


@compiled
def _transposed(plane: np.ndarray) -> np.ndarray:
    out = np.empty((plane.shape[1], plane.shape[0]), f32)
    for x in range(plane.shape[1]):
        for y in range(plane.shape[0]):
            out[x, y] = plane[y, x]
    return out


@compiled
def fovea(pixels: np.ndarray, side: int) -> np.ndarray:
    """uint8 (h, w, 1 or 3) -> float32 (3, side, side): grey in 0..1, blue and red minus grey."""
    height, width, channels = pixels.shape
    rows = _resample_rows(pixels.reshape(height, width * channels), side)
    columns = _resample_rows(_transposed(rows).reshape(width, channels * side), side)
    out = np.zeros((3, side, side), f32)
    green, blue = channels // 3 * side, channels // 3 * 2 * side
    for x in range(side):
        for y in range(side):
            g = columns[x, green + y]
            r, b = columns[x, y] - g, columns[x, blue + y] - g
            lift = f32(0.299) * r + f32(0.114) * b
            out[0, y, x] = (g + lift) * f32(1 / 255)
            out[1, y, x] = (b - lift) * f32(1 / 255)
            out[2, y, x] = (r - lift) * f32(1 / 255)
    return out


@compiled
def _unit_roots(values: np.ndarray) -> None:
    """Square roots of shares, in place: Euclidean distance then is Hellinger's."""
    total = f32(1e-6)
    for value in values:
        total += value
    for i in range(len(values)):
        values[i] = np.sqrt(values[i] / total)


@compiled
def _edges(grey: np.ndarray, out: np.ndarray) -> None:
    """Gradient strength by signed direction and grid cell, relative to the local contrast."""
    root = np.empty((SIDE, SIDE), f32)
    for y in range(SIDE):
        for x in range(SIDE):
            root[y, x] = np.sqrt(max(grey[y, x], f32(0)))
    planes = np.zeros((SIDE, DIRECTIONS, SIDE), f32)
    zero = f32(0)
    for y in range(1, SIDE - 1):
        for x in range(SIDE - 2):
            dx = root[y, x + 2] - root[y, x]
            dy = root[y + 1, x + 1] - root[y - 1, x + 1]
            # A gradient is the sum of one along the nearest axis and one along the diagonal.
            planes[y, 0, x + 1] = max(dx - abs(dy), zero)
            planes[y, 2, x + 1] = max(dy - abs(dx), zero)
            planes[y, 4, x + 1] = max(-dx - abs(dy), zero)
            planes[y, 6, x + 1] = max(-dy - abs(dx), zero)
            planes[y, 1, x + 1] = f32(2**0.5) * max(min(dx, dy), zero)
            planes[y, 3, x + 1] = f32(2**0.5) * max(min(-dx, dy), zero)
            planes[y, 5, x + 1] = f32(2**0.5) * max(min(-dx, -dy), zero)
            planes[y, 7, x + 1] = f32(2**0.5) * max(min(dx, -dy), zero)
    bands = _resample_rows(planes.reshape(SIDE, -1), GRID).reshape(-1, SIDE)
    pooled = _resample_rows(_transposed(bands), GRID).reshape(GRID, GRID, DIRECTIONS)
    mean = pooled.sum() / (GRID * GRID)
    for x in range(GRID):
        for y in range(GRID):
            contrast = pooled[x, y].sum() + f32(0.3) * mean + f32(1e-3)
            for direction in range(DIRECTIONS):
                out[(direction * GRID + y) * GRID + x] = pooled[x, y, direction] / contrast
    _unit_roots(out)


@compiled
def _texture(grey: np.ndarray, out: np.ndarray) -> None:
    """Histograms of uniform local binary patterns, one for each radius."""
    flat, codes = grey.reshape(-1), np.empty(SIDE * SIDE, np.uint8)
    for scale, r in enumerate(RADII):
        # One run over all rows; codes that wrap around the sides are left uncounted.
        inner, down = SIDE - 2 * r, r * SIDE
        a, b, c = flat, flat[r:], flat[2 * r :]  # the ring, clockwise from the top left
        h, centre, d = flat[down:], flat[down + r :], flat[down + 2 * r :]
        g, f, e = flat[2 * down :], flat[2 * down + r :], flat[2 * down + 2 * r :]
        for i in range(len(e)):
            level = centre[i] + f32(0.004)
            code = (a[i] > level) | (b[i] > level) << 1 | (c[i] > level) << 2 | (d[i] > level) << 3
            code |= (e[i] > level) << 4 | (f[i] > level) << 5
            codes[i] = code | (g[i] > level) << 6 | (h[i] > level) << 7
        # Two tables, since neighbours often share a code, and would wait for each other.
        counts = np.zeros((2, 256), np.int32)
        for y in range(inner):
            for x in range(inner // 2):
                at = np.uint64(y * SIDE + 2 * x)
                counts[0, codes[at]] += 1
                counts[1, codes[at + np.uint64(1)]] += 1
        for code in range(256):
            out[scale * PATTERNS + PATTERN_BINS[code]] += counts[0, code] + counts[1, code]
    _unit_roots(out)


@compiled
def _colour(planes: np.ndarray, out: np.ndarray) -> None:
    """A histogram of chroma, each pixel shared among the four nearest bins."""
    middle = (HUES - 1) / 2
    for y in range(0, SIDE, 2):
        for x in range(0, SIDE, 2):
            gain = middle / (planes[0, y, x] + 0.25)
            u = min(max(middle + gain * planes[1, y, x] * 1.5, 0), HUES - 1.001)
            v = min(max(middle + gain * planes[2, y, x] * 1.5, 0), HUES - 1.001)
            at, du, dv = int(u) * HUES + int(v), u - int(u), v - int(v)
            out[at] += (1 - du) * (1 - dv)
            out[at + 1] += (1 - du) * dv
            out[at + HUES] += du * (1 - dv)
            out[at + HUES + 1] += du * dv
    _unit_roots(out)


@compiled
def _layout(planes: np.ndarray, layout: np.ndarray, tint: np.ndarray) -> None:
    """Each cell's share of the light, then the brightness; and each cell's chroma."""
    cells = GRID * GRID
    grey = _resample_rows(_transposed(_resample_rows(planes[0], GRID)), GRID)
    blue = _resample_rows(_transposed(_resample_rows(planes[1], GRID)), GRID)
    red = _resample_rows(_transposed(_resample_rows(planes[2], GRID)), GRID)
    total = f32(0)
    for y in range(GRID):
        for x in range(GRID):
            level = max(grey[x, y], f32(0))
            gain = f32(TINT / GRID) / (level + f32(0.25))
            layout[y * GRID + x] = level
            tint[y * GRID + x], tint[cells + y * GRID + x] = gain * blue[x, y], gain * red[x, y]
            total += level
    _unit_roots(layout[:cells])
    layout[cells] = BRIGHTNESS * np.sqrt(total / cells)


@compiled
def describe(pixels: np.ndarray) -> np.ndarray:
    """uint8 (h, w, 1 or 3) -> float32 (LENGTH,)."""
    planes = fovea(pixels, SIDE)
    out = np.zeros(LENGTH, f32)
    texture = BLOCKS[0]
    colour = texture + BLOCKS[1]
    layout = colour + BLOCKS[2]
    tint = layout + BLOCKS[3]
    _edges(planes[0], out[:texture])
    _texture(planes[0], out[texture:colour])
    _colour(planes, out[colour:layout])
    _layout(planes, out[layout:tint], out[tint:])
    return out


@compiled
def warp(pixels: np.ndarray, right: float, down: float, zoom: float, turn: float) -> np.ndarray:
    """uint8 (h, w, c) zoomed and turned about its middle, then shifted; bilinear."""
    height, width, channels = pixels.shape
    out = np.empty((height, width, channels), np.uint8)
    cos, sin = np.cos(turn) / zoom, np.sin(turn) / zoom
    middle_x, middle_y = (width - 1) / 2, (height - 1) / 2
    for y in range(height):
        for x in range(width):
            dx, dy = x - middle_x - right, y - middle_y - down
            u = min(max(middle_x + cos * dx + sin * dy, 0), width - 1)
            v = min(max(middle_y - sin * dx + cos * dy, 0), height - 1)
            x0, y0 = int(u), int(v)
            x1, y1 = min(x0 + 1, width - 1), min(y0 + 1, height - 1)
            for c in range(channels):
                upper = pixels[y0, x0, c] * (x0 + 1 - u) + pixels[y0, x1, c] * (u - x0)
                lower = pixels[y1, x0, c] * (x0 + 1 - u) + pixels[y1, x1, c] * (u - x0)
                out[y, x, c] = int(upper * (y0 + 1 - v) + lower * (v - y0) + 0.5)
    return out
