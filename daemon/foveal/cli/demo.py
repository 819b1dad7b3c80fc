"""`foveal demo`: a real daemon, a real folder and real photographs."""

import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from foveal.cli.output import say
from foveal.cli.progress import progress
from foveal_client import Client, Timeout, Unavailable

VIEWS = 12
PATTERN_BOX = (96, 64, 48, 48)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), required=False)
def demo(folder: Path | None) -> None:
    """Learn some photographs, recognise them and find a pattern.

    The pictures stay in FOLDER (by default in your cache) for you to go on with.
    """
    import platformdirs

    from foveal.cli import photographs

    folder = (folder or platformdirs.user_cache_path("foveal") / "demo").absolute()
    photos, questions = folder / "photos", folder / "questions"
    scenes = photographs.load()
    for made in (photos, questions):
        made.mkdir(parents=True, exist_ok=True)

    with _daemon(photos) as client:
        _heading(
            f"1. Dropping {VIEWS} views of {len(photographs.TAUGHT)} photographs into {photos}"
        )
        for label in photographs.TAUGHT:
            (photos / label).mkdir(exist_ok=True)
            for seed in range(VIEWS):
                photographs.view(scenes[label], seed).save(photos / label / f"{seed:02}.jpg")
        client.sync()
        say(f"   It has learned {client.status().samples} images.")

        _heading("2. What is this? New views, and two things that it was never shown:")
        for label, scene in scenes.items():
            photographs.view(scene, VIEWS).save(file := questions / f"{label}.jpg")
            say(f"   {file.name:16} {client.recognize(file)}")

        x, y, width, height = PATTERN_BOX
        _heading(f"3. Where does this occur? A {width}x{height} patch of the new view of the cat:")
        start = time.perf_counter()
        hits = client.find(questions / "cat.jpg", k=3, box=PATTERN_BOX)
        seconds = time.perf_counter() - start
        for hit in hits:
            say(f"   {hit.path or '':16} at x={hit.x}, y={hit.y}, distance {hit.distance:.0f}")
        say(f"   Every pixel offset of every image was searched, in {seconds * 1000:.0f} ms.")

    script = Path(sysconfig.get_path("scripts"), "foveal")
    foveal = "foveal" if shutil.which("foveal") == str(script) else shlex.quote(str(script))
    cat = shlex.quote(str(questions / "cat.jpg"))
    _heading("Next, start the daemon yourself:")
    say(f"   {foveal} serve {shlex.quote(str(photos))} --patterns")
    say("and in another terminal:")
    say(f"   {foveal} recognize {cat}")
    say(f"   {foveal} find {cat} --box {x},{y},{width},{height}")
    say(f"   {foveal} web")


@contextmanager
def _daemon(photos: Path) -> Iterator[Client]:
    with tempfile.TemporaryDirectory(prefix="foveal-") as scratch:
        endpoint, log = f"ipc://{scratch}/socket", Path(scratch, "log")
        command = [sys.executable, "-m", "foveal", "serve", str(photos), "--patterns"]
        command += ["--state", f"{scratch}/state", "--endpoint", endpoint]
        say("Starting a daemon. The first start compiles its kernels, which can take a minute.")
        with log.open("w") as stream, subprocess.Popen(command, stderr=stream) as process:
            try:
                with Client(endpoint, timeout=60) as client:
                    with progress("Starting"):
                        while not _answers(client):
                            if process.poll() is not None:
                                raise Unavailable(f"the daemon stopped:\n{log.read_text()}")
                    yield client
            finally:
                process.terminate()


def _answers(client: Client) -> bool:
    with suppress(Unavailable, Timeout):
        return bool(client.collections(timeout=1))
    return False


def _heading(text: str) -> None:
    click.echo()
    say(text)
