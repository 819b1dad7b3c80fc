"""Made-up hardships for real pictures: other poses, camera noise, scratches and blots."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage


def posed(
    picture: np.ndarray, random: np.random.Generator, shift: float, scale: float, degrees: float
) -> np.ndarray:
    """Shifted by up to a share of its size, scaled and turned, each by a uniform random amount."""
    size = np.array(picture.shape[:2])
    turn, zoom = np.radians(random.uniform(-degrees, degrees)), 1 + random.uniform(-scale, scale)
    matrix = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) / zoom
    middle = (size - 1) / 2
    offset = middle - matrix @ (middle + random.uniform(-shift, shift, 2) * size)
    planes = [
        ndimage.affine_transform(plane, matrix, offset, order=1, mode="nearest")
        for plane in np.atleast_3d(picture).transpose(2, 0, 1)
    ]
    return np.dstack(planes).reshape(picture.shape)


def photographed(part: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A part in a fixture: up to 1.5% of jitter, 1.5 degrees, 5% of exposure, and sensor noise."""
    shot = posed(part, random, 0.015, 0.0, 1.5) * random.uniform(0.95, 1.05)
    return np.clip(shot + random.normal(0, 3, part.shape), 0, 255).astype(np.uint8)


def flawed(part: np.ndarray, random: np.random.Generator, kind: str, share: float) -> np.ndarray:
    """With a "scratch" or a "blot" over this share of the picture, somewhere in its middle half.

    The flaw is 40 to 100 grey levels darker than a bright spot, or lighter than a dark one.
    """
    height, width = part.shape[:2]
    fine = 4  # drawn larger, so that thin lines have their true area
    mask = Image.new("L", (width * fine, height * fine))
    x, y = random.uniform(0.25, 0.75, 2) * mask.size
    area = share * mask.width * mask.height
    if kind == "blot":
        ImageDraw.Draw(mask).circle((x, y), np.sqrt(area / np.pi), fill=255)
    else:
        thickness, angle = round(np.sqrt(area / 12)), random.uniform(0, np.pi)
        dx, dy = area / thickness / 2 * np.array([np.cos(angle), np.sin(angle)])
        ImageDraw.Draw(mask).line((x - dx, y - dy, x + dx, y + dy), fill=255, width=thickness)
    cover = np.asarray(mask.reduce(fine))[..., None] / 255
    pixels = np.atleast_3d(part)
    under = (pixels * cover).sum((0, 1)) / cover.sum()
    colour = np.clip(under + random.uniform(40, 100) * (-1 if under.mean() > 127 else 1), 0, 255)
    return np.rint(pixels * (1 - cover) + colour * cover).astype(np.uint8).reshape(part.shape)
