"""One suite for `Client`, `AsyncClient` and `foveal.open`."""

import asyncio
import inspect
import io
import itertools
import pickle
from contextlib import ExitStack

import numpy as np
import pytest
from PIL import Image

import foveal
from foveal_client import (
    AlreadyExists,
    AsyncClient,
    BadImage,
    BadRequest,
    Client,
    NotFound,
    TooLarge,
)
from support.daemon import Daemon
from support.scenes import encoded, teach, view

NAMES = (f"c{number}" for number in itertools.count())


class Awaiting:
    """An AsyncClient, driven from blocking code."""

    def __init__(self, client):
        self.client = client

    def __getattr__(self, name):
        return lambda *args, **kwargs: asyncio.run(getattr(self.client, name)(*args, **kwargs))


@pytest.fixture(scope="module")
def daemon():
    with Daemon() as daemon:
        yield daemon


@pytest.fixture(params=["blocking", "async", "local"])
def connect(request, daemon, tmp_path):
    """Gives a client of a new collection with these settings."""
    with ExitStack() as held:

        def connect(bgr=False, **settings):
            name = next(NAMES)
            if request.param == "local":
                return held.enter_context(foveal.open(tmp_path / name, name, bgr=bgr, **settings))
            client = held.enter_context(daemon.client(name, bgr=bgr))
            client.create_collection(name, **settings)
            held.callback(client.drop_collection, name)
            if request.param == "async":
                return Awaiting(AsyncClient(daemon.endpoint, name, 60, bgr=bgr))
            return client

        yield connect


def test_async_client_has_every_method():
    public = {name for name in dir(Client) if not name.startswith("_")}
    assert public and all(inspect.iscoroutinefunction(getattr(AsyncClient, n)) for n in public)


def test_an_empty_collection_answers_unknown(connect):
    client = connect(patterns=True)
    answer = client.recognize(view(0))
    assert (answer.label, answer.best, answer.known, answer.matches) == (None, None, False, [])
    assert client.find(view(0)) == []
    assert client.status().samples == 0


def test_the_next_query_sees_what_was_learned(connect):
    client = connect()
    for kind in range(4):
        id = client.learn(view(kind), f"kind{kind}", values={"size": np.float32(kind)})
        answer = client.recognize(view(kind))
        assert answer.label == f"kind{kind}"
        assert (answer.matches[0].id, answer.matches[0].values) == (id, {"size": kind})


def test_unseen_views_are_named_and_strangers_are_not(connect):
    client = connect()
    teach(client, views=8)
    client.sync()
    answers = client.recognize_many(view(kind, 99) for kind in range(43))
    assert [answer.label for answer in answers[:3]] == ["kind0", "kind1", "kind2"]
    # Each kind is one burst, which says little of where a stranger begins.
    assert sum(answer.label is None for answer in answers[3:]) >= 30
    assert client.verify(view(1, 0), "kind1") and not client.verify(view(1, 0), "kind2")


def test_every_form_of_an_image_gives_the_same_answer(connect, tmp_path):
    client, pixels = connect(), view(1, 50)
    teach(client)
    client.sync()
    (tmp_path / "a.png").write_bytes(encoded(pixels))
    framed = np.pad(pixels, ((3, 0), (5, 0), (0, 0)))
    forms = [tmp_path / "a.png", str(tmp_path / "a.png"), encoded(pixels), Image.fromarray(pixels)]
    forms += [np.asfortranarray(pixels), pixels / 255, Image.fromarray(pixels).convert("RGBA")]
    expected = client.recognize(pixels)
    assert [client.recognize(form) for form in forms] == [expected] * len(forms)
    assert client.recognize(framed, box=(5, 3, 64, 48)) == expected


def test_bgr_arrays_are_stored_as_rgb(connect):
    client = connect(bgr=True)
    stored = client.image(client.learn(view(0)[:, :, ::-1]))
    assert np.array_equal(Image.open(io.BytesIO(stored)), view(0))


def test_relabelling_and_forgetting_take_effect_at_once(connect):
    client = connect(patterns=True)
    ids = teach(client)
    client.relabel(ids["kind0"], "renamed")
    assert client.recognize(view(0)).label == "renamed"
    client.forget(ids["kind1"][0])
    assert ids["kind1"][0] not in [match.id for match in client.recognize(view(1), k=20).matches]
    assert ids["kind1"][0] not in [hit.id for hit in client.find(view(1), k=20)]
    assert client.forget_label("kind2") == 4
    assert client.status().labels == {"renamed": 4, "kind1": 3}
    assert client.learn(view(9)) > max(ids["kind2"])


def test_a_write_with_one_bad_part_changes_nothing(connect):
    client = connect()
    id = client.learn(view(0), "a")
    with pytest.raises(NotFound, match="no sample 99"):
        client.forget([id, 99])
    with pytest.raises(BadImage, match="image 1"):
        client.learn_many([view(1), b"not an image"])
    with pytest.raises(BadRequest, match="2 images came with 1"):
        client.learn_many([view(1), view(2)], ["a"])
    assert client.status().samples == 1


def test_a_failed_batch_reports_what_was_done(connect):
    client = connect()
    with pytest.raises(BadImage) as failure:
        client.learn_many([*(view(0, n) for n in range(30)), b"?"])
    assert list(failure.value.done) == [sample.id for sample in client.samples().samples] != []


