"""From the first sample on, and through every change."""

import numpy as np
import pytest

from foveal.recognition import Recogniser, RecognitionSettings
from foveal_client.errors import BadRequest
from support.scenes import view


def views(kind, numbers=range(4)):
    return [view(kind, number) for number in numbers]


def taught(memory, kinds=4):
    learner = memory()
    ids = [learner.learn(views(kind), f"kind{kind}") for kind in range(kinds)]
    learner.sync()
    return learner, ids


def test_nothing_is_known_before_the_first_sample(memory):
    [verdict] = memory().ask([view(0)])
    assert (verdict.label, verdict.best, verdict.known, verdict.ids) == (None, None, False, [])


@pytest.mark.parametrize("features", ["auto", "pixels"])
@pytest.mark.parametrize("synced", [False, True])
def test_one_sample_a_class_works_from_the_first_on(memory, features, synced):
    learner = memory(features)
    for kind in range(7):
        [id] = learner.learn([view(kind)], f"kind{kind}")
        if synced:
            learner.sync()
        again, stranger = learner.ask([view(kind, 1), view(99)])
        assert (again.label, again.ids[0]) == (f"kind{kind}", id)
        assert not stranger.known and stranger.best and stranger.confidence < 0.5


def test_without_labels_pictures_are_known_or_not(memory):
    learner = memory()
    ids = [learner.learn(views(kind, range(10)), None) for kind in range(3)]
    learner.sync()
    met, stranger = learner.ask([view(1, 50), view(9)])
    assert (met.known, met.label, met.best) == (True, None, None) and met.ids[0] in ids[1]
    assert not stranger.known and stranger.confidence < 0.5 < met.confidence


def test_an_unlabelled_match_is_known_but_takes_no_label(memory):
    learner, _ = taught(memory)
    learner.learn(views(7, range(40)), None)
    learner.sync()
    [verdict] = learner.ask([view(7, 50)])
    assert verdict.known and verdict.label is None and verdict.best.startswith("kind")


@pytest.mark.parametrize(
    "labels", [["a"] * 30, ["a", "b"] * 15, [None] * 30, [*map(str, range(30))]]
)
@pytest.mark.parametrize("picture", [view(0), np.zeros((8, 8), np.uint8)], ids=["view", "black"])
def test_identical_images(memory, labels, picture):
    learner = memory()
    learner.learn([picture] * 30, labels)
    learner.sync()
    same, other = learner.ask([picture, view(5)], k=40)
    assert same.known and same.label in labels and len(set(same.ids)) == 30
    assert not other.known and 0 <= other.confidence < same.confidence <= 1


def test_a_new_label_is_named_before_any_rebuild(memory):
    learner, _ = taught(memory)
    assert learner.share(views(8), None) == 1
    learner.learn([view(8, 9)], "new")
    assert learner.share(views(8), "new") == 1


def test_forgetting_and_relabelling_take_effect_at_once(memory):
    learner, ids = taught(memory)
    learner.forget(ids[0])
    learner.relabel(ids[1], "renamed")
    gone, renamed = learner.ask([view(0), view(1, 9)], k=99)
    assert not gone.known and gone.best != "kind0" and not set(gone.ids) & set(ids[0])
    assert renamed.label == "renamed"


def test_forgotten_samples_leave_the_projections_by_the_next_sync(memory):
    """Whichever pictures were forgotten, the very same arrays remain."""
    snapshots = []
    for secret in (20, 21):
        learner, _ = taught(memory)
        ids = learner.learn(views(secret, [0]), "kind0")
        learner.sync()
        learner.forget(ids)
        assert learner.recogniser.stale
        learner.sync()
        snapshots.append(learner.recogniser.to_arrays())
    np.testing.assert_equal(*snapshots)


def test_after_forgetting_everything_other_vectors_may_come(memory):
    learner = memory("vectors")
    ids = learner.learn(np.eye(3), ["x", "y", "z"])
    with pytest.raises(BadRequest, match="3 numbers, not 5"):
        learner.ask(np.eye(5))
    learner.forget(ids)
    learner.learn(np.eye(5), "w")
    assert learner.share(np.eye(5), "w") == 1


def test_changes_during_a_rebuild_are_kept(memory):
    learner, ids = taught(memory)
    learner.learn(views(4, range(20)), "kind4")
    fetch, changes = learner.fetch, [True]

    def interrupted(wanted):
        found = fetch(wanted)
        if changes and changes.pop():
            learner.learn(views(5), "late")
            learner.forget(ids[0])
        return found

    learner.recogniser._fetch = interrupted
    assert learner.recogniser.rebuild(idle=False) and not changes
    late, gone = learner.ask([view(5, 9), view(0)], k=99)
    assert late.label == "late" and set(gone.ids) == set(learner.views)


def test_a_snapshot_gives_the_same_answers_under_the_same_settings(memory):
    learner, _ = taught(memory)
    arrays, queries = learner.recogniser.to_arrays(), [view(kind, 9) for kind in range(6)]
    before = learner.ask(queries)
    learner.recogniser = Recogniser(learner.features, RecognitionSettings(), learner.fetch)
    learner.recogniser.restore(arrays)
    assert learner.ask(queries) == before and not learner.recogniser.stale
    with pytest.raises(ValueError, match="other settings"):
        memory(accept=0.5).recogniser.restore(arrays)


@pytest.mark.parametrize("seed", range(25))
def test_any_history_of_vectors_is_answered_truly(memory, seed):
    random = np.random.default_rng(seed)
    length, scale = random.choice([1, 2, 9, 200]), 10.0 ** random.integers(-8, 9)
    names = random.choice(["a", "b", "c", "d", "e", None, "_unknown"], random.integers(1, 7))
    learner, labels = memory("vectors", accept=random.choice([0.01, 0.5, 0.95, 1])), {}
    for _ in range(5):
        new = list(random.choice(names, random.integers(1, 12)))
        vectors = scale * random.normal(size=(len(new), length))
        labels |= dict(zip(learner.learn(vectors, new), new, strict=True))
        learner.forget([id for id in list(learner.views)[1:] if random.random() < 0.15])
        if random.random() < 0.7:
            learner.sync()
        verdicts = learner.ask([stored[0] for stored in learner.views.values()], k=99)
        for id, verdict in zip(learner.views, verdicts, strict=True):
            assert verdict.ids[0] == id and set(verdict.ids) == set(learner.views)
            assert verdict.known == (verdict.distance <= verdict.threshold)
            assert 0 <= verdict.confidence <= 1 and verdict.best != "_unknown"
            if length > 2:  # on a line, another sample may be as good as identical
                assert verdict.known == (labels[id] != "_unknown")
                assert verdict.label == labels[id] or labels[id] in (None, "_unknown")


def test_a_nodes_first_picture_is_what_varies_most(memory, random):
    learner, pattern = memory("pixels"), view(0, size=(40, 40))[..., 0]
    shades = random.uniform(0.2, 1, (12, 1, 1))
    learner.learn((shades * pattern).astype(np.uint8), ["a", "b"] * 6)
    learner.sync()
    drawn = learner.recogniser.node(learner.recogniser.nodes()[0].id).pictures["MEF 1"]
    assert abs(np.corrcoef(drawn.ravel(), pattern.ravel())[0, 1]) > 0.99
