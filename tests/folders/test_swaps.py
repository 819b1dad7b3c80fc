"""Files that trade places keep their samples, at whatever moment the mirror looks."""

import pytest

from foveal.ingest import stamps
from support.folders import eventually

FILES = ["cat/a.png", "cat/b.png", "dog/a.png"]
STORIES = {
    "two folders": (
        [("cat", ".x"), ("dog", "cat"), (".x", "dog")],
        ["dog/a.png", "dog/b.png", "cat/a.png"],
    ),
    "two files": (
        [("cat/a.png", ".x"), ("dog/a.png", "cat/a.png"), (".x", "dog/a.png")],
        ["dog/a.png", "cat/b.png", "cat/a.png"],
    ),
    "three files": (
        [("cat/a.png", ".x"), ("cat/b.png", "cat/a.png"), ("dog/a.png", "cat/b.png"), (".x", "z")],
        ["z", "cat/a.png", "cat/b.png"],
    ),
    "a new folder for an old one": (
        [("cat", ".x"), (".new", "cat"), (".x", "old")],
        ["old/a.png", "old/b.png", "dog/a.png"],
    ),
}


@pytest.fixture
def learned(folder):
    for number, name in enumerate([*FILES, ".new/a.png"], 1):
        folder.write(name, number)
    folder.sync()
    return folder.ids()


def scanned_again(folder):
    for _ in range(3):  # The first may have begun earlier, and the last follows its round.
        seen = folder.mirror.last_scan
        eventually(lambda seen=seen: folder.mirror.last_scan != seen)


@pytest.mark.parametrize("story", STORIES)
def test_a_scan_between_any_two_moves_costs_no_sample(folder, learned, story):
    moves, destinations = STORIES[story]
    with folder.at_one_go():
        folder.start(watch=False, rescan=0.02)
        for move in moves:
            folder.move(*move)
            scanned_again(folder)
    folder.sync()
    assert [folder.ids()[path] for path in destinations] == [learned[path] for path in FILES]


@pytest.mark.parametrize("story", ["two files", "three files"])
def test_a_move_over_a_file_settles_before_it_takes_effect(folder, learned, monkeypatch, story):
    moves, destinations = STORIES[story]
    with folder.at_one_go(), monkeypatch.context() as patient:
        patient.setattr(stamps, "time_to_settle", lambda stamp: 600 * (stamps.size(stamp) < 999))
        for number, move in enumerate(moves):
            folder.move(*move)
            # Other files go on arriving, and each makes the mirror follow what has moved.
            folder.write(f"{number}.bmp", bytes(999))
            eventually(lambda number=number: f"{number}.bmp" in folder.skipped())
    assert [folder.ids()[path] for path in destinations] == [learned[path] for path in FILES]


@pytest.mark.parametrize("watch", [True, False])
def test_a_file_that_never_turns_up_gives_way_without_a_sync(folder, learned, watch):
    folder.start(watch=watch, rescan=0.05)
    folder.move("cat", ".x")
    folder.move(".new", "cat")
    eventually(lambda: folder.contents() == {"cat/a.png": 4, "dog/a.png": 3})
