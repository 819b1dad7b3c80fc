"""A real Ray cluster on this machine, for use within tests/cluster/isolated.sh."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

HOST = "127.0.0.2"
"""Given 127.0.0.1, Ray would look for a route to the internet to find a better address."""
ADDRESS = f"{HOST}:6379"
RAY = Path(sys.executable).with_name("ray")


def until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not come about in time"
        time.sleep(0.02)
    return result


class RayNode:
    def __init__(self, *options, cores, hidden=None, prefix=()):
        """`hidden` is a folder that this node cannot see, as if it were on another machine."""
        command = [*prefix, RAY, "start", "--block", *options]
        command += [f"--num-cpus={cores}", "--num-gpus=0", f"--object-store-memory={100 << 20}"]
        command += ["--disable-usage-stats", f"--node-ip-address={HOST}"]
        if hidden:
            hide = 'mount -t tmpfs none "$0" && exec "$@"'
            command = ["unshare", "--mount", "sh", "-c", hide, hidden, *command]
        env = {**os.environ, "PYTHONUNBUFFERED": "1"}
        if "--head" not in options:
            env["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "1"  # or it would refuse to join
        self.process = psutil.Popen(
            command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        output = ""
        while "runtime started" not in output:
            line = self.process.stdout.readline()
            assert line, f"Ray did not start:\n{output}"
            output += line

    def shards(self):
        found = []
        for process in self.process.children(recursive=True):
            with suppress(psutil.Error):
                if "".join(process.cmdline()).startswith("ray::Shard"):
                    found.append(process)
        return found

    def kill(self):
        if self.process.poll() is None:
            for process in [self.process, *self.process.children(recursive=True)]:
                with suppress(psutil.Error):
                    process.send_signal(signal.SIGKILL)
            self.process.wait()


class RayCluster:
    """A head without cores, and the nodes that are added."""

    def __init__(self):
        alone = [name for _, name in socket.if_nameindex()] == ["lo"]
        if not (alone and (Path.home() / "ray_bootstrap_config.yaml").exists()):
            raise RuntimeError("run this through tests/cluster/isolated.sh")
        subprocess.run([RAY, "get-auth-token", "--generate"], check=True, capture_output=True)
        self.nodes = []
        self.start_head()

    def start_head(self):
        self.head = RayNode("--head", "--include-dashboard=false", cores=0)

    def add(self, **options):
        self.nodes.append(RayNode(f"--address={ADDRESS}", cores=1, **options))
        return self.nodes[-1]

    def kill(self):
        for node in [*self.nodes, self.head]:
            node.kill()
        self.nodes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
