"""Recorded drives, whatever recorded them, as frames in order."""

from pathlib import Path

from foveal.ingest.recordings import bags, frames, tubs, udacity
from foveal.ingest.recordings.entries import Choices, Frame, Recording, Skip
from foveal_client.errors import BadRequest

__all__ = ["Choices", "Frame", "Recording", "Skip", "open_recording"]

_READERS = (tubs.open_v2, tubs.open_v1, udacity.open_log, bags.open_bag)
_INDEXES = (tubs.MANIFEST, "meta.json", "metadata.yaml", "labels.csv")
"""Files that stand for the folder that they are in."""
_MARKS = (tubs.MANIFEST, "*.catalog", tubs.RECORDS, udacity.LOG, *bags.MARKS)


def open_recording(path: Path, choices: Choices) -> Recording:
    """Raises `BadRequest` if the recording as a whole cannot be read."""
    path = path.parent if path.name in _INDEXES else path
    for reader in _READERS:
        if recording := reader(path, choices):
            return recording
    if not path.is_dir():
        raise BadRequest(f"{path} is not a tub, a Udacity log, a ROS bag or a folder of frames")
    # Taking such a folder for plain frames would silently lose the steering.
    if mark := next((found for name in _MARKS for found in path.rglob(name)), None):
        if mark.parent == path and mark.suffix == ".catalog":
            raise BadRequest(f"the tub {path} has lost its {tubs.MANIFEST}; restore it")
        inner = mark if mark.match("*.bag") or mark.parent == path else mark.parent
        raise BadRequest(f"{path} holds recordings; name each of them, such as {inner}")
    return frames.open_folder(path, choices)
