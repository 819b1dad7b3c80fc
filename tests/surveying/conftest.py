import pytest

import foveal


@pytest.fixture
def client(tmp_path):
    with foveal.open(tmp_path / "state") as client:
        yield client
