"""Telling good parts from flawed ones, and tolerance to how they lie."""

import numpy as np
import pytest
from PIL import Image

from benchmarks.datasets_altered import flawed, moved, shot
from support.manual import follow
from support.scenes import view

PART = view(3, size=(96, 96))


def good(random, count):
    return [shot(PART, random) for _ in range(count)]


def bad(random, count, area=0.01):
    return [shot(flawed(PART, random, area), random) for _ in range(count)]


@pytest.mark.parametrize("label", ["good", None])
def test_one_class_refuses_a_small_flaw(memory, random, label):
    learner = memory()
    learner.learn(good(random, 30), label)
    learner.sync()
    assert np.mean([verdict.known for verdict in learner.ask(good(random, 50))]) >= 0.9
    assert not any(verdict.known for verdict in learner.ask(bad(random, 30)))


def test_a_stain_as_bright_as_the_part_is_a_flaw(memory, random):
    learner = memory()
    learner.learn(good(random, 30), "good")
    learner.sync()
    stained = np.array(Image.fromarray(PART).convert("YCbCr"))
    stained[40:52, 40:52, 2] ^= 64
    picture = np.asarray(Image.fromarray(stained, "YCbCr").convert("RGB"))
    assert learner.share([shot(picture, random) for _ in range(5)], None) == 1


@pytest.mark.parametrize(("label", "count"), [("bad", 1), ("bad", 4), ("bad", 20), ("_unknown", 8)])
def test_examples_of_defects_let_no_new_defect_pass(memory, random, label, count):
    learner = memory()
    learner.learn(good(random, 30), "good")
    learner.learn(bad(random, count), label)
    learner.sync()
    assert learner.share(good(random, 50), "good") >= 0.85
    assert learner.share(bad(random, 40), "good") == 0
    assert learner.share([view(8)], None) == 1
    if count == 20:
        assert learner.share(bad(random, 40), "bad") >= 0.8


@pytest.mark.parametrize(("scenes", "count"), [(24, 24), (2, 24), (1, 30), (1, 12), (1, 1)])
def test_gross_defects_do_not_turn_off_the_check_for_small_ones(memory, random, scenes, count):
    learner = memory()
    learner.learn(good(random, 30), "gut")
    learner.learn([shot(view(5 + n % scenes, size=(96, 96)), random) for n in range(count)], "leer")
    learner.sync()
    assert learner.share(good(random, 50), "gut") >= 0.85
    assert learner.share(bad(random, 40) + bad(random, 20, 0.3), "gut") == 0


def test_among_many_products_a_scratched_one_is_refused_and_a_moved_one_named(memory, random):
    learner = memory()
    for kind in range(14):
        learner.learn([shot(view(kind, size=(96, 96)), random) for _ in range(15)], str(kind))
    learner.sync()
    assert learner.share(good(random, 50), "3") >= 0.85
    assert learner.share(bad(random, 40, 0.02), "3") <= 0.1
    assert learner.share([shot(np.roll(PART, 5, 1), random) for _ in range(20)], "3") >= 0.85


@pytest.mark.parametrize("is_video", [False, True])
def test_a_video_is_not_taken_for_shots_of_a_part(memory, random, is_video):
    learner, turns = memory(), np.linspace(-1, 1, 30)
    for kind in (3, 4):
        scene = Image.fromarray(view(kind, size=(96, 96)))
        order = turns if is_video else random.permutation(turns)
        frames = [np.asarray(scene.rotate(t, Image.Resampling.BILINEAR)) for t in order]
        learner.learn(frames, str(kind))
    learner.sync()
    checks = learner.recogniser._root.model.flaws
    assert [kind in checks and checks[kind].is_strict for kind in (1, 2)] == [not is_video] * 2


def test_one_flawed_part_among_the_good_does_not_open_the_door(memory, random):
    learner = memory()
    learner.learn(good(random, 30) + bad(random, 1, 0.03), "good")
    learner.sync()
    assert learner.share(bad(random, 40), None) >= 0.9


def test_tolerance_names_moved_pictures_and_lists_each_sample_once(memory, random):
    shares = []
    for tolerance in (False, True):
        learner = memory(tolerance=tolerance)
        for kind in range(4):
            learner.learn([moved(view(kind), random, 0.04, 0, 5) for _ in range(5)], str(kind))
        learner.sync()
        pictures = [moved(view(2), random, 0.1, 0.15, 10) for _ in range(30)]
        shares.append(learner.share(pictures, "2"))
        assert sorted(learner.ask(pictures[:1], k=99)[0].ids) == sorted(learner.views)
    assert shares[0] < shares[1] >= 0.9


def test_the_guide_sorts_parts(tmp_path, random):
    folders = {
        "parts/good": good(random, 30),
        "parts/defective": bad(random, 15),
        "inbox": [shot(PART, random), *bad(random, 1), view(8)],
    }
    for folder, pictures in folders.items():
        (tmp_path / folder).mkdir(parents=True)
        for number, picture in enumerate(pictures):
            Image.fromarray(picture).save(tmp_path / folder / f"{number}.png")
    follow("docs/recognition.md", tmp_path, "Sorting parts into good and defective")
    places = {file.name: file.parent.name for file in tmp_path.glob("sorted/*/*")}
    assert places == {"0.png": "good", "1.png": "defective", "2.png": "unknown"}
