import os
from pathlib import Path

import pytest

from support.daemon import Daemon

DATA = Path(os.environ.get("FOVEAL_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("needs the public data sets of docs/benchmarks.md; set FOVEAL_DATA")
    return DATA


@pytest.fixture
def serve():
    """Starts daemons, as `serve(folder, "--patterns")`, and kills them afterwards."""
    daemons = []

    def start(*arguments, **options):
        daemons.append(Daemon(*arguments, **options))
        return daemons[-1].start()

    yield start
    for daemon in daemons:
        daemon.close()
