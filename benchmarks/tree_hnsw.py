"""The tree against hnswlib on the same 60,000 Fashion-MNIST vectors, on one thread.

Each index learns the vectors as a stream. Each then gets its fastest setting, of those tried, that
finds 99% of the true neighbours of unseen images.
"""

from bisect import bisect_left
from dataclasses import replace

import hnswlib
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.datasets import fashion
from benchmarks.harness import print_table, timed
from benchmarks.tree_spaces import Learned, exact_neighbours, principal_components, recall
from foveal.tree import Tree, warm_up

RECALL = 0.99
QUERIES = 3000
BATCH = 16
REPEATS = 5


class Ours:
    def __init__(self, vectors):
        self.tree = Tree(vectors.shape[1])

    def insert(self, keys, vectors, classes):
        self.tree.insert(keys, vectors, classes)
        while self.tree.rebuild():
            pass

    def search(self, queries, k):
        return self.tree.search(queries, k)[0]

    def ladders(self, k):
        """Sequences of ever more thorough settings."""
        budgets = np.geomspace(500, 20_000, 40).astype(int).tolist()
        return [
            [{"reach": reach, "budget": budget} for budget in budgets]
            for reach in (0.35, 0.4, 0.45, 0.5, 0.6)
        ]

    def choose(self, setting):
        self.tree.settings = replace(self.tree.settings, **setting)


class Hnswlib:
    def __init__(self, vectors):
        self.index = hnswlib.Index("l2", vectors.shape[1])
        self.index.init_index(len(vectors), M=16, ef_construction=200)  # its defaults
        self.index.set_num_threads(1)

    def insert(self, keys, vectors, classes):
        self.index.add_items(vectors, keys)

    def search(self, queries, k):
        return self.index.knn_query(queries, k)[0]

    def ladders(self, k):
        return [[{"ef": ef} for ef in np.unique(np.geomspace(k, 500, 80).astype(int)).tolist()]]

    def choose(self, setting):
        self.index.set_ef(setting["ef"])


def stream(index, vectors, classes):
    for start in range(0, len(vectors), BATCH):
        keys = np.arange(start, min(start + BATCH, len(vectors)))
        index.insert(keys, vectors[keys], classes[keys])


def sufficient(index, queries, truth):
    """The first setting on each ladder that reaches the recall."""
    k = truth.shape[1]

    def reaches(setting):
        index.choose(setting)
        return recall(index.search(queries, k), truth) >= RECALL

    for ladder in index.ladders(k):
        if (rung := bisect_left(ladder, True, key=reaches)) < len(ladder):
            yield ladder[rung]


def fastest(index, queries, truth):
    """Microseconds a query, with all in one call and with a call each; and the setting."""
    k = truth.shape[1]

    def together(setting):
        index.choose(setting)
        return min(timed(index.search, queries, k)[0] for _ in range(REPEATS))

    def singly():
        for row in range(len(queries)):
            index.search(queries[row : row + 1], k)

    setting = min(sufficient(index, queries, truth), key=together)
    seconds = together(setting), min(timed(singly)[0] for _ in range(REPEATS))
    return *(1e6 * part / len(queries) for part in seconds), setting


def compare(name, vectors, classes, queries):
    """Rows of the table, for one kind of vectors."""

    def row(task, ours, theirs, note=""):
        return [name, task, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}", note]

    indexes = Ours(vectors), Hnswlib(vectors)
    seconds = [timed(stream, index, vectors, classes)[0] for index in indexes]
    yield row("an insert", *(1e6 * part / len(vectors) for part in seconds))
    for k in (1, 10):
        truth = exact_neighbours(vectors, queries, k)
        together, singly, settings = zip(
            *(fastest(i, queries, truth) for i in indexes), strict=True
        )
        chosen = ", ".join(f"{key} {value}" for part in settings for key, value in part.items())
        yield row(f"a query for {k}", *together, chosen)
        yield row(f"a query for {k}, one a call", *singly)


def main():
    warm_up()
    taught, unseen = fashion()
    unseen = unseen.take(range(QUERIES))
    classes = np.array(taught.labels, int)
    learned = Learned(taught)
    pixels = [
        np.array(part.pictures, np.float32).reshape(len(part), -1) for part in (taught, unseen)
    ]
    spaces = {
        "Root space": (learned.points(taught), learned.points(unseen)),
        "Pixels, 128 principal components": principal_components(*pixels, 128),
    }
    print_table(
        ["Vectors", "µs for", "foveal", "hnswlib", "Times faster", "Settings"],
        [row for name, (a, b) in spaces.items() for row in compare(name, a, classes, b)],
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
