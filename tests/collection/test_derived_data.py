"""The indexes follow the catalogue through restarts, damage and changes of settings."""

import multiprocessing
import shutil
import threading

import numpy as np
import pytest

import foveal
from foveal.collection import originals
from foveal.collection.recognition_index import RecognitionIndex
from foveal_client import BadRequest, BadStore, Unavailable
from support.scenes import encoded, teach, view


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def photos(tmp_path):
    for kind in range(3):
        (tmp_path / f"photos/kind{kind}").mkdir(parents=True)
        for number in range(3):
            (tmp_path / f"photos/kind{kind}/{number}.png").write_bytes(encoded(view(kind, number)))
    return tmp_path / "photos"


def derived_files(state):
    return [path for path in state.glob("collections/*/derived-*/**/*") if path.is_file()]


def assert_answers(client):
    for kind in range(3):
        assert client.recognize(view(kind, 1)).label == f"kind{kind}"
        best = client.find(view(kind, 1)[5:30, 9:40])[0]
        assert (best.label, best.x, best.y, best.distance) == (f"kind{kind}", 9, 5, 0)


def test_a_restart_decodes_nothing(state, photos, monkeypatch):
    with foveal.open(state, folder=photos, patterns=True) as client:
        client.sync()
    decoded = []
    monkeypatch.setattr(RecognitionIndex, "derive", lambda *args: decoded.append(args))
    monkeypatch.setattr(originals, "decode", decoded.append)
    with foveal.open(state) as client:
        client.sync()
        assert_answers(client)
    assert not decoded


def test_a_forked_process_can_open_a_store_of_its_own(state):
    def use():
        with foveal.open(state, patterns=True) as client:
            client.learn_many([view(3, number, (300, 400)) for number in range(8)])
            teach(client)
            assert_answers(client)

    use()
    child = multiprocessing.get_context("fork").Process(target=use, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


def flip_middle(file):
    data = bytearray(file.read_bytes())
    middle = slice(len(data) // 3, 2 * len(data) // 3)
    data[middle] = bytes(byte ^ 0x5A for byte in data[middle])
    file.write_bytes(data)


DAMAGE = {
    "deleted": lambda file: file.unlink(),
    "emptied": lambda file: file.write_bytes(b""),
    "truncated": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "corrupted": flip_middle,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_derived_files_are_rebuilt(state, damage):
    with foveal.open(state, patterns=True) as client:
        teach(client)
        client.sync()
    files = derived_files(state)
    assert len(files) >= 3
    for file in files:
        DAMAGE[damage](file)
    with foveal.open(state) as client:
        assert_answers(client)
        client.sync()


def test_derived_files_may_be_deleted_while_in_use(state):
    with foveal.open(state, patterns=True) as client:
        teach(client)
        client.sync()
        shutil.rmtree(*state.glob("collections/*/derived-*"))
        client.learn(view(5))
        client.sync()
        assert_answers(client)
    assert {"features.sqlite", "recogniser.npz"} <= {file.name for file in derived_files(state)}


def test_indexes_older_than_the_catalogue_catch_up(state, tmp_path):
    with foveal.open(state, patterns=True) as client:
        ids = teach(client, kinds=2)
        gone = client.learn(view(8), "gone")
        client.relabel(ids["kind1"], "mistaken")
        client.sync()
    [derived] = state.glob("collections/*/derived-*")
    shutil.copytree(derived, tmp_path / "old")
    with foveal.open(state) as client:
        client.relabel(ids["kind1"], "kind1")
        client.forget(gone)
        client.learn_many([view(2, number) for number in range(3)], ["kind2"] * 3)
    shutil.rmtree(derived)
    shutil.copytree(tmp_path / "old", derived)
    with foveal.open(state) as client:
        assert_answers(client)
        assert client.recognize(view(8)).best != "gone"
        assert len(client.find(view(8), k=11)) == 11


def test_former_features_answer_until_the_new_ones_are_ready(state, monkeypatch):
    with foveal.open(state) as client:
        teach(client)
        client.sync()
    allowed, derive = threading.Event(), RecognitionIndex.derive

    def slowly(index, *args):
        if threading.current_thread().name == "upkeep":
            allowed.wait(60)
        return derive(index, *args)

    monkeypatch.setattr(RecognitionIndex, "derive", slowly)
    with foveal.open(state, features="pixels", patterns=True) as client:
        client.learn(view(3), "kind3")
        assert [client.recognize(view(kind)).label for kind in (0, 3)] == ["kind0", "kind3"]
        assert client.status().pending == 12 and not client.node(client.tree().nodes[0].id).pictures
        allowed.set()
        client.sync()
        assert client.node(client.tree().nodes[0].id).pictures
        assert_answers(client)
    assert len(list(state.glob("collections/*/derived-*/features-*"))) == 1


def test_find_never_passes_over_a_sample_that_it_cannot_read(state, photos):
    with foveal.open(state, folder=photos) as client:
        client.sync()
    photos.rename(photos.with_name("away"))
    with foveal.open(state, patterns=True) as client:
        assert client.recognize(view(1)).label == "kind1"
        with pytest.raises(Unavailable, match="lacks 9 of the samples"):
            client.find(view(1))
        photos.with_name("away").rename(photos)
        client.sync()
        assert_answers(client)


def test_deep_images_share_one_depth_as_it_rises_and_falls(state):
    dark = view(0)[:, :, 0].astype(np.uint16) * 3 + 100
    bright = view(1)[:, :, 0].astype(np.uint16) * 16
    with foveal.open(state, patterns=True) as client:
        first = client.learn(dark)
        at_ten_bits = client.image(first)
        second = client.learn(bright)
        assert client.image(first) != at_ten_bits
        for _ in ("at twelve bits", "at ten again"):
            best = client.find(dark[4:20, 6:30])[0]
            assert (best.id, best.x, best.y, best.distance) == (first, 6, 4, 0)
            assert client.recognize(dark).matches[0].distance < 0.02
            second = second and client.forget(second)
        assert client.image(first) == at_ten_bits


@pytest.mark.parametrize("patterns_still_on", [True, False])
def test_a_forgotten_sample_leaves_the_disk(state, patterns_still_on):
    secret = np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)
    with foveal.open(state, patterns=True) as client:
        teach(client)
        id = client.learn(secret, "secret label")
        client.sync()
        collection = client._service["default"]
        features = collection.indexes.latest.recall([id])[id].tobytes()
        packed = collection.catalogue.original(id)[1]
    traces = [secret[9].tobytes(), packed[200:260], features[100:200], b"secret label"]

    def on_disk():
        content = b"".join(path.read_bytes() for path in state.rglob("*") if path.is_file())
        return [trace in content for trace in traces]

    assert all(on_disk())
    with foveal.open(state, patterns=patterns_still_on) as client:
        client.forget(id)
        client.sync()
        assert not any(on_disk())


def test_a_state_refuses_another_folder_and_another_kind(state, photos, tmp_path):
    with pytest.raises(BadRequest, match="there is no folder"):
        foveal.open(state, folder=tmp_path / "misspelt")
    with foveal.open(state, folder=photos) as client:
        client.sync()
    with pytest.raises(BadStore, match="--moved"):
        foveal.open(state, folder=tmp_path)
    with pytest.raises(BadStore, match="do not mix"):
        foveal.open(state, folder=None, features="vectors")
