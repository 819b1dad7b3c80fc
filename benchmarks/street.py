"""A simulated street, for tuning and testing route following.

Walls, trees and posts stand along a line, so a step to the side gives true parallax. At night
surfaces change brightness one by one, the sky darkens, and the camera blurs and adds noise.
"""

import numpy as np
from PIL import Image, ImageFilter
from scipy.ndimage import gaussian_filter1d

TEXTURE = 96
TEXTURES = 120
LAYERS = 4
SIGHT = 90
EYE_HEIGHT = 1.5


class Street:
    """`length` metres along z; x is to the right. The same seed builds the same street."""

    def __init__(self, seed, length=400, night=False):
        rng = np.random.default_rng(seed)
        self.night = night
        self._textures = np.array([_texture([seed, i], night) for i in range(TEXTURES)])
        walls = []  # x and z of both ends, then height
        for side in (-1, 1):
            z = -10
            while z < length + SIGHT:
                x, run = side * rng.uniform(2.5, 9), rng.uniform(4, 14)
                walls.append((x, z, x + rng.normal(0, 0.5), z + run, rng.uniform(1, 9)))
                walls.append((x, z, x + side * 12, z + rng.normal(0, 2), rng.uniform(2, 12)))
                z += run + rng.uniform(0, 8)
        for z in rng.uniform(0, length, length // 5):
            x = rng.choice([-1, 1]) * rng.uniform(2, 5)
            walls.append((x, z, x + np.sign(x) * rng.uniform(0.2, 1.5), z, rng.uniform(1, 6)))
        self._walls = np.array(walls)
        self._faces = rng.integers(TEXTURES, size=len(walls))

    def view(self, z, x=0.0, yaw=0.0, pitch=0.0, zoom=1.0, size=(256, 144)):
        """What a camera sees, as grey uint8 (h, w). Positive `yaw` (radians) turns it right."""
        width, height = size
        focal = 0.85 * width * zoom
        across = (np.arange(width) + 0.5 - width / 2) / focal
        rise = ((height / 2 - np.arange(height) - 0.5) / focal + pitch)[:, None]
        ray_x, ray_z = across * np.cos(yaw) + np.sin(yaw), np.cos(yaw) - across * np.sin(yaw)

        ground = np.minimum(EYE_HEIGHT / np.maximum(-rise, 1e-3), SIGHT)
        paving = self._textures[0][
            ((z + ground * ray_z) * 4).astype(int) % TEXTURE,
            ((x + ground * ray_x) * 4).astype(int) % TEXTURE,
        ]
        picture = np.where(rise < 0, 90 + 0.15 * paving, 25 if self.night else 235)

        near = np.flatnonzero(abs(self._walls[:, 1] - z) < SIGHT)
        x0, z0, x1, z1, tall = self._walls[near].T[:, :, None]
        cross = ray_x * (z1 - z0) - ray_z * (x1 - x0) + 1e-9
        depth = ((x0 - x) * (z1 - z0) - (z0 - z) * (x1 - x0)) / cross
        along = ((x0 - x) * ray_z - (z0 - z) * ray_x) / cross
        depth[(along < 0) | (along >= 1) | (depth < 0.1)] = 1e9
        columns = np.arange(width)
        for wall in np.argsort(depth, 0)[:LAYERS][::-1]:  # far to near
            up = (EYE_HEIGHT + rise * depth[wall, columns]) / tall[wall, 0]
            rows, hit = np.nonzero((up >= 0) & (up < 1) & (depth[wall, columns] < 1e9))
            picture[rows, hit] = self._textures[
                self._faces[near[wall[hit]]],
                (up[rows, hit] * TEXTURE).astype(int),
                (along[wall[hit], hit] * TEXTURE).astype(int),
            ]
        image = Image.fromarray(picture.astype(np.uint8))
        blurred = np.asarray(image.filter(ImageFilter.GaussianBlur(1.5 if self.night else 0.6)))
        grain = np.random.default_rng(abs(hash((z, x, yaw))))
        noise = grain.normal(0, 9 if self.night else 2, blurred.shape)
        return (blurred + noise).clip(0, 255).astype(np.uint8)

    def walk(self, places, x=0.0, shake=1.0, seed=0, **camera):
        """The views of a hand-held camera at each z of `places`. It sways, and jolts."""
        jolts = np.random.default_rng(seed).normal(size=(2, len(places), 4))
        sway = shake * (0.6 * jolts[0] + 3 * gaussian_filter1d(jolts[1], 4, axis=0))
        return [
            self.view(z + 0.6 * dz, x + 0.2 * dx, 0.07 * yaw, 0.04 * pitch, **camera)
            for z, (dz, dx, yaw, pitch) in zip(places, sway, strict=True)
        ]


def _texture(seed, night):
    """A facade of panels and windows, or foliage."""
    rng, lamps = np.random.default_rng(seed), np.random.default_rng([*seed, 2])

    def shade():
        by_day = rng.uniform(20, 230)
        return lamps.uniform(20, 230) if night and lamps.random() < 0.5 else by_day

    def clouds(source, cells):
        coarse = Image.fromarray(source.normal(size=(cells, cells)).astype(np.float32))
        return np.asarray(coarse.resize((TEXTURE, TEXTURE), Image.Resampling.BICUBIC))

    texture = np.full((TEXTURE, TEXTURE), shade())
    if rng.random() < 0.3:
        for cells in (6, 14, 40):
            by_day = clouds(rng, cells)
            texture += 22 * (0.6 * by_day + 0.8 * clouds(lamps, cells) if night else by_day)
    else:
        for _ in range(rng.integers(1, 5)):
            top, left, tall, wide = *rng.integers(TEXTURE - 10, size=2), *rng.integers(2, 40, 2)
            grey = shade()
            for start in range(left, TEXTURE, wide + rng.integers(4, 60)):
                texture[top : top + tall, start : start + wide] = grey
    if night:
        texture *= np.exp(0.4 * clouds(lamps, 4))
    return texture.clip(0, 255).astype(np.uint8)
