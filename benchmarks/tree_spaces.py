"""What the tree's benchmarks share: vectors to index, and exact answers."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from foveal.images.features import features_named
from foveal.recognition import Recogniser, RecognitionSettings


class Learned:
    """A recogniser with default settings that has learned some images."""

    def __init__(self, images, labelled=True):
        self.features = features_named("auto")
        views = np.array([self.features.views(picture) for picture in images.pictures])
        self.recogniser = Recogniser(
            self.features, RecognitionSettings(), lambda ids: (ids, views[ids])
        )
        labels = images.labels if labelled else [None] * len(views)
        self.recogniser.add(np.arange(len(views)), views, labels, [{}] * len(views))
        while self.recogniser.rebuild(idle=True):
            pass

    def describe(self, images):
        return np.array([self.features.describe(picture) for picture in images.pictures])

    def points(self, images):
        """Where the images lie in the root space."""
        return self.recogniser._root.model.space.project(self.describe(images))


def principal_components(vectors, queries, count):
    pca = PCA(count, random_state=0).fit(vectors[:10_000])
    return [np.ascontiguousarray(pca.transform(part), np.float32) for part in (vectors, queries)]


def exact_neighbours(vectors, queries, k):
    flat = NearestNeighbors(n_neighbors=k, algorithm="brute").fit(vectors)
    return flat.kneighbors(queries, return_distance=False)


def recall(found, truth):
    """The share of the true neighbours (queries, k) that were found."""
    return (found.astype(int)[:, :, None] == truth[:, None]).any(axis=1).mean()
