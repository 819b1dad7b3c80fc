"""flowers, 30, with DINOv2-small through the daemon; and flat classifiers on the same vectors."""

import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.datasets import SEEDS, Images, load, split
from benchmarks.harness import Daemon, print_table
from foveal.images.features import features_named

FEATURES = "hf:facebook/dinov2-small"
PEERS = {"1-NN": KNeighborsClassifier(1), "Logistic regression": LogisticRegressionCV(max_iter=999)}


def ours(taught, unseen):
    with Daemon("--features", FEATURES) as daemon, daemon.client(timeout=3600) as client:
        client.learn_many(taught.pictures, labels=taught.labels)
        client.sync()
        named = [answer.best for answer in client.recognize_many(unseen.pictures)]
    return np.mean(np.array(named) == unseen.labels)


def main(data):
    flowers, encoder = load(data / "flowers"), features_named(FEATURES)
    vectors = Images([encoder.describe(picture) for picture in flowers.pictures], flowers.labels)
    scores = {"foveal": [ours(*split(flowers, 30, seed)) for seed in SEEDS]}
    for name, peer in PEERS.items():
        scores[name] = [
            peer.fit(taught.pictures, taught.labels).score(unseen.pictures, unseen.labels)
            for taught, unseen in (split(vectors, 30, seed) for seed in SEEDS)
        ]
    print_table(["Classifier", "Top-1"], [[n, f"{np.mean(s):.3f}"] for n, s in scores.items()])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
