"""`recognize` of a camera frame through the client, against a bare pyzmq round trip."""

import itertools
import multiprocessing
import time
from pathlib import Path

import click
import numpy as np
import zmq
from PIL import Image

from benchmarks.harness import Daemon, print_table, timed
from foveal_client import Client

LEARNED_A_SECOND = 200


def echo(endpoint):
    socket = zmq.Context().socket(zmq.ROUTER)
    socket.bind(endpoint)
    while True:
        socket.send_multipart([socket.recv_multipart()[0], b"ok"])


def learn_steadily(endpoint, frames, labels, learned):
    client, start = Client(endpoint), time.monotonic()
    for count, (frame, label) in enumerate(itertools.cycle(zip(frames, labels, strict=True)), 1):
        client.learn(np.roll(frame, count // len(frames) + 1, axis=1), label)
        learned.value = count
        time.sleep(max(0, start + count / LEARNED_A_SECOND - time.monotonic()))


def microseconds(call, frames, seconds):
    end, times = time.monotonic() + seconds, []
    for frame in itertools.cycle(frames):
        times.append(timed(call, frame)[0] * 1e6)
        if time.monotonic() > end:
            return times


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--seconds", default=10.0)
def main(data, seconds):
    files = sorted((data / "coil17").glob("*/*.jpg"))
    frames = [np.asarray(Image.open(file).convert("RGB").resize((160, 120))) for file in files]
    labels = [file.parent.name for file in files]
    taught, asked = slice(0, None, 2), frames[1::2]
    spawn = multiprocessing.get_context("spawn")
    with Daemon() as daemon, daemon.client() as client, zmq.Context() as context:
        client.learn_many(frames[taught], labels[taught])
        client.sync()
        spawn.Process(target=echo, args=[f"{daemon.endpoint}-echo"], daemon=True).start()
        with context.socket(zmq.DEALER) as socket:
            socket.connect(f"{daemon.endpoint}-echo")

            def round_trip(frame):
                socket.send(frame.tobytes())
                socket.recv()

            round_trip(asked[0])
            bare, idle = [], []
            for _ in range(5):  # interleaved, so that both meet the same weather
                bare += microseconds(round_trip, asked, seconds / 20)
                idle += microseconds(client.recognize, asked, seconds / 5)

        learned = spawn.Value("i")
        arguments = [daemon.endpoint, frames[taught], labels[taught], learned]
        learner = spawn.Process(target=learn_steadily, args=arguments, daemon=True)
        learner.start()
        while not learned.value:
            time.sleep(0.01)
        busy = microseconds(client.recognize, asked, seconds)
        rate = learned.value / seconds
        learner.terminate()

    cases = {"bare pyzmq": bare, "`recognize`": idle, f"while learning {rate:.0f} a second": busy}
    print_table(
        ["", "median, µs", "p99, µs", "slowest, ms"],
        [
            [name, *np.percentile(times, [50, 99]).round().astype(int), f"{max(times) / 1e3:.1f}"]
            for name, times in cases.items()
        ],
    )
    print(f"\nmedian: {np.median(idle) / np.median(bare):.1f} bare round trips (target 6)")
    ratio = np.percentile(busy, 99) / np.percentile(idle, 99)
    print(f"p99 while learning: {ratio:.1f} times the idle p99 (target 5)")


if __name__ == "__main__":
    main()
