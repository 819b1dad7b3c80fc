"""Reading, decoding and describing files: the slow part, which runs on worker threads."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from foveal import images
from foveal.ingest import stamps
from foveal.ingest.arrivals import Arrival
from foveal.ingest.stamps import Kind
from foveal.ingest.survey import shown
from foveal.store.records import digest
from foveal_client.errors import BadRequest, FovealError, TooLarge

log = logging.getLogger(__name__)

PIXELS_AT_ONCE = 16_000_000
_SMALL_FILE_BYTES = 1 << 20

_NOT_FILES: dict[int, str] = {
    Kind.BROKEN_LINK: "a link whose target cannot be reached; repair or remove it",
    Kind.FOLDER_LINK: "a link to a folder, which is not followed; link the files one by one, "
    "or mount the folder here",
    Kind.SPECIAL: "a pipe, socket or device, not a regular file; remove or ignore it",
}
_MISPLACED_SHEET = "not an image; to give labels, name it labels.csv and put it in the top folder"


@dataclass(slots=True)
class Reading:
    """What came of an arrival.

    With a digest alone, the content is known already. With nothing, the file has changed again,
    or its turn did not come.
    """

    arrival: Arrival
    digest: bytes = b""
    prepared: Any = None
    pixels: int = 0
    problem: str | None = None
    content_at_fault: bool = False
    """False if the same bytes might be learned another time."""
    unreadable: bool = False


class Reader:
    def __init__(
        self,
        root: bytes,
        prepare: Callable[[images.Picture], Any],
        has_lost: Callable[[bytes], bool],
    ) -> None:
        """`has_lost` tells whether a file with some digest has gone missing, and may have moved."""
        self._root, self._prepare, self._has_lost = root, prepare, has_lost

    def read_all(self, arrivals: Sequence[Arrival]) -> list[Reading]:
        """Small files can hold huge pictures, so this passes over some if memory would swell."""
        readings, pixels = [], 0
        for arrival in arrivals:
            readings.append(self._read(arrival) if pixels < PIXELS_AT_ONCE else Reading(arrival))
            pixels += readings[-1].pixels
        return readings

    def _read(self, arrival: Arrival) -> Reading:
        is_sheet = arrival.path.lower().endswith(b".csv")
        if problem := _MISPLACED_SHEET if is_sheet else _NOT_FILES.get(stamps.kind(arrival.stamp)):
            return Reading(arrival, problem=problem, content_at_fault=True)
        try:
            try:
                data = read_unchanged(self._root + arrival.path, arrival.stamp, _check_head)
            except OSError as error:
                return Reading(arrival, problem=cannot_read(error), unreadable=True)
            if data is None:
                return Reading(arrival)
            content = digest(data)
            if content == arrival.known_digest or self._has_lost(content):
                return Reading(arrival, content)
            picture = images.decode(data)
            return Reading(arrival, content, self._prepare(picture), picture.width * picture.height)
        except FovealError as error:
            at_fault = isinstance(error, BadRequest) and not isinstance(error, images.CannotNow)
            return Reading(arrival, problem=str(error), content_at_fault=at_fault)
        except Exception as error:  # One file must never hold up the others.
            log.exception("cannot learn %s", shown(arrival.path))
            problem = f"foveal failed on it ({error!r:.200}); restart to try again, and report this"
            return Reading(arrival, problem=problem)


def read_unchanged(
    file: bytes, stamp: bytes, check_head: Callable[[bytes, int], None]
) -> bytes | None:
    """The content of a regular file, or None unless it had this stamp throughout.

    `check_head` gets the first bytes and the size of a large file, and raises to refuse it.
    """
    try:
        # Without O_NONBLOCK, a pipe swapped in just now would block for ever.
        descriptor = os.open(file, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        if stamps.stamp_of(os.fstat(descriptor)) != stamp:
            return None
        size = stamps.size(stamp)
        if size > _SMALL_FILE_BYTES:
            check_head(os.pread(descriptor, 256, 0), size)
        data = os.read(descriptor, size)
        while len(data) < size and (more := os.read(descriptor, size - len(data))):
            data += more
        return data if stamps.stamp_of(os.fstat(descriptor)) == stamp else None
    finally:
        os.close(descriptor)


def cannot_read(error: OSError) -> str:
    return f"cannot be read ({error.strerror}); check its permissions and its drive"


def _check_head(head: bytes, size: int) -> None:
    images.format_of(head)
    if size > images.MAX_FILE_BYTES:
        raise TooLarge(
            f"the file has {size >> 20:,} MiB, and the limit is {images.MAX_FILE_BYTES >> 20:,}; "
            "compress or reduce it"
        )
