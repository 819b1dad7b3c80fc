"""ROS messages, by their fields alone: they may come from rclpy or from a bag."""

from typing import Any

import numpy as np

from foveal_client.errors import BadImage

TWIST = {f"{part}_{axis}": (part, axis) for part in ("linear", "angular") for axis in "xyz"}
"""The names of the values that stand for a `geometry_msgs/Twist`."""

# For each encoding: the bytes of a pixel, and which of them hold red, green and blue.
_PLAIN: dict[str, tuple[int, int | list[int]]] = {
    **dict.fromkeys(["mono8", "8uc1"], (1, 0)),
    "rgb8": (3, [0, 1, 2]),
    "rgba8": (4, [0, 1, 2]),
    **dict.fromkeys(["bgr8", "8uc3"], (3, [2, 1, 0])),
    **dict.fromkeys(["bgra8", "8uc4"], (4, [2, 1, 0])),
}
# Where the four bytes of two pixels hold their two lumas, their U and their V.
_YUV = {
    **dict.fromkeys(["yuv422", "uyvy"], ([1, 3], [0, 2])),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], ([0, 2], [1, 3])),
}
_YUV_TO_RGB = np.array([[0, -0.392, 2.017], [1.596, -0.813, 0]], np.float32)  # ITU-R 601


def image_of(message: Any) -> np.ndarray | bytes:
    """A `sensor_msgs/Image` as a grey or RGB array, or a `CompressedImage` as its file."""
    if not hasattr(message, "encoding"):
        return bytes(message.data)
    encoding = message.encoding.lower()
    if encoding in _PLAIN:
        size, channels = _PLAIN[encoding]
        return _pixels(message, size)[:, :, channels]
    if encoding in ("mono16", "16uc1"):
        return _pixels(message, 2).view(">u2" if message.is_bigendian else "<u2")[:, :, 0]
    if encoding in _YUV and not message.width % 2:
        lumas, chromas = _YUV[encoding]
        pairs = _pixels(message, 2).reshape(message.height, -1, 4).astype(np.float32)
        colour = (pairs[:, :, chromas] - 128) @ _YUV_TO_RGB
        rgb = 1.164 * (pairs[:, :, lumas, None] - 16) + colour[:, :, None]
        return np.rint(rgb.clip(0, 255)).astype(np.uint8).reshape(message.height, -1, 3)
    raise BadImage(
        f"images in {message.encoding!r} cannot be read; use the camera's rgb8, bgr8 or mono8 topic"
    )


def _pixels(message: Any, size: int) -> np.ndarray:
    """uint8 (height, width, size), without the padding that rows may end in."""
    height, width, step = message.height, message.width, message.step
    data = np.frombuffer(message.data, np.uint8)
    if not 0 < width * size <= step or not 0 < height * step <= len(data):
        raise BadImage(
            f"{len(data):,} bytes make no {width} x {height} image with a step of {step}"
        )
    return data[: height * step].reshape(height, step)[:, : width * size].reshape(height, -1, size)
