"""The scikit-learn face of the tree."""

import doctest

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import check_estimator

from foveal import estimator
from foveal.estimator import TreeClassifier
from support.manual import follow


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_passes_check_estimator():
    outcomes = [check["status"] for check in check_estimator(TreeClassifier())]
    assert outcomes.count("passed") > 40


def test_it_agrees_with_scikit_learns_own_neighbours():
    X, y = load_digits(return_X_y=True)
    X += np.random.default_rng(0).normal(0, 0.1, X.shape)  # no ties
    ours = TreeClassifier().fit(X[:1500], y[:1500])
    theirs = KNeighborsClassifier(weights="distance").fit(X[:1500], y[:1500])
    assert np.array_equal(ours.kneighbors(X[1500:])[1], theirs.kneighbors(X[1500:])[1])
    assert np.array_equal(ours.kneighbors()[1], theirs.kneighbors()[1])
    assert ours.predict_proba(X[1500:]) == pytest.approx(theirs.predict_proba(X[1500:]), abs=1e-5)


def test_labels_may_arrive_one_after_another_in_any_order():
    X, y = load_digits(return_X_y=True)
    names = np.array(["x" * (digit + 1) for digit in y])
    streamed = TreeClassifier()
    for digit in (3, 0, 9, 5, 1, 2, 8, 4, 7, 6):
        streamed.partial_fit(X[y == digit], names[y == digit])
    assert streamed.classes_.tolist() == sorted(set(names))
    assert np.array_equal(streamed.predict(X), names)


def test_the_examples_are_true(tmp_path):
    follow("docs/tree.md", tmp_path)
    assert doctest.testmod(estimator) == (0, 2)
