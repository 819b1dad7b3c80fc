"""Seeded vectors, and trees grown from them."""

import numpy as np
from scipy.spatial.distance import cdist

from foveal.tree import Tree


def blobs(count, dimension, seed=0):
    """Vectors of twelve overlapping classes, which vary less in each further direction."""
    random = np.random.default_rng(seed)
    classes = random.integers(12, size=count)
    vectors = 2 * random.normal(size=(12, dimension))[classes] + random.normal(
        size=(count, dimension)
    )
    rotation = np.linalg.qr(random.normal(size=(dimension, dimension)))[0]
    return (vectors / np.arange(1, dimension + 1) ** 0.6 @ rotation).astype(np.float32), classes


def settle(tree):
    while tree.rebuild():
        pass


def grown(vectors, classes, settings=None, step=10):
    """A tree that learned the vectors as a stream, under their row numbers."""
    tree = Tree(vectors.shape[1], settings)
    for start in range(0, len(vectors), step):
        keys = np.arange(start, min(start + step, len(vectors)))
        tree.insert(keys, vectors[keys], classes[keys])
        settle(tree)
    return tree


def recall(tree, vectors, queries, k):
    truth = cdist(queries, vectors).argpartition(k, axis=1)[:, :k]
    return (tree.search(queries, k)[0][:, :, None] == truth[:, None]).any(axis=2).mean()
