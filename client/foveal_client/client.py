"""The blocking client."""

import os
import time
import weakref
from collections import defaultdict
from contextlib import suppress
from typing import TypeVar

from foveal_client.endpoint import Key, resolve
from foveal_client.errors import Denied, Timeout, Unavailable
from foveal_client.link import Broken, HandshakeFailed, Link
from foveal_client.methods import Methods
from foveal_client.protocol import Frames

RECONNECT_SECONDS = 0.02
REFUSALS_TO_BELIEVE = 4

Self = TypeVar("Self", bound="Client")


class Client(Methods):
    """A daemon's collection. Safe to share between threads and to use after a fork."""

    def __init__(
        self,
        endpoint: str | None = None,
        collection: str = "default",
        timeout: float = 5.0,
        *,
        bgr: bool = False,
        key: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__(collection, timeout, bgr)
        self.endpoint = resolve(endpoint)
        self._key = Key.load(key) if self.endpoint.startswith("tcp") else None
        # A call takes a link for itself. Those inherited through a fork are dead, hence by pid.
        self._idle: defaultdict[int, list[Link]] = defaultdict(list)
        weakref.finalize(self, _close_links, self._idle)

    def _exchange(self, request: Frames, timeout: float) -> bytes:
        deadline = time.monotonic() + timeout
        idle = self._idle[os.getpid()]
        refusals = 0
        while True:
            link = self._take(idle)
            try:
                reply = link.exchange(request, deadline)
            except BaseException as error:
                link.close()
                if isinstance(error, TimeoutError):
                    raise self._late(link, timeout) from None
                if not isinstance(error, Broken):
                    raise
                refusals = refusals + 1 if isinstance(error, HandshakeFailed) else 0
            else:
                idle.append(link)
                return reply
            if self._key and refusals == REFUSALS_TO_BELIEVE:
                raise Denied(f"{self.endpoint} hangs up on this key; was it made for this daemon?")
            if not link.established:
                time.sleep(max(0, min(RECONNECT_SECONDS, deadline - time.monotonic())))

    def _take(self, idle: list[Link]) -> Link:
        try:
            return idle.pop()
        except IndexError:
            return Link(self.endpoint, self._key)

    def _late(self, link: Link, timeout: float) -> Timeout | Unavailable:
        if link.established:
            return Timeout(f"the daemon did not answer within {timeout:.3g} s; allow it more time")
        return Unavailable(
            f"no daemon answered at {self.endpoint} within {timeout:.3g} s; "
            "start one with `foveal serve FOLDER`"
        )

    def close(self) -> None:
        """Close the idle connections. A later call opens a new one."""
        _close_links(self._idle)

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _close_links(idle: defaultdict[int, list[Link]]) -> None:
    with suppress(IndexError):
        while True:
            idle[os.getpid()].pop().close()
