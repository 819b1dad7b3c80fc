"""A real daemon on a real Ray cluster, beside a daemon on its own. The tests run in order."""

import mmap
import os
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from foveal_client import Timeout
from support.brute_force import picture
from support.daemon import Daemon
from support.ray_cluster import ADDRESS, until

RNG = np.random.default_rng(0)
IMAGES = [picture(RNG, 200, 260, kind) for kind in ("textured", "noise", "smooth") * 80]
LABELS = [f"kind{number % 4}" for number in range(len(IMAGES))]
SLOW = {"pattern": picture(RNG, 30, 30, "noise"), "scales": np.linspace(1, 2, 30).tolist()}
QUERIES = [
    {"pattern": IMAGES[3][20:84, 30:94]},
    {"pattern": IMAGES[5][7:50, 9:99], "metric": "correlation", "k": 25},
    {"pattern": IMAGES[4][:24, :24], "stride": 3, "scales": (1, 0.7)},
    {"pattern": IMAGES[8][50:90, 50:90], "per_image": 4, "label": "kind2"},
    {"pattern": IMAGES[2][:32, :32], "k": None, "max_distance": 400},
    {"pattern": IMAGES[2][:32, :32], "k": 3, "max_distance": 900},
    {"pattern": np.full((9, 9), 128, np.uint8), "k": 40},
    {"pattern": 7, "box": (10, 10, 50, 40), "exclude_source": True},
]
# Small segments give each node several, and large ones would only make the test slow.
SMALL_SEGMENTS = """
import sys
from foveal.collection import pattern_index
from foveal.cli import main
pattern_index.SEGMENT_BYTES = 1 << 20
sys.argv[:4] = ["foveal"]
main()
"""


@pytest.fixture(scope="module")
def world(ray_cluster, tmp_path_factory):
    """The second node cannot see the daemon's state, so it has to be sent copies."""
    state = tmp_path_factory.mktemp("state")
    ray_cluster.add()
    ray_cluster.add(hidden=state)
    prefix = sys.executable, "-c", SMALL_SEGMENTS
    with ExitStack() as stack:
        alone = stack.enter_context(Daemon("--patterns"))
        daemon = Daemon("--patterns", "--ray", ADDRESS, state=state, prefix=prefix)
        stack.enter_context(daemon)
        clients = [stack.enter_context(each.client(timeout=600)) for each in (alone, daemon)]
        for client in clients:
            for at in range(0, len(IMAGES), 10):
                client.learn_many(IMAGES[at : at + 10], LABELS[at : at + 10])
            client.sync()
        yield SimpleNamespace(daemon=daemon, clients=clients, ray=ray_cluster, state=state)


def assert_same_answers(world, queries=QUERIES):
    for query in queries:
        expected, found = (client.find(**query, timeout=600) for client in world.clients)
        assert found == expected and len(found) > 0
        assert found.truncated == expected.truncated


def bytes_mapped(shard):
    """Of the daemon's own files, and of copies, which have no name."""
    maps = shard.memory_maps()
    return [sum(m.size for m in maps if re.search(name, m.path)) for name in (r"\.segment", "/#")]


def wait_for_shares(world):
    """Until every node has a fair share, and every segment is served once."""

    def fair():
        time.sleep(0.3)
        shards = [shard for node in world.ray.nodes for shard in node.shards()]
        shares = [sum(bytes_mapped(shard)) for shard in shards]
        sizes = [path.stat().st_size for path in world.state.rglob("*.segment")]
        whole = sum(shares) == sum(size + -size % mmap.PAGESIZE for size in sizes)
        even = len(shares) == len(world.ray.nodes) and np.ptp(shares) <= 1.1 * max(sizes)
        return whole and even and min(shares) > 0 and shards

    until(fair, 200)
    time.sleep(1)  # for the driver to hear of it
    return until(fair, 200)


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def test_shards_do_the_work_and_answer_as_one_machine_does(world):
    shards = wait_for_shares(world)
    assert [np.sign(bytes_mapped(shard)).tolist() for shard in shards] == [[1, 0], [0, 1]]
    assert_same_answers(world)
    processes = [*shards, psutil.Process(world.daemon.process.pid)]
    before = np.array([cpu_seconds(process) for process in processes])
    assert_same_answers(world, [SLOW])
    *in_shards, in_daemon = np.array([cpu_seconds(process) for process in processes]) - before
    assert min(in_shards) > 2 * in_daemon
    alone, spread = (client.find(**QUERIES[0], cost=True).cost for client in world.clients)
    assert spread.windows == alone.windows


