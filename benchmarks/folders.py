"""A watched folder: how soon a file is searchable, how fast many are, and what 100,000 cost."""

import io
import os
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import click
import numpy as np
import psutil
from PIL import Image

from benchmarks.harness import Daemon, print_table, timed
from foveal.cores import READERS

THUMBNAIL = 64, 64
PHOTOGRAPH = 4000, 3000
PHOTOGRAPHS = 200
DROPS = 10


class Camera:
    """Makes JPEG files that all differ, from parts of the flower photographs."""

    def __init__(self, data):
        files = sorted((data / "flowers").glob("*/*.jpg"))
        self._scenes = [(file.parent.name, Image.open(file).convert("RGB")) for file in files]
        self._random = random.Random(0)
        # Enlarged pictures are too smooth. With a sensor's noise they take about 3 MB.
        self._noise = np.random.default_rng(0).integers(0, 16, (*PHOTOGRAPH[::-1], 1), np.uint8)

    def shoot(self, size):
        """The label and the file's bytes."""
        label, scene = self._random.choice(self._scenes)
        part = min(scene.size) / 2
        left, top = (self._random.uniform(0, side - part) for side in scene.size)
        image = scene.resize(size, Image.Resampling.BILINEAR, (left, top, left + part, top + part))
        if size == PHOTOGRAPH:
            image = Image.fromarray(np.minimum(image, 240) + self._noise)
        file = io.BytesIO()
        image.save(file, "JPEG", quality=90)
        return label, file.getvalue()

    def fill(self, folder, size, count):
        for number in range(count):
            label, content = self.shoot(size)
            file = folder / label / str(number // 5000) / f"{number}.jpg"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        return folder


def pillow_rate(folder):
    """Files a second, opened and decoded on as many threads as the daemon reads with."""

    def decode(files):
        for file in files:
            with Image.open(file) as image:
                image.load()

    files = list(folder.rglob("*.jpg"))[:20_000]
    with ThreadPoolExecutor(READERS) as pool:
        seconds, _ = timed(list, pool.map(decode, [files[n::READERS] for n in range(READERS)]))
    return len(files) / seconds


def ingest(daemon, source, root):
    """Move a folder's files in. Files a second until all are searchable."""
    count = sum(1 for _ in source.rglob("*.jpg"))
    with daemon.client() as client:
        client.sync()
        began = time.perf_counter()
        for label in os.listdir(source):
            os.rename(source / label, root / label)
        while (status := client.status()).samples < count or status.pending:
            time.sleep(0.1)
        rate = count / (time.perf_counter() - began)
        client.sync()
    return rate


def drop(daemon, root, camera, size):
    """Seconds from writing a file until `recognize` matches it: the median and the worst."""
    delays = []
    with daemon.client() as client:
        for number in range(DROPS):
            label, content = camera.shoot(size)
            query = np.asarray(Image.open(io.BytesIO(content)).reduce(max(1, size[1] // 256)))
            name = f"{label}/dropped-{size[0]}-{number}.jpg"
            time.sleep(number % 4 / 2)  # Some land in the upkeep that follows the one before.
            began = time.perf_counter()
            (root / name).write_bytes(content)
            while name not in [match.path for match in client.recognize(query).matches]:
                time.sleep(0.01)
            delays.append(time.perf_counter() - began)
    return f"{statistics.median(delays):.2f} s, at worst {max(delays):.2f}"


def restart(daemon, query):
    """Seconds from starting the process to its first answer."""
    daemon.stop()
    with daemon.client() as client:
        began = time.perf_counter()
        daemon.start(wait=False)
        client.recognize(query)
        return time.perf_counter() - began


def idle_share(daemon, seconds):
    with daemon.client() as client:
        client.sync()
    process = psutil.Process(daemon.process.pid)
    before = sum(process.cpu_times()[:2])
    time.sleep(seconds)
    return (sum(process.cpu_times()[:2]) - before) / seconds


def photographs(work, camera):
    source = camera.fill(work / "photographs", PHOTOGRAPH, PHOTOGRAPHS)
    (root := work / "album").mkdir()
    with Daemon(root) as daemon:
        bare = max(pillow_rate(source) for _ in range(2))
        rate = ingest(daemon, source, root)
        share = f"{rate:.1f} files/s, {rate / bare:.0%} of bare Pillow's {bare:.1f}"
        yield f"Ingesting {PHOTOGRAPHS} 12-megapixel JPEGs", share, "70%"
        yield "One more is searchable after", drop(daemon, root, camera, PHOTOGRAPH), "1 s"


def thumbnails(work, camera, count, idle):
    source = camera.fill(work / "thumbnails", THUMBNAIL, count)
    (root := work / "archive").mkdir()
    with Daemon(root) as daemon:
        bare = pillow_rate(source)
        rate = f"{ingest(daemon, source, root):,.0f} files/s; bare Pillow {bare:,.0f}"
        yield f"Ingesting {count:,} thumbnails", rate, "2,000 files/s"
        yield "One more is searchable after", drop(daemon, root, camera, THUMBNAIL), "1 s"
        seconds = [restart(daemon, camera.shoot(THUMBNAIL)[1]) for _ in range(3)]
        yield "A restart answers after", f"{statistics.median(seconds):.1f} s", "3 s"
        if idle:
            yield f"Idle for {idle} s", f"{idle_share(daemon, idle):.2%} of a core", "1%"


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--files", default=100_000, help="How many thumbnails.")
@click.option("--idle", default=600, help="Seconds to watch the idle daemon for.")
def main(data, files, idle):
    camera, rows = Camera(data), []
    with tempfile.TemporaryDirectory() as work:
        for row in chain(
            photographs(Path(work), camera), thumbnails(Path(work), camera, files, idle)
        ):
            click.echo(": ".join(row[:2]), err=True)
            rows.append(row)
    print_table(["What", "Measured", "Target"], rows)


if __name__ == "__main__":
    main()
