"""The wait for a daemon that is starting."""

import time

from foveal.cli.progress import progress
from foveal_client import Client, Starting, Timeout

ABSENT_SECONDS = 2.0
"""Long enough for `foveal serve &`, on the line before, to open its socket."""
SILENT_SECONDS = 60.0


def await_daemon(client: Client, timeout: float | None) -> None:
    """Wait for as long as the daemon says that it is starting, but not long if there is none."""
    with progress("Waiting for the daemon (its first start takes a minute)"):
        heard = time.monotonic()
        while True:
            try:
                client.collections(timeout=timeout or ABSENT_SECONDS)
                return
            except (Starting, Timeout) as error:
                if isinstance(error, Starting):
                    heard = time.monotonic()
                if timeout or time.monotonic() - heard > SILENT_SECONDS:
                    raise
