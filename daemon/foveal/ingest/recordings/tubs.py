"""Donkeycar's tubs: a JSON file for each record in version 1, catalogs of lines in version 2."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from foveal.ingest.recordings.entries import (
    Choices,
    Frame,
    Recording,
    Skip,
    base_name,
    checked,
    read_image,
    require,
)
from foveal_client.errors import BadRequest

MANIFEST = "manifest.json"
RECORDS = "record_[0-9]*.json"
CAMERA = "cam/image_array"
CONTROLS = {"user/angle": "steering", "user/throttle": "throttle"}
_DAMAGE = (OSError, ValueError, LookupError, TypeError, RecursionError)


def open_v2(tub: Path, choices: Choices) -> Recording | None:
    if not (tub / MANIFEST).is_file():
        return None
    try:
        lines = [json.loads(line) for line in (tub / MANIFEST).read_bytes().splitlines()[:5]]
        fields = dict(zip(lines[0], lines[1], strict=False))
        catalogs = [base_name(str(name)) for name in lines[4]["paths"]]
        deleted = set(lines[4]["deleted_indexes"])
    except _DAMAGE:
        if not any(tub.glob("*.catalog")):  # another program's manifest
            return None
        raise BadRequest(
            f"{tub / MANIFEST} is damaged, or is being written; without it, "
            "there is no telling which records were deleted"
        ) from None
    reader = _Reader(tub / "images", fields, deleted, choices)
    records: list[Skip | tuple[str, bytes]] = []
    for name in catalogs:
        try:
            numbered = enumerate((tub / name).read_bytes().split(b"\n"), 1)
            records += [(f"{name} line {n}", line) for n, line in numbered if line.strip()]
        except OSError as error:
            records.append(Skip(name, f"the catalog cannot be read: {error.strerror}"))
    entries = (r if isinstance(r, Skip) else reader.entry(*r) for r in records)
    return Recording("Donkeycar tub", len(records), entries)


def open_v1(tub: Path, choices: Choices) -> Recording | None:
    matches = (re.fullmatch(r"record_(\d+)\.json", file.name) for file in tub.glob(RECORDS))
    files = sorted((int(match[1]), match[0]) for match in matches if match)
    if not files:
        return None
    fields = {CAMERA: "image_array"} | dict.fromkeys(CONTROLS, "float")
    with suppress(*_DAMAGE):  # nearly every tub has the usual fields
        meta = json.loads((tub / "meta.json").read_bytes())
        fields = dict(zip(meta["inputs"], meta["types"], strict=False))
    exclusions = tub / "exclude.json"
    try:
        deleted = set(json.loads(exclusions.read_bytes())) if exclusions.exists() else set()
    except _DAMAGE:
        raise BadRequest(f"{exclusions} is damaged; mend it, or delete it") from None
    reader = _Reader(tub, fields, deleted, choices)

    def entries() -> Iterator[Frame | Skip]:
        for index, name in files:
            try:
                yield reader.entry(name, (tub / name).read_bytes(), index)
            except OSError as error:
                yield Skip(name, f"the record cannot be read: {error.strerror}")

    return Recording("Donkeycar tub (version 1)", len(files), entries())


class _Reader:
    def __init__(
        self, images: Path, fields: Mapping[str, str], deleted: set[int], choices: Choices
    ) -> None:
        cameras = [name for name, kind in fields.items() if str(kind).startswith("image")]
        self._camera = choices.camera or (
            CAMERA if CAMERA in cameras or not cameras else cameras[0]
        )
        self._fields = choices.values or [name for name in CONTROLS if name in fields]
        require([self._camera], cameras, "camera")
        require(self._fields, fields, "field")
        self._images, self._deleted, self._choices = images, deleted, choices

    def entry(self, place: str, text: bytes, index: int | None = None) -> Frame | Skip:
        try:
            record: dict[str, Any] = json.loads(text)
            index = int(record["_index"]) if index is None else index
            image = self._images / base_name(str(record[self._camera]))
        except (*_DAMAGE, OverflowError):
            return Skip(place, "the record is damaged")
        name = f"record {index}"
        if index in self._deleted:
            return Skip(name, "it was deleted in Donkeycar")
        # The user's controls are recorded in every mode, but only in this one did they drive.
        if record.get("user/mode") not in (None, "user") and CONTROLS.keys() & self._fields:
            return Skip(name, "an autopilot was driving")
        values = {CONTROLS.get(field, field): record.get(field) for field in self._fields}
        moment = record.get("_timestamp_ms", record.get("milliseconds"))
        return checked(name, lambda: read_image(image), values, self._choices, moment)
