"""The fault run of docs/faults.md, short and seeded."""

import sys

import pytest

from benchmarks.soak import crowd, damage, full_disk, kills, malformed, outages

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the fault run needs Linux")


def test_kills_lose_and_double_nothing(tmp_path):
    tally = kills.run(tmp_path, seed=0, kills=2, most=60)
    assert tally.faults == [] and tally.counts["answers checked"] == 30


@pytest.fixture
def mounts():
    if not full_disk.is_possible():
        pytest.skip("needs user namespaces, to mount a small disk")


def test_a_real_unmount_forgets_nothing(tmp_path, mounts):
    tally = outages.run(tmp_path, seed=0, burst=200, unmounts=1)
    assert tally.faults == [] and tally.counts["unmounts of a drive below the root"] == 1


def test_a_full_disk_refuses_writes_and_recovers(tmp_path, mounts):
    tally = full_disk.run(tmp_path, seed=0, rounds=1)
    assert tally.faults == [] and tally.counts["starts on a full disk"] == 1


def test_damage_under_a_running_daemon_is_mended(tmp_path):
    harms = ("deleted", "truncated", "corrupted")
    cases = [case for case in damage.CASES if case.running and case.harm in harms]
    tally = damage.run(tmp_path, seed=0, cases=cases)
    assert tally.faults == [] and tally.counts["cases of damage"] == 13


def test_a_crowd_gets_the_right_replies(tmp_path):
    tally = crowd.run(tmp_path, seed=0, clients=6, seconds=3, upsets=6)
    assert tally.faults == [] and tally.counts["writes acknowledged"]


def test_malformed_input_gets_named_errors(tmp_path):
    tally = malformed.run(tmp_path, seed=0, requests=1500, images=400, huge=False)
    assert tally.faults == [] and tally.counts["damaged images refused by name"] > 100
