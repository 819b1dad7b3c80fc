"""Pattern search on Ray: `tests/cluster/isolated.sh python -m benchmarks.cluster DATA`."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, timed
from benchmarks.patterns_data import SIZES, crops, radiographs, unseen
from foveal.collection.pattern_index import PatternIndex
from foveal.patterns import Query, warm_up
from tests.support.ray_cluster import ADDRESS, RayCluster, until

SHARDS = 1, 2, 8


def answer(index, query):
    """The hits, and (milliseconds, windows, comparisons)."""
    seconds, found = timed(index.find, query, deadline=time.monotonic() + 600)
    levels = found.cost["levels"]
    work = (sum(level[name] for level in levels) for name in ("windows", "comparisons"))
    return found.hits, (1e3 * seconds, *work)


def build(folder, images):
    index = PatternIndex(folder, threads=1)
    for number, image in enumerate(images):
        index.add({number: image})
        index.maintain()
    index.save()
    return index


def measure(folder, alone, queries):
    """(queries, 3) for each number of shards, and under 0 for the index on its own."""
    figures, expected = {count: [] for count in (0, *SHARDS)}, []
    with RayCluster() as cluster:
        cluster.add()
        spread = PatternIndex(folder, ADDRESS, threads=1)
        for count in SHARDS:
            while len(cluster.nodes) < count:
                cluster.add()
            until(lambda n=count: (s := spread.cluster.state).settled and len(s.served) == n)
            for index in alone, spread:
                answer(index, queries[0])
            for number, query in enumerate(queries):
                if count == 1:  # turn about, since the difference is small
                    hits, figure = answer(alone, query)
                    expected.append(hits)
                    figures[0].append(figure)
                hits, figure = answer(spread, query)
                assert hits == expected[number]
                figures[count].append(figure)
        spread.close()
    return {count: np.array(rows) for count, rows in figures.items()}


def main(data):
    warm_up()
    sources = unseen(data)
    queries = [Query(p) for shape in SIZES for p in crops(sources, shape, 12)]
    large = [shape for shape in SIZES if min(shape) >= 64]
    queries += [Query(p, metric="correlation") for s in large for p in crops(sources, s, 8)]
    with tempfile.TemporaryDirectory() as folder:
        figures = measure(Path(folder), build(Path(folder), radiographs(data)), queries)

    rows = []
    for metric in "l2", "correlation":
        chosen = np.array([query.metric == metric for query in queries])
        alone, one, two, eight = (figures[count][chosen] for count in (0, *SHARDS))
        slowest = np.argsort(alone[:, 0])[-len(alone) // 4 :]
        medians = [np.median(each[:, 0]) for each in (alone, one, two)]
        work = eight[:, 1:].sum(axis=0) / alone[:, 1:].sum(axis=0)
        ratios = (
            one[slowest, 0].sum() / two[slowest, 0].sum(),
            *work,
            max(eight[:, 1] / alone[:, 1]),
        )
        added = medians[1] - medians[0]
        rows.append(
            [metric, *(f"{m:.1f}" for m in (*medians, added)), *(f"{r:.2f}" for r in ratios)]
        )
    headings = ["Metric", "Median alone, ms", "1 shard", "2 shards", "Ray adds"]
    headings += ["Slowest quarter, 2 against 1", "Windows, 8 against alone", "Comparisons"]
    print_table([*headings, "Windows, worst query"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
