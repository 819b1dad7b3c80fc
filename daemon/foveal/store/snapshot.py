"""Named arrays in one file that is whole or absent."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

log = logging.getLogger(__name__)


def save(file: Path, arrays: Mapping[str, Any]) -> None:
    partial = file.with_suffix(".partial")
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as stream:
            np.savez(stream, allow_pickle=False, **arrays)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def load(file: Path) -> dict[str, np.ndarray] | None:
    """The arrays, or None if the file is absent or fails the zip format's checksums."""
    try:
        with np.load(file, allow_pickle=False) as arrays:
            return dict(arrays)
    except FileNotFoundError:
        return None
    except Exception as error:  # damage surfaces as almost any kind
        log.warning("%s is damaged (%s); it will be rebuilt", file, error)
        return None
