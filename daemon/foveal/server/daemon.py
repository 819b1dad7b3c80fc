"""The life of the daemon's process."""

import gc
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing
from pathlib import Path

import zmq

from foveal.server.door import Door
from foveal.server.porter import STARTING, turning_away
from foveal.server.settings import Settings, default_keys, default_state
from foveal.store.state import State
from foveal_client.endpoint import resolve

SWITCH_SECONDS = 0.0002
"""How long a query may wait for another thread to let go of the interpreter."""

log = logging.getLogger(__name__)


def run(
    settings: Settings, *, moved: bool, waiting: Callable[[str], AbstractContextManager[object]]
) -> None:
    """Serve until SIGTERM or SIGINT. `waiting(text)` shows a slow step to whoever is watching."""
    os.umask(0o077)
    _on_stop(lambda: sys.exit(0))
    state = State(Path(settings.state or default_state()).absolute())
    door = Door(resolve(settings.endpoint), Path(settings.keys or default_keys()))
    with ExitStack() as held:
        held.enter_context(state.owned(endpoint=door.endpoint))
        held.enter_context(door.reserved(state.root))
        listening = held.enter_context(door.opened(zmq.Context()))
        with turning_away(listening), waiting(STARTING):
            # Imported only now, so that a refusal above comes at once.
            from foveal.server.router import Router
            from foveal.server.service import Service

            service = held.enter_context(closing(Service(state, settings.collections, moved=moved)))
        router = Router(listening, service, door.keys)
        _on_stop(router.stop)
        sys.setswitchinterval(SWITCH_SECONDS)
        gc.freeze()  # or each full collection would walk the compiler's objects
        for name, collection in service.collections.items():
            log.info("collection %s: %s", name, collection.root or "fed by clients")
        log.info("ready at %s, with the state in %s", door.endpoint, state.root)
        _tell_systemd(b"READY=1")
        router.run()
        _tell_systemd(b"STOPPING=1")
    log.info("stopped")


def _on_stop(action: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: action())


def _tell_systemd(message: bytes) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(message, "\0" + address[1:] if address[0] == "@" else address)
