"""Shifted, scaled and turned copies of a picture, from which tolerance is learned."""

from collections.abc import Iterator

import numpy as np

from foveal.images.features.kernels import as_channels, warp

SHIFT = 0.10
SCALE = 0.15
TURN = np.radians(10)
COPIES = 24

# A lattice in the four-dimensional cube of poses. It covers the range evenly with far fewer
# copies than a grid of three steps each way (81) would need.
_STEPS, _STARTS = np.array([1, 5, 7, 11]), np.array([0, 3, 9, 16])
_POSES = np.linspace(-1, 1, COPIES)[(np.outer(np.arange(COPIES), _STEPS) + _STARTS) % COPIES]


def perturbed(pixels: np.ndarray) -> Iterator[np.ndarray]:
    """`COPIES` pictures of the same size as uint8 `pixels`, whose border they extend."""
    source = as_channels(pixels)
    height, width, _ = source.shape
    for right, down, zoom, turn in _POSES:
        copy = warp(
            source, right * SHIFT * width, down * SHIFT * height, 1 + zoom * SCALE, turn * TURN
        )
        yield copy.reshape(pixels.shape)
