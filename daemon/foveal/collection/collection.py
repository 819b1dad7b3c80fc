"""A named set of samples. Every write goes to the catalogue first, and then to the indexes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from foveal.collection.binding import bind
from foveal.collection.indexes import Indexes, Prepared
from foveal.collection.originals import Original, Originals, working
from foveal.collection.recognition_index import RecognitionIndex
from foveal.collection.routes import Routes
from foveal.collection.settings import CollectionSettings
from foveal.images import Picture
from foveal.store.catalogue import Catalogue
from foveal.store.records import FileRecord, SampleRecord
from foveal.store.state import sync_folder
from foveal.store.transaction import Transaction
from foveal_client.errors import BadImage, BadRequest, NotFound

SMALL_THUMBNAIL, THUMBNAILS_KEPT = 384, 512


@dataclass
class Lesson:
    """A sample that a client has sent."""

    prepared: Prepared
    original: bytes
    label: str | None
    values: dict[str, float]
    key: str | None


class Collection:
    def __init__(
        self, name: str, folder: Path, settings: CollectionSettings, *, moved: bool = False
    ) -> None:
        self.name, self.folder = name, folder
        self._remembered = lru_cache(THUMBNAILS_KEPT)(self._draw)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with ExitStack() as opening:
            self.catalogue = Catalogue(folder)
            opening.callback(self.catalogue.database.close)
            sync_folder(folder.parent)
            self.settings = bind(name, self.catalogue, settings, moved)
            self.root = Path(self.settings.folder) if self.settings.folder else None
            self.takes_vectors = settings.features == "vectors"
            self.originals = Originals(self.catalogue, self.root, self.takes_vectors)
            self.indexes = Indexes(folder, self.settings, self.catalogue, self.originals)
            opening.callback(self.indexes.close)
            latest = self.indexes.latest
            encoder = latest.features if settings.features.startswith("hf:") else None
            self.routes = Routes(self.catalogue, latest.folder, encoder)
            opening.callback(self.routes.close)
            self._opened = opening.pop_all()

    def close(self) -> None:
        self._opened.close()

    # Reading

    def sample(self, id: int) -> SampleRecord:
        if found := self.catalogue.samples([id]):
            return found[id]
        raise NotFound(f"there is no sample {id} in {self.name}; `samples` lists them")

    def thumbnail(self, id: int, longest: int) -> bytes:
        draw = self._remembered if longest <= SMALL_THUMBNAIL else self._draw
        return draw(self.sample(id).id, longest, self.indexes.depth)

    def _draw(self, id: int, longest: int, depth: int) -> bytes:
        return self.picture(id, longest).encoded(depth, longest)

    def picture(self, id: int, longest: int | None = None) -> Picture:
        original = self.originals.read(id, longest)
        if not isinstance(original, Picture):
            raise BadRequest(f"sample {id} is a vector, and has no picture")
        return original

    def labelled(self, label: str) -> np.ndarray:
        ids = self.catalogue.ids_labelled(label)
        if not len(ids):
            raise NotFound(f"no sample is labelled {label!r}; `status` lists the labels")
        return ids

    def recognition(self, deadline: float) -> RecognitionIndex:
        """The recogniser and its features, once it has every sample that can be read."""
        index = self.indexes.answering
        if index.backlog.moving:
            index.backlog.wait(deadline, for_stuck=False)
        return index

    def working(self, original: Original) -> np.ndarray:
        """What a query's features are computed from."""
        self.check_kind(original)
        return working(original, self.indexes.depth)

    def files(self) -> dict[bytes, FileRecord]:
        return self.catalogue.files()

    def file(self, path: bytes) -> FileRecord | None:
        return self.catalogue.file(path)

    # Writing. A token that has come before repeats its result and changes nothing.

    def prepare(self, original: Original, *, for_search: bool = True) -> Prepared:
        """The slow part of learning, which any number of threads may do at once."""
        self.check_kind(original)
        return self.indexes.prepare(original, for_search=for_search)

    def learn(self, lessons: Sequence[Lesson], token: bytes | None = None) -> list[int]:
        with self._changing() as (change, added):

            def add(lesson: Lesson) -> int:
                if known := change.keyed(lesson.key):
                    return known
                size = lesson.prepared.size
                if self.takes_vectors:
                    _check_length(size[0], change.fact("dimension"))
                    change.set_fact("dimension", size[0])
                id = change.add(lesson.label, lesson.values, size, lesson.key, lesson.original)
                added[id] = lesson.prepared
                return id

            return change.once(token, lambda: [add(lesson) for lesson in lessons])

    def mirror(
        self, put: Sequence[tuple[FileRecord, Prepared | None]], gone: Sequence[bytes]
    ) -> None:
        """Record what the folder holds. A file that comes prepared becomes a new sample."""
        with self._changing() as (change, added):
            records = []
            for record, prepared in put:
                if prepared:
                    id = change.add(record.label, record.values, prepared.size)
                    added[id] = prepared
                    record = replace(record, sample=id)
                records.append(record)
            change.replace_files(records, gone)

    def relabel(self, ids: Sequence[int], label: str | None, token: bytes | None = None) -> None:
        self._change_existing(ids, lambda change: change.relabel(ids, label), token)

    def forget(self, ids: Sequence[int], token: bytes | None = None) -> None:
        self._change_existing(ids, lambda change: change.forget(ids), token)

    def forget_label(self, label: str, token: bytes | None = None) -> int:
        with self._changing() as (change, _):

            def forget() -> int:
                change.forget(self.labelled(label).tolist())
                return len(change.removed)

            return change.once(token, forget)

    def _change_existing(
        self, ids: Sequence[int], act: Callable[[Transaction], None], token: bytes | None
    ) -> None:
        with self._changing() as (change, _):

            def all_or_none() -> None:
                if missing := change.missing(ids):
                    raise NotFound(f"there is no sample {missing[0]}; nothing was changed")
                act(change)

            change.once(token, all_or_none)

    @contextmanager
    def _changing(self) -> Iterator[tuple[Transaction, dict[int, Prepared]]]:
        added: dict[int, Prepared] = {}
        with self.indexes.lock:
            with self.catalogue.write() as change:
                yield change, added
                if (depth := change.depth()) != self.indexes.depth:
                    change.set_fact("depth", depth)
                    change.set_fact("rescaling", True)
            self.indexes.follow(change, added, depth)

    def check_kind(self, original: Original) -> None:
        if isinstance(original, Picture):
            if self.takes_vectors:
                raise BadImage(f"the collection {self.name} takes 1-D float arrays, not images")
        elif self.takes_vectors:
            _check_length(len(original), self.catalogue.fact("dimension"))
        else:
            raise BadImage(
                f"the collection {self.name} takes images; a 1-D array needs `--features vectors`"
            )


def _check_length(length: int, expected: int | None) -> None:
    if expected not in (None, length):
        raise BadImage(f"this collection's vectors have {expected} numbers, not {length}")
