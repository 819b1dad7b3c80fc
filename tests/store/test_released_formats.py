"""Stores that earlier releases wrote. They are never rewritten, and must always open whole."""

import io
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

FIXTURES = Path(__file__).parents[1] / "fixtures"


def pixels(source):
    return np.asarray(Image.open(io.BytesIO(source) if isinstance(source, bytes) else source))


def test_format_1(serve, tmp_path):
    copy = shutil.copytree(FIXTURES / "format-1", tmp_path / "copy")
    photo, colour, deep = (copy / "sent" / name for name in ("photo.jpg", "colour.png", "deep.png"))
    daemon = serve(copy / "photos", "--moved", "--patterns", state=copy / "state")
    assert daemon.run("check", "--state", copy / "state").returncode == 0

    client = daemon.client()
    client.sync()
    assert [(s.id, s.label, s.path, s.values) for s in client.samples().samples] == [
        (1, "cat", "cat/0.png", {}),
        (2, "kitten", "cat/1.png", {}),
        (3, "dög", "dög/0.png", {}),
        (5, "photo", None, {"steering": -0.25}),
        (6, None, None, {}),
        (7, "deep", None, {}),
    ]
    assert [file.path for file in client.skipped()] == ["cat/broken.png"]
    for id, file in {1: copy / "photos/cat/0.png", 5: photo, 6: colour, 7: deep}.items():
        assert client.recognize(file).matches[0].id == id
        assert [(hit.id, hit.distance) for hit in client.find(file, k=1)] == [(id, 0)]
    assert client.learn_many([colour, colour], keys=["colour", "new"]) == [6, 9]

    assert [frame.values for frame in client.route_frames("hall")] == [{"speed": 1}, {"speed": 0.5}]
    assert np.array_equal(pixels(client.route_image("hall", 1)), pixels(colour))
    assert daemon.client("vectors").recognize([0, 1, 0]).best == "y"
