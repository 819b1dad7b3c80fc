"""Named numbers on samples, predicted for new images."""

import numpy as np
import pytest

import foveal
from foveal.images.features import features_named
from foveal.recognition.values import classes_from_values
from support.scenes import view

MIXING = np.random.default_rng(0).normal(size=(3, 40))


def vectors_of(states, seed=0):
    return np.tanh(states @ MIXING) + np.random.default_rng(seed).normal(0, 0.02, (len(states), 40))


def road(bend, seed):
    """A line that leaves the bottom of the picture's middle, and leans by `bend`."""
    y, x = np.mgrid[1:0:48j, -1:1:64j]
    line = 200 * np.exp(-np.square((x - bend * y) / 0.1))
    return (line + np.random.default_rng(seed).uniform(0, 20, line.shape)).astype(np.uint8)


def predicted(client, images, name):
    return np.array([answer.values[name] for answer in client.recognize_many(images, k=0)])


@pytest.fixture
def client(tmp_path):
    with foveal.open(tmp_path, features="vectors", circular={"heading": 360}, timeout=120) as local:
        yield local


def test_values_are_predicted_with_an_honest_spread_and_survive_a_restart(client, tmp_path):
    random = np.random.default_rng(1)
    states, fresh = random.uniform(-1, 1, (400, 3)), random.uniform(-0.8, 0.8, (100, 3))
    noisy = states[:, 1] + random.normal(0, 0.3, 400)
    values = [{"x": 1e6 + 50 * x, "y": y} for x, y in zip(states[:, 0], noisy, strict=True)]
    client.learn_many(vectors_of(states), values=values)
    client.sync()
    answers = client.recognize_many(vectors_of(fresh, 1), k=0)
    assert [a.values["x"] - 1e6 for a in answers] == pytest.approx(50 * fresh[:, 0], abs=6)
    assert np.std([a.values["y"] for a in answers] - fresh[:, 1]) < 0.15
    assert np.median([a.spread["y"] for a in answers]) == pytest.approx(0.3, abs=0.08)
    client.close()
    with foveal.open(tmp_path, timeout=120) as again:
        later = again.recognize_many(vectors_of(fresh, 1), k=0)
    for before, after in zip(answers, later, strict=True):
        assert after.values == pytest.approx(before.values, abs=1e-3)  # single precision


def test_an_angle_has_no_seam(client):
    def facing(degrees, seed):
        turn = np.radians(degrees)
        return vectors_of(np.column_stack([np.cos(turn), np.sin(turn), 0 * turn]), seed)

    taught, asked = np.arange(0, 1080, 7.0), np.array([358, 359.5, 0, 1, 90, 180])
    client.learn_many(facing(taught, 0), values=[{"heading": h % 360} for h in taught])
    client.sync()
    headings = predicted(client, facing(asked, 1), "heading")
    assert ((headings >= 0) & (headings <= 360)).all()
    assert abs((headings - asked + 180) % 360 - 180).max() < 3


def test_what_the_images_do_not_explain_is_answered_with_its_mean(client):
    random = np.random.default_rng(2)
    states = random.uniform(-1, 1, (700, 3))
    taps = random.choice([0, 0, 0, 0, 0, 0, -1, 1], 700).astype(float)
    client.learn_many(vectors_of(states[:500]), values=[{"steering": tap} for tap in taps[:500]])
    client.sync()
    guesses = predicted(client, vectors_of(states[500:]), "steering")
    assert np.std(guesses - taps[:500].mean()) < 0.1 * taps.std()


def test_a_correction_is_kept_and_counts_at_once(client):
    states = np.random.default_rng(3).uniform(-1, 1, (300, 3))
    vectors = vectors_of(states)
    client.learn_many(vectors, values=[{"steering": x} for x in states[:, 0]])
    client.sync()
    [spot] = vectors_of(np.array([[0.5, 0, 0]]))
    assert client.learn(spot, values={"steering": 0.5}, only_if_wrong=True) is None
    assert client.learn(spot, values={"steering": -0.5}, only_if_wrong=True)
    assert client.recognize(spot).values["steering"] == pytest.approx(-0.5, abs=0.05)


def test_constant_values_and_identical_images(client):
    client.learn_many(np.ones((60, 40)), values=[{"speed": 2.0, "n": n % 2} for n in range(60)])
    client.sync()
    assert client.recognize(np.ones(40)).values == pytest.approx({"speed": 2, "n": 0.5}, abs=0.2)


def test_equal_values_share_a_class():
    steering = np.array([0.0] * 80 + list(np.linspace(-1, 1, 20)))
    classes = classes_from_values([{"steering": x} for x in steering] + [{}], {})
    assert len(set(classes[:80])) == 1 and len(set(classes[80:100])) > 4 and classes[100] == -1


@pytest.mark.parametrize("name", ["auto", "pixels"])
def test_features_know_their_mirror_image(name):
    features, picture = features_named(name), view(3)
    flipped = features.describe(picture[:, ::-1])[: len(features.mirror)]
    assert flipped == pytest.approx(features.describe(picture)[features.mirror], abs=2e-3)


def test_steering_is_read_from_a_picture(tmp_path):
    bends = 0.6 * np.sin(np.arange(200) / 9)
    with foveal.open(tmp_path, timeout=120) as client:
        frames = [road(bend, seed) for seed, bend in enumerate(bends)]
        client.learn_many(frames, values=[{"steering": bend} for bend in bends])
        client.sync()
        asked = [-0.5, -0.1, 0.2, 0.55]
        steering = predicted(client, [road(bend, 999) for bend in asked], "steering")
        assert steering == pytest.approx(asked, abs=0.05)
        assert not client.recognize(view(1)).known
