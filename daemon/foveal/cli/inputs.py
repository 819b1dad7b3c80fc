"""The images that a command is given: files, folders of files, and "-" for standard input."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import click

from foveal.cli.output import print_json, remark
from foveal.cli.progress import progress
from foveal_client import BadImage, BadRequest

Result = TypeVar("Result")

IMAGE = click.Path(allow_dash=True, readable=False)
images_argument = click.argument("images", metavar="IMAGE...", type=IMAGE, nargs=-1, required=True)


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


def expand(names: Sequence[str]) -> Iterator[str]:
    """The names, with each folder replaced by the files below it that are not hidden."""
    for name in names:
        if not os.path.isdir(name):
            yield name
            continue
        for folder, folders, files in os.walk(name, onerror=_raise):
            folders[:] = sorted(filter(_visible, folders))
            paths = (os.path.join(folder, file) for file in sorted(filter(_visible, files)))
            yield from filter(os.path.isfile, paths)


def _visible(name: str) -> bool:
    return not name.startswith(".")


def _raise(error: OSError) -> None:
    raise error


@dataclass
class Outcomes(Generic[Result]):
    """What became of each image, in order: its result, or why it was refused."""

    entries: list[tuple[str, Result | BadRequest]]

    @property
    def results(self) -> list[tuple[str, Result]]:
        return [(name, r) for name, r in self.entries if not isinstance(r, BadRequest)]

    def print_json(self, fields: Callable[[Result], dict[str, Any]]) -> None:
        print_json(
            [
                {"image": name, **({"error": str(r)} if isinstance(r, BadRequest) else fields(r))}
                for name, r in self.entries
            ]
        )

    def fail_if_refused(self) -> None:
        refused = [(name, r) for name, r in self.entries if isinstance(r, BadRequest)]
        for name, error in refused:
            remark(f"Error: {error}" if name in str(error) else f"Error: {name}: {error}")
        if refused:
            raise click.exceptions.Exit(1)


def for_each_image(
    names: Sequence[str], description: str, call: Callable[[Any], Result]
) -> Outcomes[Result]:
    """Call with every image. One that is refused does not stop the others."""
    files = list(expand(names))
    if not files:
        raise BadRequest(f"there are no files in {', '.join(names)}; name some images")
    outcomes: Outcomes[Result] = Outcomes([])
    with progress(description) as report:
        for done, name in enumerate(files):
            report(done, len(files))
            try:
                outcomes.entries.append((name, call(load(name))))
            except BadRequest as error:
                outcomes.entries.append((name, error))
    return outcomes
