"""Until the daemon is ready, tell each caller so. Queued requests would outlive their deadlines."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import zmq

from foveal.server.header import ENVELOPE
from foveal_client.errors import Starting
from foveal_client.protocol import pack_error

STARTING = "starting (the first start compiles the kernels, which can take a minute)"


@contextmanager
def turning_away(socket: zmq.Socket) -> Iterator[None]:
    ready = threading.Event()

    def answer() -> None:
        while not ready.is_set():
            if socket.poll(20):
                frames = socket.recv_multipart()
                start = 1 if frames[1] else 2
                with suppress(ValueError, IndexError, RecursionError):
                    id = ENVELOPE.decode(frames[start]).id
                    reply = pack_error(id, Starting(f"the daemon is still {STARTING}"))
                    socket.send_multipart([*frames[:start], reply])

    porter = threading.Thread(target=answer, name="porter", daemon=True)
    porter.start()
    try:
        yield
    finally:
        ready.set()
        porter.join()
