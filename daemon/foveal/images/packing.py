"""The stored form of a picture. Later releases must read it: see docs/images.md."""

import struct

import numpy as np
import zstandard

JPEG = b"J"
ARRAY = b"Z"
_ARRAY_HEADER = struct.Struct("<cBBII")  # kind, depth, channels, width, height


def pack_jpeg(stream: bytes, orientation: int) -> bytes:
    return JPEG + bytes([orientation]) + stream


def pack_array(pixels: np.ndarray, depth: int) -> bytes:
    """Each row as its difference from the row above, which compresses far better."""
    height, width = pixels.shape[:2]
    steps = pixels.astype("u1" if depth == 8 else "<u2")
    steps[1:] -= pixels[:-1]
    planes = steps.view(np.uint8).reshape(-1, steps.itemsize).T
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    header = _ARRAY_HEADER.pack(ARRAY, depth, pixels.size // (height * width), width, height)
    return header + compressor.compress(planes.tobytes())


def unpack_array(packed: bytes) -> tuple[np.ndarray, int]:
    """The pixels and their depth."""
    _, depth, channels, width, height = _ARRAY_HEADER.unpack_from(packed)
    dtype = np.dtype("u1" if depth == 8 else "<u2")
    frame = packed[_ARRAY_HEADER.size :]
    if zstandard.frame_content_size(frame) != width * height * channels * dtype.itemsize:
        raise ValueError("its header and its content differ in size")
    planes = np.frombuffer(zstandard.decompress(frame), np.uint8).reshape(dtype.itemsize, -1)
    shape = (height, width) if channels == 1 else (height, width, channels)
    steps = np.ascontiguousarray(planes.T).view(dtype).reshape(shape)
    return np.cumsum(steps, axis=0, dtype=dtype), depth
