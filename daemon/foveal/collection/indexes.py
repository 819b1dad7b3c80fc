"""A collection's derived data: which indexes there are, and how they follow the catalogue."""

import json
import logging
import shutil
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from foveal.collection.index import Index
from foveal.collection.originals import Original, Originals, measure
from foveal.collection.pattern_index import PatternIndex
from foveal.collection.recognition_index import RecognitionIndex
from foveal.collection.settings import CollectionSettings
from foveal.collection.upkeep import Upkeep
from foveal.images.features import Features, features_named
from foveal.store.catalogue import Catalogue
from foveal.store.records import digest
from foveal.store.transaction import Transaction
from foveal_client.errors import FovealError, NotFound

CATCH_UP_SAMPLES = 2048
CATCH_UP_SECONDS = 0.25

log = logging.getLogger(__name__)


@dataclass
class Prepared:
    """All the slow work on a sample that is about to be added."""

    size: tuple[int, int, int]
    """Width, height and depth."""
    derived: dict[Index, np.ndarray]
    derived_depth: int


class Indexes:
    def __init__(
        self, folder: Path, settings: CollectionSettings, catalogue: Catalogue, originals: Originals
    ) -> None:
        self.lock = threading.RLock()
        """Held from a change of the catalogue until the indexes have followed it."""
        self.depth: int = catalogue.fact("depth") or 8
        self._settings, self._catalogue, self._originals = settings, catalogue, originals
        self._folder = folder / f"derived-{catalogue.fact('identity')}"
        self._patterns_folder = self._folder / "patterns"
        _remove(set(folder.glob("derived-*")) - {self._folder})

        self.latest = self._open_recognition(features_named(settings.features, settings.tolerance))
        self.answering = self._former_recognition() or self.latest
        """Differs from `latest` while newly chosen features are being derived."""
        _remove(set(self._folder.glob("features-*")) - {self.latest.folder, self.answering.folder})
        self.search = None
        if settings.patterns:
            self.search = PatternIndex(self._patterns_folder, settings.ray)
            self.search.reconcile(self.search.ids(), catalogue.ids(), np.empty(0, np.int64))

        self._upkeep: dict[Index, Upkeep] = {}
        with self.lock:
            indexes = filter(None, dict.fromkeys((self.latest, self.answering, self.search)))
            self._upkeep = {i: Upkeep(i, self._catch_up, self._settled) for i in indexes}
            if catalogue.fact("rescaling"):
                self._rescale()

    def _recognition_folder(self, features: Features) -> Path:
        return self._folder / f"features-{digest(features.key.encode()).hex()[:12]}"

    def _open_recognition(self, features: Features) -> RecognitionIndex:
        features.warm_up()
        return RecognitionIndex(
            self._recognition_folder(features),
            features,
            self._settings,
            self._catalogue,
            self._originals,
            lambda: self.depth,
        )

    def _former_recognition(self) -> RecognitionIndex | None:
        former = self._catalogue.fact("answering")
        if not former or former == self._choice() or not self.latest.backlog:
            return None
        with suppress(FovealError):  # its encoder may be gone, which may be why it was replaced
            features = features_named(*json.loads(former))
            folder = self._recognition_folder(features)
            if folder.exists() and folder != self.latest.folder:
                log.info("deriving the new features; the former ones answer until then")
                return self._open_recognition(features)
        return None

    def _choice(self) -> str:
        return json.dumps([self._settings.features, self._settings.tolerance])

    def prepare(self, original: Original, *, for_search: bool = True) -> Prepared:
        size = measure(original)
        depth = max(self.depth, size[2])
        indexes = [index for index in self._upkeep if for_search or index is not self.search]
        return Prepared(size, {index: index.derive(original, depth) for index in indexes}, depth)

    def follow(self, change: Transaction, added: Mapping[int, Prepared], depth: int) -> None:
        """Apply a committed change. What cannot be added now goes to the backlog."""
        if change.removed and not self.search:  # an index that is switched off holds pixels too
            _remove({self._patterns_folder})
        rescaled, self.depth = depth != self.depth, depth
        if rescaled:
            self._rescale()
        for index, upkeep in self._upkeep.items():
            if change.removed:
                index.remove(change.removed)
                index.backlog.done(change.removed)
            if change.revised:
                index.revise(change.revised)
            ready = {
                id: prepared.derived[index]
                for id, prepared in added.items()
                if index in prepared.derived
                and (prepared.size[2] == 8 or prepared.derived_depth == depth)
            }
            try:
                index.add(ready)
            except Exception as error:  # the write is durable, so it must be acknowledged
                log.debug("indexing is postponed: %r", error)
                ready = {}
            index.backlog.add(added.keys() - ready.keys())
            index.backlog.done(ready)
            upkeep.note_write()

    def _rescale(self) -> None:
        """Deep images share one depth. It has changed, so they are derived again."""
        deep = self._catalogue.deep_ids().tolist()
        if not self.search:
            _remove({self._patterns_folder})
        for index in self._upkeep:
            index.backlog.add(deep)
            index.remove(deep)
        with suppress(FovealError, OSError):  # the mark then stays, for the next start
            for index in self._upkeep:
                index.save()
            self._catalogue.set_fact("rescaling", None)

    def _catch_up(self, index: Index) -> None:
        ids = index.backlog.next(CATCH_UP_SAMPLES)
        depth, enough = self.depth, time.monotonic() + CATCH_UP_SECONDS
        recalled = index.recall(ids)
        derived = dict(recalled)
        for id in (id for id in ids if id not in recalled):
            try:
                derived[id] = index.derive(self._originals.read(id), depth)
            except NotFound:
                index.backlog.done([id])
            except FovealError as error:
                index.backlog.set_aside(id, str(error))
            if time.monotonic() > enough:
                break
        with self.lock:
            if depth == self.depth:
                wanted = {id: views for id, views in derived.items() if id in index.backlog}
                index.add(wanted, recalled)
                index.backlog.done(wanted)

    def _settled(self, index: Index) -> None:
        self._catalogue.database.scrub()
        if index is not self.latest or index.backlog:
            return
        with self.lock:
            former, self.answering = self.answering, self.latest
            retired = self._upkeep[former] if former is not self.latest else None
            self._upkeep = {i: upkeep for i, upkeep in self._upkeep.items() if upkeep != retired}
        if retired:
            retired.stop()
            former.close()
            _remove({former.folder})
            log.info("the new features are in use")
        self._catalogue.set_fact("answering", self._choice())

    def settle(self, deadline: float) -> None:
        for index, upkeep in self._upkeep.items():
            if index in (self.latest, self.search):
                upkeep.settle(deadline)

    @property
    def behind(self) -> int:
        return max(len(index.backlog) for index in self._upkeep)

    @property
    def problem(self) -> str | None:
        problems = [up.failure or index.backlog.problem for index, up in self._upkeep.items()]
        problems.append(self.search.problem if self.search else None)
        return next((str(problem) for problem in problems if problem), None)

    def close(self) -> None:
        for upkeep in self._upkeep.values():
            upkeep.stop()
        with self.lock:
            for index in self._upkeep:
                try:
                    index.save()
                except (FovealError, OSError) as error:
                    log.warning("an index was not saved, and will catch up at start: %s", error)
                index.close()


def _remove(folders: set[Path]) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
