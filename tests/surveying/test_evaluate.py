import io
import json
import time
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

import foveal
from foveal.images.features import features_named
from foveal.recognition import RecognitionSettings, evaluate
from foveal.recognition.duplicates import find_duplicates
from foveal.server.operations import surveying
from foveal_client.errors import Timeout
from support.scenes import encoded, view


def shot(kind, number):
    """Unlike a `view`, it differs from the others of its kind by more than noise."""
    return (0.7 * view(kind, number) + 0.3 * view(1000 + 100 * kind + number)).astype(np.uint8)


def teach(client, kinds=3, shots=10):
    pairs = [(kind, number) for kind in range(kinds) for number in range(shots)]
    return client.learn_many([shot(*pair) for pair in pairs], [f"kind{k}" for k, _ in pairs])


def test_a_clean_collection(client):
    teach(client)
    client.learn(shot(7, 0))
    client.learn(shot(8, 0), "_unknown")
    report = client.evaluate()
    assert (report.samples, report.accuracy) == (30, 1)
    assert sorted((c.label, c.predicted, c.count) for c in report.matrix) == [
        (f"kind{kind}", f"kind{kind}", 10) for kind in range(3)
    ]
    assert report.suspects == report.duplicates == report.advice == []


def test_a_mislabelled_file_and_a_copy_are_named_by_the_command(tmp_path, serve):
    files = {f"kind{k}/{n}.png": encoded(shot(k, n)) for k in range(3) for n in range(12)}
    files["kind0/wrong.png"] = encoded(shot(2, 50))
    files["kind1/again.bmp"] = encoded(shot(1, 3), "BMP")
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    daemon = serve(tmp_path)
    with daemon.client() as client:
        client.sync()
    report = json.loads(daemon.run("evaluate", "--json").stdout)
    assert [(s["path"], s["predicted"]) for s in report["suspects"]] == [
        ("kind0/wrong.png", "kind2")
    ]
    [copy] = report["duplicates"]
    assert copy["path"] in ("kind1/again.bmp", "kind1/3.png")


def test_the_neighbours_of_a_wrong_label_are_not_suspected(client):
    teach(client, shots=12)
    close = [(0.85 * shot(0, 50) + 0.15 * view(n)).astype(np.uint8) for n in (51, 52)]
    ids = client.learn_many([shot(0, 50), *close], ["kind1", "kind0", "kind0"])
    assert [suspect.id for suspect in client.evaluate().suspects] == ids[:1]


def test_copies_do_not_vouch_for_each_other(client):
    """The labels mean nothing, so only a leak could give a high accuracy."""
    pictures = [view(kind) for kind in range(60)] * 3
    ids = client.learn_many(pictures, ["a", "b"] * 90)
    report = client.evaluate()
    assert report.samples == 180
    assert report.accuracy < 0.75
    assert [(d.id, d.original) for d in report.duplicates] == list(
        zip(ids[60:], ids[:60] * 2, strict=True)
    )
    assert "hf:" in report.advice[0]


def test_a_photograph_saved_again_is_a_copy(client):
    from skimage import data

    photographs = [data.astronaut(), data.coffee(), data.chelsea(), data.camera()]
    ids = client.learn_many(photographs, list("abab"))
    file = io.BytesIO()
    Image.fromarray(photographs[1]).resize((450, 300)).save(file, "JPEG", quality=80)
    copy = client.learn(file.getvalue(), "a")
    report = client.evaluate()
    assert [(d.id, d.original) for d in report.duplicates] == [(copy, ids[1])]
    assert f"two labels in samples {ids[1]} and {copy}" in report.advice[-1]


def test_too_little_to_test_is_explained(client):
    assert "there is none" in client.evaluate().advice[0]
    client.learn_many([shot(0, 0), shot(0, 1)], ["cat", "cat"])
    report = client.evaluate()
    assert report.samples == 0
    assert "there is one" in report.advice[0]
    client.learn(shot(1, 0), "dog")
    report = client.evaluate()
    assert report.samples == 2
    assert "to test: dog." in report.advice[-1]


