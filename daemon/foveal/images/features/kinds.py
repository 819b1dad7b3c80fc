"""The features that need no pretrained weights."""

import numpy as np

from foveal.images.features import kernels
from foveal.images.features.base import Features
from foveal_client.errors import BadImage, BadRequest, TooLarge

LONGEST_VECTOR = 16_384
LARGEST_NUMBER = 1e12


class AutoFeatures(Features):
    """Edges, texture, colour and layout, each of about unit length, and a fainter tint."""

    blocks = kernels.BLOCKS
    cells = kernels.cells()
    mirror = kernels.mirror()
    reach = 0.3
    burst = 0.12
    _softening = kernels.softening(blur=0.55, mirrored=0.3)

    def __init__(self, tolerance: bool = False) -> None:
        super().__init__("auto-2", tolerance)

    def describe(self, pixels: np.ndarray) -> np.ndarray:
        return kernels.describe(kernels.as_channels(pixels))

    def softened(self, vectors: np.ndarray) -> np.ndarray:
        edges, rest = np.hsplit(vectors, [len(self._softening)])
        return np.hstack([edges @ self._softening, rest])


class PixelFeatures(Features):
    """The classic fovea: grey levels at a fixed size, scaled to 0..1."""

    SIDE = 40
    cells = np.add.outer(np.arange(SIDE) // 4 * (SIDE // 4), np.arange(SIDE) // 4).ravel()
    mirror = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)[:, ::-1].ravel()
    reach = 0.24
    burst = 0.08
    copy = 0.013

    def __init__(self, tolerance: bool = False) -> None:
        super().__init__("pixels-1", tolerance)

    def describe(self, pixels: np.ndarray) -> np.ndarray:
        return kernels.fovea(kernels.as_channels(pixels), self.SIDE)[0].ravel()

    def picture(self, vector: np.ndarray) -> np.ndarray:
        stretched = (vector - vector.min()) / (np.ptp(vector) or 1)
        return np.rint(255 * stretched).astype(np.uint8).reshape(self.SIDE, self.SIDE)


class VectorFeatures(Features):
    """The caller's own vectors, as they are."""

    burst = copy = 0.0
    shrinkage = 0.2

    def __init__(self) -> None:
        super().__init__("vectors-1", tolerance=False)

    def describe(self, pixels: np.ndarray) -> np.ndarray:
        if pixels.ndim != 1 or not pixels.size:
            raise BadRequest(f"this collection takes 1-D vectors, not the shape {pixels.shape}")
        if pixels.size > LONGEST_VECTOR:
            raise TooLarge(f"a vector may have {LONGEST_VECTOR} numbers, not {pixels.size}")
        if not np.abs(pixels, dtype=float).max() <= LARGEST_NUMBER:
            raise BadImage(f"a vector's numbers must be finite and within ±{LARGEST_NUMBER:g}")
        return pixels.astype(np.float32)

    def views(self, pixels: np.ndarray) -> np.ndarray:
        return self.describe(pixels)[None]

    def warm_up(self) -> None:
        """Nothing is compiled."""
