"""Verify a state directory, in use or not, without changing it."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from foveal.store import features, segments, snapshot
from foveal.store.catalogue import require_known_format
from foveal.store.database import inspecting
from foveal.store.records import digest
from foveal.store.routes import route_losses
from foveal_client.errors import BadStore


@dataclass
class Findings:
    samples: int = 0
    losses: list[str] = field(default_factory=list)
    """Damage to the catalogue, which only a backup can mend."""
    repairs: list[str] = field(default_factory=list)
    """Damage to derived data, which the daemon mends when it meets it."""


def check(catalogue: Path) -> Findings:
    findings = Findings()
    try:
        require_known_format(catalogue)
        with inspecting(catalogue) as connection:
            connection.execute("BEGIN")
            (findings.samples,) = connection.execute("SELECT count(*) FROM samples").fetchone()
            findings.losses += _losses(connection)
    except BadStore as error:
        findings.losses.append(str(error))
    for file in catalogue.parent.glob(f"derived-*/features-*/{features.FILE_NAME}"):
        if not features.is_sound(file):
            findings.repairs.append(f"{file} is damaged")
    for file in catalogue.parent.glob("derived-*/features-*/**/*.npz"):
        if snapshot.load(file) is None:
            findings.repairs.append(f"{file} is damaged")
    for folder in catalogue.parent.glob("derived-*/patterns"):
        findings.repairs += segments.verify(folder)
    return findings


def _losses(connection: sqlite3.Connection) -> Iterator[str]:
    for (message,) in connection.execute("PRAGMA integrity_check"):
        if message != "ok":
            yield message
    for table, *_ in connection.execute("PRAGMA foreign_key_check"):
        yield f"a row of {table} has lost its owner"
    for sample, expected, data in connection.execute("SELECT sample, digest, data FROM originals"):
        if digest(data) != expected:
            yield f"the pixels of sample {sample} are damaged"
    for (sample,) in connection.execute(
        "SELECT id FROM samples EXCEPT SELECT sample FROM originals EXCEPT SELECT sample FROM files"
    ):
        yield f"sample {sample} has neither pixels nor a file"
    yield from route_losses(connection)
