"""SIGKILL at the worst moments, while clients write and the folder changes."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from threading import Event

from benchmarks.harness import Daemon
from benchmarks.soak.filer import Filer
from benchmarks.soak.tally import Tally
from benchmarks.soak.teacher import PATIENCE, Teacher, check_indexes
from foveal.store.segments import UNFINISHED
from foveal_client import Unavailable

HALF_WRITTEN = {"a segment": f"*{UNFINISHED}", "the tree": "*.partial"}
MOMENTS = ("learning", "a segment", "rebuilding", "the tree")
SETTLE_EVERY = 5
"""In between, each crash builds on the unfinished recovery from the last."""


def run(folder, seed, kills=200, most=400):
    tally, chance = Tally(), random.Random(seed)
    filer = Filer(folder / "photos", tally, seed)
    with Daemon(filer.root, "--patterns") as daemon, daemon.client(timeout=PATIENCE) as client:
        teachers = [Teacher(number, client, tally, seed, most) for number in range(3)]
        for teacher in teachers:
            teacher.learn(most // 2)
        starting = 0
        for turn in range(kills):
            killed, quiet = Event(), Event()
            with ThreadPoolExecutor() as pool, ExitStack() as leaving:
                leaving.callback(killed.set)
                leaving.callback(quiet.set)
                jobs = [pool.submit(_until, quiet, teacher.write, 0.002) for teacher in teachers]
                jobs.append(pool.submit(_until, quiet, filer.write, 0.02))
                time.sleep(chance.uniform(0.05, 0.6))
                moment = MOMENTS[turn % len(MOMENTS)]
                if moment == "the tree":  # It is saved once writes pause.
                    quiet.set()
                if moment != "learning":
                    jobs.append(pool.submit(_until, killed, lambda: _sync(client), 0))
                _kill(daemon, client, moment, chance, tally)
                killed.set()
                quiet.set()
                daemon.start(wait=False)
                if turn % 10 == 9:
                    time.sleep(chance.uniform(0.3, 1.2) * starting)
                    daemon.kill()
                    tally.count("further kills while starting")
                    daemon.start(wait=False)
                began = time.monotonic()
                daemon.wait_until_ready()
                starting = time.monotonic() - began
            for job in jobs:
                job.result()
            for teacher in teachers:
                teacher.check_store()
                for _ in range(5):
                    teacher.ask()
            if turn % SETTLE_EVERY == SETTLE_EVERY - 1 or turn == kills - 1:
                client.sync()
                filer.check_store(client)
                check_indexes(client, tally)
        tally.expect_clean_stop(daemon)
        checked = daemon.run("check", "--state", daemon.state)
        tally.expect(checked.returncode == 0, f"foveal check: {checked.stdout}{checked.stderr}")
    return tally


def _until(event, action, pause):
    while not event.wait(pause):
        action()


def _sync(client):
    with suppress(Unavailable):  # It may overtake a file that has just been replaced.
        client.sync()


def _kill(daemon, client, moment, chance, tally):
    """Waits a little for the moment, and counts what the kill really interrupted."""
    give_up, stale = time.monotonic() + 3, False
    if moment in HALF_WRITTEN:
        while not _half_written(daemon, moment) and time.monotonic() < give_up:
            time.sleep(0.0002)
    elif moment == "rebuilding":
        while not (stale := client.status().stale) and time.monotonic() < give_up:
            time.sleep(0.01)
        time.sleep(chance.uniform(0, 0.02))
    tally.expect(daemon.process.poll() is None, f"the daemon died:\n{daemon.log[-2000:]}")
    daemon.kill()
    tally.count("kills")
    tally.count("of them with stale nodes being rebuilt", bool(stale))
    for what in HALF_WRITTEN:
        tally.count(f"of them with {what} half written", _half_written(daemon, what))


def _half_written(daemon, what):
    return any(daemon.state.glob(f"collections/*/derived-*/*/{HALF_WRITTEN[what]}"))
