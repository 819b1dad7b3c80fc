"""The driver's hold on one node: a thread that keeps its shard alive and stocked."""

import textwrap
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from foveal.cluster.shard import Shard
from foveal_client import __version__

TICK_SECONDS = 0.25
SILENCE_SECONDS = 20.0
"""A shard that takes so much longer than it should is given up."""
_RESTART_SECONDS = 2.0
_LOAD_SECONDS = 600.0
_REFUSAL_SECONDS = 60.0
_PIECE_BYTES = 16 << 20

# Shards reserve no cores, so that several collections can share the nodes.
_Actor = ray.remote(num_cpus=0, max_concurrency=16)(Shard)


class Node:
    def __init__(self, node_id: str, address: str, cores: int, folder: Path) -> None:
        self.cores = cores
        self.shard: Any = None
        self.serving: set[str] = set()
        self.wanted: set[str] = set()
        """The segments that it should serve."""
        self.spared: set[str] = set()
        """Those that it keeps, if it has them, until their new node is ready."""
        self.trouble: str | None = None
        self.gone = threading.Event()
        self._id, self._address, self._folder = node_id, address, folder
        self._refused: dict[str, float] = {}
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        here = NodeAffinitySchedulingStrategy(self._id, soft=False)
        while not self.gone.is_set():
            self.shard = _Actor.options(scheduling_strategy=here).remote(self.cores, __version__)
            try:
                ray.get(self.shard.keep.remote(set()))  # its first start compiles the kernels
                while not self.gone.is_set():
                    self._stock()
            except (RayError, OSError) as error:
                reason = textwrap.shorten(str(error).strip().rpartition("\n")[2], 200)
                self.trouble = f"the shard on {self._address} failed: {reason}"
            self.serving = set()
            ray.kill(self.shard)
            self.gone.wait(_RESTART_SECONDS)

    def _stock(self) -> None:
        wanted, now = self.wanted, time.monotonic()
        kept = self.shard.keep.remote(wanted | self.spared)
        self.serving = ray.get(kept, timeout=SILENCE_SECONDS)
        self._refused = {name: until for name, until in self._refused.items() if until > now}
        if missing := wanted - self.serving - self._refused.keys():
            with suppress(FileNotFoundError):  # it has just been merged into another
                if not self._load(name := min(missing)):
                    self._refused[name] = now + _REFUSAL_SECONDS  # the daemon mends damage
        else:
            self.trouble = None
            self.gone.wait(TICK_SECONDS)

    def _load(self, name: str) -> bool:
        path = self._folder / name
        if ray.get(self.shard.open.remote(path), timeout=_LOAD_SECONDS):
            return True
        with path.open("rb") as file:
            while piece := file.read(_PIECE_BYTES):
                sent = self.shard.receive.remote(file.tell() - len(piece), piece)
                ray.get(sent, timeout=_LOAD_SECONDS)
        return ray.get(self.shard.adopt.remote(name), timeout=_LOAD_SECONDS)
