"""`scan` for unseen orl faces pasted into photographs, through the daemon."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.datasets import SEEDS, load, split
from benchmarks.harness import Daemon, print_table, timed

SCENE = (480, 640)
FACE = (112, 92)
SCENES = 20
FACES = 3
# A name: how far the sizes stray, and whether half of the people are strangers.
CASES = {
    "At the given size": (0.0, False),
    "Up to 15% larger or smaller": (0.15, False),
    "One face in three is a stranger's": (0.0, True),
}


def paste(photograph, faces, zoom, random):
    """A scene with the faces at random places, and each one's (x, y, width, height)."""
    scene, boxes = Image.fromarray(photograph).convert("RGB").resize(SCENE[::-1]), []
    for face in faces:
        height, width = np.rint(np.multiply(FACE, 1 + random.uniform(-zoom, zoom))).astype(int)
        while True:
            box = (*random.integers([SCENE[1] - width, SCENE[0] - height]), width, height)
            if not any(overlap(box, other) for other in boxes):
                break
        scene.paste(Image.fromarray(face).resize((width, height)), box[:2])
        boxes.append(box)
    return np.asarray(scene), boxes


def overlap(a, b):
    """Intersection over union."""
    a, b = np.array(a), np.array(b)
    sides = np.minimum(a[:2] + a[2:], b[:2] + b[2:]) - np.maximum(a[:2], b[:2])
    shared = sides.clip(0).prod()
    return shared / (a[2:].prod() + b[2:].prod() - shared)


def trial(scan, photographs, known, strangers, zoom, random):
    """Of one scene: known faces, those found and named, other boxes, and seconds."""
    sources = [known] * (FACES - 1) + [strangers or known]
    faces = [source.take([random.integers(len(source))]) for source in sources]
    photograph = photographs[random.integers(len(photographs))]
    scene, boxes = paste(photograph, [face.pictures[0] for face in faces], zoom, random)
    seconds, found = timed(scan, scene, [FACE])
    right = sum(
        any(
            d.label == face.labels[0] and overlap(box, (d.x, d.y, d.width, d.height)) >= 0.5
            for d in found
        )
        for face, box in zip(faces, boxes, strict=True)
    )
    return FACES - bool(strangers), right, len(found) - right, seconds


def main(data):
    people, photographs = load(data / "orl"), load(data / "flowers").pictures
    rows = []
    for name, (zoom, with_strangers) in CASES.items():
        trials = []
        for seed in SEEDS:
            random = np.random.default_rng(seed)
            names = random.permutation(np.unique(people.labels))
            taught, unseen = split(people.only(names[:20] if with_strangers else names), 5, seed)
            strangers = people.only(names[20:]) if with_strangers else None
            with Daemon() as daemon, daemon.client() as client:
                client.learn_many(taught.pictures, labels=taught.labels)
                client.sync()
                trials += [
                    trial(client.scan, photographs, unseen, strangers, zoom, random)
                    for _ in range(SCENES)
                ]
        faces, right, false, seconds = np.array(trials).T
        share, median = right.sum() / faces.sum(), 1000 * np.median(seconds)
        rows.append([name, f"{share:.3f}", f"{false.mean():.3f}", f"{median:.0f}"])
    print_table(["Faces", "Found and named", "False boxes a scene", "ms a scene"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
