"""What each part of the tree earns. An image gets the label of the nearest sample found."""

import sys
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.datasets import SEEDS, fashion, load, split
from benchmarks.harness import print_table, timed
from benchmarks.tree_spaces import Learned, exact_neighbours, recall
from foveal.tree import Tree, TreeSettings, fitting, warm_up

SMALL_SETS = {"yaleb": 10, "steel": 30}
TIMED = 1000
K = 10
PUBLISHED = {"search": "published"}

# A name: whether the root space is discriminant, whether nodes have their own, and the settings.
VARIANTS = {
    "The default": (True, True, {}),
    "Flat: every sample is compared": (True, True, {"budget": 10**9}),
    "One projection for all nodes": (True, False, {}),
    "MEF at the nodes": (True, True, {"discriminants": 0}),
    "MEF at the root": (False, True, {}),
    "MEF at both": (False, True, {"discriminants": 0}),
    "Published search, 10 paths": (True, True, PUBLISHED),
    "Published search, 1 path": (True, True, {**PUBLISHED, "paths": 1}),
    "Published search, 1 path, MEF at the nodes": (
        True,
        True,
        {**PUBLISHED, "paths": 1, "discriminants": 0},
    ),
}


def grow(points, classes, own_projections, settings):
    tree = Tree(points.shape[1], TreeSettings(**settings))
    tree.insert(np.arange(len(points)), points, classes)
    top = fitting.fit_subspace(points - points.mean(axis=0), classes, tree.settings.discriminants)
    shared = mock.patch.object(fitting, "fit_subspace", lambda *_: top)
    with nullcontext() if own_projections else shared:
        tree.rebuild(everything=True)
    return tree


def measure(taught, unseen):
    """For each variant: top-1, recall, samples compared, and microseconds a query."""
    names, classes = np.unique(taught.labels, return_inverse=True)
    spaces = {}
    for discriminant in (True, False):
        learned = Learned(taught, labelled=discriminant)
        points, queries = learned.points(taught), learned.points(unseen)
        spaces[discriminant] = points, queries, exact_neighbours(points, queries, K)
    for discriminant, own_projections, settings in VARIANTS.values():
        points, queries, truth = spaces[discriminant]
        tree = grow(points, classes, own_projections, settings)
        found = tree.search(queries, K)[0]
        compared = tree.scanned / tree.queries
        seconds = min(timed(tree.search, queries[:TIMED], K)[0] for _ in range(3))
        right = np.mean(names[classes[found[:, 0]]] == unseen.labels)
        yield right, recall(found, truth), compared, 1e6 * seconds / len(queries[:TIMED])


def main(data):
    warm_up()
    small = []
    for name, per_class in SMALL_SETS.items():
        images = load(data / name)
        runs = [list(measure(*split(images, per_class, seed))) for seed in SEEDS]
        small.append(np.mean(runs, axis=0)[:, 0])
    rows = [
        [
            name,
            *(f"{share:.3f}" for share in (*accuracies, *large[:2])),
            *(f"{n:,.0f}" for n in large[2:]),
        ]
        for name, large, *accuracies in zip(VARIANTS, measure(*fashion()), *small, strict=True)
    ]
    sets = [f"{name}, {per_class}" for name, per_class in SMALL_SETS.items()]
    print_table(["Variant", *sets, "Fashion-MNIST", "Recall", "Compared", "µs"], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(Path(sys.argv[1]))
