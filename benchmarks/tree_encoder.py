"""flowers, 30, with DINOv2-small: the recogniser, and flat classifiers on the same vectors."""

import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.datasets import SEEDS, Images, load, split
from benchmarks.harness import print_table
from benchmarks.tree_spaces import recogniser_of
from foveal.images.features import features_named

PEERS = {
    "1-NN": KNeighborsClassifier(1),
    "Logistic regression": GridSearchCV(LogisticRegression(), {"C": [1, 10, 100, 1000]}),
}


def compare(encoder, described):
    scores = []
    for seed in SEEDS:
        taught, unseen = split(described, 30, seed)
        stored, queries = np.array(taught.pictures, np.float16), np.array(unseen.pictures)
        verdicts = recogniser_of(encoder, stored[:, None], taught.labels).recognise(queries)
        answers = [[verdict.best for verdict in verdicts]]
        answers += [p.fit(taught.pictures, taught.labels).predict(queries) for p in PEERS.values()]
        scores.append(np.mean(np.array(answers) == unseen.labels, axis=1))
    print_table(["foveal", *PEERS], [[f"{score:.3f}" for score in np.mean(scores, axis=0)]])


if __name__ == "__main__":
    flowers = load(Path(sys.argv[1], "flowers"))
    dino = features_named("hf:facebook/dinov2-small")
    compare(dino, Images(list(map(dino.describe, flowers.pictures)), flowers.labels))
