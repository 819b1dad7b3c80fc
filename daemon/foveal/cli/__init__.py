"""The `foveal` command. Only the module of the command that runs is imported."""

import io
import sys
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

import click

from foveal.cli.output import printable
from foveal_client import FovealError, __version__

# The headings of the help, each with its commands and their modules.
SECTIONS = {
    "Start": {"serve": "daemon", "demo": "demo", "web": "web"},
    "Ask": {"recognize": "asking", "verify": "asking", "scan": "asking", "find": "finding"},
    "Teach": {
        "learn": "teaching",
        "relabel": "teaching",
        "forget": "teaching",
        "import": "importing",
    },
    "Inspect": {
        "status": "watching",
        "sync": "watching",
        "skipped": "watching",
        "samples": "browsing",
        "image": "browsing",
        "tree": "browsing",
        "evaluate": "evaluating",
        "routes": "routes",
    },
    "Manage": {
        "collections": "managing",
        "backup": "keeping",
        "check": "keeping",
        "keygen": "daemon",
        "completion": "completing",
    },
}
MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()}


class Commands(Mapping[str, click.Command]):
    def __getitem__(self, name: str) -> click.Command:
        members = vars(import_module(f"foveal.cli.{MODULES[name]}")).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == name)

    def __iter__(self) -> Iterator[str]:
        return iter(MODULES)

    def __len__(self) -> int:
        return len(MODULES)


class Program(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, MODULES))
        for heading, names in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{n:{width}}", self.commands[n].get_short_help_str(80)) for n in names]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as `foveal samples | head` should
        except (FovealError, OSError) as error:
            raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from None


@click.group(
    cls=Program, commands=Commands(), context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, prog_name="foveal", message="%(prog)s %(version)s")
def main() -> None:
    """Learn images as they arrive, recognise them, and find patterns in them.

    Start with `foveal serve FOLDER`, or see it all at work with `foveal demo`.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may be in a script that the locale lacks
        sys.stdout.reconfigure(errors="backslashreplace")
