"""A folder of images in the order of their names, with any values in its labels.csv."""

import os
import re
from pathlib import Path

from foveal.ingest import sheet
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
from foveal.ingest.survey import SHEET, Survey
from foveal_client.errors import BadRequest


def open_folder(folder: Path, choices: Choices) -> Recording:
    require([choices.camera] if choices.camera else [], (), "camera")
    listing = Survey(folder, ignore=(), state=folder).walk()
    for path, reason in listing.unreadable.items():
        raise BadRequest(f"cannot read {folder / os.fsdecode(path)}: {reason}")
    names = _in_order([os.fsdecode(path) for path in listing.files if path.lower() != SHEET])
    rows = _rows(folder)
    require(choices.values, {name: 0 for row in rows.values() for name in row.values}, "column")

    def entry(name: str) -> Frame | Skip:
        spellings = (name, os.path.splitext(name)[0], Path(name).name)
        row = next((rows[key] for key in map(sheet.key, spellings) if key in rows), None)
        if rows and row is None:
            return Skip(name, "labels.csv has no row for it")
        label, values = row or (None, {})
        chosen = {key: values[key] for key in choices.values or values if key in values}
        frame = checked(name, lambda: read_image(folder / name), chosen, choices)
        return frame._replace(label=label) if isinstance(frame, Frame) else frame

    return Recording("folder of frames", len(names), map(entry, names))


def _rows(folder: Path) -> dict[str, sheet.Row]:
    for file in folder.iterdir():
        if os.fsencode(file.name.lower()) == SHEET and file.is_file():
            try:
                rows = sheet.parse(file.read_bytes())
            except BadRequest as error:
                raise BadRequest(f"{file}: {error}") from None
            # The rows may hold paths on the robot, which still end in the files' names.
            by_name = {base_name(path): row for path, row in rows.items()}
            return rows | by_name if len(by_name) == len(rows) else rows
    return {}


def _in_order(names: list[str]) -> list[str]:
    """frame2 comes before frame10, and the time 7.25 before the time 7.5."""

    def key(name: str) -> list[str | tuple[int, str]]:
        parts = re.split(r"(?<![\d.])(\d+\.\d+(?!\.?\d))|(\d+)", name.lower(), flags=re.ASCII)
        return [
            _number(part) if i % 3 else part for i, part in enumerate(parts) if part is not None
        ]

    return sorted(sorted(names), key=key)


def _number(text: str) -> tuple[int, str]:
    whole, _, decimals = text.partition(".")
    return int(whole), decimals
