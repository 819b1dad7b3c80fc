"""Pattern search in photographs, small and large: `python -m benchmarks.patterns_photos DATA`."""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import Daemon, print_table
from benchmarks.patterns import name, peer_time, teach, times
from benchmarks.patterns_data import crops, files, grey
from foveal.patterns import METRICS

QUERIES = 15


def twelve_megapixels(photos, random):
    """Four by three photographs, each enlarged to 1,000 pixels a side, and a sensor's noise."""
    tiles = [np.asarray(Image.fromarray(photo).resize((1000, 1000))) for photo in photos]
    whole = np.block([tiles[at : at + 4] for at in (0, 4, 8)])
    noise = 2 * random.standard_normal(whole.shape, np.float32)
    return np.clip(np.rint(whole + noise), 0, 255).astype(np.uint8)


def measure(title, images, sources, sides):
    with Daemon("--patterns") as daemon, daemon.client() as client:
        teach(client, images)
        for metric in METRICS:
            for side in sides:
                patterns = crops(sources, (side, side), QUERIES)
                ours = np.percentile(times(client, patterns, metric=metric), [50, 100])
                several = np.median(times(client, patterns[:3], metric=metric, per_image=5))
                peer = peer_time(client, images, patterns[:2], metric, Counter())
                figures = (f"{value:.0f}" for value in (*ours, several, peer))
                yield [title, metric, name((side, side)), *figures, f"{peer / ours[0]:.1f}"]


def main(data):
    random = np.random.default_rng(0)
    photos = [grey(path) for path in random.permutation(files(data / "flowers"))]
    large = [twelve_megapixels(photos[at : at + 12], random) for at in range(0, 84, 12)]
    rows = [
        *measure("600 flowers", photos[:600], photos[600:], (16, 32, 64, 128)),
        *measure("6 of 12 megapixels", large[:6], large[6:], (32, 128, 512, 2048)),
    ]
    headings = ["Images", "Metric", "Size", "Median, ms", "Slowest", "With per_image=5"]
    print_table([*headings, "OpenCV", "Gain: median"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
