"""A folder of images in the order of their names, with any values in its labels.csv."""

import os
import re
from pathlib import Path

from foveal.ingest.labels import Sheet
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
from foveal.ingest.sheet import key
from foveal.ingest.survey import files_in


def open_folder(folder: Path, choices: Choices) -> Recording:
    require([choices.camera] if choices.camera else [], (), "camera")
    names = _in_order([os.fsdecode(path) for path in files_in(folder)])
    sheet = Sheet.in_folder(folder)
    require(choices.values, {name: 0 for r in sheet.rows.values() for name in r.values}, "column")
    # The rows may hold paths on the robot, which still end in the files' names.
    by_name = {base_name(path): row for path, row in sheet.rows.items()}
    if len(by_name) < len(sheet.rows):
        by_name = {}

    def entry(name: str) -> Frame | Skip:
        row = sheet.row(os.fsencode(name)) or by_name.get(base_name(key(name)))
        if sheet.rows and row is None:
            return Skip(name, "labels.csv has no row for it")
        label, values = row or (None, {})
        chosen = {value: values[value] for value in choices.values or values if value in values}
        frame = checked(name, lambda: read_image(folder / name), chosen, choices)
        return frame._replace(label=label) if isinstance(frame, Frame) else frame

    return Recording("folder of frames", len(names), map(entry, names))


def _in_order(names: list[str]) -> list[str]:
    """frame2 comes before frame10, and the time 7.25 before the time 7.5."""

    def place(name: str) -> list[str | tuple[int, str]]:
        parts = re.split(r"(?<![\d.])(\d+\.\d+(?!\.?\d))|(\d+)", name.lower(), flags=re.ASCII)
        return [
            _number(part) if i % 3 else part for i, part in enumerate(parts) if part is not None
        ]

    return sorted(sorted(names), key=place)


def _number(text: str) -> tuple[int, str]:
    whole, _, decimals = text.partition(".")
    return int(whole), decimals
