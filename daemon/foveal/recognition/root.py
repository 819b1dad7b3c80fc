"""One generation of the recogniser: a model, and the tree of all samples in its space."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from foveal.recognition.kernels import NEGATIVE
from foveal.recognition.model import Model, prefixed, section
from foveal.recognition.settings import RecognitionSettings
from foveal.tree import Tree

GROWTH = 0.5
"""Under a stream, the root is refitted once this share of its samples has changed."""
LARGE = 10_000
"""Beyond this size the root waits until the collection has doubled."""
IDLE_SHARE = 0.02
"""When there is time, this share of changed samples, or of new labels, is reason enough."""


@dataclass
class Root:
    model: Model
    tree: Tree
    views: int
    """How many points a sample has. Their keys in the tree are `id * views + view`."""
    size: int = 0
    """How many samples there were when the model was fitted. The next three are of that time."""
    labels: int = 0
    next_class: int = 0
    last_id: int = -1
    changes: int = 0
    model_remembers: bool = False
    """Whether a forgotten sample has left a trace in the model."""
    tree_remembers: bool = False

    def add(self, ids: np.ndarray, views: np.ndarray, classes: np.ndarray) -> None:
        points = self.model.space.project(views.reshape(-1, views.shape[2]))
        parted = np.where(classes > NEGATIVE, classes, -1)
        self.tree.insert(self._keys(ids), points, parted.repeat(self.views))
        self.changes += len(ids)

    def remove(self, ids: np.ndarray) -> None:
        self.tree.remove(self._keys(ids))
        self.changes += len(ids)
        self.tree_remembers = True
        self.model_remembers |= bool(np.isin(ids, self.model.fitted).any())

    def is_due(self, idle: bool, next_class: int) -> bool:
        """Whether to fit a new root, now that the roster has come to `next_class`."""
        if self.changes > self.size * (GROWTH if self.size < LARGE else 1):
            return True
        return idle and (
            self.model_remembers
            or self.changes > self.size * IDLE_SHARE
            or next_class - self.next_class > self.labels * IDLE_SHARE
        )

    def nearest(self, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ids (m, k), distances and points (m, k, D) of the nearest samples; id -1 pads.

        A sample appears once, by its nearest view.
        """
        if self.views == 1:
            return self.tree.neighbours(points, k)
        keys, distances = self.tree.search(points, k * self.views)
        ids = keys // self.views
        order = ids.argsort(axis=1, kind="stable")
        rows = np.arange(len(ids))[:, None]
        repeated = np.zeros(ids.shape, bool)
        repeated[rows, order[:, 1:]] = np.diff(ids[rows, order], axis=1) == 0
        firsts = (repeated & (ids >= 0)).argsort(axis=1, kind="stable")[:, :k]
        near = self.tree.get(keys[rows, firsts])[0].reshape(len(ids), k, -1)
        return ids[rows, firsts], distances[rows, firsts], near

    def to_arrays(self) -> dict[str, np.ndarray]:
        counts = [getattr(self, field.name) for field in fields(self)[2:]]
        return {
            **prefixed("model", self.model.to_arrays()),
            **prefixed("tree", self.tree.to_arrays()),
            "counts": np.array(counts, np.int64),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], settings: RecognitionSettings) -> "Root":
        model = Model.from_arrays(section("model", arrays), settings.circular)
        tree = Tree.from_arrays(section("tree", arrays), settings.tree)
        return cls(model, tree, *arrays["counts"].tolist())

    def _keys(self, ids: np.ndarray) -> np.ndarray:
        return np.add.outer(ids * self.views, np.arange(self.views)).ravel()
