"""`python -m foveal.cluster.driver ADDRESS FOLDER SOCKET`, which only `link` runs.

It spreads the folder's segments over the nodes, and relays searches between the daemon and the
shards. On any trouble with Ray as a whole it ends, and the daemon starts another.
"""

import json
import os
import secrets
import signal
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from multiprocessing.connection import Connection, Listener
from pathlib import Path
from typing import Any, TextIO

import ray
from ray.exceptions import RayError

from foveal.cluster.messages import Interrupted, Order, Report, State
from foveal.cluster.node import SILENCE_SECONDS, TICK_SECONDS, Node
from foveal.cluster.placement import place
from foveal.store.segments import SUFFIX

_CONNECT_SECONDS = 60


class Driver:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._nodes: dict[str, Node] = {}
        self._homes: dict[str, str] = {}

    def tend(self) -> State:
        """Follows the cluster's nodes and the folder's segments."""
        nodes = {}
        for found in ray.nodes():
            node_id, cores = found["NodeID"], int(found["Resources"].get("CPU", 0))
            if found["Alive"] and cores:
                nodes[node_id] = self._nodes.get(node_id) or Node(
                    node_id, found["NodeManagerAddress"], cores, self._folder
                )
        for node_id in self._nodes.keys() - nodes.keys():
            self._nodes[node_id].gone.set()
        self._nodes = nodes

        sizes = self._sizes()
        # A node in trouble gets no share until it has a shard again.
        working = {node_id: node.cores for node_id, node in nodes.items() if not node.trouble}
        homes = self._homes = place(sizes, working, self._homes)
        moving = {n for n in sizes if n not in homes or n not in nodes[homes[n]].serving}
        for node_id, node in nodes.items():
            node.spared = moving
            node.wanted = {name for name, home in homes.items() if home == node_id}
        troubles = [node.trouble for node in nodes.values() if node.trouble]
        return State(
            served=[len(node.serving) for node in nodes.values()],
            settled=bool(nodes)
            and not moving
            and all(n.serving == n.wanted for n in nodes.values()),
            trouble=min(troubles, default=None if nodes else "no node has a CPU"),
        )

    def listen(self, listener: Listener) -> None:
        while True:
            threading.Thread(target=self._relay, args=[listener.accept()], daemon=True).start()

    def _sizes(self) -> dict[str, int]:
        sizes = {}
        for path in self._folder.glob(f"*{SUFFIX}"):
            with suppress(FileNotFoundError):
                sizes[path.name] = path.stat().st_size
        return sizes

    def _relay(self, daemon: Connection) -> None:
        """One search. Hanging up tells the other side that it is over, or has failed."""
        key, working = secrets.token_hex(8), []
        with daemon, suppress(OSError, EOFError, Interrupted):
            order, seconds = daemon.recv()
            shares = self._shares(order)
            daemon.send(frozenset(name for share in shares.values() for name in share))
            working = list(shares)
            calls = [
                node.shard.begin.remote(key, order._replace(live=live), seconds)
                for node, live in shares.items()
            ]
            while working:
                reports = _gather(working, calls, seconds)
                daemon.send(reports)
                working = [n for n, report in zip(working, reports, strict=True) if not report.cost]
                if working:
                    _, seconds = round = daemon.recv()
                    calls = [node.shard.advance.remote(key, round) for node in working]
        for node in working:
            node.shard.end.remote(key)

    def _shares(self, order: Order) -> dict[Node, dict[str, Any]]:
        nodes = self._nodes.values()
        servers = {name: node for node in nodes for name in node.serving}
        servers |= {name: node for node in nodes for name in node.serving & node.wanted}
        shares: dict[Node, dict[str, Any]] = defaultdict(dict)
        for name, rows in order.live.items():
            if name in servers:
                shares[servers[name]][name] = rows
        return shares


def _gather(nodes: list[Node], calls: list[Any], seconds: float) -> list[Report]:
    reports, until = [], time.monotonic() + seconds + SILENCE_SECONDS
    for node, call in zip(nodes, calls, strict=True):
        try:
            reports.append(ray.get(call, timeout=max(until - time.monotonic(), 0)))
        except RayError:
            node.serving = set()  # so the next try goes without it
    if len(reports) < len(calls):
        raise Interrupted
    return reports


def _run(address: str, folder: Path, socket: Path, states: TextIO) -> None:
    signal.alarm(_CONNECT_SECONDS)  # Ray would wait for a lost head for minutes
    ray.init(address, log_to_driver=False)
    driver, state = Driver(folder), None
    socket.unlink(missing_ok=True)
    listener = Listener(str(socket), backlog=64)
    threading.Thread(target=driver.listen, args=[listener], daemon=True).start()
    while True:
        signal.alarm(int(SILENCE_SECONDS))
        before, state = state, driver.tend()
        if state != before:
            print(json.dumps(state), file=states, flush=True)
        time.sleep(TICK_SECONDS)


def _end_with_the_daemon() -> None:
    sys.stdin.read()
    os._exit(0)


def main(address: str, folder: str, socket: str) -> None:
    states = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Ray prints there too
    threading.Thread(target=_end_with_the_daemon, daemon=True).start()
    threading.excepthook = lambda failure: _fail(failure.exc_value, states)
    try:
        _run(address, Path(folder), Path(socket), states)
    except Exception as error:
        _fail(error, states)


def _fail(error: BaseException | None, states: TextIO) -> None:
    with suppress(OSError):
        print(
            json.dumps(State(trouble=f"{type(error).__name__}: {error}")), file=states, flush=True
        )
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
