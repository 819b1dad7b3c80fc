"""Follow a page of the manual as a reader would, with a home directory of its own."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir, contextmanager, suppress
from pathlib import Path
from unittest import mock

from foveal_client import Client, Timeout, Unavailable

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOT_RUN = ("make ", "sudo ", "pip ", "git ", "source ", "python -m benchmarks", "foveal web")


def blocks(page, section=None):
    """The language and text of each fenced block, in the page or under one `## section`."""
    text = (ROOT / page).read_text()
    if section:
        text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def commands(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [line for line in lines if line.strip() and not line.startswith("#")]


def follow(page, folder, *sections, serve=None):
    """Run the `sh` and `python` blocks in order, in `folder`. Returns what the commands printed.

    Each `foveal serve` replaces the daemon before it; `serve` is one to start with.
    """
    steps = [("sh", serve)] if serve else []
    steps += [block for section in sections or [None] for block in blocks(page, section)]
    printed, names = [], {"__name__": "__main__"}
    with _new_home(), chdir(folder), ExitStack() as daemon:
        for language, text in steps:
            if language == "python":
                exec(compile(text, page, "exec"), names)
            for command in commands(text) if language == "sh" else []:
                if command.startswith("foveal serve"):
                    daemon.close()
                    daemon.enter_context(_serving(command))
                elif not command.startswith(NOT_RUN):
                    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
                    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
                    printed.append(done.stdout)
    return "".join(printed)


@contextmanager
def _new_home():
    with tempfile.TemporaryDirectory(prefix="foveal-") as home:
        env = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "FOVEAL_"))}
        env |= {"HOME": home, "PATH": f"{Path(sys.executable).parent}:{env['PATH']}"}
        with mock.patch.dict(os.environ, env, clear=True):
            yield


@contextmanager
def _serving(command):
    arguments = [word for word in shlex.split(command, comments=True) if word != "&"]
    with subprocess.Popen(arguments) as process, Client() as client:
        try:
            ready, deadline = False, time.monotonic() + 600
            while not ready:
                assert process.poll() is None and time.monotonic() < deadline, command
                with suppress(Unavailable, Timeout):
                    ready = client.collections(timeout=0.5)
            yield
        finally:
            process.terminate()
