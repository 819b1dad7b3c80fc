"""`foveal web`."""

import click

from foveal.cli.options import json_option, with_client
from foveal.cli.output import print_json, remark, say
from foveal_client import Client


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="By default, a free one."
)
@click.option("--open", "launch", is_flag=True, help="Open the page in a browser.")
@json_option
@with_client
def web(client: Client, port: int, launch: bool, as_json: bool) -> None:
    """Serve a page for looking, searching and correcting.

    It listens on loopback only, and needs the token in the address that it prints.
    """
    from foveal.web import serve

    def announce(address: str) -> None:
        if as_json:
            print_json({"url": address})
        else:
            say(address, bold=True)
            remark("Open this address in a browser. Ctrl-C stops the page; the daemon goes on.")
        if launch:
            click.launch(address)

    client.status()  # names a collection that does not exist
    serve(client, port, announce)
