"""The rows of the catalogue."""

import json
import os
import unicodedata
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import xxhash

from foveal_client.errors import BadRequest, TooLarge

MAX_LABEL_LENGTH = 255


class SampleRecord(NamedTuple):
    id: int
    label: str | None
    values: dict[str, float]
    width: int
    height: int
    depth: int
    path: bytes | None

    @property
    def file_name(self) -> str | None:
        return None if self.path is None else os.fsdecode(self.path)


@dataclass(frozen=True, slots=True)
class FileRecord:
    """One version of a file in the watched folder, and what became of it.

    With neither a sample nor a problem, a user has forgotten it.
    """

    path: bytes
    """Relative to the folder."""
    stamp: bytes
    """Changes whenever the content may have."""
    digest: bytes
    label: str | None = None
    """What the folder says. A user may have relabelled the sample since."""
    values: dict[str, float] = field(default_factory=dict)
    sample: int | None = None
    problem: str | None = None
    """Why the file was skipped."""


FILE_COLUMNS = "path, stamp, digest, label, vals, sample, problem"


def file_from_row(row: tuple[Any, ...]) -> FileRecord:
    path, stamp, content, label, values, sample, problem = row
    return FileRecord(path, stamp, content, label, load_values(values), sample, problem)


def dump_values(values: dict[str, float]) -> str | None:
    return json.dumps(values) if values else None


def load_values(text: str | None) -> dict[str, float]:
    return json.loads(text) if text else {}


def digest(data: bytes) -> bytes:
    return xxhash.xxh3_128_digest(data)


def clean_label(label: str) -> str:
    """The one spelling of a label: NFC, unpadded, with bytes that are not UTF-8 escaped."""
    text = label.encode(errors="surrogateescape").decode(errors="backslashreplace")
    cleaned = unicodedata.normalize("NFC", text).strip()
    if not cleaned:
        raise BadRequest("a label cannot be blank; for an unlabelled sample give none")
    if len(label) > MAX_LABEL_LENGTH:
        raise TooLarge(f"a label has at most {MAX_LABEL_LENGTH} characters, not {len(label):,}")
    return cleaned
