"""A sample's own pixels: from the catalogue if a client sent them, else from the folder."""

import os
from pathlib import Path

import numpy as np

from foveal.images import Picture, decode, unpack
from foveal.store.catalogue import Catalogue
from foveal.store.records import FileRecord, digest
from foveal_client.errors import BadStore, NotFound, Offline

Original = Picture | np.ndarray
"""A picture or, in a `vectors` collection, a vector."""


def pack(original: Original) -> bytes:
    return original.pack() if isinstance(original, Picture) else original.astype("<f4").tobytes()


def unpacked(data: bytes, is_vector: bool, longest: int | None = None) -> Original:
    return np.frombuffer(data, "<f4").copy() if is_vector else unpack(data, longest)


def measure(original: Original) -> tuple[int, int, int]:
    """Width, height and depth."""
    if isinstance(original, Picture):
        return original.width, original.height, original.depth
    return len(original), 0, 8


def working(original: Original, depth: int) -> np.ndarray:
    """What features are computed from."""
    return original.working(depth) if isinstance(original, Picture) else original


class Originals:
    def __init__(self, catalogue: Catalogue, root: Path | None, vectors: bool) -> None:
        self._catalogue = catalogue
        self._root = root
        self._vectors = vectors

    def read(self, id: int, longest: int | None = None) -> Original:
        """With `longest`, the picture may come reduced, and is fit only for a thumbnail."""
        if kept := self._catalogue.original(id):
            expected, data = kept
            if digest(data) != expected:
                raise BadStore(f"the pixels of sample {id} are damaged; forget it or restore it")
            return unpacked(data, self._vectors, longest)
        if self._root and (record := self._catalogue.file_of(id)):
            return decode(_read(self._root / os.fsdecode(record.path), record), longest)
        raise NotFound(f"there is no sample {id}")


def _read(file: Path, record: FileRecord) -> bytes:
    try:
        data = file.read_bytes() if file.is_file() else None
    except OSError as error:
        raise Offline(f"cannot read {file}: {error.strerror}") from None
    if data is None or digest(data) != record.digest:
        raise Offline(f"{file} is missing or has changed since it was learned")
    return data
