"""Someone who adds, moves, replaces and deletes files in the watched folder."""

import io
import itertools
import random

import numpy as np
from PIL import Image

from benchmarks.soak.teacher import NUMBERS_EACH, picture

LABELS = ("filed0", "filed1", "filed2")


class Filer:
    def __init__(self, root, tally, seed, most=60):
        self.root, self.tally, self.most = root, tally, most
        self.random = random.Random(seed)
        self.files = {}
        """The picture's number for each path."""
        self._numbers = itertools.count(999 * NUMBERS_EACH)
        for label in LABELS:
            (root / label).mkdir(parents=True)

    def write(self):
        number = next(self._numbers)
        new = f"{self.random.choice(LABELS)}/{number}.png"
        old = self.random.choice(list(self.files)) if len(self.files) >= self.most else None
        change = self.random.choice(["move", "replace", "delete"]) if old else "add"
        if change == "move":
            (self.root / old).rename(self.root / new)
            self.files[new] = self.files.pop(old)
        elif change == "delete":
            (self.root / old).unlink()
            del self.files[old]
        else:
            Image.fromarray(picture(number)).save(self.root / (old or new))
            self.files[old or new] = number
        self.tally.count("changes to the folder")

    def mirrored(self, client):
        return [
            sample for label in LABELS for sample in client.samples(label, limit=10_000).samples
        ]

    def check_store(self, client):
        """After a `sync`, the collection equals the folder."""
        samples = self.mirrored(client)
        stored = sorted((sample.path, sample.label) for sample in samples)
        wanted = sorted((path, path.partition("/")[0]) for path in self.files)
        if self.tally.expect(stored == wanted, f"the mirror differs: {set(stored) ^ set(wanted)}"):
            for sample in samples:
                served = Image.open(io.BytesIO(client.image(sample.id)))
                same = np.array_equal(served, picture(self.files[sample.path]))
                self.tally.expect(same, f"{sample.path} has the wrong pixels")
