"""What the tree's benchmarks share: vectors to index, and exact answers."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from foveal.images.features import features_named
from foveal.recognition import Recogniser, RecognitionSettings


def recogniser_of(features, views, labels):
    """A recogniser with default settings that has learned the `views` (n, v, d)."""
    recogniser = Recogniser(features, RecognitionSettings(), lambda ids: (ids, views[ids]))
    recogniser.add(np.arange(len(views)), views, labels, [{}] * len(views))
    while recogniser.rebuild(idle=True):
        pass
    return recogniser


class Learned:
    """The root space that some images give."""

    def __init__(self, images, labelled=True):
        self._features = features_named("auto")
        views = np.array([self._features.views(picture) for picture in images.pictures])
        labels = images.labels if labelled else [None] * len(views)
        self._space = recogniser_of(self._features, views, labels)._root.model.space

    def points(self, images):
        return self._space.project(np.array(list(map(self._features.describe, images.pictures))))


def principal_components(vectors, queries, count):
    pca = PCA(count, random_state=0).fit(vectors[:10_000])
    return [np.ascontiguousarray(pca.transform(part), np.float32) for part in (vectors, queries)]


def exact_neighbours(vectors, queries, k):
    flat = NearestNeighbors(n_neighbors=k, algorithm="brute").fit(vectors)
    return flat.kneighbors(queries, return_distance=False)


def recall(found, truth):
    """The share of the true neighbours (queries, k) that were found."""
    return (found.astype(int)[:, :, None] == truth[:, None]).any(axis=1).mean()
