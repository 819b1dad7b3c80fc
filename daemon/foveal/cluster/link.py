"""The daemon's side of a cluster.

The daemon has every segment, and itself searches those that no shard serves at the moment. So a
search always covers the whole index, whatever the state of the cluster.
"""

import json
import logging
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.util import find_spec
from multiprocessing.connection import Client, Connection
from pathlib import Path
from typing import Any

from foveal.cluster.messages import Interrupted, Order, Round, State
from foveal.patterns import Found, Search
from foveal.patterns.tally import Cost
from foveal_client.errors import BadRequest

RESTART_SECONDS = 2.0
_FIRST_ROUND, _LONGEST_ROUND = 0.04, 0.5
"""Seconds. Rounds grow, since the limit changes ever less."""
_ACCEPT_SECONDS = 2.0

log = logging.getLogger(__name__)


class Cluster:
    def __init__(self, address: str, folder: Path) -> None:
        if not find_spec("ray"):
            raise BadRequest("`ray` needs the cluster extra: pip install '.[cluster]'")
        self._address, self._folder = address, folder
        self._home = tempfile.TemporaryDirectory(prefix="foveal-ray-")  # only we may enter it
        self._socket = f"{self._home.name}/socket"
        self.state = State()
        self._announced = 0
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._driver: subprocess.Popen[str] | None = None
        self._thread = threading.Thread(target=self._supervise, name="ray", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        if not (trouble := self.state.trouble):
            return None
        return (
            f"the Ray cluster at {self._address} is in trouble, and the daemon itself searches "
            f"what no node serves: {trouble}"
        )

    def search(
        self, order: Order, search_here: Callable[[frozenset[str]], Search], deadline: float
    ) -> Found | None:
        """None once the deadline has passed. Raises Interrupted if a shard is lost meanwhile."""
        with self._shards(order, deadline) as (driver, taken), closing(search_here(taken)) as here:
            cost, seconds = Cost(), _FIRST_ROUND
            while driver:
                here.advance(_after(min(time.monotonic() + seconds, deadline)))
                reports = _receive(driver, deadline)
                for report in reports:
                    here.best.offer(report.hits)
                    cost += report.cost or Cost()
                if all(report.cost for report in reports):
                    break
                seconds = min(2 * seconds, _LONGEST_ROUND)
                _send(driver, Round(here.best.limit, seconds))
            finished = here.advance(_after(deadline))
            return here.best.found(cost + here.cost()) if finished else None

    def close(self) -> None:
        with self._lock:
            self._closing.set()
            if self._driver:
                self._driver.kill()  # its actors end with it
        self._thread.join()
        self._home.cleanup()

    @contextmanager
    def _shards(
        self, order: Order, deadline: float
    ) -> Iterator[tuple[Connection | None, frozenset[str]]]:
        """Starts the first round on the segments that are served. Leaving ends their search."""
        with ExitStack() as stack:
            try:
                driver = stack.enter_context(Client(self._socket))
                _send(driver, (order, _FIRST_ROUND))
                taken = _receive(driver, min(deadline, time.monotonic() + _ACCEPT_SECONDS))
            except (OSError, Interrupted):
                stack.close()
                taken = frozenset()
            yield driver if taken else None, taken

    def _supervise(self) -> None:
        """Keeps a driver running. It ends with its input, and prints the cluster's state."""
        command = [sys.executable, "-P", "-m", "foveal.cluster.driver", self._address]
        command += [str(self._folder), self._socket]
        while True:
            with self._lock:
                if self._closing.is_set():
                    return
                self._driver = driver = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,  # Ray keeps logs of its own
                    text=True,
                    start_new_session=True,  # Ctrl-C is the daemon's to handle
                )
            with driver:
                for line in driver.stdout or ():
                    self._note(State(*json.loads(line)))
            if not self._closing.is_set():
                failed = driver.returncode == 1 and self.state.trouble
                self._note(State(trouble=failed or "its head does not answer"))
            self._closing.wait(RESTART_SECONDS)

    def _note(self, state: State) -> None:
        before, self.state = self.state, state
        if state.trouble and state.trouble != before.trouble:
            log.warning("%s", self.problem)
            self._announced = 0
        elif state.settled and not state.trouble and len(state.served) != self._announced:
            self._announced = len(state.served)
            log.info("the pattern index is spread over %d Ray node(s)", self._announced)


def _after(moment: float) -> Callable[[], bool]:
    return lambda: time.monotonic() >= moment


def _send(driver: Connection, message: object) -> None:
    try:
        driver.send(message)
    except OSError as error:
        raise Interrupted from error


def _receive(driver: Connection, deadline: float) -> Any:
    with suppress(OSError, EOFError):
        if driver.poll(max(min(deadline - time.monotonic(), 86_400), 0)):
            return driver.recv()
    raise Interrupted
