"""`follower.step` on a long route: against `recognize`, then at 20 Hz while the daemon learns."""

import itertools
import multiprocessing
import time
from pathlib import Path

import click
import numpy as np
from PIL import Image

from benchmarks.harness import Daemon, print_table, timed
from foveal_client import Client, Timeout

FRAMES, SAMPLES = 20_000, 2_000
WIDTH, HEIGHT = 160, 120
PERIOD = 0.05
LEARNED_A_SECOND = 50


class Panorama:
    """A camera that pans along all the photographs, side by side."""

    def __init__(self, data):
        files = sorted([*data.glob("flowers/*/*.jpg"), *data.glob("gardens/*/*.jpg")])
        np.random.default_rng(0).shuffle(files)
        size = WIDTH, HEIGHT + 4
        self._strip = np.hstack([Image.open(file).convert("RGB").resize(size) for file in files])

    def frame(self, place, again=False):
        """Seen `again`, it is a little off and darker."""
        left = int((place % FRAMES + 0.4 * again) * (self._strip.shape[1] - WIDTH) / FRAMES)
        frame = self._strip[3 * again :, left : left + WIDTH][:HEIGHT]
        return frame - frame // 8 if again else frame.copy()


def learn_steadily(endpoint, data, learned):
    client, panorama, start = Client(endpoint, timeout=60), Panorama(data), time.monotonic()
    for count in itertools.count(1):
        client.learn(panorama.frame(7 * count), values={"steering": np.sin(count / 30)})
        learned.value = count
        time.sleep(max(0, start + count / LEARNED_A_SECOND - time.monotonic()))


def row(name, seconds):
    middle, high = np.percentile(seconds, [50, 99]) * 1e6
    return [
        name,
        f"{middle:.0f}",
        f"{np.mean(seconds) * 1e6:.0f}",
        f"{high:.0f}",
        f"{max(seconds) * 1e3:.1f}",
    ]


def back_to_back(client, panorama):
    follower, lost = client.follow("long"), client.follow("long")
    calls = {
        "`recognize`": client.recognize,
        "`step`": follower.step,
        "`step`, lost": lambda frame: lost.step(frame[::-1]),
    }
    times = {name: [] for name in calls}
    for first in range(5000, 8000, 200):  # interleaved, so that all meet the same weather
        frames = [panorama.frame(place, again=True) for place in range(first, first + 200)]
        for name, call in calls.items():
            times[name] += [timed(call, frame)[0] for frame in frames]
    return [row(name, seconds) for name, seconds in times.items()]


def at_camera_rate(client, panorama, seconds):
    """The time of each step, and how many fixes were on the right frame."""
    follower, times, right = client.follow("long"), [], 0
    for place in range(round(seconds / PERIOD)):
        frame, start = panorama.frame(place, again=True), time.perf_counter()
        try:
            fix = follower.step(frame, timeout=PERIOD)
            right += not fix.lost and abs(fix.index - place % FRAMES) <= 2
        except Timeout:
            pass
        times.append(time.perf_counter() - start)
        time.sleep(max(0, PERIOD - times[-1]))
    return times, right


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--seconds", default=600.0)
def main(data, seconds):
    panorama, spawn = Panorama(data), multiprocessing.get_context("spawn")
    with Daemon() as daemon, daemon.client() as client:
        places = range(0, FRAMES, FRAMES // SAMPLES)
        values = [{"steering": np.sin(place / 210)} for place in places]
        client.learn_many(map(panorama.frame, places), values=values)
        teaching, _ = timed(client.teach("long").add_many, map(panorama.frame, range(FRAMES)))
        client.follow("long")
        client.sync()
        daemon.stop()
        daemon.start()
        loading, _ = timed(client.follow, "long")
        client.sync()
        rows = back_to_back(client, panorama)

        learned = spawn.Value("i")
        learner = spawn.Process(target=learn_steadily, args=[daemon.endpoint, data, learned])
        learner.start()
        try:
            while learner.is_alive() and not learned.value:
                time.sleep(0.01)
            times, right = at_camera_rate(client, panorama, seconds)
        finally:
            learner.terminate()

    rows.append(row(f"`step` at 20 Hz, learning {learned.value / seconds:.0f} a second", times))
    print_table(["", "median, µs", "mean, µs", "p99, µs", "slowest, ms"], rows)
    missed = sum(seconds > PERIOD for seconds in times)
    print(f"\n{missed} of {len(times):,} deadlines missed; {right / len(times):.1%} of fixes right")
    print(f"{FRAMES / teaching:,.0f} frames taught a second; ready {loading:.1f} s after a restart")


if __name__ == "__main__":
    main()
