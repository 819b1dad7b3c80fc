"""Fashion-MNIST learned as a stream through the client, in random order and class by class."""

import click
import numpy as np

from benchmarks.datasets import fashion
from benchmarks.harness import Daemon, print_table, timed

BATCH = 100


def stream(client, images):
    for start in range(0, len(images), BATCH):
        part = slice(start, start + BATCH)
        client.learn_many(images.pictures[part], images.labels[part])
    client.sync()


@click.command()
@click.argument("data", required=False)
def main(data):
    taught, asked = fashion()
    orders = {
        "random": np.random.default_rng(0).permutation(len(taught)),
        "class by class": np.argsort(taught.labels, kind="stable"),
    }
    rows = []
    for name, order in orders.items():
        with Daemon() as daemon, daemon.client() as client:
            learning, _ = timed(stream, client, taught.take(order))
            asking, answers = timed(client.recognize_many, asked.pictures)
            scanned = client.tree().scanned / len(taught)
        right = np.array([answer.best for answer in answers]) == asked.labels
        known = np.mean([answer.known for answer in answers])
        speeds = [f"{len(taught) / learning:,.0f}", f"{len(asked) / asking:,.0f}"]
        rows.append([name, f"{right.mean():.4f}", f"{known:.1%}", f"{scanned:.1%}", *speeds])
    print_table(["Order", "Top-1", "Known", "Scanned", "Learned a second", "Answered"], rows)


if __name__ == "__main__":
    main()
