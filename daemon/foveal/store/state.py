"""A state directory: one folder for each collection."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from foveal.store import catalogue
from foveal.store.locks import exclusively
from foveal_client.errors import BadRequest, BadStore

_NAME = re.compile(r"\w[\w.-]{0,62}")


class State:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._collections = root / "collections"
        self._dropped = root / "dropped"

    def folder(self, collection: str) -> Path:
        if not _NAME.fullmatch(collection):
            raise BadRequest(
                f"{collection!r:.80} cannot name a collection: "
                "use up to 63 letters, digits, '_', '-' and '.', starting with a letter or digit"
            )
        return self._collections / collection

    def catalogue_files(self) -> dict[str, Path]:
        files = sorted(self._collections.glob(f"*/{catalogue.FILE_NAME}"))
        return {file.parent.name: file for file in files}

    def catalogues(self) -> dict[str, Path]:
        """Each collection's catalogue file, once it is known that this release can read them."""
        files = self.catalogue_files()
        for file in files.values():
            catalogue.require_known_format(file)
        return files

    @contextmanager
    def owned(self, **owner: str) -> Iterator[None]:
        """Create the directory if need be, make it private, and keep other processes out."""
        self.catalogues()
        try:
            self.root.mkdir(0o700, parents=True, exist_ok=True)
            self._collections.mkdir(0o700, exist_ok=True)
            self._collections.chmod(0o700)
        except OSError as error:
            raise BadStore(f"cannot keep the state in {self.root}: {error.strerror}") from None
        with exclusively(self.root / "state.lock", f"the state {self.root}", **owner):
            shutil.rmtree(self._dropped, ignore_errors=True)
            yield

    def drop(self, collection: str) -> None:
        # The rename is atomic, so a crash never leaves half a collection.
        self.folder(collection).rename(self._dropped)
        sync_folder(self._collections)
        shutil.rmtree(self._dropped)


def sync_folder(folder: Path) -> None:
    """Make a folder's entries outlive a power loss."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def disk_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += os.stat(os.path.join(parent, name)).st_size
    return total
