"""The images that a command is given: files, folders of files, and "-" for standard input."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from foveal_client import BadImage, BadRequest

IMAGE = click.Path(allow_dash=True, readable=False)
images_argument = click.argument("images", metavar="IMAGE...", type=IMAGE, nargs=-1, required=True)


class Input(NamedTuple):
    name: str
    folder: str | None = None
    """The argument below which it was found."""
    path: bytes = b""
    """Its place in that folder."""


def load(name: str) -> Any:
    """What the client takes for this argument."""
    if name == "-":
        return _standard_input()
    if not name.endswith(".npy"):
        return Path(name)
    import numpy as np

    try:
        return np.load(name, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise BadImage(f"cannot read {name} as an array: {error}") from None


def _standard_input() -> bytes:
    """It can be read only once, and a sheet needs it again."""
    kept = click.get_current_context().meta
    if "stdin" not in kept:
        kept["stdin"] = sys.stdin.buffer.read()
    return kept["stdin"]


def expand(names: Sequence[str]) -> list[Input]:
    """The names, with each folder replaced by the files that a daemon would see in it."""
    inputs: list[Input] = []
    for name in names:
        inputs += _files_below(name) if os.path.isdir(name) else [Input(name)]
    if not inputs:
        raise BadRequest(f"there are no files in {', '.join(names)}; name some images")
    return inputs


def _files_below(folder: str) -> Iterator[Input]:
    from foveal.ingest.survey import files_in

    for path in files_in(Path(folder)):
        yield Input(os.path.join(folder, os.fsdecode(path)), folder, path)