def test_a_key_is_learned_once(connect):
    client = connect()
    first = client.learn_many([view(0), view(1)], keys=["a", "b"])
    assert client.learn_many([view(1), view(2)], keys=["b", "c"])[0] == first[1]
    assert client.status().samples == 3


def test_selective_learning_keeps_only_mistakes(connect):
    client = connect()
    ids = client.learn_many([view(0)] * 2 + [view(1)], ["a", "a", "b"], only_if_wrong=True)
    assert [id is not None for id in ids] == [True, False, True]


def test_find_locates_a_crop_given_either_way(connect):
    client = connect(patterns=True)
    source = teach(client)["kind1"][2]
    best = client.find(view(1, 2)[7:27, 11:41])[0]
    assert (best.id, best.label, best.box, best.distance) == (source, "kind1", (11, 7, 30, 20), 0)
    assert client.find(source, box=(11, 7, 30, 20))[0] == best
    others = client.find(np.int64(source), box=(11, 7, 30, 20), exclude_source=True, cost=True)
    assert source not in [hit.id for hit in others] and others.cost.windows > 0
    assert {hit.label for hit in client.find(source, label="kind2")} == {"kind2"}


def test_find_without_an_index_says_what_to_do(connect):
    with pytest.raises(BadRequest, match="--patterns"):
        connect().find(view(0))


def test_samples_come_in_pages(connect):
    client = connect()
    ids = teach(client)
    loose = client.learn(view(7))
    first = client.samples("kind1", limit=3)
    last = client.samples("kind1", after=first.next)
    assert [sample.id for sample in first.samples + last.samples] == ids["kind1"]
    assert last.next is None
    assert client.samples(offset=12).samples == client.samples(unlabelled=True).samples
    assert (client.sample(loose).width, client.sample(loose).height) == (64, 48)


def test_the_tree_can_be_walked(connect):
    client = connect(features="pixels")
    teach(client)
    client.sync()
    tree = client.tree()
    root = tree.nodes[0]
    assert (root.parent, root.size) == (None, 12)
    assert all(node.radius == pytest.approx(tree.scale * 1.3**-node.level) for node in tree.nodes)
    assert not any(node.stale for node in tree.nodes)
    assert client.trace(view(0))[0] == root.id
    assert len(client.node(root.id).points) == 12 and "mean" in client.node(root.id).pictures


def test_vectors(connect):
    client = connect(features="vectors")
    client.learn_many(np.eye(3), list("xyz"))
    assert client.recognize([0.1, 0.9, 0.0]).best == "y"
    for wrong in (np.ones(4), np.array([1, np.nan, 0]), view(0)):
        with pytest.raises(BadImage):
            client.learn(wrong)


def test_a_batch_of_large_images_keeps_its_order(connect):
    client, kinds = connect(), range(4)
    images = [view(kind, size=(300, 400)) for kind in kinds]
    ids = client.learn_many(images, [f"kind{kind}" for kind in kinds])
    assert [answer.matches[0].id for answer in client.recognize_many(images)] == ids
    with pytest.raises(BadImage, match="image 2 of the batch"):
        client.learn_many([*images[:2], b"not an image", images[3]])
    assert client.status().samples == 4


def test_a_thumbnail_goes_with_its_sample(connect):
    client = connect()
    id = client.learn(encoded(view(0, size=(600, 800)), "JPEG"))
    assert Image.open(io.BytesIO(client.image(id, longest=100))).size == (100, 75)
    client.forget(id)
    with pytest.raises(NotFound):
        client.image(id, longest=100)


def test_labels_have_one_spelling(connect):
    client = connect()
    client.learn_many([view(0), view(1)], ["caf\u00e9", " cafe\u0301 "])
    assert client.status().labels == {"caf\u00e9": 2}


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (BadImage, "No such file", lambda c: c.learn("absent.png")),
        (BadImage, "int64", lambda c: c.learn(np.zeros((4, 4), np.int64))),
        (BadImage, "a path", lambda c: c.recognize(None)),
        (BadRequest, "blank", lambda c: c.learn(view(0), " ")),
        (BadRequest, "label", lambda c: c.learn(view(0), 3)),
        (TooLarge, "255", lambda c: c.learn(view(0), "x" * 256)),
        (BadRequest, "steering", lambda c: c.learn(view(0), values={"steering": np.nan})),
        (BadRequest, "`k`", lambda c: c.recognize(view(0), k=10**6)),
        (BadRequest, "timeout", lambda c: c.status(timeout=0)),
        (NotFound, "nobody", lambda c: c.forget_label("nobody")),
        (NotFound, "no sample", lambda c: c.image(5)),
    ],
)
def test_bad_calls_name_their_cause(daemon, error, words, call):
    with daemon.client() as client, pytest.raises(error, match=words):
        call(client)


def test_collections_come_and_go(connect):
    client = connect()
    client.create_collection("extra")
    with pytest.raises(AlreadyExists):
        client.create_collection("extra")
    with pytest.raises(BadRequest, match="cannot name"):
        client.create_collection("../outside")
    with pytest.raises(BadRequest, match="daemon's own"):
        client.create_collection("deep", features="hf:/some/folder")
    assert "extra" in client.collections()
    client.drop_collection("extra")
    assert "extra" not in client.collections()


def test_results_show_pictures_and_pickle(connect):
    client = connect()
    client.learn(view(0), "<b>")
    answer = client.recognize(view(0))
    page = answer._repr_html_()
    assert "data:image/png" in page and "&lt;b&gt;" in page and "<b>" not in page
    assert pickle.loads(pickle.dumps(answer)) == answer
