"""`foveal routes`."""

from pathlib import Path

import click

from foveal.cli.options import json_option, sheet_option, with_client, yes_option
from foveal.cli.output import listed_values, print_json, print_table, remark, say
from foveal_client import Client


@click.command()
@click.argument("name", required=False)
@click.option("--delete", is_flag=True, help="Remove the route and its frames.")
@yes_option
@sheet_option
@json_option
@with_client
def routes(
    client: Client, name: str | None, delete: bool, yes: bool, sheet: Path | None, as_json: bool
) -> None:
    """List the taught routes, or the frames of one."""
    if name is None and (delete or sheet):
        raise click.UsageError("Give the NAME of a route; `foveal routes` lists them.")
    if name is None:
        _list(client, as_json)
    elif delete:
        _delete(client, name, yes, as_json)
    else:
        _show(client, name, sheet, as_json)


def _list(client: Client, as_json: bool) -> None:
    taught = client.routes()
    if as_json:
        print_json(taught)
    elif taught:
        print_table([">frames", "route"], [(f"{route.frames:,}", route.name) for route in taught])
    else:
        remark("No route is taught yet; try `foveal import RECORDING --route NAME`.")


def _delete(client: Client, name: str, yes: bool, as_json: bool) -> None:
    client.route(name)  # so that nobody is asked about a route that does not exist
    if not yes:
        click.confirm(f"Delete the route {name!r}?", abort=True, err=True)
    client.forget_route(name, timeout=client.timeout)
    if as_json:
        print_json({"deleted": name})
    else:
        say(f"Deleted the route {name}.")


def _show(client: Client, name: str, sheet: Path | None, as_json: bool) -> None:
    frames = client.route_frames(name, limit=None)
    if as_json:
        print_json(frames)
    elif frames:
        print_table(
            [">frame", ">size", "values"],
            [(f.index, f"{f.width}x{f.height}", listed_values(f.values)) for f in frames],
        )
    else:
        remark("The route has no frames.")
    if sheet:
        from foveal.cli.sheets import route_sheet, save

        save(route_sheet(client, name, frames), sheet)
