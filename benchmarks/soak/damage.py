"""Each derived file is damaged in each way, behind a killed daemon and under a running one."""

import itertools
import os
import random
import shutil
import sqlite3
from collections import namedtuple
from contextlib import closing

from benchmarks.harness import Daemon
from benchmarks.soak.filer import Filer
from benchmarks.soak.tally import Tally
from benchmarks.soak.teacher import PATIENCE, Teacher, check_indexes
from foveal_client import FovealError

TARGETS = ("*.segment", "*.npz", "features.sqlite", "features.sqlite-wal", "derived-*")


def _overwrite(file, places, chance):
    with open(file, "r+b") as stream:
        for place in places:
            stream.seek(place)
            stream.write(chance.randbytes(16))


HARMS = {
    "deleted": lambda file, size, chance: file.unlink(),
    "emptied": lambda file, size, chance: os.truncate(file, 0),
    "truncated": lambda file, size, chance: os.truncate(file, chance.randrange(size)),
    "beheaded": lambda file, size, chance: _overwrite(file, [0], chance),
    "corrupted": lambda file, size, chance: _overwrite(
        file, [chance.randrange(size) for _ in range(20)], chance
    ),
}
Case = namedtuple("Case", "target harm running")
CASES = [
    Case(target, harm, running)
    for target, harm, running in itertools.product(TARGETS, HARMS, (False, True))
    if target != "derived-*" or harm == "deleted"
]


def run(folder, seed, cases=CASES):
    tally, chance = Tally(), random.Random(seed)
    filer = Filer(folder / "photos", tally, seed, most=20)
    with Daemon(filer.root, "--patterns") as daemon, daemon.client(timeout=PATIENCE) as client:
        teacher = Teacher(0, client, tally, seed)
        teacher.learn(200)
        for target, harm, running in cases:
            earlier = len(tally.faults)
            for _ in range(5):
                filer.write()
                teacher.write()
            client.sync()
            if not any(daemon.state.rglob(target)):  # An open file that was deleted lives on.
                daemon.stop()
                daemon.start()
            teacher.learn(8)  # so that the logs hold something
            if not running:
                daemon.kill()
            _harm(daemon.state, target, harm, chance, tally)
            if not running:
                daemon.start()
            try:
                _check(client, teacher, filer, tally)
            except FovealError as error:
                tally.faults.append(repr(error))
                daemon.kill()
                daemon.start()
            case = f"{target} {harm} while {'running' if running else 'down'}"
            tally.faults[earlier:] = [f"{case}: {fault}" for fault in tally.faults[earlier:]]
        _start_rivals(daemon, folder, tally)
        tally.expect_clean_stop(daemon)
        _open_newer_store(daemon, tally)
    return tally


def _harm(state, target, harm, chance, tally):
    paths = list(state.rglob(target))
    tally.expect(paths, "there is no such file")
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            HARMS[harm](path, max(1, path.stat().st_size), chance)
    tally.count("cases of damage")


def _check(client, teacher, filer, tally):
    for _ in range(20):
        teacher.ask()
    for _ in range(10):
        teacher.write()
    client.sync(timeout=120)
    teacher.check_store()
    filer.check_store(client)
    check_indexes(client, tally)


def _start_rivals(daemon, folder, tally):
    for state, endpoint in (daemon.state, f"ipc://{daemon.home}/other"), (folder, daemon.endpoint):
        rival = daemon.run("serve", "--state", state, "--endpoint", endpoint)
        named = rival.returncode == 1 and str(daemon.process.pid) in rival.stderr
        tally.expect(named, f"a second daemon did not name the first: {rival.stderr}")
        tally.count("second daemons refused")


def _open_newer_store(daemon, tally):
    [catalogue] = daemon.state.rglob("catalogue.sqlite")
    with closing(sqlite3.connect(catalogue)) as connection:
        connection.execute("PRAGMA user_version = 1000")

    def contents():
        return {path: path.read_bytes() for path in daemon.state.rglob("*") if path.is_file()}

    before, refusal = contents(), daemon.run("serve", "--state", daemon.state)
    tally.expect("newer" in refusal.stderr and contents() == before, "a newer store was touched")
    tally.count("newer stores refused")
