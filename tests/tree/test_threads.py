"""Searches, changes and refits at the same time."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from foveal.tree import Tree, TreeSettings
from foveal.tree.fitting import Fitter
from support.trees import blobs, grown, settle


@pytest.mark.parametrize("refitted", ["root", "branch"])
def test_a_refit_holds_nobody_up_and_loses_nothing(monkeypatch, refitted):
    vectors, classes = blobs(6000, 12)
    vectors[1000:1100] = vectors[0] + vectors[1000:1100] / 100
    vectors[1100::2] = vectors[0] + vectors[1100::2] / 100
    tree = grown(vectors[:1000], classes[:1000], TreeSettings(budget=500), step=1000)
    tree.insert(np.arange(1000, 1100), vectors[1000:1100], classes[1000:1100])
    assert tree.stale and not tree.nodes()[0].stale
    fitted, resume, sketch = threading.Event(), threading.Event(), Fitter.sketch

    def paused(*arguments):
        result = sketch(*arguments)
        fitted.set()
        assert resume.wait(60)
        return result

    monkeypatch.setattr(Fitter, "sketch", paused)
    with ThreadPoolExecutor() as pool:
        refit = pool.submit(tree.rebuild, everything=refitted == "root")
        assert fitted.wait(60)
        tree.insert(np.arange(1100, 6000), vectors[1100:], classes[1100:])  # the arrays must grow
        tree.remove(np.arange(1050, 1150))
        tree.insert([1000], vectors[[1000]], [5])
        assert tree.search(vectors[-1:], 1)[0] == 5999
        resume.set()
        assert refit.result()

    kept = [*range(1050), *range(1150, 6000)]
    assert sorted(tree.search(vectors[:1], 6000)[0][0]) == [-1] * 100 + kept
    assert tree.get([1000])[1] == 5
    settle(tree)
    assert tree.search(vectors[kept], 1)[0][:, 0].tolist() == kept


@pytest.mark.parametrize("search", ["margin", "published"])
def test_searches_stay_right_under_a_stream_of_changes(search):
    vectors, classes = blobs(12_000, 16)
    order = classes.argsort()
    vectors, classes = vectors[order], classes[order]
    tree = Tree(16, TreeSettings(search=search, budget=900, paths=500))
    learned = 0

    def ask():
        random, exact = np.random.default_rng(0), []
        while learned < len(vectors):
            if known := learned:
                keys = random.integers(known // 2, size=8) * 2
                found, distances, points = tree.neighbours(vectors[keys], 4)
                exact += ((found[:, 0] == keys) & (distances[:, 0] == 0)).tolist()
                assert not ((found % 2 == 1) & (found >= 0) & (found < known - 20)).any()
                assert np.array_equal(points[found >= 0], vectors[found[found >= 0]])
        return exact

    def refit():
        while learned < len(vectors):
            tree.rebuild()

    with ThreadPoolExecutor(3) as pool:
        asking, refitting = [pool.submit(ask), pool.submit(ask)], pool.submit(refit)
        try:
            for start in range(0, len(vectors), 20):
                keys = np.arange(start, start + 20)
                tree.insert(keys, vectors[keys], classes[keys])
                tree.remove(keys[1::2] - 20)
                learned = start + 20
        finally:
            learned = len(vectors)
        refitting.result()
        # The search has a budget, so even on one thread it misses about one in 30,000.
        assert np.mean([hit for future in asking for hit in future.result()]) > 0.995
    assert sorted(tree.keys()) == [*range(0, 11_980, 2), *range(11_980, 12_000)]
