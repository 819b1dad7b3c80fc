"""The demo's pictures: views of the photographs that come with scikit-image."""

import numpy as np
from PIL import Image, ImageEnhance

from foveal_client import Unavailable

TAUGHT = {
    "astronaut": "astronaut",
    "cat": "chelsea",
    "coffee": "coffee",
    "rocket": "rocket",
    "coins": "coins",
    "galaxies": "hubble_deep_field",
}
STRANGERS = {"bricks": "brick", "cameraman": "camera"}
SIDE = 256


def load() -> dict[str, Image.Image]:
    try:
        from skimage import data
    except ImportError:
        raise Unavailable(
            "the demo's photographs come with scikit-image: `pip install scikit-image`"
        ) from None
    names = TAUGHT | STRANGERS
    return {label: Image.fromarray(getattr(data, name)()) for label, name in names.items()}


def view(photograph: Image.Image, seed: int) -> Image.Image:
    """The photograph as a hand-held camera might frame it."""
    random = np.random.default_rng(seed)
    side = min(photograph.size) * random.uniform(0.72, 0.8)
    x, y = np.array(photograph.size) / 2 + random.uniform(-0.07, 0.07, 2) * side - side / 2
    turned = photograph.rotate(random.uniform(-4, 4), Image.Resampling.BICUBIC)
    framed = turned.resize((SIDE, SIDE), box=(x, y, x + side, y + side))
    return ImageEnhance.Brightness(framed).enhance(random.uniform(0.9, 1.1))
