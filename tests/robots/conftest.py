"""These tests run in the frameworks' own environments, with the daemon from the main one."""

import os
import signal

import pytest

from support import daemon as daemons
from support.scenes import view

daemons.FOVEAL = (os.environ.get("FOVEAL_PYTHON", daemons.FOVEAL[0]), "-m", "foveal")

PLACES = 30


@pytest.fixture(scope="module")
def taught():
    """A daemon with the same drive as samples and as the route "lap"."""
    frames = [view(place) for place in range(PLACES)]
    values = [
        {"steering": n / 50, "throttle": 0.4, "angular_z": n / 50, "linear_x": 0.4}
        for n in range(PLACES)
    ]
    with daemons.Daemon() as daemon, daemon.client() as client:
        for lap in range(3):
            client.learn_many([view(place, lap) for place in range(PLACES)], values=values)
        client.teach("lap").add_many(frames, values)
        client.sync()
        client.follow("lap")
        yield daemon


@pytest.fixture
def daemon(taught):
    yield taught
    if taught.process.poll() is None:
        taught.process.send_signal(signal.SIGCONT)
    else:
        taught.start()
