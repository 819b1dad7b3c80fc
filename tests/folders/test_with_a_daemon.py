"""What the folder's files become, seen through a real daemon and client."""

import io
import os

import numpy as np
import pytest
from PIL import Image

from foveal_client import Offline
from support.daemon import Daemon
from support.manual import follow
from support.scenes import encoded, view


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("photos")


@pytest.fixture(scope="module")
def client(root):
    with Daemon(root, "--patterns") as daemon, daemon.client() as client:
        yield client


@pytest.fixture
def drop(root, client):
    def drop(name, content):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(content)
        client.sync()
        return root / name

    return drop


def test_a_name_that_is_not_utf_8_is_returned_like_any_other(client, drop):
    name = os.fsdecode(b"caf\xe9/\xff.png")
    drop(name, encoded(view(0)))
    drop(name + ".txt", b"notes")
    assert client.recognize(view(0)).matches[0].path == client.find(view(0))[0].path == name
    assert client.recognize(view(0)).best == "caf\\xe9"
    assert name + ".txt" in [file.path for file in client.skipped()]


@pytest.mark.parametrize(("name", "format"), [("bare", "JPEG"), ("wrong.jpg", "PNG")])
def test_a_file_its_bytes_and_its_array_get_one_answer(client, drop, name, format):
    file = drop(f"kinds/{name}", encoded(view(len(name), size=(600, 700)), format))
    forms = file, file.read_bytes(), Image.open(file), np.asarray(Image.open(file))
    answers = [[(m.path, m.distance) for m in client.recognize(form).matches] for form in forms]
    assert answers[0][0][0] == f"kinds/{name}" and answers == [answers[0]] * 4


def test_coordinates_are_those_of_the_upright_image(client, drop):
    upright, tags, file = view(1), Image.Exif(), io.BytesIO()
    tags[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(file, "PNG", exif=tags)
    drop("phone/sideways.png", file.getvalue())
    hit = client.find(upright[5:25, 30:60])[0]
    assert (hit.path, hit.x, hit.y, hit.distance) == ("phone/sideways.png", 30, 5, 0)


def test_a_dark_crop_finds_its_12_bit_source(client, drop):
    deep = view(2)[..., 0].astype(np.uint16) * 16
    deep[20:40, 10:30] //= 8
    drop("deep/source.tif", encoded(deep, "TIFF"))
    hit = client.find(encoded(deep[20:40, 10:30]))[0]
    assert (hit.path, hit.x, hit.y, hit.distance) == ("deep/source.tif", 10, 20, 0)


def test_new_content_replaces_the_old_in_both_indexes(client, drop):
    drop("cache/a.png", encoded(view(20)))
    old = client.find(view(20))[0].id
    drop("cache/a.png", encoded(view(21)))
    assert old not in [match.id for match in client.recognize(view(20), k=50).matches]
    assert client.find(view(20))[0].distance > 0
    assert client.find(view(21))[0].path == "cache/a.png"


def test_answers_go_on_while_the_folder_is_offline(client, drop, root):
    drop("away/a.png", encoded(view(30)))
    away = root.rename(root.with_name("unplugged"))
    try:
        with pytest.raises(Offline):
            client.sync()
        assert "cannot read" in client.status().offline
        assert client.recognize(view(30)).best == client.find(view(30))[0].label == "away"
    finally:
        away.rename(root)
    client.sync()
    assert client.status().offline is None


def test_the_manual(tmp_path):
    for kind, name in enumerate(["cat/tom.jpg", "cat/rex.jpg", "dog/fido.jpg", "0001.jpg"]):
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "photos" / name).write_bytes(encoded(view(kind), "JPEG"))
    printed = follow("docs/folders.md", tmp_path)
    assert "notes.txt" in printed and "not an image" in printed
    assert all(name in printed for name in ("dog/rex.jpg", "fox"))
