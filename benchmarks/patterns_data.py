"""The images and patterns of the pattern benchmarks."""

from pathlib import Path

import numpy as np
from PIL import Image

SIZES = ((32, 32), (64, 64), (93, 47), (128, 128), (256, 256))
"""(height, width)"""


def grey(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("L"))


def files(folder: Path):
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    if not paths:
        raise SystemExit(f"{folder} holds no images: see docs/benchmarks.md")
    return paths


def radiographs(data: Path):
    """The 3,000 in a fixed random order, and then their three mirror images."""
    paths = np.random.default_rng(0).permutation(files(data / "xray/index"))
    images = [grey(path) for path in paths]
    return [image[::y, ::x] for y in (1, -1) for x in (1, -1) for image in images]


def unseen(data: Path, tuning=False):
    """Radiographs to cut patterns from. Every fourth is kept for tuning, and out of the results."""
    paths = files(data / "xray/unseen")
    return [grey(path) for number, path in enumerate(paths) if (number % 4 == 0) == tuning]


def crops(images, shape, count, seed=0):
    """From random places. Only flat ones are passed over, since correlation refuses them."""
    random, found = np.random.default_rng([seed, *shape]), []
    images = [image for image in images if np.all(np.greater_equal(image.shape, shape))]
    while len(found) < count:
        image = images[random.integers(len(images))]
        y, x = random.integers(np.subtract(image.shape, shape) + 1)
        crop = image[y : y + shape[0], x : x + shape[1]]
        if np.ptp(crop):
            found.append(crop.copy())
    return found
