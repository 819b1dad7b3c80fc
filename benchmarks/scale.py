"""Query time and resident memory of a daemon that grows from 100,000 to 1,000,000 samples.

The samples are Fashion-MNIST images, each shifted, scaled and turned at random. They carry its 10
labels, or else each of 5,000 images is a label. Give the numbers of labels to run only those.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks.datasets import fashion
from benchmarks.harness import Daemon, print_table, timed
from benchmarks.tree_spaces import exact_neighbours, recall
from foveal.images.features import features_named
from foveal.recognition import Recogniser, RecognitionSettings
from foveal.store import snapshot

SIZES = (100_000, 1_000_000)
BATCH = 1000
QUERIES = 1000
HOURS = 3600


def perturbed(picture, random):
    turn, zoom = random.uniform(-10, 10), random.uniform(0.9, 1.1)
    matrix = cv2.getRotationMatrix2D((13.5, 13.5), turn, zoom)
    matrix[:, 2] += random.uniform(-2, 2, 2)
    return cv2.warpAffine(picture, matrix, (28, 28))


def draw(images, count, random):
    chosen = images.take(random.integers(len(images), size=count))
    return [perturbed(picture, random) for picture in chosen.pictures], chosen.labels


def median_microseconds(ask, queries):
    """The least of three rounds' medians."""
    return 1e6 * min(np.median([timed(ask, query)[0] for query in queries]) for _ in range(3))


def tree_alone(state, queries):
    """The time of a search in the tree that the daemon saved, and the recall of the nearest."""
    features = features_named("auto")
    recogniser = Recogniser(features, RecognitionSettings(), fetch=None)
    recogniser.restore(snapshot.load(next(state.rglob("recogniser.npz"))))
    tree, space = recogniser._root.tree, recogniser._root.model.space
    points = space.project(np.array([features.describe(query) for query in queries]))
    keys = tree.keys()
    truth = keys[exact_neighbours(tree.get(keys)[0], points, 1)]
    microseconds = median_microseconds(lambda point: tree.search(point[None], 10), points)
    return microseconds, recall(tree.search(points, 10)[0], truth)


def grow(taught, unseen, labels):
    """A row of the table for each size."""
    random = np.random.default_rng(0)
    queries, truth = draw(unseen, QUERIES, random)
    with Daemon() as daemon:
        empty, held = psutil.Process(daemon.process.pid).memory_info().rss, 0
        for size in SIZES:
            with daemon.client(timeout=HOURS) as client:
                for _ in range((size - held) // BATCH):
                    client.learn_many(*draw(taught, BATCH, random))
                client.sync(timeout=HOURS)
                through_client = median_microseconds(client.recognize, queries)
                named = [answer.best for answer in client.recognize_many(queries)]
            status = Path(f"/proc/{daemon.process.pid}/status").read_text().split()
            now, peak = (1024 * int(status[status.index(key) + 1]) for key in ("VmRSS:", "VmHWM:"))
            daemon.stop()
            search, found = tree_alone(daemon.state, queries)
            yield [
                f"{size:,}",
                f"{labels:,}",
                f"{through_client:.0f}",
                f"{search:.1f}",
                f"{found:.3f}",
                f"{np.mean(np.array(named) == truth):.3f}",
                *(f"{total / size:,.0f}" for total in (now, now - empty, peak)),
            ]
            if (held := size) < SIZES[-1]:
                daemon.start()


def main(label_counts):
    taught, unseen = fashion()
    rows = []
    for labels in label_counts:
        things = taught.take(range(labels))
        things.labels = [str(row) for row in range(labels)]
        rows += grow(taught, unseen, labels) if labels == 10 else grow(things, things, labels)
    times = ["`recognize`, µs", "Tree alone, µs", "Recall", "Top-1"]
    memory = ["Resident bytes a sample", "Less the empty daemon's", "At the peak"]
    print_table(["Samples", "Labels", *times, *memory], rows)


if __name__ == "__main__":
    main([int(count) for count in sys.argv[2:]] or [10, 5000])
