"""A JPEG file reduced to the segments that decide its pixels."""

import re
import struct

from foveal_client.errors import BadImage, TooLarge

MAX_SCANS = 500
"""A progressive file has about ten, and each costs a pass over the whole image."""

# Within compressed data, 0xFF is followed only by a stuffed zero, a restart marker or padding.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_END, _SCAN, _JFIF, _ADOBE, _COMMENT = 0xD9, 0xDA, 0xE0, 0xEE, 0xFE
_FRAME_HEADERS = {*range(0xC0, 0xD0), 0xDE, 0xF7} - {0xC4, 0xC8, 0xCC}
_BARE_JFIF = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"


def size(stream: bytes) -> tuple[int, int]:
    """The width and the height, of lossless JPEG and JPEG-LS too."""
    position = 2
    while marker := _MARKER.search(stream, position):
        length, _, height, width = struct.unpack_from(">HBHH", stream, marker.end())
        if marker[0][1] in _FRAME_HEADERS:
            return width, height
        position = marker.end() + length
    raise ValueError("it has no frame header")


def without_metadata(data: bytes) -> bytes:
    """The first image, with no EXIF, XMP, profile, comment, thumbnail or trailer."""
    view = memoryview(data)
    kept: list[bytes | memoryview] = [view[:2]]
    position, scans, in_scan = 2, 0, False
    while marker := _MARKER.search(data, position):
        start, kind = marker.start(), data[marker.start() + 1]
        if in_scan:
            kept.append(view[position:start])
        if kind == _END:
            return b"".join([*kept, marker[0]])
        position = start + 2 + max(2, int.from_bytes(view[start + 2 : start + 4]))
        segment = data[start:position]
        # The JFIF and Adobe segments stay because they tell the colour space.
        if kind == _JFIF and segment[4:9] == b"JFIF\0":
            kept.append(_BARE_JFIF)
        elif kind == _ADOBE and segment[4:9] == b"Adobe":
            kept.append(b"\xff\xee\x00\x0e" + segment[4:16].ljust(12, b"\0"))
        elif not _JFIF <= kind <= _COMMENT:
            kept.append(segment)
        in_scan = kind == _SCAN
        scans += in_scan
        if scans > MAX_SCANS:
            raise TooLarge(f"the JPEG has more than {MAX_SCANS} scans; save it again")
    # Some cameras omit the end marker. But zeros, which decode without complaint, are space
    # that a copy has reserved and not yet filled.
    if data.endswith(bytes(64)):
        raise BadImage("the JPEG ends in zeros, as an unfinished copy does; copy it again")
    return b"".join([*kept, view[position:]])
