"""Whatever a caller passes as an image, in its form for the wire.

numpy and Pillow are imported only for their own objects, so neither is a dependency.
"""

import io
import os
import struct
from pathlib import Path
from typing import Any

from foveal_client.errors import BadImage
from foveal_client.protocol import Attachment, check_size
from foveal_client.results import Box

Image = Any
"""A path, encoded bytes, a PIL image or an array; a 1-D array or a list for `vectors`."""

_CHANNELS = {"L": (), "RGB": (3,), "RGBA": (4,)}
_PNG_MODES = {"1", "L", "LA", "P", "RGB", "I;16"}


def attach(image: Image, box: Box | None = None, bgr: bool = False) -> Attachment:
    if isinstance(image, bytes | bytearray | memoryview):
        attachment = Attachment(bytes(image), {})
    elif isinstance(image, str | os.PathLike):
        attachment = _from_file(Path(image))
    elif hasattr(image, "__array__"):
        attachment = _from_array(image, bgr)
    elif hasattr(image, "getexif"):
        attachment = _from_pillow(image)
    elif isinstance(image, list | tuple):
        attachment = _from_numbers(image)
    else:
        raise BadImage(
            f"an image is a path, encoded bytes, a PIL image or an array, not {image!r:.60}"
        )
    if box is not None:
        attachment.description["box"] = box
    return attachment


def _from_file(path: Path) -> Attachment:
    try:
        check_size(0, path.stat().st_size)
        return Attachment(path.read_bytes(), {})
    except OSError as error:
        raise BadImage(f"cannot read {path}: {error.strerror}") from None


def _from_array(image: Any, bgr: bool) -> Attachment:
    import numpy as np

    array = np.asarray(image)
    code = array.dtype.str[1:]
    if code == "f2" or (array.ndim == 1 and code[0] in "biu"):
        code = "f4"
    dtype = {"u1": "uint8", "u2": "uint16", "f4": "float32", "f8": "float64"}.get(code)
    if dtype is None:
        raise BadImage(f"an array is uint8, uint16 or float in 0..1, not {array.dtype}; convert it")
    check_size(0, array.nbytes)
    data = array.astype("<" + code, copy=False).tobytes()
    return Attachment(data, {"shape": array.shape, "dtype": dtype, "bgr": bgr})


def _from_pillow(image: Any) -> Attachment:
    from PIL import ImageOps

    try:
        image = ImageOps.exif_transpose(image)
        if image.mode in _CHANNELS and "transparency" not in image.info:
            shape = (image.height, image.width, *_CHANNELS[image.mode])
            return Attachment(image.tobytes(), {"shape": shape, "dtype": "uint8"})
        # The daemon converts the other modes, so that they give what their files give.
        encoded = io.BytesIO()
        if image.mode in _PNG_MODES:
            image.save(encoded, "PNG", compress_level=0)
        else:
            image.save(encoded, "TIFF", compression="raw")
        return Attachment(encoded.getvalue(), {})
    except (OSError, SyntaxError, ValueError) as error:
        raise BadImage(f"cannot read this PIL image: {error}") from None


def _from_numbers(numbers: Any) -> Attachment:
    try:
        data = struct.pack(f"<{len(numbers)}d", *numbers)
    except struct.error:
        raise BadImage("a list is read as a vector, so it must hold only numbers") from None
    return Attachment(data, {"shape": (len(numbers),), "dtype": "float64"})
