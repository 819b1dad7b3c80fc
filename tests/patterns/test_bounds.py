"""The pyramid, the lower-bounding lemma, and the bounds that rest on it."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from foveal.patterns import METRICS, Pack, fourier, stages
from foveal.patterns.layout import PHASE_LANES, ROWS, TILE, UNIT, WORK, Desk
from foveal.patterns.plan import Pattern
from foveal.patterns.pyramid import ALIGNED, BLOCKS, HIGH, LOW, PLANES
from foveal.patterns.scan import jobs_for
from support.brute_force import KINDS, distance_map, picture


def statistics(image, block):
    """(mean, deviation) of the block at every offset."""
    blocks = sliding_window_view(image.astype(float), (block, block))
    return np.stack([blocks.mean(axis=(2, 3)), blocks.std(axis=(2, 3))], axis=-1)


@pytest.mark.parametrize("shape", [(151, 47), (16, 16), (33, 290), (7, 70), (15, 8), (64, 3)])
@pytest.mark.parametrize("kind", KINDS)
def test_the_pyramid_encloses_every_block_tightly(kind, shape):
    image = picture(np.random.default_rng(KINDS.index(kind)), *shape, kind)
    pack = Pack.of(0, image)
    assert pack.plane(PLANES - 1, 0).tobytes() == image.tobytes()
    for block in (block for block in BLOCKS if block <= min(shape)):
        exact = statistics(image, block) * UNIT
        assert abs(pack.cells(block, ALIGNED, 0) - exact[::block, ::block]).max() < 0.5 + 1e-9
        if block > min(BLOCKS):
            starts = [np.arange(0, side, block) for side in exact.shape[:2]]
            for plane, extreme, sign in (LOW, np.minimum, -1), (HIGH, np.maximum, 1):
                wanted = extreme.reduceat(extreme.reduceat(exact, starts[0]), starts[1], axis=1)
                slack = sign * (pack.cells(block, plane, 0) - wanted)
                assert slack.min() > -1e-9 and slack.max() < 1 + 1e-9


@pytest.mark.parametrize("seed", range(20))
def test_the_lemma_holds_and_tightens_level_by_level(seed):
    rng = np.random.default_rng(seed)
    a, b = picture(rng, 48, 32), picture(rng, 48, 32)
    bounds = []
    for block in BLOCKS:
        gaps = (
            Pack.of(0, a).cells(block, ALIGNED, 0) / UNIT - statistics(b, block)[::block, ::block]
        )
        bounds.append(block * np.linalg.norm(gaps))
    rounding = np.sqrt(a.size / 2) / UNIT
    assert (np.diff([*bounds, np.linalg.norm(a - b.astype(float))]) >= -2 * rounding).all()


def survivors(pattern, pack, cutoff):
    """After each stage, which windows are left."""
    plan, image = pattern.plan, pack.table[0]
    (job,) = jobs_for(pack.table, plan.height, plan.width, plan.stride).jobs
    room = np.empty((2, pack.shapes.prod() + PHASE_LANES), TILE)
    desk = Desk(room, np.empty(2 * PHASE_LANES), np.zeros(len(plan.stages), WORK))
    tiles = room[0, : stages.apex(plan, image, job, stages.FIRST, cutoff, desk)].copy()
    for index in range(stages.FIRST, len(plan.stages) - 1):
        if index > stages.FIRST and len(tiles):
            stage = stages.by_rows if plan.stages[index]["kind"] == ROWS else stages.by_phases
            count = stage(plan, image, job, index, cutoff, tiles, room[1], desk)
            tiles = room[1, :count].copy()
        left, side = np.zeros(pack.shapes[0], bool), plan.stages[index]["tile"]
        for y, x, _ in tiles.tolist():
            left[y : y + side, x : x + side] = True
        yield left


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("seed", range(40))
def test_no_stage_drops_a_window_within_the_cutoff(seed, metric):
    rng = np.random.default_rng(seed)
    shape = rng.choice([8, 14, 30, 38, 60, 96]) + rng.integers(0, 12, 2)
    image = picture(rng, *shape + rng.integers(20, 45, 2))
    pixels = image[11:, 6:][: shape[0], : shape[1]].copy()
    pixels[rng.integers(shape[0]), rng.integers(shape[1])] ^= 1
    if seed % 3 == 0:
        pixels = picture(rng, *shape, "textured")
    stride = int(rng.choice([1, 1, 1, 2, 3, 4, 8, 16]))
    pattern = Pattern(pixels, 1.0, 1.0, metric == "correlation", stride)
    distances = distance_map(image, pixels, metric, stride)
    errors = distances**2
    if metric == "correlation":
        r = np.where(distances < 1, 1 - distances, np.nan)
        errors = pattern.plan.energy * (1 - r**2 + 1e-9)
    ordered = np.sort(errors[np.isfinite(errors)])
    for cutoff in ordered[:: len(ordered) // 5 + 1]:
        y, x = np.nonzero(errors <= cutoff)
        for left in survivors(pattern, Pack.of(0, image), cutoff * (1 + 1e-9)):
            assert left[y * stride, x * stride].all()


@pytest.mark.parametrize("stride", [1, 4, 8, 16])
@pytest.mark.parametrize("change", [-20, 20])
def test_a_window_stays_when_its_bound_equals_the_cutoff(change, stride):
    image = picture(np.random.default_rng(0), 130, 150, "textured") // 2 + 60
    pixels = (image[32:96, 16:112].astype(int) + change).astype(np.uint8)
    pattern = Pattern(pixels, 1.0, 1.0, False, stride)
    for left in survivors(pattern, Pack.of(0, image), float(change**2 * pixels.size)):
        assert left[32, 16]


@pytest.mark.parametrize("metric", METRICS)
def test_the_stages_leave_little_but_a_perfect_match(metric):
    image = picture(np.random.default_rng(0), 200, 200, "textured")
    pattern = Pattern(image[37:101, 50:114].copy(), 1.0, 1.0, metric == "correlation", 1)
    first, *_, last = survivors(pattern, Pack.of(0, image), 1.0)
    assert first.mean() < 0.1 and np.argwhere(last).tolist() == [[37, 50]]


@pytest.mark.parametrize("seed", range(30))
def test_the_quick_fft_keeps_to_its_stated_error(seed):
    rng = np.random.default_rng(seed)
    pattern = picture(rng, *rng.integers(1, 12, 2), "noise")
    pack = Pack.of(0, picture(rng, *rng.integers(12, [300, 450])))
    image = pack.plane(PLANES - 1, 0).reshape(pack.shapes[0])
    windows = sliding_window_view(image.astype(int), pattern.shape)
    spectrum = fourier.Spectrum(pattern, 120, *fourier.shape_for(image.shape, pattern.shape))
    dots, error, centre = spectrum.dots(image, *windows.shape[:2])
    centred = pattern.astype(int) - 120
    exact = np.einsum("yxij,ij->yx", windows, centred) - centre * centred.sum()
    assert abs(dots[: len(exact), : exact.shape[1]] - exact).max() <= error < 2000
