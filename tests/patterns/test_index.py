"""The pattern index on disk."""

import gc
import os
import resource
import threading
import time
import weakref
from contextlib import suppress

import numpy as np
import pytest

from foveal.collection import pattern_index
from foveal.collection.pattern_index import PatternIndex
from foveal.patterns import Query
from foveal.store import segments
from foveal.store.segments import verify
from foveal_client.errors import BadRequest, Timeout, Unavailable
from support import brute_force
from support.brute_force import assert_same, picture

RNG = np.random.default_rng(0)
IMAGES = {i: picture(RNG, *RNG.integers(30, 60, 2), "textured") for i in range(1, 13)}
QUERY = Query(IMAGES[3][5:25, 7:24], k=None)


def soon():
    return time.monotonic() + 600


def filled(folder, images=IMAGES):
    index = PatternIndex(folder)
    index.add(images)
    return index


def assert_holds(index, images):
    assert sorted(index.ids()) == sorted(images)
    assert_same(index.find(QUERY, deadline=soon()).hits, brute_force.search(images, QUERY))


def files(folder):
    return sorted(folder.iterdir())


def test_any_sequence_of_changes_leaves_the_right_images(tmp_path, monkeypatch):
    monkeypatch.setattr(pattern_index, "SEGMENT_BYTES", 9000)
    rng, index, images = np.random.default_rng(1), PatternIndex(tmp_path), {}
    for _ in range(150):
        action, image_id = rng.random(), int(rng.integers(15))
        if action < 0.5:
            pixels = picture(rng, *rng.integers(25, 45, 2))
            index.add({image_id: pixels})
            images.setdefault(image_id, pixels)
        elif action < 0.7:
            index.remove([image_id])
            images.pop(image_id, None)
        elif action < 0.9:
            index.maintain()
        else:
            index.save()
            index = PatternIndex(tmp_path)
        assert_holds(index, images)
    assert verify(tmp_path) == []


def test_a_search_can_be_kept_to_some_images(tmp_path):
    found = filled(tmp_path).find(QUERY, among=np.array([2, 3, 9]), excluding=3, deadline=soon())
    assert_same(found.hits, brute_force.search({i: IMAGES[i] for i in (2, 9)}, QUERY))


def test_an_empty_index_has_no_hits_and_a_pattern_too_large_is_explained(tmp_path):
    assert PatternIndex(tmp_path).find(QUERY, deadline=soon()).hits == []
    with pytest.raises(BadRequest, match=r"larger than every image.*scales"):
        filled(tmp_path).find(Query(np.zeros((70, 9), np.uint8)), deadline=soon())


def test_a_search_past_its_deadline_stops_working(tmp_path):
    rng = np.random.default_rng(2)
    index = filled(tmp_path, dict.fromkeys(range(40), picture(rng, 600, 600, "noise")))
    query = Query(picture(rng, 30, 30, "noise"), scales=np.linspace(1, 2, 30))
    with pytest.raises(Timeout):
        index.find(query, deadline=time.monotonic() + 0.1)
    before = time.process_time()
    time.sleep(0.2)
    assert time.process_time() - before < 0.1


def test_saving_takes_removed_pixels_off_the_disk(tmp_path):
    index = filled(tmp_path)
    index.save()
    secret = IMAGES[5].tobytes()
    assert any(secret in path.read_bytes() for path in files(tmp_path))
    index.remove([5])
    index.save()
    assert not any(secret in path.read_bytes() for path in files(tmp_path))
    index.remove(list(IMAGES))
    while index.maintain():
        pass
    assert files(tmp_path) == []


def test_a_trickle_of_images_leaves_few_files(tmp_path, monkeypatch):
    monkeypatch.setattr(pattern_index, "SEAL_AFTER", 0)
    index = PatternIndex(tmp_path)
    for image_id in range(200):
        index.add({image_id: IMAGES[1]})
        while index.maintain():
            pass
        assert 1 <= len(files(tmp_path)) <= 7
    assert len(PatternIndex(tmp_path).ids()) == 200


