"""Arrays of any accepted type become pictures. Deep and transparent files pass through here too."""

import numpy as np
from PIL import Image

from foveal.images.limits import check_dimensions
from foveal.images.picture import Picture
from foveal_client.errors import BadImage

DEEP_DEPTHS = (10, 12, 14, 16)
FLOAT_OVERSHOOT = 0.25
"""Resampling and sharpening ring past 0..1. This much is clipped; more means another scale."""


def from_array(array: np.ndarray, bgr: bool = False) -> Picture:
    """From (H, W) or (H, W, 1..4): uint8, uint16, or float in 0..1. A last even channel is alpha.

    The picture may share the array's memory.
    """
    if array.ndim not in (2, 3) or (array.ndim == 3 and not 1 <= array.shape[2] <= 4):
        raise BadImage(
            "an image array has the shape (height, width) or (height, width, 3 or 4), "
            f"not {array.shape}; put the channels last"
        )
    check_dimensions(array.shape[1], array.shape[0])
    if array.dtype.kind == "f":
        array = _from_unit_range(array)
    elif array.dtype.kind != "u" or array.itemsize > 2:
        raise BadImage(f"an array is uint8, uint16 or float in 0..1, not {array.dtype}; convert it")
    channels = array.shape[2] if array.ndim == 3 else 1
    if bgr and channels >= 3:
        array = array.take([2, 1, 0, 3][:channels], axis=2)

    if array.itemsize == 1 and channels % 2 == 0:
        return Picture(on_white(Image.fromarray(array)))
    colour = array if array.ndim == 2 else array[..., :3] if channels >= 3 else array[..., 0]
    if array.itemsize == 1:
        return Picture(np.ascontiguousarray(colour))
    brightest = int(colour.max())
    depth = next(bits for bits in DEEP_DEPTHS if brightest < 1 << bits)
    if channels % 2 == 0:
        alpha = array[..., 1] if channels == 2 else array[..., 3:]
        white = (1 << depth) - 1
        colour = white - ((white - colour.astype(np.uint32)) * alpha + 32767) // 65535
    return Picture(np.ascontiguousarray(colour, np.uint16), depth)


def on_white(image: Image.Image) -> Image.Image:
    """An LA or RGBA image laid over a white background."""
    background = Image.new(image.mode[:-1], image.size, "white")
    background.paste(image, mask=image)
    return background


def _from_unit_range(array: np.ndarray) -> np.ndarray:
    low, high = array.min(), array.max()
    if not (np.isfinite(low) and np.isfinite(high)):
        raise BadImage("the array holds NaN or infinity; replace them with numbers in 0..1")
    if low < -FLOAT_OVERSHOOT or high > 1 + FLOAT_OVERSHOOT:
        raise BadImage(
            f"a float image lies in 0..1, but this one spans {low:g}..{high:g}; "
            "scale it, or convert it to uint8 or uint16"
        )
    levels = np.multiply(array, 255, dtype=np.float32)
    return np.rint(levels.clip(0, 255, out=levels), out=levels).astype(np.uint8)
