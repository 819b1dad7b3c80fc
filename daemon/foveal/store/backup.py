"""Copy a state directory, in use or not. The copy is itself a state directory."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from foveal.store.database import inspecting
from foveal.store.state import State, sync_folder
from foveal_client.errors import AlreadyExists

PAGES_A_STEP = 4096

Report = Callable[[int, int], None]
"""Takes the pages of a catalogue that are copied, and how many it has."""


def back_up(state: State, out: Path, report: Report) -> list[str]:
    """Copy each catalogue as it stands at one moment. Returns the collections' names."""
    catalogues = state.catalogues()
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise AlreadyExists(f"{out} exists already; a backup goes to a new or empty folder")
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out.parent, prefix=f".{out.name}-") as scratch:
        copy = State(Path(scratch, "state"))
        copy.root.mkdir(0o700)
        for name, file in catalogues.items():
            copy.folder(name).mkdir(0o700, parents=True)
            _copy(file, copy.folder(name) / file.name, report)
        copy.root.replace(out)
    sync_folder(out.parent)
    return list(catalogues)


def _copy(file: Path, out: Path, report: Report) -> None:
    out.touch(0o600)
    with inspecting(file) as source, closing(sqlite3.connect(out)) as copy:
        # Outside a transaction, each write by the daemon would make the copy start again.
        source.executescript("BEGIN; SELECT count(*) FROM sqlite_schema")
        source.backup(copy, pages=PAGES_A_STEP, progress=lambda _, left, n: report(n - left, n))
        with copy:  # the copy's ids will part from the source's, so it shares no derived data
            copy.execute(
                "UPDATE facts SET value = lower(hex(randomblob(8))) WHERE name = 'identity'"
            )
