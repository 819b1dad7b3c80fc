import json

import pytest
from click.testing import CliRunner

from foveal.cli import main
from support.daemon import Daemon


class Importer:
    """`foveal import` into a collection of its own."""

    def __init__(self, daemon, name):
        self.client = daemon.client(name)
        self.client.create_collection(name)
        self._options = ["--endpoint", daemon.endpoint, "--collection", name, "--timeout", "120"]

    def run(self, *arguments):
        words = ["import", *map(str, arguments), *self._options]
        return CliRunner().invoke(main, words, catch_exceptions=False)

    def __call__(self, *arguments):
        result = self.run(*arguments, "--json")
        assert result.exit_code == 0, result.output
        report = json.loads(result.stdout)
        return report | {"skipped": {skip["path"]: skip["reason"] for skip in report["skipped"]}}

    def refusal(self, *arguments):
        result = self.run(*arguments)
        assert result.exit_code in (1, 2)
        return result.stderr

    def values(self, route=None):
        if route:
            return [frame.values for frame in self.client.route_frames(route)]
        return [sample.values for sample in self.client.samples().samples]


@pytest.fixture(scope="module")
def daemon():
    with Daemon() as daemon:
        yield daemon


@pytest.fixture
def importer(daemon):
    importer = Importer(daemon, "drive")
    yield importer
    importer.client.drop_collection("drive")
