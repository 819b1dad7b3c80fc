"""One daemon at a time for a state directory, and for a socket."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from foveal_client.errors import BadStore


@contextmanager
def exclusively(lock_file: Path, what: str, **owner: str) -> Iterator[None]:
    """Hold a lock that dies with the process, leaving `owner` for a rival to name."""
    lock = FileLock(lock_file, blocking=False, thread_local=False, mode=0o600)
    try:
        lock.acquire()
    except Timeout:
        rival = ", ".join(f"{key} {value}" for key, value in last_owner(lock_file).items())
        raise BadStore(f"{what} is in use by another foveal ({rival}); stop it first") from None
    try:
        with suppress(OSError):  # a full disk must not keep queries from being served
            _owner_file(lock_file).write_text(json.dumps({"pid": os.getpid(), **owner}))
        yield
    finally:
        lock.release()


def last_owner(lock_file: Path) -> dict[str, Any]:
    try:
        return json.loads(_owner_file(lock_file).read_text())
    except (OSError, ValueError):
        return {}


def _owner_file(lock_file: Path) -> Path:
    return lock_file.with_suffix(".owner")
