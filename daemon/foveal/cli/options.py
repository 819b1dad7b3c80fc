"""The options and argument types that commands share."""

import functools
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from foveal.cli.connecting import await_daemon
from foveal_client import Client, FovealError

Command = Callable[..., Any]

DEFAULT_TIMEOUT = 60.0
COMPLETION_SECONDS = 2.0
SHEET_MARK = "A foveal contact sheet"


class Whole(click.ParamType):
    """As click.IntRange, without the range's formula in the help."""

    name = "N"

    def __init__(self, least: int) -> None:
        self.least = least

    def convert(self, value: Any, param: Any, ctx: Any) -> int:
        with suppress(ValueError):
            if self.least <= int(value) < 2**63:
                return int(value)
        self.fail(f"{value!r} is not a whole number, {self.least} or more", param, ctx)


class Seconds(click.ParamType):
    name = "SECONDS"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        with suppress(ValueError):
            if float(value) > 0:
                return float(value)
        self.fail(f"{value!r} is not a positive number of seconds", param, ctx)


class Numbers(click.ParamType):
    """Numbers joined by a separator, such as 10,20,64,64."""

    def __init__(self, form: str, kind: type, count: int | None = None, separator: str = ","):
        self.name, self.kind, self.count, self.separator = form, kind, count, separator

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[Any, ...]:
        with suppress(ValueError):
            numbers = tuple(map(self.kind, value.split(self.separator)))
            if self.count in (None, len(numbers)):
                return numbers
        self.fail(f"{value!r} is not of the form {self.name}", param, ctx)


class Assignment(click.ParamType):
    name = "NAME=NUMBER"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[str, float]:
        name, _, number = value.rpartition("=")
        with suppress(ValueError):
            if name:
                return name, float(number)
        self.fail(f"{value!r} is not of the form {self.name}", param, ctx)


class PictureFile(click.Path):
    """A picture to write. It is checked before the work, which may be long."""

    def __init__(self) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        path: Any = super().convert(value, param, ctx)
        if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
            self.fail("its name must end in .png or .jpg", param, ctx)
        if not path.parent.is_dir():
            self.fail(f"there is no folder {str(path.parent)!r}; create it first", param, ctx)
        return path


class SheetFile(PictureFile):
    """It may replace only a sheet: `--sheet *.jpg` must not cost the first photograph."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        path = super().convert(value, param, ctx)
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(256)
            if head and SHEET_MARK.encode() not in head:
                self.fail(f"{value!r} exists, and is no sheet; choose another name", param, ctx)
        return path


SAMPLE_ID = Whole(0)
COUNT = Whole(1)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
yes_option = click.option("--yes", is_flag=True, help="Do not ask before deleting.")
box_option = click.option(
    "--box", type=Numbers("X,Y,W,H", int, 4), help="Use only this part of the image."
)
sheet_option = click.option(
    "--sheet", type=SheetFile(), metavar="OUT.png", help="Also draw the result as a picture."
)


def label_option(help: str) -> Callable[[Command], Command]:
    return click.option("--label", metavar="L", help=help, shell_complete=complete_label)


def complete_label(ctx: click.Context, _: click.Parameter, start: str) -> list[str]:
    given = ctx.params
    with suppress(FovealError):
        collection = given["collection"] or "default"
        with Client(given["endpoint"], collection, COMPLETION_SECONDS, key=given["key"]) as client:
            labels = sorted(client.status().labels)
        # bash puts a completion into the command line unquoted.
        return [
            name for name in labels if name.startswith(start) and re.fullmatch(r"[\w.-]+", name)
        ]
    return []


def with_client(command: Command, default_timeout: float = DEFAULT_TIMEOUT) -> Command:
    """Add the connection's options, and pass a `Client` of a running daemon as `client`."""

    @click.option(
        "--collection",
        default="default",
        envvar="FOVEAL_COLLECTION",
        metavar="NAME",
        help="Which collection. [env: FOVEAL_COLLECTION]",
    )
    @click.option("--endpoint", metavar="URL", help="Where the daemon is. [env: FOVEAL_ENDPOINT]")
    @click.option("--key", type=click.Path(), help="The key file for tcp. [env: FOVEAL_KEY]")
    @click.option(
        "--timeout",
        type=Seconds(),
        help="How long to wait for the daemon to start, and for each answer.",
    )
    @functools.wraps(command)
    def connected(
        collection: str, endpoint: str | None, key: str | None, timeout: float | None, **rest: Any
    ) -> Any:
        with Client(endpoint, collection, timeout or default_timeout, key=key) as client:
            await_daemon(client, timeout)
            return command(client=client, **rest)

    return connected


def with_patient_client(command: Command) -> Command:
    """As `with_client`, with no deadline unless the user sets one."""
    return with_client(command, float("inf"))
