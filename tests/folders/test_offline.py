"""Files that are out of reach are not forgotten."""

import errno
import os
import shutil

import pytest

from foveal.ingest import survey
from foveal_client.errors import Offline
from support.folders import eventually, picture


def fill(folder, **counts):
    for label, count in counts.items():
        for number in range(count):
            folder.write(f"{label}/{number}.png", hash((len(label), number)) % 2**31)
    folder.sync()
    return folder.ids()


def assert_offline(folder, cause, ids):
    """Now, and after a restart."""
    for _ in range(2):
        with pytest.raises(Offline, match=cause):
            folder.sync()
        assert cause in folder.mirror.offline and folder.ids() == ids
        assert folder.mirror.pending == 0
        folder.start()


def deny(monkeypatch, function, name):
    """Permissions do not bind root, who may be running the tests."""
    real = getattr(os, function)

    def guarded(path, *args):
        if isinstance(path, bytes) and path.endswith(name):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path, *args)

    monkeypatch.setattr(os, function, guarded)


@pytest.mark.parametrize("bare", [False, True])
def test_a_missing_or_empty_root_is_noticed_and_so_is_its_return(folder, tmp_path, bare):
    ids = fill(folder, cat=3)
    os.rename(folder.root, tmp_path / "away")
    if bare:
        folder.write(".DS_Store", b"")
    eventually(lambda: folder.mirror.offline)
    assert_offline(folder, "empty" if bare else "No such file", ids)

    eventually(lambda: folder.mirror.offline)
    shutil.rmtree(folder.root, ignore_errors=True)
    os.rename(tmp_path / "away", folder.root)
    eventually(lambda: not folder.mirror.offline)
    folder.write("cat/new.png", 9)
    eventually(lambda: folder.ids() == {**ids, "cat/new.png": 4})
    assert folder.collection.decoded == 4


def test_a_root_that_is_deleted_and_made_again_is_watched_again(folder):
    folder.sync()
    folder.root.rmdir()
    folder.root.mkdir()
    folder.write("a.png", 1)
    eventually(lambda: folder.contents() == {"a.png": 1})
    folder.write("b.png", 2)
    eventually(lambda: len(folder.contents()) == 2)


def test_confirming_accepts_an_empty_root_but_not_a_missing_one(folder):
    ids = fill(folder, cat=3)
    with folder.at_one_go():
        shutil.rmtree(folder.root)
    with pytest.raises(Offline):
        folder.sync(confirm=True)
    assert folder.ids() == ids
    folder.root.mkdir()
    folder.sync(confirm=True)
    assert folder.ids() == {} and folder.mirror.offline is None


def test_an_unreadable_subfolder_holds_up_nothing_else(folder, monkeypatch):
    ids = fill(folder, cat=3, horse=3)
    with monkeypatch.context() as denied:
        deny(denied, "scandir", b"/cat")
        os.unlink(folder.root / "horse/0.png")
        del ids["horse/0.png"]
        assert_offline(folder, "Permission denied", ids)
    folder.sync()
    assert folder.ids() == ids


def test_an_unreadable_file_keeps_its_sample_and_is_retried(folder, monkeypatch):
    ids = fill(folder, cat=2)
    folder.forget("cat/1.png")
    with monkeypatch.context() as denied:
        deny(denied, "open", b".png")
        for name in ids:
            os.utime(folder.root / name)
        folder.write("cat/new.png", 9)
        folder.sync()
        assert len(folder.skipped()) == 3 and "permissions" in folder.skipped()["cat/new.png"]
    folder.sync()
    assert folder.ids() == {"cat/0.png": ids["cat/0.png"], "cat/new.png": 3}
    assert folder.skipped() == {}


@pytest.mark.parametrize("mount_point_stays", [True, False])
def test_a_vanished_mount_is_offline(folder, tmp_path, monkeypatch, mount_point_stays):
    """tests/faults does this with a real mount, where the system allows one."""
    mounts = {os.fsencode(folder.root.resolve() / "nas")}
    monkeypatch.setattr(survey, "_mount_points", lambda: mounts)
    ids = fill(folder, nas=2, horse=9)
    mounts.clear()
    os.rename(folder.root / "nas", tmp_path / "away")
    if mount_point_stays:
        (folder.root / "nas").mkdir()
    assert_offline(folder, "mounted at", ids)
    folder.sync(confirm=True)
    assert len(folder.ids()) == 9


def test_a_mass_loss_waits_to_be_confirmed(folder):
    ids = fill(folder, cat=101, horse=100)
    with folder.at_one_go():
        shutil.rmtree(folder.root / "cat")
    eventually(lambda: folder.mirror.offline)
    for number in range(50):  # Newcomers do not make the loss any smaller.
        folder.write(f"new/{number}.png", number)
    eventually(lambda: len(folder.ids()) == len(ids) + 50)
    assert_offline(folder, "--confirm-removals", folder.ids())
    folder.sync(confirm=True)
    assert len(folder.ids()) == 150 and folder.mirror.offline is None


def test_files_that_come_back_from_a_mass_loss_keep_their_ids(folder, tmp_path):
    ids = fill(folder, cat=120, horse=1)
    os.rename(folder.root / "cat", tmp_path / "away")
    eventually(lambda: folder.mirror.offline)
    os.unlink(tmp_path / "away/0.png")
    os.rename(tmp_path / "away", folder.root / "cat")
    del ids["cat/0.png"]
    eventually(lambda: folder.ids() == ids and not folder.mirror.offline)


@pytest.mark.parametrize(("lost", "kept"), [(100, 1), (110, 110)])
def test_a_lesser_loss_is_followed(folder, lost, kept):
    fill(folder, cat=lost, horse=kept)
    shutil.rmtree(folder.root / "cat")
    eventually(lambda: len(folder.ids()) == kept)


def test_a_mass_move_is_no_loss(folder):
    ids = fill(folder, cat=150)
    folder.move("cat", "lynx")
    folder.sync()
    assert folder.ids() == {path.replace("cat", "lynx"): id for path, id in ids.items()}


def test_links_into_a_missing_drive_count_as_a_mass_loss(folder, tmp_path):
    (tmp_path / "drive").mkdir()
    for number in range(101):
        (tmp_path / f"drive/{number}").write_bytes(picture(number))
        folder.place(f"cat/{number}.png").symlink_to(tmp_path / f"drive/{number}")
    ids = fill(folder)
    os.rename(tmp_path / "drive", tmp_path / "away")
    assert_offline(folder, "vanished", ids)
