"""The logs of Udacity's driving simulator."""

import csv
from pathlib import Path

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

LOG = "driving_log.csv"
CAMERAS = ("center", "left", "right")
NUMBERS = ("steering", "throttle", "brake", "speed")


def open_log(path: Path, choices: Choices) -> Recording | None:
    log = path / LOG if path.is_dir() else path
    if not (log.suffix.lower() == ".csv" and log.is_file()):
        return None
    camera, wanted = choices.camera or CAMERAS[0], choices.values or NUMBERS
    require([camera], CAMERAS, "camera")
    require(wanted, NUMBERS, "column")
    # Only the images' own names matter, and those are ASCII.
    lines = log.read_text("utf-8-sig", errors="replace").splitlines()

    def entry(number: int, line: str) -> Frame | Skip:
        try:
            row = dict(zip(CAMERAS + NUMBERS, _cells(line), strict=True))
            values = {name: float(row[name].replace(",", ".")) for name in wanted}
        except (ValueError, csv.Error):
            reason = "the row is not three images and four numbers"
            return Skip(f"line {number}", f"{reason}; are its decimals marked with commas?")
        name = base_name(row[camera])
        return checked(name, lambda: read_image(log.parent / "IMG" / name), values, choices)

    rows = [(n, line) for n, line in enumerate(lines, 1) if line.strip(" ,;") and not _heads(line)]
    return Recording("Udacity log", len(rows), (entry(*row) for row in rows))


def _cells(line: str) -> list[str]:
    delimiter = ";" if line.count(";") == len(CAMERAS + NUMBERS) - 1 else ","
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _heads(line: str) -> bool:
    return "steer" in line.lower() and not any(map(str.isdigit, line))
