"""Thresholds and confidence, on classes of known shape."""

import numpy as np
import pytest

from benchmarks.datasets import load, split
from benchmarks.datasets_altered import shot
from foveal.recognition.calibration import limit
from support.scenes import view

CENTRES = np.random.default_rng(1).normal(size=(40, 64))


def draw(random, kinds, each, spread=1.0):
    kinds = np.repeat(kinds, each)
    return CENTRES[kinds] + spread * random.normal(size=(len(kinds), 64)), list(map(str, kinds))


def taught(memory, *parts, **settings):
    learner = memory("vectors", **settings)
    for part in parts:
        learner.learn(*part)
    learner.sync()
    return learner


def known(learner, vectors):
    return np.mean([verdict.known for verdict in learner.ask(vectors)])


@pytest.mark.parametrize("count", [5, 20, 200])
@pytest.mark.parametrize("share", [0.8, 0.95])
def test_a_limit_covers_its_share_of_new_cases(random, count, share):
    cases = random.lognormal(0, 0.15, (400, count + 50))
    covered = np.mean([row[count:] <= limit(row[:count], share) for row in cases])
    assert covered == pytest.approx(share, abs=0.025)


@pytest.mark.parametrize("accept", [0.7, 0.85, 0.95])
def test_accept_is_the_share_of_known_images_accepted(memory, random, accept):
    learner = taught(memory, draw(random, range(10), 40), accept=accept)
    assert known(learner, draw(random, range(10), 100)[0]) == pytest.approx(accept, abs=0.08)
    assert known(learner, draw(random, range(10, 40), 10)[0]) < 0.07


def test_two_samples_a_class_refuse_strangers(memory, random):
    learner = taught(memory, draw(random, range(20), 2, 0.6))
    assert known(learner, draw(random, range(20), 10, 0.6)[0]) > 0.85
    assert known(learner, draw(random, range(20, 40), 10, 0.6)[0]) < 0.1


@pytest.mark.parametrize("count", [2, 3, 6, 20])
@pytest.mark.parametrize(("shots", "seconds"), [(1, 0), (5, 0), (1, 1)])
def test_one_face_a_label_names_few_strangers(memory, data, count, shots, seconds):
    """`seconds` of the labels have a second picture."""
    faces, named, admitted = load(data / "orl"), [], []
    for seed in range(100, 106):
        random, learner = np.random.default_rng(seed), memory()
        first, asked = split(faces, 1, seed)
        people = random.permutation(first.labels)[:count]
        known_ones = first.only(people).take(np.repeat(range(count), shots))
        pictures = [shot(p, random) if shots > 1 else p for p in known_ones.pictures]
        learner.learn(pictures, known_ones.labels)
        if seconds and count > 2:
            learner.learn(asked.only(people[:1]).pictures[:1], people[0])
        learner.sync()
        said = np.array([verdict.label for verdict in learner.ask(asked.pictures)])
        met = np.isin(asked.labels, people)
        named.append(np.mean((said == asked.labels)[met]))
        admitted.append(np.mean(np.not_equal(said, None)[~met]))
    assert np.mean(named) > 0.5 and np.mean(admitted) < 0.11


@pytest.mark.parametrize("count", [2, 3, 6])
@pytest.mark.parametrize("tolerance", [False, True])
def test_one_burst_a_label_names_no_strangers(memory, count, tolerance):
    learner = memory(tolerance=tolerance)
    for kind in range(count):
        learner.learn([view(kind, number) for number in range(4)], str(kind))
    learner.sync()
    assert learner.share([view(1, number) for number in range(10, 30)], "1") == 1
    assert learner.share([view(kind) for kind in range(10, 70)], None) >= 0.95


@pytest.mark.parametrize("count", [1, 8])
def test_mirror_images_can_be_two_labels(memory, count):
    def side(label, numbers):
        return [
            view(0, n).mean(2).astype(np.uint8)[:, :: 1 if label == "left" else -1] for n in numbers
        ]

    learner = memory()
    for label in ("left", "right"):
        learner.learn(side(label, range(count)), label)
    learner.sync()
    for label in ("left", "right"):
        assert learner.share(side(label, range(10, 30)), label) >= 0.9


def test_a_loose_class_does_not_loosen_the_tight_ones(memory, random):
    learner = taught(memory, draw(random, range(6), 15, 0.3), draw(random, range(6, 12), 15, 1.2))
    assert known(learner, draw(random, range(6), 20, 0.3)[0]) > 0.9
    assert known(learner, draw(random, range(6, 12), 20, 1.2)[0]) > 0.85
    assert known(learner, draw(random, range(6), 20, 0.9)[0]) < 0.1


@pytest.mark.parametrize("noise", [0, 0.05])
def test_near_duplicates_do_not_tighten_the_threshold(memory, random, noise):
    vectors, labels = draw(random, range(10), 12, 0.7)
    bursts = vectors.repeat(6, axis=0) + noise * random.normal(size=(720, 64))
    learner = taught(memory, (bursts, list(np.repeat(labels, 6))))
    assert known(learner, draw(random, range(10), 30, 0.7)[0]) > 0.88
    assert known(learner, draw(random, range(10, 40), 10, 0.7)[0]) < 0.1


def test_confidence_is_the_chance_of_being_right(memory, random):
    learner = taught(memory, draw(random, range(5), 100, 3), strangers=False)
    for confidence, right in bands(learner, *draw(random, range(5), 400, 3), skip=200):
        assert confidence == pytest.approx(right, abs=0.1)


@pytest.mark.parametrize(("count", "spread"), [(5, 3), (3, 3), (2, 3), (8, 1.5)])
def test_confidence_allows_for_strangers_that_cannot_be_refused(memory, random, count, spread):
    learner = taught(memory, draw(random, range(count), 100, spread))
    kinds = np.append(random.integers(count, size=1000), random.integers(count, 40, 1000))
    for confidence, right in bands(learner, *draw(random, kinds, 1, spread)):
        assert right - 0.22 < confidence < right + 0.1


def bands(learner, vectors, labels, skip=0):
    """The mean confidence and the share of right answers, in four bands of confidence."""
    verdicts = learner.ask(vectors)
    confidence = np.array([verdict.confidence for verdict in verdicts])
    right = np.array([verdict.best for verdict in verdicts]) == labels
    for band in np.array_split(confidence.argsort()[skip:], 4):
        yield confidence[band].mean(), right[band].mean()


def test_negative_examples_refuse_a_lookalike(memory, random):
    def lookalikes(count):
        return draw(random, [0], count)[0] + 5 * np.eye(64)[0]

    learner = taught(memory, draw(random, range(4), 30))
    before = learner.share(lookalikes(200), "0")
    learner.learn(lookalikes(30), "_unknown")
    learner.sync()
    assert before > 0.5 and learner.share(lookalikes(200), "0") < before / 2
    assert learner.share(draw(random, [0], 200)[0], "0") > 0.75


def test_negative_examples_alone_know_nothing(memory):
    learner = memory()
    learner.learn([view(0, number) for number in range(5)], "_unknown")
    learner.sync()
    assert [(v.known, v.best) for v in learner.ask([view(0), view(1)])] == [(False, None)] * 2


def test_a_wrong_label_holds_for_its_own_picture_only(memory, random):
    vectors, labels = draw(random, range(4), 8, 0.5)
    labels[0] = "3"
    learner = taught(memory, (vectors, labels))
    assert learner.share(vectors[:1], "3") == 1
    nearby = (vectors[0] + draw(random, [0], 100, 0.5)[0] * 3) / 4
    assert learner.share(nearby, "0") > 0.97