def test_new_and_forgotten_images_count_at_once_and_reach_the_shards(world):
    new = picture(RNG, 90, 90, "noise")
    for client in world.clients:
        client.learn(new)
        client.forget(client.find(**QUERIES[0])[0].id)
    queries = [{"pattern": new[5:45, 5:45]}, QUERIES[0]]
    assert_same_answers(world, queries)
    world.clients[1].sync()
    shards = wait_for_shares(world)
    assert_same_answers(world, queries)
    assert world.clients[1].find(**queries[0])[0].distance == 0
    assert world.clients[1].find(**queries[1])[0].distance > 0
    assert ".segment (deleted)" not in Path(f"/proc/{shards[0].pid}/maps").read_text()


def test_a_search_past_its_deadline_stops_the_shards(world):
    shards = wait_for_shares(world)
    with pytest.raises(Timeout):
        world.clients[1].find(**SLOW, timeout=0.1)
    time.sleep(0.6)
    before = sum(map(cpu_seconds, shards))
    time.sleep(0.5)
    assert sum(map(cpu_seconds, shards)) - before < 0.15


def kill_in_mid_query(world, victim, kill):
    expected = world.clients[0].find(**SLOW, k=200, timeout=600)
    with ThreadPoolExecutor() as pool:
        idle = cpu_seconds(victim)
        answer = pool.submit(world.clients[1].find, **SLOW, k=200, timeout=600)
        until(lambda: cpu_seconds(victim) > idle + 0.15)
        assert not answer.done()
        kill()
        assert answer.result() == expected


def test_a_worker_killed_in_mid_query_spoils_nothing_and_comes_back(world):
    victim = wait_for_shares(world)[1]
    kill_in_mid_query(world, victim, victim.kill)
    assert victim not in wait_for_shares(world)
    assert_same_answers(world)


def test_a_new_node_takes_its_share(world):
    world.ray.add()
    assert len(wait_for_shares(world)) == 3
    assert_same_answers(world)


def test_the_share_of_a_node_killed_in_mid_query_goes_to_the_others(world):
    victim = wait_for_shares(world)[0]
    kill_in_mid_query(world, victim, world.ray.nodes.pop(0).kill)
    assert len(wait_for_shares(world)) == 2
    assert_same_answers(world)


def test_a_damaged_segment_is_mended(world):
    wait_for_shares(world)
    for path in world.state.rglob("*.segment"):
        os.truncate(path, 100)
    assert_same_answers(world)
    world.clients[1].sync()
    wait_for_shares(world)
    assert_same_answers(world)


def test_a_killed_daemon_leaves_no_shard_and_reconnects(world):
    world.daemon.kill()
    until(lambda: not any(node.shards() for node in world.ray.nodes))
    world.daemon.start()
    assert_same_answers(world)
    wait_for_shares(world)
    assert_same_answers(world)


def test_the_daemon_outlives_the_cluster_and_joins_the_next(world):
    world.ray.kill()
    assert_same_answers(world, QUERIES[:2])
    until(lambda: "does not answer" in (world.clients[1].status().problem or ""))
    world.ray.start_head()
    world.ray.add()
    wait_for_shares(world)
    assert_same_answers(world)
    assert world.clients[1].status().problem is None
    assert world.daemon.stop() == 0