def flip(path, at):
    with path.open("r+b") as file:
        file.seek(at)
        byte = file.read(1)[0]
        file.seek(at)
        file.write(bytes([byte ^ 1]))


HARMS = {
    "emptied": lambda path: os.truncate(path, 0),
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2),
    "deleted": lambda path: path.unlink(),
    "pixel": lambda path: flip(path, path.stat().st_size - 500),
}


@pytest.mark.parametrize("harm", HARMS)
def test_find_waits_while_damage_is_mended(tmp_path, harm):
    index = filled(tmp_path)
    index.save()
    assert_holds(index, IMAGES)
    time.sleep(0.02)  # file times are coarse
    HARMS[harm](*files(tmp_path))

    def mend():
        for image_id in index.backlog.next(99):
            index.add({image_id: IMAGES[image_id]})
            index.backlog.done([image_id])

    index.backlog.wake = threading.Timer(0.02, mend).start
    assert_same(index.find(QUERY, deadline=soon()).hits, brute_force.search(IMAGES, QUERY))
    assert_holds(index, IMAGES)


@pytest.mark.parametrize("notice", [PatternIndex.save, PatternIndex.ids])
def test_damage_that_is_not_mended_never_gives_a_partial_result(tmp_path, notice):
    index = filled(tmp_path)
    index.save()
    assert_holds(index, IMAGES)
    HARMS["deleted"](*files(tmp_path))
    notice(index)
    assert len(index.backlog) == (len(IMAGES) if notice is PatternIndex.save else 0)
    for _ in range(2):
        with pytest.raises(Unavailable, match="12 samples to go"):
            index.find(QUERY, deadline=time.monotonic() + 0.3)


@pytest.mark.parametrize("at", [0, 16, 23, 24, 32, 40, 48, 60, 400, 9000])
def test_no_flipped_bit_survives_a_restart(tmp_path, at):
    filled(tmp_path).save()
    flip(*files(tmp_path), at)
    assert len(verify(tmp_path)) == 1
    index = PatternIndex(tmp_path)
    while index.maintain():
        pass
    assert len(index.ids()) == 0
    assert files(tmp_path) == []


def test_after_a_crash_the_later_copy_of_an_id_holds(tmp_path):
    index = filled(tmp_path)
    index.save()
    (old,) = files(tmp_path)
    content = old.read_bytes()
    index.remove([3])
    index.add({3: IMAGES[4]})
    index.save()
    old.write_bytes(content)
    (tmp_path / f"9{segments.UNFINISHED}").write_bytes(content[:99])
    assert_holds(PatternIndex(tmp_path), IMAGES | {3: IMAGES[4]})
    assert {path.suffix for path in files(tmp_path)} == {segments.SUFFIX}


def test_a_failed_write_leaves_the_index_usable(tmp_path):
    index = filled(tmp_path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            index.save()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files(tmp_path) == []
    assert_holds(index, IMAGES)
    index.save()
    assert_holds(PatternIndex(tmp_path), IMAGES)


def test_searches_are_right_while_segments_are_rewritten(tmp_path):
    index, stop = filled(tmp_path), threading.Event()
    expected = brute_force.search(IMAGES, QUERY)

    def churn():
        while not stop.is_set():
            index.add({99: IMAGES[1][:5]})
            index.save()
            index.remove([99])
            index.save()

    writer = threading.Thread(target=churn)
    writer.start()
    try:
        for _ in range(100):
            assert_same(index.find(QUERY, deadline=soon()).hits, expected)
    finally:
        stop.set()
        writer.join()


def test_a_search_cut_short_does_not_hold_on_to_removed_files(tmp_path):
    rng = np.random.default_rng(2)
    index = filled(tmp_path, dict.fromkeys(range(20), picture(rng, 400, 400, "noise")))
    index.save()
    mapping = weakref.ref(index._shelves[0].segment.pack)
    gc.disable()
    try:
        with suppress(Timeout):
            query = Query(picture(rng, 30, 30, "noise"), scales=np.linspace(1, 2, 30))
            index.find(query, deadline=time.monotonic() + 0.05)
        index.remove(range(20))
        index.save()
        assert mapping() is None
    finally:
        gc.enable()
