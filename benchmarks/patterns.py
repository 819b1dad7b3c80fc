"""Pattern search in radiographs, through the daemon: `python -m benchmarks.patterns DATA`."""

import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from benchmarks.harness import Daemon, print_table, timed
from benchmarks.patterns_data import SIZES, crops, files, grey, radiographs, unseen
from benchmarks.patterns_peers import THREADS, Mem, agreement, opencv
from foveal.collection.pattern_index import SEGMENT_BYTES, PatternIndex
from foveal.patterns import METRICS

QUERIES = 50
PEER_QUERIES = 5
"""OpenCV's time does not depend on what the pattern shows."""


def times(client, patterns, **options):
    """In milliseconds."""
    return 1e3 * np.array([timed(client.find, p, timeout=600, **options)[0] for p in patterns])


def peer_time(client, images, patterns, metric, outcomes):
    """The least, in milliseconds. It also checks that foveal's hits are as good."""
    seconds = []
    for pattern in patterns:
        took, theirs = timed(opencv, images, pattern, metric)
        hits = client.find(pattern, metric=metric, timeout=600)
        outcomes[agreement(hits, images, pattern, metric, theirs)] += 1
        seconds.append(took)
    return 1e3 * min(seconds)


def teach(client, images):
    client.learn_many(images, timeout=3600)
    client.sync(timeout=3600)
    client.find(images[0][:64, :64])


def sync(path):
    """What the system does later by itself: foveal does not wait for it."""
    with path.open("rb") as file:
        os.fsync(file.fileno())


def write_bare(path, size):
    """As many bytes as the index has, which shows what the system's cache alone costs."""
    piece = memoryview(b"x" * SEGMENT_BYTES)
    with path.open("wb") as file:
        file.writelines(piece[: size - at] for at in range(0, size, len(piece)))


def building(data):
    paths = files(data / "xray/index")
    with tempfile.TemporaryDirectory() as folder:
        decoding, images = timed(lambda: [grey(path) for path in paths])
        index, adding, writing = PatternIndex(Path(folder)), 0, 0
        for number, image in enumerate(images):
            adding += timed(index.add, {number: image})[0]
            writing += timed(index.maintain)[0]
        writing += timed(index.save)[0]
        syncing, _ = timed(lambda: [sync(path) for path in Path(folder).iterdir()])
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        bare, _ = timed(write_bare, Path(folder) / "bare", size)
    steps = decoding, adding, writing, syncing, bare
    each = [f"{1e3 * value / len(images):.2f}" for value in steps]
    print_table(
        [
            "Decoding, ms an image",
            "Building",
            "Writing",
            "Then syncing",
            "A bare write",
            "Bytes a pixel",
        ],
        [[*each, f"{size / sum(image.size for image in images):.2f}"]],
    )


def three_thousand(client, images, sources):
    patterns, outcomes = crops(sources, (64, 64), QUERIES), Counter()
    ours = np.median(times(client, patterns))
    peer = peer_time(client, images, patterns[:20], "l2", outcomes)
    print_table(
        ["Images", "Median, ms", "OpenCV", "Gain", "Top 10"],
        [[len(images), f"{ours:.1f}", f"{peer:.0f}", f"{peer / ours:.0f}", dict(outcomes)]],
    )


def every_size(client, images, sources):
    """Returns foveal's times and OpenCV's, by metric and size."""
    ours, peers, rows, outcomes = {}, {}, [], Counter()
    for metric in METRICS:
        for shape in SIZES:
            patterns = crops(sources, shape, QUERIES)
            ours[metric, shape] = times(client, patterns, metric=metric)
            peer = peer_time(client, images, patterns[:PEER_QUERIES], metric, outcomes)
            peers[metric, shape] = peer
            figures = np.percentile(ours[metric, shape], [50, 95, 100])
            gains = [f"{gain:.1f}" if gain < 20 else f"{gain:.0f}" for gain in peer / figures]
            rows.append([metric, name(shape), *(f"{t:.0f}" for t in (*figures, peer)), *gains])
    spread = ["Median", "p95", "Slowest"]
    print_table(["Metric", "Size", *spread, "OpenCV", *(f"Gain: {s}" for s in spread)], rows)
    print(f"\nTimes are in ms. Top 10 against OpenCV: {dict(outcomes)}")
    return ours, peers


def hard_patterns(sources):
    text = Image.new("L", (64, 64))
    font = ImageFont.load_default(17)
    ImageDraw.Draw(text).multiline_text((2, 2), "R  AP\nSUPINE\n10:42", 255, font, spacing=3)
    many = crops(sources, (64, 64), 2000)

    def fine_share(crop):
        detail = crop - ndimage.gaussian_filter(crop.astype(float), 2)
        return detail.var() / crop.var() * (crop.min() > 60 and crop.max() < 240)

    return {
        "text": np.asarray(text),
        "fine bone": max((crop for crop in many if crop.std() > 5), key=fine_share),
        "low contrast": min(many, key=lambda crop: abs(crop.std() - 0.6)),
        "flat": np.full((64, 64), 1, np.uint8),
        "white noise": np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8),
    }


def hard(client, sources, peers):
    rows = []
    for title, pattern in hard_patterns(sources).items():
        for metric in METRICS if np.ptp(pattern) else ["l2"]:
            (took,) = times(client, [pattern], metric=metric)
            rows.append([title, metric, f"{took:.0f}", f"{took / peers[metric, (64, 64)]:.2f}"])
    print_table(["Pattern, 64x64", "Metric", "ms", "Share of OpenCV's time"], rows)


def against_mem(client, images, sources):
    mem, figures = Mem(images), []
    for pattern in crops(sources, (64, 64), QUERIES + 1):
        alone, hits = timed(client.find, pattern, stride=16)
        epsilon = hits[-1].distance
        theirs, distances = timed(mem.distances, pattern, epsilon)
        given, _ = timed(client.find, pattern, stride=16, max_distance=epsilon)
        assert distances[:10].tolist() == [hit.distance for hit in hits]
        figures.append((theirs, given, alone))
    medians = 1e3 * np.median(figures[1:], axis=0)  # the first compiles MEM
    titles = "MEM, given the ideal ε", "foveal, given it too", "foveal, finding it itself"
    print_table(
        ["Stride 16, 64x64", "Median, ms", "Gain"],
        [[t, f"{m:.1f}", f"{medians[0] / m:.1f}"] for t, m in zip(titles, medians, strict=True)],
    )


def growth(small, large):
    rows = []
    for (metric, shape), few in small.items():
        few, many = np.median(few), np.median(large[metric, shape])
        rows.append([metric, name(shape), f"{few:.1f}", f"{many:.1f}", f"{many / few:.1f}"])
    print_table(["Metric", "Size", "Median of 1,200, ms", "Of 12,000", "Ratio"], rows)


def name(shape):
    return f"{shape[1]}x{shape[0]}"


def main(data):
    print(f"{THREADS} threads")
    building(data)
    images, sources = [np.ascontiguousarray(i) for i in radiographs(data)], unseen(data)
    with Daemon("--patterns") as daemon, daemon.client() as client:
        teach(client, images[:1200])
        small = {
            (metric, shape): times(client, crops(sources, shape, QUERIES), metric=metric)
            for metric in METRICS
            for shape in SIZES
        }
        teach(client, images[1200:3000])
        three_thousand(client, images[:3000], sources)
        teach(client, images[3000:])
        large, peers = every_size(client, images, sources)
        growth(small, large)
        hard(client, sources, peers)
        against_mem(client, images, sources)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
