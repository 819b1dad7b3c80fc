"""What route following keeps of a camera frame."""

from typing import NamedTuple

import numpy as np

from foveal.images.features.kernels import as_channels, fovea
from foveal.navigation import kernels

LOOK_VERSION = "look-2"
"""Changes whenever stored looks would."""


class View(NamedTuple):
    """A picture has a look, and with a pretrained encoder a vector too. A vector has no look."""

    look: np.ndarray | None
    """uint8, flat. `kernels` describes it."""
    vector: np.ndarray | None
    """float32 (d,)."""


def look_at(pixels: np.ndarray) -> np.ndarray:
    """uint8 (h, w[, 3]) -> a look."""
    return kernels.look_of(fovea(as_channels(pixels), kernels.SIDE)[0])
