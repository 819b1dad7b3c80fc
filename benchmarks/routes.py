"""Following the Gardens Point walks: python -m benchmarks.routes DATA_FOLDER [FEATURES]"""

import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import foveal
from benchmarks.harness import print_table

PAIRS = [("day_right", "night_right"), ("day_left", "day_right"), ("day_left", "night_right")]
STEP_CHANCES = (0.2, 0.55, 0.2, 0.05)
"""Of showing the same frame again, of showing the next, and of skipping one or two."""
WALKS, TRIPS = 5, 20
HALF = 100
"""Settings were chosen on the frames before this one."""
BEFORE, AWAY, BACK = 15, 30, 20


def read(files):
    return [np.asarray(Image.open(file).convert("RGB")) for file in files]


def itinerary(seed, length):
    places = np.cumsum(np.random.default_rng(seed).choice(4, 4 * length, p=STEP_CHANCES))
    return places[places < length]


def follow(client, route, frames):
    """The index and `lost` of each fix."""
    fixes = list(map(client.follow(route).step, frames))
    return np.array([fix.index for fix in fixes]), np.array([fix.lost for fix in fixes])


def sequence_matching(taught, seen, length=10):
    """The peer, after SeqSLAM: patch-normalised thumbnails, compared along straight paths."""

    def thumbnails(frames):
        small = np.array([Image.fromarray(f).convert("L").resize((64, 32)) for f in frames], "f4")
        patches = small.reshape(-1, 4, 8, 8, 8)
        patches = (patches - patches.mean((2, 4), keepdims=True)) / (
            patches.std((2, 4), keepdims=True) + 1
        )
        return patches.reshape(len(frames), -1)

    known = thumbnails(taught)
    unlike = np.array([abs(known - one).mean(1) for one in thumbnails(seen)])
    near = abs(np.arange(len(known)) - np.arange(len(known))[:, None]) <= 10
    near = near / near.sum(0)
    mean = unlike @ near
    unlike = (unlike - mean) / np.sqrt(np.maximum(unlike**2 @ near - mean**2, 1e-9))

    def best(now):
        back = np.arange(min(length, now + 1))[:, None]
        paths = [np.arange(len(known)) - np.rint(v * back).astype(int) for v in (0.8, 1, 1.2, 1.4)]
        return np.min([unlike[now - back, path.clip(0)].sum(0) for path in paths], 0).argmin()

    return np.array(list(map(best, range(len(seen)))))


def along_the_route(client, walks):
    rows = []
    for taught, repeated in PAIRS:
        runs = []
        for seed in range(WALKS):
            places = itinerary(seed, len(walks[repeated]))
            frames = [walks[repeated][place] for place in places]
            peer = sequence_matching(walks[taught], frames)
            runs.append((places, *follow(client, taught, frames), peer))
        places, index, lost, peer = map(np.concatenate, zip(*runs, strict=True))
        right = abs(index - places) <= 2
        shares = right, right[places >= HALF], abs(peer - places) <= 2, lost
        rows.append([f"{taught} to {repeated}", *(f"{share.mean():.3f}" for share in shares)])
    print_table(["Route", "Within 2", "Second half", "Sequence matching", "Wrongly lost"], rows)


def carried_away(client, route, own, elsewhere):
    """The share of frames from `elsewhere` that are lost, and how many it takes to be found."""
    random, lost_away, delays = np.random.default_rng(0), [], []
    for trip in range(TRIPS):
        start, back = random.integers(len(own) - BACK, size=2)
        other = elsewhere[trip % len(elsewhere)]
        away = other[random.integers(len(other) - AWAY) :][:AWAY]
        index, lost = follow(client, route, own[start:][:BEFORE] + away + own[back:][:BACK])
        lost_away += list(lost[BEFORE:-BACK])
        found = ~lost[-BACK:] & (abs(index[-BACK:] - np.arange(back, back + BACK)) <= 2)
        delays.append(1 + np.append(found, True).argmax())
    return np.mean(lost_away), np.array(delays)


def off_the_route(client, walks, strange):
    rows = []
    for taught, repeated in PAIRS:
        lost, delays = carried_away(client, taught, walks[repeated], strange)
        client.teach("half", replace=True).add_many(walks[taught][HALF:])
        own, campus = walks[repeated][HALF:], walks[repeated][: HALF - 10]
        nearby, _ = carried_away(client, "half", own, [campus])
        again = f"{(delays <= 10).sum()} of {TRIPS}", f"{np.median(delays):g}", delays.max()
        rows.append([f"{taught} to {repeated}", f"{lost:.3f}", f"{nearby:.3f}", *again])
    headings = ["Lost elsewhere", "Lost on the same campus", "Found within 10", "Median", "Most"]
    print_table(["Route", *headings], rows)


def describe_each_frame_once(client):
    """An encoder takes far longer than all the rest, and these frames come again and again."""
    if encoder := client._service[client.collection].routes.encoder:
        describe = encoder.describe
        once = cache(lambda data, shape: describe(np.frombuffer(data, np.uint8).reshape(shape)))
        encoder.describe = lambda pixels: once(pixels.tobytes(), pixels.shape)


def main(data, features="auto"):
    data = Path(data)
    walks = {walk.name: read(sorted(walk.glob("*.jpg"))) for walk in data.glob("gardens/*/")}
    tub = data / "drives/tub_v2/images"
    strange = [
        read(tub / f"{number}_cam_image_array_.jpg" for number in range(400, 1000, 6)),
        read(sorted(data.glob("flowers/*/*.jpg"))[3::7]),
    ]
    with (
        TemporaryDirectory() as state,
        foveal.open(state, features=features, timeout=600) as client,
    ):
        describe_each_frame_once(client)
        for name in dict(PAIRS):
            client.teach(name).add_many(walks[name])
        along_the_route(client, walks)
        off_the_route(client, walks, strange)


if __name__ == "__main__":
    main(*sys.argv[1:])
