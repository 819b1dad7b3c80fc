"""Query time and resident memory of a daemon that grows from 100,000 to 1,000,000 samples.

The samples are Fashion-MNIST images, each shifted, scaled and turned at random. They carry its 10
labels, or else each of 5,000 images is a label.
"""

import shutil
import tempfile
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks.datasets import Images, fashion
from benchmarks.harness import Daemon, print_table, timed
from benchmarks.tree_spaces import exact_neighbours, recall
from foveal.images.features import features_named
from foveal.recognition import Recogniser, RecognitionSettings
from foveal.recognition.kernels import NEIGHBOURS
from foveal.store import snapshot

SIZES = (100_000, 1_000_000)
LABELS = (10, 5000)
BATCH = 1000
QUERIES = 1000
HOUR = 3600


def perturbed(picture, random):
    turn, zoom = random.uniform(-10, 10), random.uniform(0.9, 1.1)
    matrix = cv2.getRotationMatrix2D((13.5, 13.5), turn, zoom)
    matrix[:, 2] += random.uniform(-2, 2, 2)
    return cv2.warpAffine(picture, matrix, (28, 28))


def draw(images, count, random):
    chosen = images.take(random.integers(len(images), size=count))
    return [perturbed(picture, random) for picture in chosen.pictures], chosen.labels


def sources(labels):
    """The images to perturb for learning, and those for queries."""
    taught, unseen = fashion()
    if labels == 10:
        return taught, unseen
    things = Images(taught.pictures[:labels], [str(row) for row in range(labels)])
    return things, things


def grow(labels, folder):
    """Leaves a state of each size in `folder`. Gives each one's memory, in bytes a sample."""
    random, taught, memory, held = np.random.default_rng(0), sources(labels)[0], [], 0
    with Daemon(state=folder / "growing") as daemon, daemon.client(timeout=HOUR) as client:
        empty = psutil.Process(daemon.process.pid).memory_info().rss
        for size in SIZES:
            for _ in range((size - held) // BATCH):
                client.learn_many(*draw(taught, BATCH, random))
            client.sync(timeout=HOUR)
            status = Path(f"/proc/{daemon.process.pid}/status").read_text().split()
            now, peak = (1024 * int(status[status.index(key) + 1]) for key in ("VmRSS:", "VmHWM:"))
            memory.append([total / size for total in (now, now - empty, peak)])
            shutil.copytree(daemon.state, folder / str(size))  # it is idle, and has saved all
            held = size
    shutil.rmtree(daemon.state)
    return memory


def median_microseconds(ask, queries):
    """The least of five rounds' medians."""
    return 1e6 * min(np.median([timed(ask, query)[0] for query in queries]) for _ in range(5))


def query(labels, state):
    """Microseconds through the client and in the tree alone, the tree's recall, and top-1."""
    queries, truth = draw(sources(labels)[1], QUERIES, np.random.default_rng(1))
    with Daemon(state=state) as daemon, daemon.client(timeout=HOUR) as client:
        client.sync(timeout=HOUR)
        through_client = median_microseconds(client.recognize, queries)
        named = [answer.best for answer in client.recognize_many(queries)]
    features = features_named("auto")
    recogniser = Recogniser(features, RecognitionSettings(), fetch=None)
    recogniser.restore(snapshot.load(next(state.rglob("recogniser.npz"))))
    tree, space = recogniser._root.tree, recogniser._root.model.space
    points = space.project(np.array([features.describe(picture) for picture in queries]))
    alone = median_microseconds(lambda point: tree.search(point[None], NEIGHBOURS), points)
    keys = tree.keys()
    nearest = keys[exact_neighbours(tree.get(keys)[0], points, 1)]
    found = recall(tree.search(points, NEIGHBOURS)[0], nearest)
    return through_client, alone, found, np.mean(np.array(named) == truth)


def main():
    rows = []
    for labels in LABELS:
        with tempfile.TemporaryDirectory() as folder:
            for size, memory in zip(SIZES, grow(labels, Path(folder)), strict=True):
                *times, found, right = query(labels, Path(folder, str(size)))
                whole = [f"{number:,.0f}" for number in (size, labels, *times, *memory)]
                rows.append([*whole, f"{found:.3f}", f"{right:.3f}"])
    times = ["`recognize`, µs", "Tree alone, µs"]
    memory = ["Resident bytes a sample", "Less the empty daemon's", "At the peak"]
    print_table(["Samples", "Labels", *times, *memory, "Recall", "Top-1"], rows)


if __name__ == "__main__":
    main()
