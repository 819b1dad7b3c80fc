"""A real `foveal serve` process, for tests and benchmarks."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from foveal_client import Client, Timeout, Unavailable

FOVEAL = (sys.executable, "-m", "foveal")
START_SECONDS = 600


class Daemon:
    """`Daemon(folder, "--patterns")`, with a state and an endpoint of its own unless given."""

    def __init__(self, *arguments, state=None, endpoint=None, key=None, env=None, prefix=()):
        self.home = Path(tempfile.mkdtemp(prefix="foveal-"))  # short, as a socket's path must be
        self.state = Path(state or self.home / "state")
        self.endpoint = endpoint or f"ipc://{self.home}/socket"
        self.arguments, self.key, self.prefix = arguments, key, prefix
        self.env = {**os.environ, "FOVEAL_ENDPOINT": self.endpoint, **(env or {})}
        self.process = None

    def start(self, *arguments, wait=True):
        """Start, or start again; arguments replace the earlier ones."""
        self.arguments = arguments or self.arguments
        command = [*self.prefix, *FOVEAL, "serve", *self.arguments, "--state", self.state]
        with open(self.home / "log", "ab") as log:
            self.process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)
        if wait:
            self.wait_until_ready()
        return self

    def wait_until_ready(self):
        deadline = time.monotonic() + START_SECONDS
        with self.client() as client:
            while self.process.poll() is None and time.monotonic() < deadline:
                try:
                    return client.collections(timeout=0.5)
                except (Unavailable, Timeout):
                    pass
        raise RuntimeError(f"the daemon did not start:\n{self.log}")

    def client(self, collection="default", timeout=60, **options):
        return Client(self.endpoint, collection, timeout, **{"key": self.key, **options})

    def run(self, *arguments, **options):
        """Run another foveal command against this daemon."""
        options = {"capture_output": True, "text": True, "timeout": 120, **options}
        return subprocess.run([*FOVEAL, *map(str, arguments)], env=self.env, **options)

    @property
    def log(self):
        return (self.home / "log").read_text(errors="replace")

    def stop(self, number=signal.SIGTERM):
        """Returns the exit code."""
        self.process.send_signal(number)
        return self.process.wait(120)

    def kill(self):
        self.stop(signal.SIGKILL)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def close(self):
        if self.process:
            self.kill()
        shutil.rmtree(self.home, ignore_errors=True)
