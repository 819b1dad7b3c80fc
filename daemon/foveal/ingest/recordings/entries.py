"""What every kind of recording is read as."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from foveal.images import MAX_FILE_BYTES, decode, from_array
from foveal.store.records import digest
from foveal_client.errors import BadImage, BadRequest
from foveal_client.results import Box

LARGEST_VALUE = 1e15


class Choices(NamedTuple):
    camera: str | None = None
    """A tub's field, a log's column or a bag's topic."""
    values: Sequence[str] = ()
    """Likewise, in place of the usual ones."""
    box: Box | None = None


class Frame(NamedTuple):
    name: str
    image: bytes | np.ndarray
    values: dict[str, float]
    key: str
    """The same wherever the recording is moved to, and however it grows."""
    label: str | None = None


class Skip(NamedTuple):
    name: str
    reason: str


class Recording(NamedTuple):
    kind: str
    length: int
    entries: Iterator[Frame | Skip]


def checked(
    name: str,
    load: Callable[[], bytes | np.ndarray],
    values: Mapping[str, Any],
    choices: Choices,
    moment: object = "",
) -> Frame | Skip:
    """A frame that the daemon will take, or why it would not. `moment` is when it was recorded."""
    for field, value in values.items():
        if not (isinstance(value, int | float) and abs(value) <= LARGEST_VALUE):
            return Skip(name, f"its {field} is not a finite number")
    try:
        image = load()
        picture = decode(image) if isinstance(image, bytes) else from_array(image, False)
    except BadRequest as error:
        return Skip(name, str(error))
    content = digest(image if isinstance(image, bytes) else image.tobytes())
    key = digest(ascii((name, moment, content, choices.box)).encode()).hex()
    if choices.box:
        image = picture.crop(choices.box).pixels()
    return Frame(name, image, {field: float(value) for field, value in values.items()}, key)


def read_image(file: Path) -> bytes:
    try:
        if not file.is_file():
            raise BadImage("its image is missing")
        if file.stat().st_size > MAX_FILE_BYTES:
            raise BadImage("it is too large to be an image")
        return file.read_bytes()
    except OSError as error:
        raise BadImage(f"its image cannot be read: {error.strerror}") from None


def base_name(recorded: str) -> str:
    """Recordings name their images by paths on the machine that made them."""
    return recorded.replace("\\", "/").rpartition("/")[2].strip()


def require(wanted: Sequence[str], present: Collection[str], noun: str) -> None:
    for name in wanted:
        if name not in present:
            others = ", ".join(present) or "none"
            raise BadRequest(f"the recording has no {noun} {name!r}; it has {others}")
