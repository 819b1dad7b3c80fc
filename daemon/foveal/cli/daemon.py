"""`foveal serve` and `foveal keygen`."""

import logging
import os
import sys
from pathlib import Path
from typing import Any

import click

from foveal.cli.options import json_option
from foveal.cli.output import print_json, printable, say
from foveal.cli.progress import progress
from foveal.cores import CORES

DIRECTORY = click.Path(file_okay=False)


class OneLine(logging.Formatter):
    """A file's name must not forge a line of the log, or steer the terminal."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


@click.command()
@click.argument("folder", type=DIRECTORY, required=False)
@click.option("--config", type=click.Path(dir_okay=False, path_type=Path), help="A TOML file.")
@click.option("--state", type=DIRECTORY, help="Where to keep what is learned.")
@click.option("--endpoint", metavar="URL", help="Where to listen. [env: FOVEAL_ENDPOINT]")
@click.option("--keys", type=DIRECTORY, help="Where `foveal keygen` keeps the keys for tcp.")
@click.option("--patterns", is_flag=True, help="Index the images for `find`.")
@click.option("--features", metavar="NAME", help="auto, pixels, vectors or hf:NAME_OR_FOLDER.")
@click.option("--tolerance", is_flag=True, help="Also learn shifted, scaled and turned views.")
@click.option("--accept", type=float, metavar="SHARE", help="The share of known images to accept.")
@click.option("--ray", metavar="ADDRESS", help="Spread the pattern index over this Ray cluster.")
@click.option("--moved", is_flag=True, help="The folder of this --state has moved to FOLDER.")
def serve(config: Path | None, moved: bool, **flags: Any) -> None:
    """Run the daemon, learning the images in FOLDER as they arrive.

    Each folder directly below FOLDER is a label. Without FOLDER, clients send the images.
    Flags override the config file's `default` collection.
    """
    # Half the cores stay free for queries while the tree is rebuilt. numpy reads this on import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", str(max(1, CORES // 2)))
    from foveal.server import daemon, settings
    from foveal_client import BadRequest

    given = {name: v for name, v in flags.items() if v is not None and v is not False}
    configured = settings.read(config) if config else None
    try:
        chosen = settings.from_flags(given, configured)
    except BadRequest as error:
        raise click.UsageError(str(error)) from None
    _log_to_stderr()
    daemon.run(chosen, moved=moved, waiting=lambda text: progress(text.capitalize()))
    # Searches may still be running, and would crash in an interpreter that is being torn down.
    os._exit(0)


def _log_to_stderr() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(OneLine("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log = logging.getLogger("foveal")
    log.addHandler(handler)
    log.setLevel(logging.INFO)


@click.command()
@click.argument("name")
@click.option("--read-only", is_flag=True, help="The key may ask, but not change anything.")
@click.option("--keys", type=DIRECTORY, help="The daemon's folder of keys.")
@click.option("--out", type=click.Path(dir_okay=False), help="The key file. [default: NAME.key]")
@json_option
def keygen(name: str, read_only: bool, keys: str | None, out: str | None, as_json: bool) -> None:
    """Make a key that lets one client connect over tcp.

    Run it as the daemon's user. A running daemon accepts the key at once.
    """
    from foveal.server.keys import Keys
    from foveal.server.settings import default_keys

    file = Path(out or f"{name}.key").absolute()
    entry = Keys(Path(keys or default_keys())).allow(name, file, read_only=read_only)
    if as_json:
        return print_json({"key": str(file), "allowed": str(entry), "read_only": read_only})
    say(f"Wrote the {'read-only' if read_only else 'read-write'} key {file}.")
    say("Move it to the client, and pass it there with --key, FOVEAL_KEY or Client(key=...).")
    say(f"To revoke it, delete {entry}.")
