"""The kernels, against sliding one grid over the other in numpy."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from foveal.algebra import unit
from foveal.navigation import looks, matching
from foveal.navigation.looks import BINS, COLUMNS, COSINES, LOOK, NORM, ROWS, STRIPS, ZOOMS

SHAPE = BINS, ROWS, COLUMNS
random = np.random.default_rng(0)
LOOKS = random.integers(0, 256, (12, LOOK), np.uint8)
WHITENING = (
    random.uniform(120, 135, LOOK).astype("f4"),
    random.normal(size=(BINS, BINS)).astype("f4"),
    random.uniform(1, 2, LOOK).astype("f4"),
)
PLAIN = np.full(LOOK, 128, "f4"), np.eye(BINS, dtype="f4"), np.ones(LOOK, "f4")


def whitened(look):
    mean, mixing, gains = WHITENING
    mixed = (mixing @ (look - mean).reshape(BINS, -1)).reshape(SHAPE)
    white = COSINES[0].T @ (COSINES[0] @ mixed @ COSINES[1].T * gains.reshape(SHAPE)) @ COSINES[1]
    return white * np.interp(np.arange(ROWS) + 0.5, [ROWS / 2, ROWS], [1, looks.GROUND])[:, None]


def moved(size, zoom, moves):
    """(moves, size, size): samples a zoomed line of cells between them. It wraps round, negated."""
    places = np.arange(size) + 0.5 - size / 2
    gaps = (places[:, None] + size * moves[:, None, None] - zoom * places) / size
    return np.cos(2 * np.pi * gaps[..., None] * (np.arange(size // 2) + 0.5)).mean(-1)


def slid(seen, taught, zoom):
    """(STRIPS, RISES, SHIFTS): each strip's share of the correlation."""
    down, across = moved(ROWS, zoom, matching.RISES), moved(COLUMNS, zoom, matching.SHIFTS)
    strips = (np.arange(COLUMNS) + 0.5) * STRIPS // COLUMNS == np.arange(STRIPS)[:, None]
    columns = ((down[:, None] @ seen).swapaxes(2, 3) @ taught).sum(1)  # each against each
    fits = strips @ np.einsum("rux,sxu->rus", columns, across)
    zoomed = down[len(down) // 2] @ seen @ across[len(across) // 2].T
    return fits.swapaxes(0, 1) / np.linalg.norm(zoomed) / np.linalg.norm(taught)


def with_slack(fits):
    rises, shifts = np.indices(fits.shape).reshape(2, -1)
    down, across = abs(rises - rises[:, None]), abs(shifts - shifts[:, None])
    slipped = fits.ravel() - matching.SLACK_COST * (down + across)
    allowed = (down <= matching.SLACK_DOWN) & (across <= matching.SLACK_ACROSS)
    return slipped.max(1, where=allowed, initial=-1).reshape(fits.shape)


def test_fits_are_those_of_sliding_the_grids():
    patterns, _ = looks.patterns_of(LOOKS, WHITENING)
    probes, frames = looks.probes_of(LOOKS[0], WHITENING), np.arange(len(LOOKS))
    rigid, close, some = (matching.correlate(probes, patterns, frames, n)[0] for n in (0, 99, 3))
    for frame, look in enumerate(LOOKS):
        tried = [slid(whitened(LOOKS[0]), whitened(look), zoom) for zoom in ZOOMS]
        peaks = [(strips.sum(0) - matching.COSTS).max() for strips in tried]
        assert rigid[frame] == pytest.approx(max(peaks), abs=0.002)
        slack = [(sum(map(with_slack, strips)) - matching.COSTS).max() for strips in tried]
        best_zooms = np.array(peaks) > max(peaks) - 0.002
        assert abs(np.array(slack)[best_zooms] - close[frame]).min() < 0.002
    assert some == pytest.approx(np.where(rigid >= np.sort(rigid)[-3], close, rigid))


@pytest.mark.parametrize("columns", [-7, -1, 0, 3])
def test_a_shift_is_found_between_the_steps_that_are_tried(columns):
    wide = gaussian_filter(np.random.default_rng(1).normal(size=(BINS, ROWS, 60)), (0, 0.7, 0.7))
    taught, seen = (
        (128 + 50 * wide[..., left : left + COLUMNS]).astype("u1").ravel()
        for left in (10, 10 - columns)
    )
    patterns, _ = looks.patterns_of(taught[None], PLAIN)
    [fit], [shift] = matching.correlate(looks.probes_of(seen, PLAIN), patterns, np.arange(1), 0)
    assert fit > 0.6 and shift == pytest.approx(columns / COLUMNS, abs=0.004)


def test_a_pattern_keeps_the_correlations_of_its_look():
    patterns = looks.patterns_of(LOOKS, WHITENING)[0] / NORM
    grids = unit(np.array([whitened(look).ravel() for look in LOOKS]))
    assert patterns @ patterns.T == pytest.approx(grids @ grids.T, abs=0.003)


@pytest.mark.parametrize("count", [5, 40])
def test_the_nearest_sketches(count):
    _, sketches = looks.patterns_of(LOOKS, WHITENING)
    order = np.argsort(-(sketches.astype(int) @ sketches[3]), kind="stable").tolist()
    assert matching.nearest_sketches(sketches[3], sketches, count).tolist() == order[:count]
