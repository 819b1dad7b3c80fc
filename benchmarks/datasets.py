"""The labelled image sets that benchmarks use, and their splits."""

import gzip
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

FASHION = Path("/usr/share/datasets/fashion-mnist")
"""Where Debian's dataset-fashion-mnist puts its files."""
SEEDS = (0, 1, 2)


@dataclass
class Images:
    """uint8 pictures, (h, w) or (h, w, 3), and a label for each."""

    pictures: list[np.ndarray]
    labels: list[str]

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Iterable[int]) -> "Images":
        rows = list(rows)
        return Images([self.pictures[row] for row in rows], [self.labels[row] for row in rows])

    def only(self, labels: Iterable[str]) -> "Images":
        return self.take(np.flatnonzero(np.isin(self.labels, list(labels))))


def read(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.asarray(image.convert("L" if image.mode == "L" else "RGB"))


def load(folder: Path) -> Images:
    """A set with one subfolder for each label, such as DATA_FOLDER/orl."""
    paths = sorted(folder.glob("*/*"))
    if not paths:
        raise SystemExit(f"{folder} holds no folders of images")
    return Images([read(path) for path in paths], [path.parent.name for path in paths])


def split(images: Images, per_class: int, seed: int) -> tuple[Images, Images]:
    """`per_class` random images of each label, class by class, to learn; the rest to test."""
    random = np.random.default_rng(seed)
    labels = np.array(images.labels)
    classes = [random.permutation(np.flatnonzero(labels == name)) for name in np.unique(labels)]
    return (
        images.take(row for rows in classes for row in rows[:per_class]),
        images.take(row for rows in classes for row in rows[per_class:]),
    )


def fashion(folder: Path = FASHION) -> tuple[Images, Images]:
    """Fashion-MNIST's 60,000 training and 10,000 test images."""

    def payload(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)

    def part(name: str) -> Images:
        pictures = payload(f"{name}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
        return Images(list(pictures), [str(n) for n in payload(f"{name}-labels-idx1-ubyte.gz", 8)])

    return part("train"), part("t10k")
