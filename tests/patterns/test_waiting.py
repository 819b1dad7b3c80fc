"""`find` waits for the index only while waiting can help."""

import shutil
import sys
import time
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from PIL import Image

from benchmarks.soak.full_disk import DISK_BYTES, is_possible, small_disk
from foveal_client import Unavailable
from support.brute_force import picture
from support.daemon import Daemon

RNG = np.random.default_rng(0)
SCENES = [picture(RNG, 160, 200, "textured") for _ in range(6)]
MARK = SCENES[2][10:50, 20:70]
SMALL_MEMORY = """
import sys
from foveal.collection import pattern_index
from foveal.cli import main
pattern_index.SEGMENT_BYTES = 50_000
sys.argv[:4] = ["foveal"]
main()
"""


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    for number, scene in enumerate(SCENES):
        Image.fromarray(scene).save(tmp_path / f"photos/{number}.png")
    return tmp_path / "photos"


@contextmanager
def stopped_on_a_full_disk(photos, *prefix):
    """Gives a daemon whose pattern index is lost, its client, and the file that fills the disk."""
    if not is_possible():
        pytest.skip("needs user namespaces, to mount a small disk")
    place = photos.with_name("disk")
    with (
        small_disk(place) as (enter, disk),
        Daemon(photos, "--patterns", state=place / "state", prefix=(*enter, *prefix)) as daemon,
        daemon.client() as client,
    ):
        client.sync()
        daemon.kill()
        for segment in disk.rglob("*.segment"):
            segment.unlink()
        with suppress(OSError):
            (disk / "ballast").write_bytes(bytes(DISK_BYTES))
        yield daemon, client, disk / "ballast"


def assert_recovers(client):
    give_up = time.monotonic() + 120
    while time.monotonic() < give_up:
        with suppress(Unavailable):
            assert client.find(MARK)[0].path == "2.png"
            return
    pytest.fail("find does not answer")


def test_an_index_that_fits_in_memory_needs_no_room(photos):
    with stopped_on_a_full_disk(photos) as (daemon, client, _):
        daemon.start()
        assert client.find(MARK)[0].path == "2.png"


def test_an_index_that_needs_room_says_so(photos):
    small_memory = sys.executable, "-c", SMALL_MEMORY
    with stopped_on_a_full_disk(photos, *small_memory) as (daemon, client, ballast):
        daemon.start()
        with pytest.raises(Unavailable, match=r"lacks \d of the samples.*No space left"):
            client.find(MARK)
        ballast.unlink()
        assert_recovers(client)


def test_a_change_that_cannot_be_recorded_is_named(photos):
    with stopped_on_a_full_disk(photos) as (daemon, client, ballast):
        Image.fromarray(SCENES[0].T).save(photos / "4.png")
        daemon.start()
        with pytest.raises(Unavailable, match=r"4\.png .* cannot be recorded.*free some space"):
            client.find(MARK)
        ballast.unlink()
        assert_recovers(client)


def test_an_absent_folder_is_not_waited_for(photos, serve):
    daemon = serve(photos)
    with daemon.client() as client:
        client.sync()
        daemon.stop()
        away = shutil.move(photos, photos.with_name("away"))
        photos.mkdir()
        daemon.start(photos, "--patterns")
        with pytest.raises(Unavailable, match=r"lacks 6 of the samples.*is missing"):
            client.find(MARK)
        away.replace(photos)
        assert_recovers(client)
