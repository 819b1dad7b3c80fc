"""`foveal web`."""

import copy
from contextlib import suppress

import click

from foveal.cli.connecting import ABSENT_SECONDS
from foveal.cli.options import json_option, with_client
from foveal.cli.output import print_json, remark, say
from foveal_client import Client, Timeout


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="By default, a free one."
)
@json_option
@with_client
def web(client: Client, port: int, as_json: bool) -> None:
    """Serve a page for looking, searching and correcting.

    It listens on loopback only, and needs the token in the address that it prints.
    """
    from foveal.web import serve

    def connect(collection: str | None) -> Client:
        # With no daemon, a call would hold one of the browser's few connections for a minute.
        with suppress(Timeout):
            client.collections(timeout=ABSENT_SECONDS)
        chosen = copy.copy(client)  # it shares the connections
        chosen.collection = collection or client.collection
        return chosen

    def announce(address: str) -> None:
        if as_json:
            print_json({"url": address})
        else:
            say(address, bold=True)
            remark("Open this address in a browser. Ctrl-C stops the page; the daemon goes on.")

    if client.collection == "default":  # a configuration file may have no such collection
        names = client.collections()
        client.collection = "default" if "default" in names else next(iter(names), "default")
    client.status()
    serve(connect, port, announce)
