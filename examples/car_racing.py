"""A scripted driver teaches two laps of Gymnasium's CarRacing; foveal then drives a new track.

    pip install '.[racing]'
    python examples/car_racing.py --gif race.gif

foveal chooses the steering and the speed from the pixels alone, with the dashboard cropped off.
"""

import argparse
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import gymnasium
import numpy as np
from PIL import Image

from foveal_client import Client

FASTEST, SLOWEST = 80, 50
GUSTS = 0.015
TAUGHT_TRACKS = (0, 1)
DASHBOARD = 84
"""The row at which it starts. It shows the steering, which would give the answer away."""
ZOOMING_STEPS = 50
STEPS_A_SECOND = 50
MOST_STEPS = 40 * STEPS_A_SECOND


class Race:
    """One lap of the track that a seed generates."""

    def __init__(self, track):
        self.world = gymnasium.make("CarRacing-v3").unwrapped
        self.world.reset(seed=track)
        self.car = self.world.car.hull
        self.middle = np.array(self.world.track)[:, 2:]
        for _ in range(ZOOMING_STEPS):
            self.step(steering=0, speed=0)
        self.speeds, self.views = [], []

    def step(self, steering, speed):
        """Steer, and work the pedals towards a speed. Full power in a bend would spin the car."""
        lack = speed - self.car.linearVelocity.length
        gas = np.clip(lack / 10, 0, max(0.6 - 2.4 * abs(steering), 0.02))
        brake = np.clip((-lack - 2) / 20, 0, 0.6)
        screen, _, self.ended, _, news = self.world.step(np.array([steering, gas, brake]))
        self.view = screen[:DASHBOARD]
        self.finished = news.get("lap_finished", False)

    def run(self, pilot):
        """Let `pilot(view)` drive until the lap ends, or the car has left the road for good."""
        while not self.ended and self._distances().min() < 20 and len(self.views) < MOST_STEPS:
            self.views.append(self.view)
            self.step(**pilot(self.view))
            self.speeds.append(self.car.linearVelocity.length)
        return self

    def bearing(self, first, last):
        """The angle to the middle of the road, from this many tiles ahead to that many."""
        ahead = (self._distances().argmin() + np.arange(first, last + 1)) % len(self.middle)
        return np.arctan2(*self.car.GetLocalPoint(self.middle[ahead].mean(0)))

    def _distances(self):
        return np.linalg.norm(self.middle - self.car.position, axis=1)


def demonstration(track):
    """Views, and the values for each. The teacher reads the map, which foveal never sees."""
    race, random = Race(track), np.random.default_rng(track)
    taught, gust = [], 0.0

    def teacher(view):
        nonlocal gust
        bend = max(abs(race.bearing(5, 7)), abs(race.bearing(9, 11)))
        steering, speed = race.bearing(3, 6) / 2, np.interp(bend, [0, 0.5], [FASTEST, SLOWEST])
        taught.append({"steering": steering, "speed": speed})
        # Gusts push the teacher about, so that it also shows how to recover.
        gust = 0.95 * gust + random.normal(0, GUSTS)
        return {"steering": steering + gust, "speed": speed}

    return list(zip(race.run(teacher).views, taught, strict=True))


def teach(client, lessons):
    views, values = zip(*lessons, strict=True)
    client.learn_many(views, values=values)
    client.sync()


def pilot_of(client):
    return lambda view: client.recognize(view, k=0).values


def save_gif(views, file):
    first, *rest = (Image.fromarray(view.repeat(3, 0).repeat(3, 1)) for view in views[::3])
    first.save(file, save_all=True, append_images=rest, duration=3000 // STEPS_A_SECOND, loop=0)


@contextmanager
def new_daemon():
    with tempfile.TemporaryDirectory() as home:
        endpoint = f"ipc://{home}/socket"
        serve = ["serve", "--state", f"{home}/state", "--endpoint", endpoint]
        with subprocess.Popen([sys.executable, "-m", "foveal", *serve]) as daemon:
            try:
                with Client(endpoint, timeout=300) as client:  # a first start compiles kernels
                    yield client
            finally:
                daemon.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--track", type=int, default=2, help="the seed of the track to drive")
    parser.add_argument("--gif", default="car_racing.gif", help="where to save what foveal saw")
    options = parser.parse_args()

    with new_daemon() as client:
        lessons = [pair for track in TAUGHT_TRACKS for pair in demonstration(track)]
        teach(client, lessons)
        print(f"Taught {len(lessons):,} frames on {len(TAUGHT_TRACKS)} tracks.")
        lap = Race(options.track).run(pilot_of(client))
    save_gif(lap.views, options.gif)
    outcome = "finished" if lap.finished else "did not finish"
    print(f"foveal {outcome} track {options.track} at a mean speed of {np.mean(lap.speeds):.0f}.")
    print(f"Saved {options.gif}.")
    return not lap.finished


if __name__ == "__main__":
    sys.exit(main())
