"""`find` as a client meets it."""

import math
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import foveal
from foveal.cluster.placement import place
from foveal_client import BadRequest, NotFound, TooLarge
from support.brute_force import picture
from support.manual import follow

RNG = np.random.default_rng(0)
SCENES = [picture(RNG, 160, 200, "textured") for _ in range(6)]
MARK = picture(RNG, 24, 32, "smooth")
PLACES = [(5, 7), (60, 7), (101, 99)]
for x, y in PLACES:
    SCENES[2][y : y + 24, x : x + 32] = MARK
SCENES[3][40:64, 50:82] = MARK // 2 + 100
SCENES[4][30:78, 20:84] = Image.fromarray(MARK).resize((64, 48))


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with foveal.open(tmp_path_factory.mktemp("state"), patterns=True) as client:
        assert client.learn_many(SCENES, ["odd", "even"] * 3) == [1, 2, 3, 4, 5, 6]
        yield client


def test_each_occurrence_is_one_hit(client):
    hits = client.find(MARK, k=None, per_image=9, max_distance=50)
    assert [(hit.id, hit.x, hit.y) for hit in hits] == [(3, *place) for place in PLACES]
    assert not hits.truncated
    assert client.find(MARK, k=2, per_image=9, max_distance=50).truncated


def test_correlation_ignores_brightness_and_contrast(client):
    best = client.find(MARK, metric="correlation", label="even")[0]
    assert (best.id, best.label, best.box) == (4, "even", (50, 40, 32, 24))
    assert best.distance < 1e-3


def test_a_scaled_hit_has_its_box_in_the_image(client):
    best = client.find(MARK, scales=(0.5, 2))[0]
    assert (best.id, best.scale, best.box, best.distance) == (5, 2, (20, 30, 64, 48), 0)


def test_a_sample_can_be_the_pattern(client):
    assert client.find(6)[0].box == (0, 0, 200, 160)
    assert client.find(3, box=(60, 7, 32, 24))[0].box == (5, 7, 32, 24)
    assert {hit.id for hit in client.find(3, exclude_source=True)} == {1, 2, 4, 5, 6}


def test_the_cost_shows_what_was_spared(client):
    cost = client.find(SCENES[0][20:84, 30:94], k=1, cost=True).cost
    assert (cost.windows, cost.comparisons) == (6 * 97 * 137, 6 * 97 * 137 * 64 * 64)
    assert cost.levels[0].block == 16 and cost.levels[-1].block == 1
    assert 0 < sum(level.comparisons for level in cost.levels) < cost.comparisons / 100


@pytest.mark.parametrize(
    ("pattern", "options", "error", "words"),
    [
        (np.full((9, 9), 7, np.uint8), {"metric": "correlation"}, BadRequest, "flat"),
        (np.zeros((161, 9), np.uint8), {}, BadRequest, "larger than every image"),
        (MARK, {"metric": "l1"}, BadRequest, "metric"),
        (MARK, {"k": 0}, BadRequest, "k must"),
        (MARK, {"k": 10**7}, TooLarge, "k may"),
        (MARK, {"stride": 0}, BadRequest, "stride"),
        (MARK, {"per_image": -1}, BadRequest, "per_image"),
        (MARK, {"scales": []}, BadRequest, "scales"),
        (MARK, {"scales": [math.nan]}, BadRequest, "scale"),
        (MARK, {"scales": [1e6]}, TooLarge, "scales"),
        (MARK, {"max_distance": math.nan}, BadRequest, "max_distance"),
        (MARK, {"exclude_source": True}, BadRequest, "sample's id"),
        (99, {}, NotFound, "99"),
    ],
)
def test_a_bad_query_is_explained(client, pattern, options, error, words):
    with pytest.raises(error, match=words):
        client.find(pattern, **options)


def test_a_collection_without_the_index_says_what_to_do(tmp_path):
    with foveal.open(tmp_path) as client, pytest.raises(BadRequest, match="--patterns"):
        client.find(MARK)


def test_the_manuals_examples_run(tmp_path):
    (tmp_path / "archive/wrist").mkdir(parents=True)
    for number, scene in enumerate(SCENES):
        Image.fromarray(scene).save(tmp_path / f"archive/wrist/{number}.png")
    Image.fromarray(MARK).save(tmp_path / "screw.png")
    assert "wrist/2.png" in follow("docs/patterns.md", tmp_path)


def test_nothing_imports_ray_unasked():
    code = "import sys, foveal.cli, foveal.collection.indexes; sys.exit('ray' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("seed", range(10))
def test_segments_are_placed_evenly_and_seldom_moved(seed):
    rng = np.random.default_rng(seed)
    sizes = {f"{number}-{rng.integers(9999)}": int(rng.integers(50, 70)) for number in range(200)}
    cores = {"a": 1, "b": 4, "c": 2}
    before = place(sizes, cores, {})
    assert place(sizes, cores, before) == before
    for now in cores | {"d": 3}, {"a": 1, "b": 4}:
        after = place(sizes, now, before)
        loads = [sum(sizes[n] for n in sizes if after[n] == node) / now[node] for node in now]
        assert np.ptp(loads) <= 70
        needless = [n for n in sizes if before[n] != after[n] != "d" and before[n] in now]
        assert len(needless) <= 10
