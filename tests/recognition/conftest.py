import numpy as np
import pytest

from foveal.images.features import features_named
from foveal.recognition import Recogniser, RecognitionSettings


class Memory:
    """A recogniser with the store that a collection would give it."""

    def __init__(self, features="auto", tolerance=False, **settings):
        self.features, self.views = features_named(features, tolerance), {}
        self.recogniser = Recogniser(self.features, RecognitionSettings(**settings), self.fetch)
        self.next_id = 1

    def fetch(self, ids):
        found = [id for id in ids.tolist() if id in self.views]
        return np.array(found, np.int64), np.array([self.views[id] for id in found])

    def learn(self, pictures, labels):
        """`labels` may be one for all."""
        ids = range(self.next_id, self.next_id + len(pictures))
        self.next_id = ids.stop
        self.views |= {id: self.features.views(p) for id, p in zip(ids, pictures, strict=True)}
        self.relabel(ids, labels)
        return list(ids)

    def relabel(self, ids, labels):
        labels = [labels] * len(ids) if labels is None or isinstance(labels, str) else labels
        self.recogniser.add(*self.fetch(np.array(ids)), labels, [{}] * len(ids))

    def forget(self, ids):
        self.recogniser.remove(ids)
        self.views = {id: views for id, views in self.views.items() if id not in ids}

    def sync(self):
        while self.recogniser.rebuild(idle=True):
            pass
        assert not self.recogniser.stale

    def ask(self, pictures, k=5):
        return self.recogniser.recognise(np.array([*map(self.features.describe, pictures)]), k)

    def share(self, pictures, label):
        """The share of the pictures that are given this label; None is "unknown"."""
        return np.mean([verdict.label == label for verdict in self.ask(pictures)])


@pytest.fixture
def memory():
    return Memory


@pytest.fixture
def random():
    return np.random.default_rng(0)
