"""Pictures as a camera might spoil them: moved, noisy, or of a part with a flaw."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage


def moved(picture, random, shift, scale, degrees):
    """Shifted, scaled and turned at random, by up to these amounts. The border is extended."""
    size = np.array(picture.shape[:2])
    turn, zoom = np.radians(random.uniform(-degrees, degrees)), 1 + random.uniform(-scale, scale)
    matrix = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) / zoom
    middle = (size - 1) / 2
    offset = middle - matrix @ (middle + size * random.uniform(-shift, shift, 2))
    planes = [
        ndimage.affine_transform(plane, matrix, offset, order=1, mode="nearest")
        for plane in np.moveaxis(np.atleast_3d(picture), 2, 0)
    ]
    return np.stack(planes, 2).reshape(picture.shape)


def shot(part, random):
    """A part in a jig: up to 1.5% and 1 degree out of place, in light that varies by 5%, with
    sensor noise of 3 grey levels."""
    lit = moved(part, random, 0.015, 0, 1) * random.uniform(0.95, 1.05)
    return np.clip(lit + random.normal(0, 3, part.shape), 0, 255).round().astype(np.uint8)


def flawed(part, random, area):
    """With a round blot or a straight scratch, light or dark, over this share of the picture.

    The flaw is centred in the middle half, and differs from what it covers by 40 grey levels or
    more on average.
    """
    height, width = part.shape[:2]
    pixels = area * height * width
    while True:
        mask = Image.new("1", (4 * width, 4 * height))
        x, y = 4 * random.uniform(0.25, 0.75, 2) * (width, height)
        if random.random() < 0.5:
            ImageDraw.Draw(mask).circle((x, y), 4 * np.sqrt(pixels / np.pi), fill=1)
        else:  # twenty times as long as it is wide
            thickness, turn = 4 * np.sqrt(pixels / 20), random.uniform(0, np.pi)
            dx, dy = 10 * thickness * np.cos(turn), 10 * thickness * np.sin(turn)
            ImageDraw.Draw(mask).line((x - dx, y - dy, x + dx, y + dy), 1, round(thickness))
        cover = np.asarray(mask).reshape(height, 4, width, 4).mean((1, 3))
        cover = cover if part.ndim == 2 else cover[..., None]
        change = cover * (random.uniform(0, 255) - part)
        if np.abs(change).mean() >= 40 * cover.mean():
            return (part + change).round().astype(np.uint8)
