"""`find` equals brute force."""

import numpy as np
import pytest

from foveal.patterns import METRICS, Images, Pack, Query, Search, scan
from support import brute_force
from support.brute_force import assert_same, picture


def find(images, query, threads=1):
    packed = Images.of([(Pack.of(i, image), slice(None)) for i, image in images.items()])
    running = Search(query, packed, threads)
    assert running.advance(lambda: False)
    return running.best.found(running.cost())


def random_case(rng, metric):
    side = rng.choice([1, 3, 7, 8, 12, 20, 35, 50, 70, 100])
    height, width = (int(side + rng.integers(0, side // 3 + 2)) for _ in range(2))
    images = {
        int(i): picture(rng, *np.maximum(rng.integers(-2, 30, 2) + np.array([height, width]), 1))
        for i in rng.permutation(50)[:7]
    }
    source = picture(rng, height + 21, width + 18)
    images |= {60: source, 55: source.copy(), 70: picture(rng, 1, 1)}
    y, x = rng.integers(0, 19, 2)
    pattern = source[y : y + height, x : x + width] + rng.choice([0, 1, 9]) * rng.normal(
        size=(height, width)
    )
    pattern = np.clip(np.rint(pattern), 0, 255).astype(np.uint8)
    if rng.random() < 0.25:
        pattern = picture(rng, height, width)
    if metric == "correlation" and np.ptp(pattern) == 0:
        return random_case(rng, metric)
    options = {
        "metric": metric,
        "stride": int(rng.choice([1, 1, 1, 2, 3, 4, 6, 8, 16, 17, 32])),
        "scales": [(1.0,), (1.0,), (1.1, 0.5, 1.0)][rng.integers(3)],
        "per_image": int(rng.choice([1, 1, 3])),
    }
    return images, pattern, options


@pytest.fixture(params=["bounds", "fft", "bands", "fft alone"])
def route(request, monkeypatch):
    """Forces small images down each of the ways that large ones can take."""
    patience = {"bounds": 1e9, "fft": 1e-9, "bands": 6.0, "fft alone": 0.0}[request.param]
    monkeypatch.setattr(scan, "_PATIENCE", patience)
    if request.param == "bands":
        monkeypatch.setattr(scan, "_BAND_PIXELS", 1)
    return request.param


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("seed", range(30))
def test_every_option_equals_brute_force(seed, metric, route):
    rng = np.random.default_rng([seed, len(route)])
    images, pattern, options = random_case(rng, metric)
    everything = brute_force.search(images, Query(pattern, **options))
    for k in 1, 4:
        found = find(images, Query(pattern, k, **options), threads=1 + seed % 3)
        assert_same(found.hits, everything[:k])
        assert not found.truncated
    unlimited = find(images, Query(pattern, None, **options)).hits
    assert_same(unlimited, everything)
    # The tightest limit is the hardest test of the bounds.
    for farthest in [hit.distance for hit in unlimited[:: len(unlimited) // 2 + 1]]:
        within = [hit for hit in unlimited if hit.distance <= farthest]
        for k in None, 2:
            found = find(images, Query(pattern, k, max_distance=farthest, **options))
            assert found.hits == within[:k]
            assert found.truncated == (len(found.hits) < len(within))


@pytest.mark.parametrize("metric", METRICS)
def test_a_mass_of_ties_breaks_by_id_and_then_by_place(metric, route):
    stripes = np.tile(np.array([0, 255], np.uint8), (150, 80))
    images = {9: stripes, 4: stripes[:, 1:], 6: np.zeros((150, 160), np.uint8), 2: stripes}
    pattern = stripes[:40, :40].copy()
    for flaw in 0, 90:
        pattern[3, 4] = flaw
        query = Query(pattern, 2, metric, per_image=1)
        hits = find(images, query, threads=2).hits
        assert [hit[:3] for hit in hits] == [(2, 0, 0), (4, 1, 0)]
        assert hits[0].distance == hits[1].distance


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", [(3000, 4000), (2100, 9), (9, 40_000), (2048, 300)])
def test_a_huge_pattern_of_extremes_overflows_nothing(shape, metric, route):
    if shape == (3000, 4000) and route != "bounds":
        shape = 700, 900
    rng = np.random.default_rng(0)
    image = np.full(np.add(shape, (2, 3)), 255, np.uint8)
    image[rng.integers(0, shape[0], 3000), rng.integers(0, shape[1], 3000)] = 0
    pattern = image[1:-1, 2:-1]
    first, second = find({1: 255 - image, 2: image}, Query(pattern, metric=metric)).hits
    assert first == (2, 2, 1, *shape[::-1], 1.0, 0.0)
    window = 255 - image[second.y :, second.x :][: shape[0], : shape[1]]
    if metric == "l2":
        assert second.distance == np.sqrt(255**2 * np.count_nonzero(window != pattern))
    else:
        assert second.distance == pytest.approx(1 - np.corrcoef(window.flat, pattern.flat)[0, 1])


def test_a_flat_window_is_no_correlation_hit(route):
    pattern = picture(np.random.default_rng(0), 20, 20, "noise")
    flat = {grey: np.full((60, 70), grey, np.uint8) for grey in (0, 7, 255)}
    assert find(flat, Query(pattern, metric="correlation", per_image=2)).hits == []


def test_scales_that_cannot_be_searched_are_passed_over():
    image = picture(np.random.default_rng(0), 30, 30, "noise")
    query = Query(image[:20, :20], metric="correlation", scales=(0.01, 1, 5))
    assert find({1: image}, query).hits == [(1, 0, 0, 20, 20, 1.0, 0.0)]
