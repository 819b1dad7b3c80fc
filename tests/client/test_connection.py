"""The client when the daemon is absent, slow or restarting, and across threads and forks."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import msgpack
import pytest
import zmq

from foveal_client import BadRequest, Client, Timeout, Unavailable
from foveal_client.protocol import pack_result
from support.daemon import Daemon
from support.scenes import teach, view


@pytest.fixture
def endpoint():
    idle = Daemon()
    yield idle.endpoint
    idle.close()


@pytest.fixture
def listen(endpoint):
    """A bare socket that plays the daemon."""
    with zmq.Context() as context:

        def bind():
            socket = context.socket(zmq.ROUTER)
            socket.linger, socket.rcvtimeo = 0, 30_000
            socket.bind(endpoint)
            return socket

        yield bind


def run_python(code, **options):
    return subprocess.run([sys.executable, "-c", code], check=True, timeout=60, **options)


def test_no_daemon_is_an_error_that_says_what_to_do(endpoint):
    with pytest.raises(Unavailable, match="foveal serve"):
        Client(endpoint).status(timeout=0.1)


def test_a_program_ends_with_calls_still_waiting(endpoint):
    run_python(f"""
import asyncio, threading, time, foveal_client
threading.Thread(target=foveal_client.Client({endpoint!r}).sync, daemon=True).start()
async def main():
    task = asyncio.create_task(foveal_client.AsyncClient({endpoint!r}).sync())
    await asyncio.sleep(0.1)
asyncio.run(main())
""")


def test_the_client_imports_nothing_heavy():
    run_python("""
import sys, foveal, foveal_client
assert not {"numpy", "numba", "PIL", "scipy"} & set(sys.modules)
""")


def test_a_request_that_timed_out_never_reaches_a_later_daemon(endpoint, listen):
    client = Client(endpoint)
    with pytest.raises(Unavailable):
        client.forget(1, timeout=0.1)
    with listen() as daemon:
        assert not daemon.poll(300)


def test_a_late_reply_is_not_taken_for_the_next(endpoint, listen):
    client = Client(endpoint, timeout=30)
    with listen() as daemon, ThreadPoolExecutor() as pool:
        with pytest.raises(Timeout):
            client.collections(timeout=1)
        second = pool.submit(client.collections)
        for name in ("late", "timely"):
            peer, header = daemon.recv_multipart()
            daemon.send_multipart([peer, pack_result(msgpack.unpackb(header)["id"], [name])])
        assert second.result() == ["timely"]


def test_a_write_cut_off_in_flight_is_sent_again_with_its_token(endpoint, listen):
    with ThreadPoolExecutor() as pool:
        with listen() as dying:
            learning = pool.submit(Client(endpoint, timeout=30).learn, view(0))
            first = msgpack.unpackb(dying.recv_multipart()[1])
        with listen() as reborn:
            peer, header, _ = reborn.recv_multipart()
            assert msgpack.unpackb(header)["token"] == first["token"]
            reborn.send_multipart([peer, pack_result(first["id"], [7])])
            assert learning.result() == 7


@pytest.mark.parametrize("bad", ["localhost:5555", "ipc://@abstract", "ipc:///" + "x" * 200])
def test_bad_endpoints_are_explained(bad):
    with pytest.raises(BadRequest):
        Client(bad)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_one_client_serves_threads_a_fork_and_a_restart(serve):
    daemon = serve()
    client = daemon.client(timeout=120)
    ids = teach(client)

    def nearest(kind):
        return client.recognize(view(kind, 1)).matches[0].id

    kinds = [0, 1, 2] * 40
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(nearest, kinds)) == [ids[f"kind{kind}"][1] for kind in kinds]

    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            os._exit(nearest(2) != ids["kind2"][1])
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0

    daemon.kill()
    threading.Timer(0.2, daemon.start, kwargs={"wait": False}).start()
    start = time.monotonic()
    assert nearest(0) == ids["kind0"][1]
    assert time.monotonic() - start > 0.2
