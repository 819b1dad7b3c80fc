"""Strangers, confidence, tolerance and flaws, through the daemon and the client."""

from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from benchmarks.datasets import SEEDS, Images, load, split
from benchmarks.datasets_altered import flawed, moved, shot
from benchmarks.harness import Daemon, print_table


class Case(NamedTuple):
    name: str
    per_class: int
    shots: int = 1
    accept: float | None = None
    labels: int | None = None
    """How many are learned. Otherwise half."""

    def __str__(self):
        return (
            f"{self.name}, {self.per_class}"
            + f", each in a burst of {self.shots}" * (self.shots > 1)
            + f", {self.labels} labels" * bool(self.labels)
            + f", `accept = {self.accept}`" * bool(self.accept)
        )


STRANGERS = [
    Case("orl", 5),
    Case("yaleb", 10),
    Case("coil17", 18),
    Case("orl", 2),
    Case("orl", 1),
    Case("orl", 1, labels=3),
    Case("orl", 1, shots=5),
    Case("orl", 1, shots=5, labels=6),
    Case("coil17", 1),
    Case("orl", 5, shots=5),
    Case("flowers", 30),
    Case("yaleb", 10, accept=0.8),
    Case("yaleb", 10, accept=0.99),
]
AREAS = (0.02, 0.005, 0.002, 0.001, 0.0005)
GOOD, DEFECTIVE, TRIED = 30, 15, 40


def ask(daemon, taught, *questions, **settings):
    """A new collection's answers to each list of pictures."""
    with daemon.client("trial") as client:
        client.create_collection("trial", **settings)
        client.learn_many(taught.pictures, taught.labels)
        client.sync()
        answers = [client.recognize_many(pictures, k=0) for pictures in questions]
        client.drop_collection("trial")
    return answers


def column(answers, name):
    return np.array([getattr(answer, name) for answer in answers])


def percent(shares):
    return [f"{share:.1%}" for share in np.mean(shares, axis=0)]


def strangers(ask, images_of):
    rows = []
    for case in STRANGERS:
        name, per_class, shots, accept, count = case
        shares = []
        for seed in SEEDS:
            random = np.random.default_rng(seed)
            taught, asked = split(images_of(name), per_class, seed)
            labels = random.permutation(np.unique(taught.labels))
            taught = taught.only(labels[-count:] if count else labels[len(labels) // 2 :])
            if shots > 1:
                taught = taught.take(np.repeat(range(len(taught)), shots))
                taught.pictures = [shot(picture, random) for picture in taught.pictures]
            [answers] = ask(taught, asked.pictures, accept=accept)
            met, said = np.isin(asked.labels, taught.labels), column(answers, "label")
            right, confidence = (
                column(answers, "best") == asked.labels,
                column(answers, "confidence"),
            )
            gaps = np.bincount((confidence * 10).astype(int), confidence - right)
            named, refused = (said == asked.labels)[met], np.equal(said, None)[~met]
            shares.append([named.mean(), refused.mean(), np.abs(gaps).sum() / len(asked)])
        rows.append([case, *percent(shares)])
    print_table(["Set", "Known named rightly", "Strangers refused", "Calibration error"], rows)


def tolerance(ask, images_of):
    rows = []
    for switch in (False, True):
        shares = []
        for seed in SEEDS:
            random = np.random.default_rng(seed)
            taught, asked = split(images_of("orl"), 5, seed)
            changed = [moved(picture, random, 0.1, 0.15, 10) for picture in asked.pictures]
            answers = ask(taught, asked.pictures, changed, tolerance=switch)
            fields = [column(part, field) for field in ("best", "label") for part in answers]
            shares.append([np.mean(field == asked.labels) for field in fields])
        rows.append(["on" if switch else "off", *percent(shares)])
    print_table(["Tolerance", "Top-1", "Top-1, moved", "Named", "Named, moved"], rows)


def flaws(ask, images_of):
    objects, random = images_of("coil17"), np.random.default_rng(0)
    shares, extra = {}, np.random.default_rng(1)
    for label in np.unique(objects.labels):
        part = objects.only([label]).pictures[0]
        good = [shot(part, random) for _ in range(GOOD)]
        bad = [shot(flawed(part, random, AREAS[0]), random) for _ in range(DEFECTIVE)]
        questions = [[shot(part, random) for _ in range(TRIED)]]
        questions += [[shot(flawed(part, random, a), random) for _ in range(TRIED)] for a in AREAS]
        empty = [shot(np.full_like(part, 40), extra) for _ in range(GOOD)]
        for case, taught in {
            "5 good": Images(good[:5], ["good"] * 5),
            f"{GOOD} good": Images(good, ["good"] * GOOD),
            f"{GOOD} good, {DEFECTIVE} defective": Images(
                good + bad, ["good"] * GOOD + ["defective"] * DEFECTIVE
            ),
            f"{GOOD} good, {GOOD} of the empty jig": Images(
                good + empty, ["good"] * GOOD + ["empty"] * GOOD
            ),
        }.items():
            sound, *spoiled = (column(answers, "label") for answers in ask(taught, *questions))
            caught = [np.mean(said != "good") for said in spoiled]
            named = np.mean(spoiled[0] == "defective")
            shares.setdefault(case, []).append([np.mean(sound == "good"), *caught, named])
    caught = [f"{area * 100:g}% caught" for area in AREAS]
    print_table(
        ["Learned", "Good passed", *caught, "2% named defective"],
        [[case, *percent(rows)] for case, rows in shares.items()],
    )


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def main(data):
    images_of = cache(lambda name: load(data / name))
    with Daemon() as daemon:
        for table in (strangers, tolerance, flaws):
            table(partial(ask, daemon), images_of)


if __name__ == "__main__":
    main()
