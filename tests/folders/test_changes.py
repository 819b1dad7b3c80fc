"""Moves keep a sample, new content replaces it, and what a user decided is respected."""

import os
import shutil

import pytest

from support.folders import eventually, picture


@pytest.fixture(params=["watching", "scanning", "down"])
def change(request, folder):
    """Three learned files, and a way to change them with the mirror in each of its states."""
    for number, name in enumerate(["cat/a.png", "cat/b.png", "dog/a.png"], 1):
        folder.write(name, number)
    folder.start(watch=request.param == "watching")
    folder.sync()

    def apply(action):
        if request.param == "down":
            folder.stop()
        with folder.at_one_go():
            action()
        folder.sync()

    return apply


def test_a_move_keeps_the_id_and_takes_the_new_label(folder, change):
    id = folder.ids()["cat/a.png"]
    change(lambda: folder.move("cat/a.png", "bird/young/z.png"))
    assert folder.ids()["bird/young/z.png"] == id
    assert folder.labels()["bird/young/z.png"] == "bird"
    assert len(folder.ids()) == folder.collection.decoded == 3


def test_a_move_by_copying_keeps_the_id(folder, change):
    id, data = folder.ids()["cat/a.png"], picture(1)

    def copy_and_delete():
        os.unlink(folder.root / "cat/a.png")
        folder.write("dog/z.png", data)

    change(copy_and_delete)
    assert folder.ids()["dog/z.png"] == id and len(folder.ids()) == 3


def test_two_label_folders_can_swap_names(folder, change):
    before = folder.ids()
    change(lambda: [folder.move(*m) for m in [("cat", ".x"), ("dog", "cat"), (".x", "dog")]])
    assert folder.ids() == {
        "dog/a.png": before["cat/a.png"],
        "dog/b.png": before["cat/b.png"],
        "cat/a.png": before["dog/a.png"],
    }
    assert folder.labels() == {"dog/a.png": "dog", "dog/b.png": "dog", "cat/a.png": "cat"}


def test_a_new_file_can_take_the_name_of_one_that_moved(folder, change):
    id = folder.ids()["cat/a.png"]
    change(lambda: [folder.move("cat/a.png", "cat/z.png"), folder.write("cat/a.png", 9)])
    assert folder.ids()["cat/z.png"] == id and folder.contents()["cat/a.png"] == 9


def test_a_move_over_another_file_replaces_it(folder, change):
    before = folder.ids()
    change(lambda: folder.move("cat/a.png", "dog/a.png"))
    assert folder.ids() == {"dog/a.png": before["cat/a.png"], "cat/b.png": before["cat/b.png"]}


def test_copies_are_never_merged(folder, change):
    before = folder.ids()
    change(lambda: shutil.copy2(folder.root / "cat/a.png", folder.root / "dog/copy.png"))
    assert folder.ids() == {**before, "dog/copy.png": 4}


def test_new_content_gets_a_new_sample(folder, change):
    change(lambda: folder.write("cat/a.png", 9))
    assert folder.contents()["cat/a.png"] == 9 and folder.ids()["cat/a.png"] == 4
    change(lambda: folder.write("cat/a.png", b"junk"))
    assert "cat/a.png" in folder.skipped() and len(folder.ids()) == 2


def test_touching_a_file_decodes_nothing(folder, change):
    before = folder.ids()
    change(lambda: os.utime(folder.root / "cat/a.png", (-5, -5)))
    assert folder.ids() == before and folder.collection.decoded == 3


def test_a_forgotten_file_stays_forgotten_until_it_changes(folder, change):
    folder.forget("cat/a.png")
    change(lambda: os.utime(folder.root / "cat/a.png"))
    change(lambda: folder.move("cat/a.png", "cat/old/z.png"))
    assert set(folder.ids()) == {"cat/b.png", "dog/a.png"} and not folder.skipped()
    change(lambda: folder.write("cat/old/z.png", 9))
    assert folder.contents()["cat/old/z.png"] == 9


def test_a_forgotten_file_is_learned_in_another_labels_folder(folder, change):
    folder.forget("cat/a.png")
    change(lambda: folder.move("cat/a.png", "dog/z.png"))
    assert folder.contents()["dog/z.png"] == 1 and folder.labels()["dog/z.png"] == "dog"


def test_a_relabel_lasts_until_the_content_or_the_label_folder_changes(folder, change):
    folder.relabel("cat/a.png", "lynx")
    folder.relabel("cat/b.png", "lynx")
    change(lambda: folder.move("cat/a.png", "cat/z.png"))
    assert folder.labels()["cat/z.png"] == folder.labels()["cat/b.png"] == "lynx"
    change(lambda: [folder.move("cat/z.png", "dog/z.png"), folder.write("cat/b.png", 9)])
    assert folder.labels() == {"dog/z.png": "dog", "cat/b.png": "cat", "dog/a.png": "dog"}


def test_a_folder_restored_elsewhere_relearns_nothing(folder, tmp_path):
    for number in range(20):
        folder.write(f"cat/{number}.png", number % 5)
    folder.sync()
    before = folder.ids()
    folder.stop()
    folder.root = shutil.copytree(folder.root, tmp_path / "restored")
    folder.sync()
    assert folder.ids() == before and folder.collection.decoded == 20


def test_events_alone_carry_a_move_into_a_new_folder(patient_folder):
    folder = patient_folder
    folder.write("cat/a.png", 1)
    folder.sync()
    folder.move("cat/a.png", "brand/new/a.png")
    eventually(lambda: "brand/new/a.png" in folder.ids())
    assert folder.ids() == {"brand/new/a.png": 1}
