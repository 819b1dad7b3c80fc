"""The state's disk fills up, and is freed again. It is a tmpfs that no other process can see."""

import os
import random
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.harness import Daemon
from benchmarks.soak.filer import Filer
from benchmarks.soak.tally import Tally
from benchmarks.soak.teacher import PATIENCE, Teacher, check_indexes, picture
from foveal_client import DiskFull, Timeout, Unavailable

DISK_BYTES = 96 << 20
_UNSHARE = ("unshare", "--map-root-user", "--mount")


def is_possible():
    with suppress(OSError):
        return subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode == 0
    return False


@contextmanager
def small_disk(place):
    """Gives the prefix for a command that is to see the disk, and a way in for this process."""
    place.mkdir()
    script = f'mount -t tmpfs -o size={DISK_BYTES} tmpfs "$0" && echo && exec cat'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*_UNSHARE, "sh", "-c", script, place], **pipes) as holder:
        if not holder.stdout.readline():
            raise RuntimeError("cannot mount a tmpfs")
        enter = "nsenter", "--user", "--mount", "--preserve-credentials", f"--target={holder.pid}"
        yield enter, Path(f"/proc/{holder.pid}/root{place}")


def run(folder, seed, rounds=12):
    tally, chance = Tally(), random.Random(seed)
    filer = Filer(folder / "photos", tally, seed, most=20)
    with (
        small_disk(folder / "disk") as (enter, disk),
        Daemon(filer.root, "--patterns", state=folder / "disk/state", prefix=enter) as daemon,
        daemon.client(timeout=PATIENCE) as client,
    ):
        teacher = Teacher(0, client, tally, seed)
        teacher.learn(100)
        for turn in range(rounds):
            room = os.statvfs(disk)
            slack = chance.choice([0, 20_000, 300_000, 3_000_000]) if turn else 0
            (disk / "ballast").write_bytes(bytes(room.f_bavail * room.f_frsize - slack))
            _write_until_refused(teacher, filer, tally)
            _ask(teacher)
            if turn % 3 != 1:
                tally.expect(daemon.process.poll() is None, "the daemon died on a full disk")
                daemon.stop() if turn % 3 else daemon.kill()
                with suppress(OSError), open(disk / "ballast", "ab") as ballast:
                    ballast.write(bytes(DISK_BYTES))  # takes the room that stopping freed
                logged = len(daemon.log)
                try:
                    daemon.start()
                except RuntimeError as error:
                    tally.faults.append(f"on a full disk, {str(error)[-600:]}")
                    (disk / "ballast").write_bytes(b"")
                    daemon.start()
                tally.count("starts on a full disk")
                may_search = _find_answers(daemon, client, logged)
                tally.count("of them after which find was refused", not may_search)
                _ask(teacher, may_search)

            (disk / "ballast").unlink()
            tally.eventually(lambda: _has_recovered(client, filer), "it did not recover by itself")
            teacher.write()
            client.sync()
            teacher.check_store()
            filer.check_store(client)
            check_indexes(client, tally)
            tally.count("times filled and freed")
        tally.expect_clean_stop(daemon)
    return tally


def _write_until_refused(teacher, filer, tally, refusals=20):
    for step in range(20_000):
        if step < 10 or refusals % 4 == 1:
            filer.write()
        try:
            teacher.write() if step % 4 == 0 else teacher.learn(4)
        except DiskFull:
            tally.count("writes refused with DiskFull")
            if not (refusals := refusals - 1):
                return
    tally.faults.append("writes were never refused")


def _find_answers(daemon, client, logged):
    """It must not while it lacks a sample whose file has changed, which cannot be recorded."""
    give_up = time.monotonic() + PATIENCE
    while "is missing or has changed" not in daemon.log[logged:]:
        with suppress(Timeout, Unavailable):
            return bool(client.find(picture(0), timeout=1))
        if time.monotonic() > give_up:
            raise RuntimeError(f"find does not answer:\n{daemon.log[logged:]}")
    return False


def _ask(teacher, may_search=True):
    teacher.check_store()
    for _ in range(30):
        teacher.ask(may_search)


def _has_recovered(client, filer):
    status = client.status()
    mirrored = {sample.path for sample in filer.mirrored(client)}
    return not status.problem and not status.pending and mirrored == filer.files.keys()
