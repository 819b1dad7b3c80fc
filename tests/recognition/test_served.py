"""Through the daemon and the client."""

import numpy as np
import pytest

from benchmarks.datasets import load, split
from foveal_client import NotFound
from support.daemon import Daemon
from support.scenes import teach, view


@pytest.fixture(scope="module")
def daemon():
    with Daemon() as daemon:
        yield daemon


@pytest.fixture
def client(daemon):
    with daemon.client("trial") as client:
        client.create_collection("trial")
        yield client
        client.drop_collection("trial")


def test_verify_agrees_with_recognize(client):
    teach(client)
    client.sync()
    right, wrong = (client.verify(view(1, 9), label) for label in ("kind1", "kind2"))
    assert right.accepted and right.confidence == client.recognize(view(1, 9)).confidence > 0.9
    assert not wrong.accepted and wrong.confidence < 0.1
    assert not client.verify(view(7), client.recognize(view(7)).best).accepted
    with pytest.raises(NotFound, match="nobody"):
        client.verify(view(1), "nobody")


def test_a_box_is_the_same_as_a_crop(client):
    scene = np.hstack([view(0), view(1), view(2)])
    ids = [client.learn(scene, f"kind{kind}", box=(64 * kind, 0, 64, 48)) for kind in range(3)]
    answer = client.recognize(scene, box=(64, 0, 64, 48))
    assert (answer.label, answer.matches[0].id) == ("kind1", ids[1])
    assert answer.matches == client.recognize(view(1)).matches
    assert client.verify(scene, "kind2", box=(128, 0, 64, 48)).accepted


def test_selective_learning_keeps_only_mistakes(client):
    lessons = [(0, "a"), (0, "a"), (1, "b"), (1, "b"), (0, "c"), (5, "_unknown"), (1, "_unknown")]
    pictures = [view(kind, number) for number, (kind, _) in enumerate(lessons)]
    ids = client.learn_many(pictures, [label for _, label in lessons], only_if_wrong=True)
    assert [id is not None for id in ids] == [True, False, True, False, True, False, True]


def test_faces_are_named_and_strangers_refused(client, data):
    taught, asked = split(load(data / "orl"), 5, seed=7)
    taught = taught.take(range(100))
    client.learn_many(taught.pictures, taught.labels)
    client.sync()
    answers = client.recognize_many(asked.pictures)
    assert np.mean(np.array([a.best for a in answers[:100]]) == asked.labels[:100]) >= 0.98
    assert np.mean([answer.known for answer in answers[:100]]) >= 0.9
    assert np.mean([answer.known for answer in answers[100:]]) <= 0.1
