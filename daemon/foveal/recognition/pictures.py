"""A node of the tree as pictures, such as eigenfaces."""

import numpy as np

from foveal.algebra import principal_axes
from foveal.images.features import Features
from foveal.recognition.space import mean_of


def node_pictures(
    features: Features, vectors: np.ndarray, mdf: np.ndarray
) -> dict[str, np.ndarray]:
    """The mean and leading directions of a node with these samples (n, d)."""
    if not len(vectors):
        return {}
    shown = {"mean": mean_of(vectors)}
    # The node's own MEF lie in the whitened root space, and look like noise.
    mef = principal_axes(vectors - shown["mean"], 5)[: len(vectors) - 1]
    for name, directions in (("MEF", mef), ("MDF", mdf[:5])):
        shown |= {f"{name} {i}": direction for i, direction in enumerate(directions, 1)}
    drawn = {name: features.picture(vector) for name, vector in shown.items()}
    return {name: picture for name, picture in drawn.items() if picture is not None}
