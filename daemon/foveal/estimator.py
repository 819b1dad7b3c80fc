"""The tree alone, as a scikit-learn classifier. Needs scikit-learn: the `sklearn` extra."""

from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_scalar
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from foveal.tree import Tree, TreeSettings


class TreeClassifier(ClassifierMixin, BaseEstimator):
    """A vote of the `n_neighbors` nearest samples, each weighted by its inverse distance.

    Distances are Euclidean, in the space of X as it is given. The other parameters are those of
    `TreeSettings`. After fitting, `classes_` has the labels and `tree_` the `Tree`.

    >>> classifier = TreeClassifier(n_neighbors=1).fit([[0, 0], [4, 4]], ["cat", "dog"])
    >>> classifier.partial_fit([[9, 0]], ["owl"]).predict([[8, 1], [1, 0]]).tolist()
    ['owl', 'cat']
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        ratio: float = TreeSettings.ratio,
        scale: float | None = TreeSettings.scale,
        search: Literal["margin", "published"] = TreeSettings.search,
        paths: int = TreeSettings.paths,
        budget: int = TreeSettings.budget,
        reach: float = TreeSettings.reach,
        leaf_size: int = TreeSettings.leaf_size,
        discriminants: int = TreeSettings.discriminants,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.ratio = ratio
        self.scale = scale
        self.search = search
        self.paths = paths
        self.budget = budget
        self.reach = reach
        self.leaf_size = leaf_size
        self.discriminants = discriminants

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Forget everything, and learn X (n, features) with the labels y (n,)."""
        return self._learn(X, y, None, first=True)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn more. A new label may come at any time; `classes` only announces some early."""
        return self._learn(X, y, classes, first=not hasattr(self, "tree_"))

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """The distances and indexes (n, n_neighbors) of the nearest, in the order of learning.

        Without X, those of each learned sample, itself apart.
        The published search may find fewer than were asked for. It pads with infinity and -1.
        """
        check_is_fitted(self)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        check_scalar(k, "n_neighbors", Integral, min_val=1, max_val=len(self.tree_) - (X is None))
        self.tree_.settings = self._settings()  # set_params may have changed the search
        if X is None:
            own = np.arange(len(self.tree_))
            found = self.tree_.search(self.tree_.get(own)[0], k + 1)
            others = (found[0] == own[:, None]).argsort(axis=1, kind="stable")[:, :k]
            indexes, distances = (np.take_along_axis(part, others, axis=1) for part in found)
        else:
            indexes, distances = self.tree_.search(validate_data(self, X, reset=False), k)
        return (distances.astype(np.float64), indexes) if return_distance else indexes

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Each of `classes_`' share (n, classes) of the vote."""
        check_is_fitted(self)
        distances, indexes = self.kneighbors(X, min(self.n_neighbors, len(self.tree_)))
        # Relative to the nearest, so that exact matches take the whole vote.
        weights = np.ones_like(distances)
        np.divide(distances[:, :1], distances, out=weights, where=distances > 0)
        votes = np.zeros((len(indexes), len(self.classes_)))
        columns = self.classes_.searchsorted(self._arrived)[self.tree_.get(indexes)[1]]
        np.add.at(votes, (np.indices(indexes.shape)[0].ravel(), columns), weights.ravel())
        return votes / votes.sum(axis=1, keepdims=True)

    def predict(self, X: ArrayLike) -> np.ndarray:
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def _learn(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None, first: bool) -> Self:
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        vectors, labels = validate_data(self, X, y, reset=first)
        check_classification_targets(labels)
        tree = Tree(vectors.shape[1], self._settings()) if first else self.tree_
        # The tree knows a label by its place in the order of arrival, which never changes.
        arrived = labels[:0] if first else self._arrived
        known = unique_labels(labels, *([] if first else [self.classes_]))
        if classes is not None:
            known = unique_labels(known, classes)
        arrived = np.concatenate([arrived, np.setdiff1d(known, arrived)])
        numbers = arrived.argsort()[known.searchsorted(labels)]

        tree.insert(len(tree) + np.arange(len(labels)), vectors, numbers)
        while tree.rebuild():
            pass
        self.tree_: Tree = tree
        self.classes_: np.ndarray = known
        self._arrived: np.ndarray = arrived
        return self

    def _settings(self) -> TreeSettings:
        parameters = self.get_params()
        del parameters["n_neighbors"]
        return TreeSettings(**parameters)
