"""Errors of `recognize` on small sets, against peers on pixels and on foveal's own features."""

import json
import tempfile
import time
from pathlib import Path

import click
import cv2
import numpy as np
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from benchmarks.datasets import SEEDS, load, split
from benchmarks.harness import Daemon, print_table
from foveal.images.features import features_named

CASES = [
    ("orl", 2),
    ("orl", 5),
    ("yaleb", 3),
    ("yaleb", 10),
    ("coil17", 4),
    ("steel", 30),
    ("flowers", 30),
]
SHRINKAGES = ("auto", 0.01, 0.1, 0.5)


def drop_in(client, folder, images):
    """Save one class after another, each once the daemon has learned the one before."""
    for label in dict.fromkeys(images.labels):
        (folder / label).mkdir()
        for number, picture in enumerate(images.only([label]).pictures):
            Image.fromarray(picture).save(folder / label / f"{number}.png", compress_level=1)
        while client.status().labels.get(label) != images.labels.count(label):
            time.sleep(0.1)
    client.sync()


def on_pixels(taught, asked, labels):
    """Each peer's name and answers. A peer with a setting appears once for each value."""
    names, classes = np.unique(labels, return_inverse=True)

    def resized(pictures, mode, side):
        return np.array([Image.fromarray(p).convert(mode).resize((side, side)) for p in pictures])

    for name, model, side in [
        ("Fisher", cv2.face.FisherFaceRecognizer_create(), 48),
        ("LBPH", cv2.face.LBPHFaceRecognizer_create(), 96),
    ]:
        model.train(list(resized(taught, "L", side)), classes.astype(np.int32))
        yield name, [names[model.predict(picture)[0]] for picture in resized(asked, "L", side)]

    mode = "L" if taught[0].ndim == 2 else "RGB"
    rows, queries = (resized(p, mode, 48).reshape(len(p), -1) / 255 for p in (taught, asked))
    yield from flat(rows, queries, labels)
    yield "RBF SVM", SVC(C=100).fit(rows, labels).predict(queries)


def flat(rows, queries, labels):
    yield "1-NN", KNeighborsClassifier(1).fit(rows, labels).predict(queries)
    for shrinkage in SHRINKAGES:
        lda = LinearDiscriminantAnalysis("lsqr", shrinkage)
        yield f"LDA {shrinkage}", make_pipeline(PCA(), lda).fit(rows, labels).predict(queries)


def errors(client, folder, taught, asked):
    """How many of `asked` each method gets wrong, by (input, method)."""
    drop_in(client, folder, taught)
    describe = features_named("auto").describe
    rows, queries = (np.array([describe(p) for p in part.pictures]) for part in (taught, asked))
    answers = {
        "foveal": [("foveal", [answer.best for answer in client.recognize_many(asked.pictures)])],
        "pixels": on_pixels(taught.pictures, asked.pictures, taught.labels),
        "features": flat(rows, queries, taught.labels),
    }
    return {
        (given, method): np.sum(np.array(labels) != asked.labels)
        for given, methods in answers.items()
        for method, labels in methods
    }


def best(means, given, prefix=""):
    """The fewest errors among these methods, and whose they are."""
    return min((n, m) for (g, m), n in means.items() if g == given and m.startswith(prefix))


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def main(data):
    cv2.setNumThreads(1)
    rows, ratios = [], []
    for name, per_class in CASES:
        images = load(data / name)
        splits = [split(images, per_class, seed) for seed in SEEDS]
        with tempfile.TemporaryDirectory() as home:
            config, folders = Path(home, "foveal.toml"), [Path(home, f"s{s}") for s in SEEDS]
            for folder in folders:
                folder.mkdir()
                with config.open("a") as file:
                    print(f"collections.{folder.name}.folder =", json.dumps(str(folder)), file=file)
            with Daemon("--config", config) as daemon:
                counts = []
                for folder, (taught, asked) in zip(folders, splits, strict=True):
                    with daemon.client(folder.name) as client:
                        counts.append(errors(client, folder, taught, asked))
        means = {key: np.mean([count[key] for count in counts]) for key in counts[0]}
        ours, (theirs, peer) = means["foveal", "foveal"], best(means, "pixels")
        ratios.append((ours + 1) / (theirs + 1))
        rows.append(
            [
                f"{name}, {per_class}",
                len(asked),
                f"{1 - ours / len(asked):.3f}",
                f"{ours:.1f}",
                f"{theirs:.1f} ({peer.split()[0]})",
                f"{ratios[-1]:.2f}",
                f"{best(means, 'features', '1-NN')[0]:.1f}",
                f"{best(means, 'features', 'LDA')[0]:.1f}",
            ]
        )
    headings = ["Set", "Tests", "Top-1", "Errors", "Best peer's", "Ratio", "Flat 1-NN", "Flat LDA"]
    print_table(headings, rows)
    print(f"\ngeometric mean of the ratios: {np.exp(np.log(ratios).mean()):.2f} (target 0.33)")


if __name__ == "__main__":
    main()
