"""`foveal backup` and `foveal check`, which work on the state directory itself."""

import functools
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foveal.cli.options import Command, json_option
from foveal.cli.output import counted, print_json, say
from foveal.cli.progress import progress
from foveal_client import BadStore
from foveal_client.endpoint import resolve

if TYPE_CHECKING:
    from foveal.store.state import State


def with_state(command: Command) -> Command:
    @click.option("--state", help="The state directory. [default: the one last served]")
    @click.option("--config", type=click.Path(path_type=Path), help="Take it from this TOML file.")
    @click.option(
        "--endpoint", metavar="URL", help="Take the one last served at this ipc endpoint."
    )
    @functools.wraps(command)
    def located(state: str | None, config: Path | None, endpoint: str | None, **rest: Any) -> Any:
        from foveal.server import door, settings
        from foveal.store.state import State

        if not state and config:
            state = settings.read(config).state or str(settings.default_state())
        root = state or door.last_state(resolve(endpoint))
        if not root:
            raise BadStore("no daemon has run at this endpoint; name a directory with --state")
        found = State(Path(root))
        if not found.catalogue_files():
            raise BadStore(f"{root} holds no collection; name a state directory with --state")
        return command(state=found, **rest)

    return located


@click.command()
@click.argument("out", type=click.Path(path_type=Path))
@json_option
@with_state
def backup(state: "State", out: Path, as_json: bool) -> None:
    """Copy the store to the new folder OUT, even while it is served.

    Restore it with `foveal serve --state OUT`. A watched folder's own files are not copied.
    """
    from foveal.store.backup import back_up

    with progress("Copying") as report:
        names = back_up(state, out.absolute(), report)
    if as_json:
        return print_json({"state": str(state.root), "backup": str(out), "collections": names})
    say(f"Copied {counted(len(names), 'collection')} from {state.root} to {out}.")
    say(f"To restore it: foveal serve --state {out}")


@click.command()
@json_option
@with_state
def check(state: "State", as_json: bool) -> None:
    """Verify a store or a backup, changing nothing.

    Exits with 1 if anything is damaged.
    """
    from foveal.store import checking

    with progress("Checking"):
        found = {name: checking.check(file) for name, file in state.catalogue_files().items()}
    if as_json:
        print_json({name: asdict(findings) for name, findings in found.items()})
    else:
        for name, findings in found.items():
            verdict = "damaged" if findings.losses or findings.repairs else "sound"
            say(f"{name}: {counted(findings.samples, 'sample')}, {verdict}")
            for loss in findings.losses:
                say(f"  {loss}. Only a backup has what is lost.")
            for repair in findings.repairs:
                say(f"  {repair}. Nothing is lost: the daemon rebuilds it.")
    if any(findings.losses or findings.repairs for findings in found.values()):
        raise SystemExit(1)
