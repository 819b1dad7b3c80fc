"""Files, bytes and arrays become upright pixels. docs/images.md gives the rules."""

from foveal.images.arrays import from_array
from foveal.images.decoding import decode, format_of, keep_buffers, unpack
from foveal.images.limits import MAX_FILE_BYTES, MAX_PIXELS, CannotNow
from foveal.images.picture import Picture

__all__ = [
    "MAX_FILE_BYTES",
    "MAX_PIXELS",
    "CannotNow",
    "Picture",
    "decode",
    "format_of",
    "from_array",
    "keep_buffers",
    "unpack",
]