def test_a_fixed_camera_is_tested_with_a_warning(client):
    pairs = [(kind, number) for kind in range(3) for number in range(15)]
    labels = ["kind1"] + [f"kind{kind}" for kind, _ in pairs[1:]]
    ids = client.learn_many([view(*pair) for pair in pairs], labels)
    report = client.evaluate()
    assert report.samples == 45
    assert [suspect.id for suspect in report.suspects] == ids[:1]
    assert any("near-identical in: " in advice for advice in report.advice)


def test_vectors_score_as_their_overlap_allows(tmp_path):
    """Two unit Gaussians two apart: no rule does better than 0.84."""
    classes = np.arange(1500) % 2
    vectors = np.random.default_rng(0).normal(size=(1500, 4)) + classes[:, None]
    with foveal.open(tmp_path, features="vectors") as client:
        client.learn_many(list(vectors), [str(c) for c in classes])
        report = client.evaluate()
    assert 0.74 < report.accuracy < 0.87
    assert report.samples == sum(cell.count for cell in report.matrix) == 1500
    assert report.duplicates == []
    assert not any("--" in advice for advice in report.advice)


def test_a_deadline_gives_the_folds_so_far_or_a_timeout(client, monkeypatch):
    teach(client)
    with pytest.raises(Timeout):
        client.evaluate(timeout=1e-4)
    try_fold, late = surveying.Survey._try_fold, [0]

    def slow_fold(survey, fold):
        try_fold(survey, fold)
        late[0] += 1000

    monkeypatch.setattr(surveying.Survey, "_try_fold", slow_fold)
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + late[0])
    monkeypatch.setattr(surveying, "time", clock)
    report = client.evaluate(timeout=3500)
    assert (report.samples, report.accuracy) == (12, 1)
    assert "time for 2 of 6" in report.advice[-1]


@pytest.mark.parametrize("seed", range(3))
def test_duplicates_agree_with_comparing_every_pair(seed):
    random = np.random.default_rng(seed)
    distinct = random.normal(size=(700, 150))
    vectors = distinct[random.integers(700, size=1000)] + random.normal(0, 1e-3, (1000, 150))
    ids = 3 * np.arange(1000)

    def chunks(wanted):
        parts = (wanted[start : start + 128] for start in range(0, len(wanted), 128))
        return ((part, vectors[part // 3, None]) for part in parts)

    originals, groups = find_duplicates(ids, chunks, copy=0.04)
    first = (cdist(vectors, vectors) < 1).argmax(axis=1)
    assert originals == {3 * row: 3 * first[row] for row in range(1000) if first[row] != row}
    assert np.array_equal(groups[:, None] == groups, first[:, None] == first)


@pytest.mark.parametrize("spread", [0.3, 3])
def test_labels_that_let_strangers_in_are_reported(tmp_path, spread):
    random, classes = np.random.default_rng(0), np.arange(200) % 5
    vectors = random.normal(size=(5, 64))[classes] + spread * random.normal(size=(200, 64))
    with foveal.open(tmp_path, features="vectors") as client:
        client.learn_many(list(vectors), [str(c) for c in classes])
        client.sync()
        advice = client.evaluate().advice
    assert any("Strangers are poorly refused" in line for line in advice) == (spread > 1)


def test_a_large_collection_shares_two_models_and_tests_no_sample_on_itself(monkeypatch):
    """Labels are given at random, so only a leak could score above chance."""
    monkeypatch.setattr(evaluate, "MOST_FITTED", 100)
    random, fetched = np.random.default_rng(0), Counter()
    views = random.normal(size=(1000, 1, 200)).astype(np.float32)
    labels = dict(enumerate(map(str, random.integers(2, size=1000))))

    def fetch(ids):
        fetched.update(ids.tolist())
        return ids, views[ids]

    features = features_named("vectors")
    survey = evaluate.Survey(features, RecognitionSettings(), fetch, np.arange(1000), labels)
    for step in survey.steps:
        step()
    report = survey.report()
    assert report.samples == 1000 and 0.43 < report.accuracy < 0.57
    assert fetched.total() < 9 * 1000  # five recognisers of their own take 14 passes
