"""Malformed requests, damaged images and requests past the limits, under a cap on memory."""

import itertools
import random
import time

import msgpack
import zmq

from benchmarks.harness import Daemon
from benchmarks.soak import files
from benchmarks.soak.requests import Requests, garbled
from benchmarks.soak.tally import Tally
from benchmarks.soak.teacher import PATIENCE, Teacher, check_indexes
from foveal_client.protocol import MAX_BATCH, MAX_HEADER_BYTES, MAX_REQUEST_BYTES

MEMORY_CAP = 4 << 30


def run(folder, seed, requests=100_000, images=20_000, huge=True):
    """Goes on until that many requests have been refused."""
    tally, chance = Tally(), random.Random(seed)
    with (
        Daemon("--patterns", prefix=("prlimit", f"--data={MEMORY_CAP}")) as daemon,
        daemon.client(timeout=PATIENCE) as target,
        daemon.client("bystander", timeout=PATIENCE) as bystander,
        zmq.Context() as context,
        context.socket(zmq.DEALER) as socket,
    ):
        socket.linger = 0
        socket.connect(daemon.endpoint)

        def ask(*frames):
            """The error's code, or None for a result."""
            socket.send_multipart(frames, copy=False)
            give_up = time.monotonic() + PATIENCE
            while not socket.poll(500):
                if daemon.process.poll() is not None or time.monotonic() > give_up:
                    raise RuntimeError(f"no reply to {frames!r:.3000}:\n{daemon.log[-2000:]}")
            error = msgpack.unpackb(socket.recv_multipart()[-1]).get("error")
            named = not error or (error["code"] != "internal" and error["message"])
            tally.expect(named, f"{error} for {frames[0][:400]}")
            return error and error["code"]

        bystander.create_collection("bystander", patterns=True)
        teacher = Teacher(0, bystander, tally, seed)
        teacher.learn(40)
        Teacher(0, target, Tally(), seed).learn(40)
        _send_spoilt_requests(ask, requests, chance, tally)
        _send_damaged_images(ask, images, chance, tally)
        _go_past_the_limits(ask, huge, tally)

        target.sync()
        teacher.check_store()
        for _ in range(20):
            teacher.ask()
        check_indexes(bystander, tally)
        tally.expect_clean_stop(daemon)
    return tally


def _header(op, **args):
    return msgpack.packb({"v": 1, "id": 1, "op": op, "args": args, "timeout": PATIENCE})


def _send_spoilt_requests(ask, wanted, chance, tally):
    generator, ids = Requests(chance), itertools.count()
    while tally.counts["malformed requests refused by name"] < wanted:
        refused = ask(*generator.spoilt(next(ids))) in ("bad_request", "bad_image", "too_large")
        tally.count("malformed requests refused by name" if refused else "others still well formed")


def _send_damaged_images(ask, count, chance, tally):
    header = _header("recognize", images=[{"frame": 1}])
    for data in itertools.islice(itertools.cycle(files.sound_files()), count):
        code = ask(header, garbled(data, chance))
        tally.expect(code in (None, "bad_image", "too_large"), f"{code} for a damaged image")
        tally.count("damaged images refused by name" if code else "damaged images still read")


def _go_past_the_limits(ask, huge, tally):
    image = {"frame": 1}
    recognize, small = _header("recognize", images=[image]), files.photograph(32, 32)
    cases = {
        "pixels": [recognize, files.png_claiming(60_000, 60_000)],
        "a side": [recognize, files.png_claiming(1, 10**8)],
        "a batch": [_header("learn", samples=[{"image": image}] * (MAX_BATCH + 1)), small],
        "k": [_header("recognize", images=[image], k=10**9), small],
        "a header": [_header("forget", ids=[1] * MAX_HEADER_BYTES)],
    }
    if huge:
        cases["a request"] = [recognize, *[bytes(MAX_REQUEST_BYTES // 8)] * 8]
    slowest = 0
    for limit, frames in cases.items():
        began = time.monotonic()
        tally.expect(ask(*frames) in ("too_large", "bad_request"), f"no limit on {limit}")
        slowest = max(slowest, time.monotonic() - began)
        tally.count("requests past a limit refused")
    tally.count("ms for the slowest of them", round(slowest * 1000))
    if huge:
        code = ask(_header("learn", samples=[{"image": image}]), files.photograph(12_000, 8_400))
        tally.expect(code is None, f"a 100-megapixel photograph was refused with {code}")
        tally.count("100-megapixel photographs learned", code is None)
