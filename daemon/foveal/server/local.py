"""The client's methods on a state directory in this process, with no socket."""

import os
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self

import msgspec

from foveal.collection.settings import CollectionSettings
from foveal.server.requests import Refused, Request
from foveal.server.service import Service, stored_settings
from foveal.server.settings import validated
from foveal.store.state import State
from foveal_client.errors import Unavailable
from foveal_client.methods import Methods
from foveal_client.protocol import Frames


class Local(Methods):
    def __init__(
        self,
        state_dir: str | os.PathLike[str],
        collection: str,
        timeout: float,
        bgr: bool,
        changes: dict[str, Any],
    ) -> None:
        super().__init__(collection, timeout, bgr)
        state = State(Path(state_dir).expanduser().absolute())
        if changes.get("folder"):
            changes["folder"] = os.fspath(changes["folder"])
        with ExitStack() as held:
            held.enter_context(state.owned(program="foveal.open"))
            last = stored_settings(state, created_only=False).get(collection, CollectionSettings())
            settings = validated(
                CollectionSettings, msgspec.structs.asdict(last) | changes, "foveal.open"
            )
            self._service = held.enter_context(closing(Service(state, {collection: settings})))
            self._held = held.pop_all()
        self._owner: int | None = os.getpid()

    def _exchange(self, request: Frames, timeout: float) -> bytes:
        if self._owner != os.getpid():
            raise Unavailable("this store is closed, or was opened before a fork; open it again")
        try:
            return Request(self._service, request, may_write=True).answer()
        except Refused as refused:
            return refused.reply

    def close(self) -> None:
        """Save the indexes and release the state directory."""
        if self._owner == os.getpid():
            self._owner = None
            self._held.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
