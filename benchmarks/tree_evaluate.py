"""`evaluate` through the daemon: how long it takes, and how well it finds wrong labels."""

import sys
from pathlib import Path

import numpy as np

from benchmarks.datasets import Images, fashion, load
from benchmarks.harness import Daemon, print_table, timed
from benchmarks.scale import draw

WRONG = 0.03


def survey(name, images):
    random = np.random.default_rng(0)
    labels, names = list(images.labels), np.unique(images.labels)
    wrong = random.choice(len(labels), round(WRONG * len(labels)), replace=False)
    for row in wrong:
        labels[row] = str(random.choice(names[names != labels[row]]))
    with Daemon() as daemon, daemon.client(timeout=3600) as client:
        ids = np.array(client.learn_many(images.pictures, labels=labels))
        client.sync()
        seconds, report = timed(client.evaluate)
    caught = np.isin([suspect.id for suspect in report.suspects], ids[wrong]).sum()
    counts = report.samples, len(wrong), len(report.suspects), caught
    return [name, *(f"{count:,}" for count in counts), f"{seconds:.1f}"]


def main(data):
    sets = {name: load(data / name) for name in ("orl", "steel", "yaleb")}
    perturbed = draw(fashion()[0], 100_000, np.random.default_rng(0))
    sets["Fashion-MNIST, perturbed"] = Images(*perturbed)
    print_table(
        ["Set", "Tested", "Labels made wrong", "Suspects", "Of them wrong", "Seconds"],
        [survey(*pair) for pair in sets.items()],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
