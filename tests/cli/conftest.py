import json
import os
import subprocess

import pytest
from PIL import Image

from support.daemon import FOVEAL, Daemon
from support.scenes import view


class Shell:
    """Runs commands in one folder, against one collection."""

    def __init__(self, daemon, folder, collection="default"):
        self.folder = folder
        self.env = {**daemon.env, "FOVEAL_COLLECTION": collection}
        self.client = daemon.client(collection)

    def __call__(self, *arguments, code=0, input=b""):
        command = [*FOVEAL, *map(str, arguments)]
        options = {"env": self.env, "cwd": self.folder, "input": input, "timeout": 300}
        done = subprocess.run(command, capture_output=True, **options)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def rows(self, *arguments, **options):
        return [line.split() for line in self(*arguments, **options).stdout.splitlines()]

    def save(self, name, pixels):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(file)
        return name


@pytest.fixture(scope="package")
def daemon(tmp_path_factory):
    """It watches 8 views of each of three kinds, one of them misfiled, and an empty file."""
    photos = tmp_path_factory.mktemp("photos")
    for kind in range(3):
        (photos / f"kind{kind}").mkdir()
        for number in range(8):
            shown = 0 if (kind, number) == (2, 7) else kind
            Image.fromarray(view(shown, 10 * kind + number)).save(
                photos / f"kind{kind}/{number}.png"
            )
    (photos / "kind0/empty.png").touch()
    with Daemon(photos, "--patterns") as daemon, daemon.client() as client:
        client.sync()
        yield daemon


@pytest.fixture
def foveal(daemon, tmp_path):
    """On the watched collection, which tests leave as it is."""
    return Shell(daemon, tmp_path)


@pytest.fixture
def fresh(daemon, tmp_path):
    """On an empty collection."""
    name = f"test-{os.urandom(4).hex()}"
    shell = Shell(daemon, tmp_path, name)
    shell.client.create_collection(name)
    yield shell
    shell.client.drop_collection(name)
