"""A folder, and a mirror of it into a real catalogue with no indexes behind it."""

import io
import os
import threading
import time
from dataclasses import replace
from unittest import mock

import numpy as np
from PIL import Image

from foveal.ingest.folder import Mirror
from foveal.store.catalogue import Catalogue
from foveal_client.errors import DiskFull


def picture(number, format="PNG", side=8):
    """A small grey image file that shows which number it was made from."""
    pixels = np.zeros((side, side), np.uint8)
    pixels[-1, -4:] = list(number.to_bytes(4))
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format)
    return file.getvalue()


def eventually(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.005)


class BareCollection:
    """Keeps each picture's number where a collection keeps features."""

    def __init__(self, folder):
        self.catalogue = Catalogue(folder)
        self.files, self.file = self.catalogue.files, self.catalogue.file
        self.numbers = {}
        self.decoded = 0
        self.full = False
        self._lock = threading.Lock()

    def prepare(self, picture):
        with self._lock:
            self.decoded += 1
        return (int.from_bytes(picture.grey()[-1, -4:].tobytes()),)

    def mirror(self, put, gone):
        if self.full:
            raise DiskFull("the disk is full")
        with self.catalogue.write() as change:
            records = []
            for record, prepared in put:
                if prepared:
                    record = replace(
                        record, sample=change.add(record.label, record.values, (8,) * 3)
                    )
                    self.numbers[record.sample] = prepared[0]
                records.append(record)
            change.replace_files(records, gone)


class Mirrored:
    def __init__(self, base):
        self.root, self.state = base / "root", base / "state"
        self.root.mkdir()
        self.state.mkdir()
        self.collection = BareCollection(self.state)
        self.mirror = None

    def start(self, **options):
        self.stop()
        self.mirror = Mirror(self.collection, self.root, **{"state": self.state, **options})
        self.mirror.start()

    def stop(self):
        if self.mirror:
            self.mirror.stop()
            self.mirror = None

    def close(self):
        self.stop()
        self.collection.catalogue.database.close()

    def sync(self, confirm=False, seconds=60):
        if not self.mirror:
            self.start()
        self.mirror.sync(time.monotonic() + seconds, confirm)

    def at_one_go(self):
        """No loss is judged meanwhile, however long a loaded machine stalls the caller."""
        return mock.patch.object(Mirror, "_has_unjudged_losses", return_value=False)

    def place(self, name):
        file = self.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        return file

    def write(self, name, content):
        """`content` is bytes, or the number of a picture."""
        self.place(name).write_bytes(picture(content) if isinstance(content, int) else content)

    def move(self, old, new):
        os.rename(self.root / old, self.place(new))

    def samples(self):
        return {os.fsdecode(s.path): s for s in self.collection.catalogue.page(limit=10**9)}

    def contents(self):
        return {path: self.collection.numbers[s.id] for path, s in self.samples().items()}

    def ids(self):
        return {path: sample.id for path, sample in self.samples().items()}

    def labels(self):
        return {path: sample.label for path, sample in self.samples().items()}

    def skipped(self):
        return {os.fsdecode(r.path): r.problem for r in self.collection.catalogue.skipped()}

    def forget(self, name):
        with self.collection.catalogue.write() as change:
            change.forget([self.ids()[name]])

    def relabel(self, name, label):
        with self.collection.catalogue.write() as change:
            change.relabel([self.ids()[name]], label)
