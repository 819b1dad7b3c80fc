"""The `foveal` command. Only the module of the command that runs is imported."""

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
    },
    "Inspect": {
        "status": "watching",
        "sync": "watching",
        "skipped": "watching",
        "samples": "browsing",
        "image": "browsing",
        "tree": "browsing",
        "evaluate": "evaluating",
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


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in MODULES:
            return None
        members = vars(import_module(f"foveal.cli.{MODULES[name]}")).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, MODULES))
        for heading, names in SECTIONS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{c.name:{width}}", c.get_short_help_str(80)) for c in commands]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as `foveal samples | head` should
        except (FovealError, OSError) as error:
            raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="foveal", message="%(prog)s %(version)s")
def main() -> None:
    """Learn images as they arrive, recognise them, and find patterns in them.

    Start with `foveal serve FOLDER`, or see it all at work with `foveal demo`.
    """
