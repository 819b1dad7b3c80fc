"""The protocol, spoken with bare sockets."""

import msgpack
import numpy as np
import pytest
import zmq

from foveal.server.lanes import MOST_REQUESTS
from foveal.server.operations import OPERATIONS
from support.daemon import Daemon
from support.scenes import encoded, teach, view


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("photos")) as daemon:
        teach(daemon.client())
        yield daemon


@pytest.fixture
def connect(daemon):
    context = zmq.Context()

    def connect(kind=zmq.DEALER):
        socket = context.socket(kind)
        socket.rcvtimeo = 60_000
        socket.connect(daemon.endpoint)
        return socket

    yield connect
    context.destroy(linger=0)


def request(op, args=None, **more):
    return msgpack.packb({"v": 1, "id": 1, "op": op, "args": args or {}, **more})


def ask(socket, *frames):
    socket.send_multipart(frames)
    return msgpack.unpackb(socket.recv())


def recognize(**image):
    return request("recognize", {"images": [{"frame": 1, **image}]})


@pytest.mark.parametrize("kind", [zmq.DEALER, zmq.REQ])
def test_a_request_as_the_page_describes_it(connect, kind):
    reply = ask(connect(kind), recognize(), encoded(view(2)))
    assert (reply["v"], reply["id"], reply["result"][0]["label"]) == (1, 1, "kind2")


@pytest.mark.parametrize(
    ("frames", "code"),
    [
        ([b""], "bad_request"),
        ([b"\xc1"], "bad_request"),
        ([msgpack.packb([1, 2])], "bad_request"),
        ([b"\x81\xa1x" + b"\x91" * 100_000 + b"\x00"], "bad_request"),
        ([request("status")[:-3]], "bad_request"),
        ([request("status", v=2)], "bad_request"),
        ([request("status", timeout=float("nan"))], "bad_request"),
        ([request("status", padding=bytes(9 << 20))], "too_large"),
        ([request("status", collection="other")], "not_found"),
        ([request("shutdown")], "bad_request"),
        ([request("samples", {"limt": 3})], "bad_request"),
        ([request("forget", {"ids": [2**64 - 1]})], "bad_request"),
        ([recognize()], "bad_request"),
        ([recognize(), b"/etc/hostname"], "bad_image"),
        ([recognize(shape=[50_000, 50_000]), b"abc"], "bad_image"),
        ([recognize(shape=[]), b"a"], "bad_image"),
        ([recognize(shape=[1, 1], box=[0, 0, 5, 5]), b"a"], "bad_request"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_request_gets_a_named_error(connect, frames, code):
    socket = connect()
    assert ask(socket, *frames)["error"]["code"] == code
    assert ask(socket, request("collections"))["result"] == ["default"]


def test_a_repeated_write_is_applied_once(connect):
    socket = connect()
    learn = request("learn", {"samples": [{"image": {"frame": 1}}]}, token=b"first token")
    [id] = ask(socket, learn, encoded(view(5)))["result"]
    forget = request("forget", {"ids": [id]}, token=b"second token")
    assert ask(socket, learn, encoded(view(5)))["result"] == [id]
    assert ask(socket, forget)["result"] is ask(socket, forget)["result"] is None
    assert ask(socket, learn, encoded(view(5)))["result"] == [id]
    assert ask(socket, request("status"))["result"]["samples"] == 12


def test_overload_is_answered_with_busy_and_spares_other_work(connect, daemon):
    socket, flood = connect(), 3 * MOST_REQUESTS
    for _ in range(flood):
        socket.send(request("sync"))
    assert daemon.client().recognize(view(0)).label == "kind0"
    replies = [msgpack.unpackb(socket.recv()) for _ in range(flood)]
    assert {reply.get("error", {}).get("code") for reply in replies} == {None, "busy"}


def test_a_long_find_does_not_hold_up_recognize(connect, daemon):
    noise = np.random.default_rng(0).integers(0, 256, (9, 1000, 1000), np.uint8)
    archive = daemon.client("archive")
    archive.create_collection("archive", patterns=True)
    archive.learn_many(noise[1:])
    socket, image = connect(), {"frame": 1}
    find = {"image": image, "metric": "correlation", "scales": [1, 1.2, 1.4, 1.6]}
    slow = request("find", find, collection="archive", timeout=2)
    socket.send_multipart([slow, encoded(noise[0, :64, :64])])
    quick = request("recognize", {"images": [image]}, collection="archive")
    assert "known" in ask(socket, quick, encoded(view(0)))["result"][0]
    socket.recv()
    archive.drop_collection("archive")


def test_the_page_lists_every_operation(request):
    page = (request.config.rootpath / "docs/protocol.md").read_text()
    assert [name for name in OPERATIONS if f"| `{name}`" not in page] == []
