"""The recogniser, with the features and the snapshot that let it restart quickly."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from foveal.collection.index import Backlog, Index
from foveal.collection.originals import Original, Originals, working
from foveal.collection.settings import CollectionSettings
from foveal.images.features import Features
from foveal.recognition import Recogniser, RecognitionSettings, warm_up
from foveal.store import snapshot
from foveal.store.catalogue import Catalogue
from foveal.store.features import FeatureCache
from foveal.tree import TreeSettings
from foveal_client.errors import BadImage, BadStore, NotFound, Unavailable

SNAPSHOT = "recogniser.npz"
CHUNK = 2048
REPAIRS_A_STEP = 64
UNASKED_REST_FACTOR = 100
"""While writes come and no queries, the model rests this many times as long as a fit took."""
LONGEST_REST_SECONDS = 5.0

log = logging.getLogger(__name__)


class RecognitionIndex(Index):
    def __init__(
        self,
        folder: Path,
        features: Features,
        settings: CollectionSettings,
        catalogue: Catalogue,
        originals: Originals,
        depth: Callable[[], int],
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.features = features
        self.settings = _recognition_settings(settings)
        self.backlog = Backlog("recognition")
        self._catalogue, self._originals, self._depth = catalogue, originals, depth
        self._cache = FeatureCache(folder)
        self._uncached: list[int] | None = None
        self._saving = threading.Lock()
        self._unsaved = self._closing = False
        self._rested = 0.0
        # Bumped only once a revision is applied, so that a snapshot never claims one it lacks.
        self._revision: int = catalogue.fact("revision")
        warm_up(self.settings)
        self._restore()

    def _restore(self) -> None:
        self.recogniser = Recogniser(self.features, self.settings, self.fetch)
        revision = 0
        if arrays := snapshot.load(self.folder / SNAPSHOT):
            try:
                revision = int(arrays.pop("catalogue_revision"))
                self.recogniser.restore(arrays)
            except (KeyError, ValueError) as error:
                log.info("rebuilding the tree: %s", error)
                self.recogniser = Recogniser(self.features, self.settings, self.fetch)
        have, wanted = self.recogniser.ids(), self._catalogue.ids()
        revised = self._catalogue.ids_revised_after(revision)
        self.reconcile(have, wanted, revised if revision <= self._revision else have)

    def derive(self, original: Original, depth: int) -> np.ndarray:
        return self.features.views(working(original, depth))

    def recall(self, ids: Sequence[int]) -> dict[int, np.ndarray]:
        return self._cache.get(ids)

    def add(self, derived: Mapping[int, np.ndarray], recalled: Collection[int] = ()) -> None:
        if samples := self._catalogue.samples(list(derived)):
            self._cache.put({id: derived[id] for id in samples if id not in recalled})
            self.recogniser.add(
                np.fromiter(samples, np.int64),
                np.stack([derived[id] for id in samples]),
                [sample.label for sample in samples.values()],
                [sample.values for sample in samples.values()],
            )
            self._unsaved = True

    def revise(self, ids: Sequence[int]) -> None:
        remaining = iter(ids)
        while chunk := list(islice(remaining, CHUNK)):
            recalled = self.recall(chunk)
            self.add(recalled, recalled)
            if lost := [id for id in chunk if id not in recalled]:
                self.backlog.add(lost)
                self._drop(lost)
        self._revision = self._catalogue.fact("revision")

    def remove(self, ids: Sequence[int]) -> None:
        self._drop(ids)
        self._cache.remove(ids)

    def _drop(self, ids: Sequence[int]) -> None:
        self.recogniser.remove(np.array(ids, np.int64))
        self._unsaved = True

    def fetch(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The samples that still exist, and their (samples, views, dimension) features."""
        if self._closing:  # cuts a long rebuild short
            raise Unavailable("the collection is closing")
        wanted = ids.tolist()
        views = self.recall(wanted)
        if len(views) < len(wanted):
            views |= self._repair([id for id in wanted if id not in views])
        found = [id for id in wanted if id in views]
        stacked = np.stack([views[id] for id in found]) if found else np.empty((0, 1, 0), "f4")
        return np.array(found, np.int64), stacked

    def _repair(self, ids: list[int]) -> dict[int, np.ndarray]:
        """Derive what the cache has lost. An offline folder postpones the caller's work."""
        depth, derived = self._depth(), {}
        for id in self._catalogue.samples(ids):
            try:
                derived[id] = self.derive(self._originals.read(id), depth)
            except NotFound:
                pass
            except (BadImage, BadStore):
                self.backlog.add([id])
        if derived:
            self._cache.put(derived)
            # No lock is held, so undo what a removal or a change of depth has overtaken.
            current = self._catalogue.samples(list(derived)) if depth == self._depth() else {}
            self._cache.remove([id for id in derived if id not in current])
        return derived

    def maintain(self, idle: bool) -> bool:
        # Each fit under a stream is soon outdated, so it is thinned out while nobody asks.
        refit = idle or self.recogniser.is_asked or time.monotonic() >= self._rested
        start = time.thread_time()
        worked = self.recogniser.rebuild(idle, refit)
        if refit and not idle:
            rest = min(UNASKED_REST_FACTOR * (time.thread_time() - start), LONGEST_REST_SECONDS)
            self._rested = time.monotonic() + rest
        if worked:
            self._unsaved = True
            return True
        return idle and self._audit_cache()

    def _audit_cache(self) -> bool:
        """Once after opening: drop what a crash left behind, then derive what is missing."""
        if self._uncached is None:
            cached = self._cache.ids()  # first, so that a sample learned meanwhile is no stray
            wanted = self._catalogue.ids()
            self._cache.remove(cached[~np.isin(cached, wanted)].tolist())
            self._uncached = wanted[~np.isin(wanted, cached)].tolist()
        if not self._uncached:
            return False
        self.fetch(np.array(self._uncached[-REPAIRS_A_STEP:]))
        del self._uncached[-REPAIRS_A_STEP:]
        return True

    def save(self) -> None:
        with self._saving:
            if self._unsaved:
                self._unsaved = False
                try:
                    arrays = {"catalogue_revision": self._revision, **self.recogniser.to_arrays()}
                    snapshot.save(self.folder / SNAPSHOT, arrays)
                except BaseException:
                    self._unsaved = True
                    raise
            self._cache.scrub()

    def interrupt(self) -> None:
        self._closing = True

    def close(self) -> None:
        self._cache.close()


def _recognition_settings(settings: CollectionSettings) -> RecognitionSettings:
    tree = TreeSettings(**settings.chosen("ratio", "scale", "search", "paths", "budget"))
    return RecognitionSettings(tree=tree, **settings.chosen("accept", "circular"))
