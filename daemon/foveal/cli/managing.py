"""Listing, creating and deleting collections."""

from typing import Any

import click

from foveal.cli.options import Assignment, json_option, with_patient_client, yes_option
from foveal.cli.output import print_json, say
from foveal.cli.progress import wait_for
from foveal_client import Client


@click.command()
@click.option("--create", metavar="NAME", help="Add a collection that clients feed.")
@click.option("--features", metavar="NAME", help="Its features: auto, pixels, vectors or hf:MODEL.")
@click.option("--patterns", is_flag=True, help="Give it a pattern index.")
@click.option("--tolerance", is_flag=True, help="Have it learn shifted views of each image.")
@click.option("--accept", type=float, metavar="SHARE", help="The share of known images to accept.")
@click.option("--circular", type=Assignment(), multiple=True, help="A value, and its period.")
@click.option("--drop", metavar="NAME", help="Delete a collection, with all that it holds.")
@yes_option
@json_option
@with_patient_client
def collections(
    client: Client,
    create: str | None,
    drop: str | None,
    yes: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """List the collections, or create or drop one."""
    options["circular"] = dict(options["circular"]) or None
    settings = {name: v for name, v in options.items() if v is not None and v is not False}
    if settings and create is None:
        raise click.UsageError(f"--{next(iter(settings))} goes with --create NAME.")
    if drop is not None:
        if not yes:
            click.confirm(f"Delete {drop!r} and all of its samples?", abort=True, err=True)
        client.drop_collection(drop, timeout=client.timeout)
    if create is not None:
        wait_for(
            client,
            "Creating",
            lambda: client.create_collection(create, timeout=client.timeout, **settings),
        )
    names = client.collections()
    if as_json:
        print_json(names)
    else:
        for name in names:
            say(name)
