import numpy as np
import pytest
from PIL import Image

import foveal
from benchmarks import datasets
from benchmarks.scan import overlap, trial
from foveal_client.errors import BadRequest, Timeout, TooLarge
from support.scenes import encoded, teach, view

SIZE = (48, 64)


def scene_of(places, size=SIZE, shape=(200, 300)):
    """Unseen views of kinds, at (x, y), on noise."""
    scene = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    for kind, x, y in places:
        scene[y : y + size[0], x : x + size[1]] = view(kind, 99, size)
    return scene


def outline(found):
    return sorted((d.label, d.x, d.y, d.width, d.height) for d in found)


def assert_found(found, places, size=SIZE):
    assert len(found) == len(places)
    for (label, *box), (kind, x, y) in zip(outline(found), sorted(places), strict=True):
        assert label == f"kind{kind}"
        assert overlap(box, (x, y, size[1], size[0])) > 0.8


@pytest.fixture
def taught(client):
    """Each kind is seen slightly shifted too, as real samples are."""
    for kind in range(3):
        views = [np.roll(view(kind, n), (n % 3 - 1, n // 3 - 1), (0, 1)) for n in range(9)]
        client.learn_many(views, [f"kind{kind}"] * 9)
    client.sync()
    return client


@pytest.mark.parametrize(
    "places",
    [
        [],
        [(0, 13, 21), (1, 201, 130), (1, 110, 77)],
        [(0, 0, 0), (2, 236, 152)],
        [(0, 51, 40), (1, 115, 40), (2, 51, 88)],
    ],
    ids=["none", "apart", "corners", "touching"],
)
def test_each_known_thing_is_reported_once(taught, places):
    found = taught.scan(scene_of(places), [SIZE, SIZE, (45, 60), (900, 900)])
    assert_found(found, places)
    assert [d.confidence for d in found] == sorted((d.confidence for d in found), reverse=True)


def test_a_stranger_is_not_reported(taught):
    assert_found(taught.scan(scene_of([(7, 20, 30), (2, 150, 99)]), [SIZE]), [(2, 150, 99)])


def test_the_box_grows_to_fit_and_recognize_agrees(taught):
    scene = scene_of([(1, 101, 63)], (54, 72))
    [found] = taught.scan(encoded(scene), [SIZE])
    assert_found([found], [(1, 101, 63)], (54, 72))
    answer = taught.recognize(scene, box=(found.x, found.y, found.width, found.height))
    assert (answer.label, answer.confidence) == (
        found.label,
        pytest.approx(found.confidence, abs=1e-4),
    )


def test_boxes_in_a_large_scene_are_in_its_own_pixels(taught):
    small = Image.fromarray(scene_of([(2, 33, 50)], shape=(120, 160)))
    scene = np.asarray(small.resize((160 * 6, 120 * 6), Image.Resampling.NEAREST))
    assert_found(taught.scan(scene, [(288, 384)]), [(2, 198, 300)], (288, 384))


def test_a_scene_of_the_size_itself(taught):
    assert outline(taught.scan(view(1, 99), [SIZE])) == [("kind1", 0, 0, 64, 48)]


def test_without_labels_nothing_is_found(client):
    assert client.scan(scene_of([]), [SIZE]) == []
    client.learn(view(0, 99))
    assert client.scan(scene_of([(0, 0, 0)]), [SIZE]) == []


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [([], "sizes"), ([(0, 50)], "at least 8"), ([(-9, 9)], "sizes"), ([(201, 9)], "200 high")],
)
def test_bad_sizes_are_named(client, sizes, cause):
    with pytest.raises(BadRequest, match=cause):
        client.scan(scene_of([]), sizes)


def test_too_many_windows_are_refused(client):
    with pytest.raises(TooLarge, match="windows"):
        client.scan(np.zeros((2000, 2000), np.uint8), [(8, 8)])


def test_vectors_cannot_be_scanned(tmp_path):
    with foveal.open(tmp_path, features="vectors") as client, pytest.raises(BadRequest):
        client.scan(scene_of([]), [SIZE])


def test_a_scan_stops_at_its_deadline(client):
    teach(client)
    with pytest.raises(Timeout):
        client.scan(np.zeros((1000, 1000), np.uint8), [(8, 8)], timeout=0.2)


def test_faces_in_photographs(client, data):
    taught, unseen = datasets.split(datasets.load(data / "orl"), 5, seed=9)
    client.learn_many(taught.pictures, taught.labels)
    client.sync()
    photographs = [datasets.read(path) for path in sorted(data.glob("flowers/*/*"))[::50]]
    random = np.random.default_rng(0)
    trials = [trial(client.scan, photographs, unseen, None, 0.1, random) for _ in range(8)]
    faces, right, false, _ = np.sum(trials, axis=0)
    assert right >= 0.8 * faces
    assert false <= 1
