"""Many clients at once, each a process. Some are frozen, some killed, and some flood the daemon."""

import itertools
import json
import multiprocessing
import os
import random
import signal
import statistics
import time
from collections import Counter
from contextlib import suppress

import msgpack
import psutil
import zmq

from benchmarks.harness import Daemon
from benchmarks.soak.filer import Filer
from benchmarks.soak.tally import Tally
from benchmarks.soak.teacher import PATIENCE, Teacher, check_indexes, labels_of, when_free
from foveal_client import Client, NotFound

FLOOD = 300
MOST_GROWTH = 1.1
"""Of the daemon's memory, from the second quarter of the run to the last."""
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload([__name__])


def run(folder, seed, clients=32, seconds=1200, upsets=120):
    tally, chance, numbers = Tally(), random.Random(seed), itertools.count()
    filer = Filer(folder / "photos", tally, seed)
    with Daemon(filer.root, "--patterns") as daemon, daemon.client(timeout=PATIENCE) as client:

        def join():
            number = next(numbers)
            arguments = daemon.endpoint, number, seed, folder
            member = _PROCESSES.Process(target=_work, args=arguments, name=str(number), daemon=True)
            member.start()
            return member

        crowd, memory = [join() for _ in range(clients)], []
        tally.eventually(lambda: len(list(folder.glob("*.jsonl"))) == clients, "nobody came")
        began = time.monotonic()
        for turn in range(upsets):
            victim = chance.randrange(clients)
            if turn % 3 == 0:
                crowd[victim].kill()
                crowd[victim].join()
                _clear_up(client, crowd[victim])
                crowd[victim] = join()
                tally.count("clients killed")
            elif turn % 3 == 1:
                os.kill(crowd[victim].pid, signal.SIGSTOP)
                tally.count("clients frozen")
            with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
                socket.linger, socket.rcvtimeo = 0, PATIENCE * 1000
                socket.connect(daemon.endpoint)
                if turn % 6 == 2:
                    _overload(socket, tally)
                elif turn % 6 == 5:
                    _ask_and_never_read(socket, tally)
                while time.monotonic() < began + seconds * (turn + 1) / upsets:
                    filer.write()
                    time.sleep(0.25)
            os.kill(crowd[victim].pid, signal.SIGCONT)
            used = psutil.Process(daemon.process.pid).memory_info()
            memory.append((used.rss - used.shared) >> 20)

        (folder / "stop").touch()
        for member in crowd:
            member.join()
            tally.expect(member.exitcode == 0, f"client {member.name} failed")
        client.sync()
        filer.check_store(client)
        check_indexes(client, tally)
        tally.expect_clean_stop(daemon)
    for line in (line for file in folder.glob("*.jsonl") for line in file.read_text().splitlines()):
        counts, faults = json.loads(line)
        tally.counts.update(counts)
        tally.faults += faults
    if seconds >= 600:  # Any sooner, and it is still warming up.
        quarter = upsets // 4
        early, late = map(statistics.median_low, (memory[quarter : 2 * quarter], memory[-quarter:]))
        tally.counts.update({"MiB in the second quarter": early, "MiB in the last": late})
        tally.expect(late <= early * MOST_GROWTH, f"memory grew: {memory} MiB")
    return tally


def _work(endpoint, number, seed, folder):
    """Reports as it goes, since it may be killed."""
    tally = Tally()
    client = Client(endpoint, timeout=PATIENCE)
    teacher = Teacher(number, client, tally, seed, most=40)
    looks = [lambda look=look: when_free(look) for look in (client.status, client.tree)]
    actions = [teacher.ask, teacher.write, teacher.check_store, *looks]
    with open(folder / f"{number}.jsonl", "w", buffering=1) as report:
        stopping = False
        while not stopping:
            stopping = (folder / "stop").exists()
            [action] = teacher.random.choices(actions, [60, 30, 1, 2, 1])
            try:
                teacher.check_store() if stopping else action()
            except Exception as error:
                tally.faults.append(f"client {number}: {error!r}")
            print(json.dumps([tally.counts, tally.faults]), file=report)
            tally.counts, tally.faults = Counter(), []
            time.sleep(teacher.random.expovariate(3))


def _clear_up(client, member):
    for label in labels_of(member.name):
        with suppress(NotFound):
            when_free(client.forget_label, label, timeout=PATIENCE)


def _request(id, op, **args):
    return msgpack.packb({"v": 1, "id": id, "op": op, "args": args, "timeout": 1})


def _overload(socket, tally):
    for id in range(FLOOD // 2):
        socket.send(_request(id, "sync"))
    replies = [msgpack.unpackb(socket.recv()) for _ in range(FLOOD // 2)]
    codes = Counter(reply.get("error", {}).get("code") for reply in replies)
    tally.expect({r["id"] for r in replies} == set(range(FLOOD // 2)), "a flood's ids were crossed")
    tally.expect(codes.keys() - {None, "timeout"} == {"busy"}, f"a flood was answered with {codes}")
    tally.count('requests of a flood answered with "busy"', codes["busy"])


def _ask_and_never_read(socket, tally):
    socket.rcvhwm = 1
    for id in range(FLOOD):
        socket.send(_request(id, "samples", limit=200))
        time.sleep(0.002)
    tally.count("clients that never read their replies")
