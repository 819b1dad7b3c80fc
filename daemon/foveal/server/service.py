"""The collections of one state directory, each with its folder's mirror."""

import logging
import threading
import time
from collections import defaultdict, deque
from collections.abc import Mapping
from contextlib import ExitStack

from foveal.collection.binding import remembered
from foveal.collection.collection import Collection
from foveal.collection.settings import CollectionSettings
from foveal.ingest.folder import Mirror
from foveal.store.database import inspecting
from foveal.store.state import State
from foveal_client.errors import AlreadyExists, BadRequest, NotFound, TooLarge

MAX_COLLECTIONS = 100
LATENCIES_KEPT = 1000

log = logging.getLogger(__name__)


def stored_settings(state: State, *, created_only: bool) -> dict[str, CollectionSettings]:
    """The settings that each collection was last served with."""
    found = {}
    for name, file in state.catalogues().items():
        with inspecting(file) as connection:
            has_facts = connection.execute("PRAGMA user_version").fetchone()[0]
            facts = dict(connection.execute("SELECT * FROM facts")) if has_facts else {}
        if "settings" in facts and ("created" in facts or not created_only):
            found[name] = remembered(facts["settings"])
    return found


class Service:
    def __init__(
        self, state: State, configured: Mapping[str, CollectionSettings], *, moved: bool = False
    ) -> None:
        """Open the configured collections and those that clients created, in an owned state."""
        self.state = state
        self.started = time.monotonic()
        self.collections: dict[str, Collection] = {}
        self.mirrors: dict[str, Mirror] = {}
        self.latencies: defaultdict[str, deque[float]] = defaultdict(
            lambda: deque(maxlen=LATENCIES_KEPT)
        )
        self._dropped: deque[bytes | None] = deque(maxlen=MAX_COLLECTIONS)
        self._lock = threading.Lock()
        with ExitStack() as opening:
            opening.callback(self.close)
            for name, settings in {
                **stored_settings(state, created_only=True),
                **configured,
            }.items():
                self._open(name, settings, moved)
            opening.pop_all()

    def _open(self, name: str, settings: CollectionSettings, moved: bool = False) -> Collection:
        collection = Collection(name, self.state.folder(name), settings, moved=moved)
        self.collections[name] = collection
        if collection.root:
            mirror = Mirror(
                collection,
                collection.root,
                ignore=settings.ignore,
                watch=settings.watch,
                rescan=settings.rescan,
                state=self.state.root,
            )
            mirror.start()
            self.mirrors[name] = mirror
        return collection

    def __getitem__(self, name: str) -> Collection:
        if collection := self.collections.get(name):
            return collection
        raise NotFound(
            f"there is no collection {name!r:.80}; "
            f"this daemon has {', '.join(sorted(self.collections)) or 'none'}"
        )

    def create(self, name: str, settings: CollectionSettings, token: bytes | None) -> None:
        with self._lock:
            folder, existing = self.state.folder(name), self.collections.get(name)
            if token and existing and existing.catalogue.fact("created") == token:
                return
            if folder.exists():
                raise AlreadyExists(f"the state has a collection {name} already")
            if len(self.collections) >= MAX_COLLECTIONS:
                raise TooLarge(f"a daemon serves at most {MAX_COLLECTIONS} collections")
            in_use = {collection.settings.features for collection in self.collections.values()}
            if settings.features.startswith("hf:") and settings.features not in in_use:
                # The name may be a path, and the daemon opens no path that a client names.
                raise BadRequest("an `hf:` encoder is first chosen in the daemon's own settings")
            try:
                self._open(name, settings).catalogue.set_fact("created", token or b"")
            except BaseException:
                self._delete(name)
                raise
        log.info("created the collection %s", name)

    def drop(self, name: str, token: bytes | None) -> None:
        with self._lock:
            if token and token in self._dropped:
                return
            if self[name].catalogue.fact("created") is None or name in self.mirrors:
                raise BadRequest(f"the collection {name} comes from the daemon's own settings")
            self._delete(name)
            self._dropped.append(token)
        log.info("dropped the collection %s", name)

    def _delete(self, name: str) -> None:
        if collection := self.collections.pop(name, None):
            collection.close()
        if self.state.folder(name).exists():
            self.state.drop(name)

    def close(self) -> None:
        with self._lock, ExitStack() as closing:
            while self.collections:
                closing.callback(self.collections.popitem()[1].close)
            while self.mirrors:
                closing.callback(self.mirrors.popitem()[1].stop)
