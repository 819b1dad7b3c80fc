"""A client that knows what every reply must be, since it touches only samples of its own."""

import io
import random
import time
from collections import deque

import numpy as np
from PIL import Image

from foveal_client import Busy

SIDE = 32
KINDS = 4
NUMBERS_EACH = 10**7
PATIENCE = 900
"""Seconds. A write that a kill interrupts is sent again, with its token, until it is answered."""


def picture(number):
    """Its kind's smooth pattern, under noise that no other picture has."""
    kind = number // NUMBERS_EACH, number % KINDS
    coarse = np.random.default_rng(kind).integers(40, 216, (4, 4), np.uint8)
    smooth = np.asarray(Image.fromarray(coarse).resize((SIDE, SIDE), Image.Resampling.BILINEAR))
    return smooth - 20 + np.random.default_rng(number).integers(0, 40, smooth.shape, np.uint8)


def labels_of(teacher):
    return [f"teacher{teacher}-{kind}" for kind in range(KINDS)]


class Teacher:
    def __init__(self, number, client, tally, seed, most=200):
        """Keeps about `most` samples. Each carries its picture's number as a value."""
        self.client, self.tally, self.most = client, tally, most
        self.labels = labels_of(number)
        self.random = random.Random(f"{seed} {number}")
        self.taught = {}
        """The picture's number and the label, for each id."""
        self.forgotten = deque(maxlen=50)
        self._next = number * NUMBERS_EACH

    def write(self):
        """One write. If the daemon refuses it, the error is raised and nothing is noted."""
        if len(self.taught) < self.random.uniform(0.5, 1.5) * self.most:
            self.learn(self.random.choice([1, 1, 4]))
        else:
            self.random.choices([self.forget, self.relabel, self.forget_label], [20, 10, 0.3])[0]()

    def learn(self, count):
        for done in range(0, count, 4):  # The client would split a longer list.
            numbers = range(self._next, self._next + min(4, count - done))
            self._next = numbers.stop
            labels = [self.labels[number % KINDS] for number in numbers]
            pictures, values = [picture(n) for n in numbers], [{"number": n} for n in numbers]
            ids = self._write("learn_many", pictures, labels, values=values)
            self.taught.update(zip(ids, zip(numbers, labels, strict=True), strict=True))

    def forget(self):
        ids = self._some()
        self._write("forget", ids)
        self._note_forgotten(ids)

    def forget_label(self):
        label = self.taught[self._some()[0]][1]
        ids = [id for id, (_, given) in self.taught.items() if given == label]
        count = self._write("forget_label", label)
        self.tally.expect(count == len(ids), f"{count} samples of {label} went, not {len(ids)}")
        self._note_forgotten(ids)

    def relabel(self):
        ids, label = self._some(), self.random.choice(self.labels)
        self._write("relabel", ids, label)
        self.taught.update({id: (self.taught[id][0], label) for id in ids})

    def ask(self, may_search=True):
        """One question about a sample, or about a forgotten one."""
        if self.forgotten and self.random.random() < 0.2:
            id, number = self.random.choice(self.forgotten)
            found = self._call("recognize", picture(number)).matches
            self.tally.expect(all(match.id != id for match in found), f"{id} is back")
        elif self.taught:
            id = self._some()[0]
            question = self.random.choice(
                [self._recognize, self._image, *[self._find] * may_search]
            )
            given, right = question(id, *self.taught[id])
            self.tally.expect(given == right, f"{question.__name__} of {id}: {given}, not {right}")
        else:
            return
        self.tally.count("answers checked")

    def _recognize(self, id, number, label):
        nearest = self._call("recognize", picture(number)).matches[:1]
        return [(m.id, m.label, m.values) for m in nearest], [(id, label, {"number": number})]

    def _find(self, id, number, label):
        x, y = self.random.randrange(SIDE - 16), self.random.randrange(SIDE - 16)
        hits = self._call("find", picture(number)[y : y + 16, x : x + 16], 1, timeout=PATIENCE)
        return [(h.id, h.label, h.x, h.y, h.distance) for h in hits], [(id, label, x, y, 0)]

    def _image(self, id, number, label):
        served = Image.open(io.BytesIO(self._call("image", id, timeout=PATIENCE)))
        return np.array_equal(served, picture(number)), True

    def check_store(self):
        """No write is lost or doubled, and nothing forgotten is back."""
        stored = {
            sample.id: (sample.values["number"], sample.label)
            for label in self.labels
            for sample in self._call("samples", label, limit=10_000).samples
        }
        lost, extra = self.taught.items() - stored.items(), stored.items() - self.taught.items()
        self.tally.expect(not lost and not extra, f"lost {sorted(lost)}; extra {sorted(extra)}")

    def _some(self):
        return self.random.sample(list(self.taught), min(len(self.taught), 4))

    def _note_forgotten(self, ids):
        self.forgotten += [(id, self.taught.pop(id)[0]) for id in ids]
        self.tally.count("samples forgotten", len(ids))

    def _write(self, method, *arguments, **options):
        result = self._call(method, *arguments, timeout=PATIENCE, **options)
        self.tally.count("writes acknowledged")
        return result

    def _call(self, method, *arguments, **options):
        return when_free(getattr(self.client, method), *arguments, **options)


def when_free(method, *arguments, **options):
    while True:
        try:
            return method(*arguments, **options)
        except Busy:
            time.sleep(0.1)


def check_indexes(client, tally):
    """Both indexes hold exactly the catalogue's samples. Nothing may be writing meanwhile."""
    ids = [sample.id for sample in client.samples(limit=10_000).samples]
    hits = client.find(picture(0), None, max_distance=1e6, timeout=PATIENCE)
    searched = sorted(hit.id for hit in hits)
    tally.expect(searched == ids, f"find differs from the store in {set(searched) ^ set(ids)}")
    client.recognize(picture(0))  # waits for the tree to catch up
    size = client.tree().nodes[0].size
    tally.expect(size == len(ids), f"the tree has {size} samples, and the store {len(ids)}")
