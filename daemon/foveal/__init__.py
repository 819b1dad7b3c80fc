"""foveal learns images as they arrive. `foveal serve` runs it as a daemon; `open`, in-process."""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foveal.server.local import Local

__all__ = ["open"]


def open(
    state_dir: str | os.PathLike[str],
    collection: str = "default",
    timeout: float = 60.0,
    *,
    bgr: bool = False,
    **settings: Any,
) -> "Local":
    """A collection in this process, with the methods of `foveal_client.Client`.

    `settings` are those of a collection in the config file. The others stay as they last were.
    """
    from foveal.server.local import Local  # here, so that client commands start without numba

    return Local(state_dir, collection, timeout, bgr, settings)
