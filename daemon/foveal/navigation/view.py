"""What route following keeps of a camera frame."""

from typing import NamedTuple

import numpy as np

from foveal.images.features.kernels import as_channels, fovea
from foveal.navigation.looks import SIDE, look_of

LOOK_VERSION = "look-3"
"""Changes whenever stored looks would."""


class View(NamedTuple):
    """A picture has a look, and with a pretrained encoder a vector too. A vector has no look."""

    look: np.ndarray | None
    """uint8, flat. `looks` describes it."""
    vector: np.ndarray | None
    """float32 (d,)."""


def look_at(pixels: np.ndarray) -> np.ndarray:
    """uint8 (h, w[, 3]) -> a look."""
    return look_of(fovea(as_channels(pixels), SIDE)[0])
