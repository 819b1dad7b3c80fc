"""Small seeded pictures: each kind is a smooth pattern, and each view a noisy copy of it."""

import io

import numpy as np
from PIL import Image


def view(kind, number=0, size=(48, 64)):
    coarse = np.random.default_rng(kind).integers(0, 256, (6, 8, 3), np.uint8)
    smooth = np.asarray(Image.fromarray(coarse).resize(size[::-1], Image.Resampling.BICUBIC))
    noise = np.random.default_rng([kind, number]).normal(0, 4, smooth.shape)
    return np.clip(smooth + noise, 0, 255).astype(np.uint8)


def encoded(pixels, format="PNG"):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, format)
    return stream.getvalue()


def teach(client, kinds=3, views=4):
    """Learn views of kinds named "kind0" and so on. Returns their ids by label."""
    return {
        f"kind{kind}": client.learn_many(
            [view(kind, number) for number in range(views)], [f"kind{kind}"] * views
        )
        for kind in range(kinds)
    }
