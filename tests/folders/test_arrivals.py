"""Files arrive in many ways, and each must end up learned once."""

import errno
import logging
import os
import socket
import threading
import time
import unicodedata

import pytest
from watchdog import events
from watchdog.observers import Observer

from foveal import images
from foveal.images import decoding
from foveal.ingest import journal, ledger, stamps, workers
from foveal.ingest.watching import Watcher
from foveal_client.errors import DiskFull, Timeout
from support.folders import eventually, picture


def test_the_top_folder_is_the_label(folder):
    for number, name in enumerate(["cat/2026/a.png", "dog/b.png", "c.png", " /d.png"]):
        folder.write(name, number)
    folder.sync()
    assert folder.labels() == {
        "cat/2026/a.png": "cat",
        "dog/b.png": "dog",
        "c.png": None,
        " /d.png": None,
    }
    assert folder.mirror.pending == 0
    assert time.time() - 60 < folder.mirror.last_scan <= time.time()


def test_events_alone_bring_files_and_take_them_away(folder, tmp_path):
    folder.write("keep.png", 0)
    folder.start(rescan=1e6)
    folder.sync()
    folder.write("new/deep/a.png", 1)
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/b.png").write_bytes(picture(2))
    os.rename(tmp_path / "outside", folder.root / "moved")
    os.link(folder.root / "keep.png", folder.root / "linked.png")
    expected = {"keep.png": 0, "new/deep/a.png": 1, "moved/b.png": 2, "linked.png": 0}
    eventually(lambda: folder.contents() == expected)

    os.rename(folder.root / "moved", tmp_path / "outside")
    os.unlink(folder.root / "linked.png")
    eventually(lambda: folder.contents() == {"keep.png": 0, "new/deep/a.png": 1})


def test_a_slow_copy_is_learned_once_and_never_reported(folder, caplog, monkeypatch):
    monkeypatch.setattr(ledger, "PATIENCE_SECONDS", 600)
    data = picture(7, side=300)
    folder.sync()
    with open(folder.place("cat/slow.png"), "wb", buffering=0) as file:
        file.write(data[:60])
        time.sleep(0.2)
        file.write(data[60:])
    eventually(lambda: folder.contents() == {"cat/slow.png": 7})
    assert folder.ids() == {"cat/slow.png": 1}
    assert "skipped" not in caplog.text


def test_a_stalled_copy_is_tried_again_when_it_goes_on(folder):
    data = picture(7, side=300)
    folder.write("a.png", data[:60])
    folder.sync()
    assert "incomplete" in folder.skipped()["a.png"]
    with open(folder.root / "a.png", "ab") as file:
        file.write(data[60:])
    eventually(lambda: folder.contents() == {"a.png": 7})
    assert folder.skipped() == {}


@pytest.mark.parametrize("watch", [True, False])
def test_a_preallocated_copy_ends_with_the_right_pixels(folder, watch):
    data = picture(7, "TIFF", side=100)
    folder.write("a.tif", data[:5000].ljust(len(data), b"\0"))
    before = os.stat(folder.root / "a.tif")
    folder.start(watch=watch)
    folder.sync()
    with open(folder.root / "a.tif", "r+b") as file:
        file.write(data)
    os.utime(folder.root / "a.tif", ns=(before.st_atime_ns, before.st_mtime_ns))
    folder.sync()
    assert folder.contents() == {"a.tif": 7}


def test_a_file_that_changes_while_it_is_read_is_not_learned_half_way(folder, monkeypatch):
    folder.write("a.png", 1)
    read, seen = os.read, []

    def read_then_change(descriptor, size):
        data = read(descriptor, size)
        if data == picture(1):
            seen.append(data)
            folder.write("a.png", picture(2, side=9))
        return data

    monkeypatch.setattr(os, "read", read_then_change)
    folder.start(watch=False)
    folder.sync()
    assert seen and folder.contents() == {"a.png": 2} and folder.collection.decoded == 1


def test_sync_times_out_on_a_file_that_has_not_settled(folder, monkeypatch):
    with monkeypatch.context() as slowly:
        slowly.setattr(stamps, "SETTLE_SECONDS", 600)
        slowly.setattr(stamps, "COARSE_SETTLE_SECONDS", 600)
        folder.write("busy.png", 0)
        with pytest.raises(Timeout, match="still changing"):
            folder.sync(seconds=0.2)
        eventually(lambda: folder.mirror.last_scan)
    folder.write("busy.png", 1)
    folder.sync()
    assert folder.contents() == {"busy.png": 1}


@pytest.mark.parametrize(
    "name",
    [".a.png.Xq3z", "a.png.tmp", "a.part", "a.png.crdownload", "~syncthing~a.png.tmp", "A.TMP"],
)
def test_a_temporary_name_is_ignored_until_it_is_renamed(folder, name):
    folder.write(f"cat/{name}", 1)
    folder.sync()
    assert folder.collection.files() == {}
    folder.move(f"cat/{name}", "cat/a.png")
    eventually(lambda: folder.contents() == {"cat/a.png": 1})


def test_a_file_that_vanishes_at_once_is_no_error(folder, caplog):
    folder.sync()
    for number in range(50):
        folder.write(f"{number}.png", number)
        os.unlink(folder.root / f"{number}.png")
    folder.sync(confirm=True)
    assert folder.collection.files() == {}
    assert not [record for record in caplog.records if record.levelno > logging.INFO]


def test_clutter_and_the_state_are_left_out(folder):
    clutter = ["@eaDir/a.png", "cat/@eaDir/a.png/t.png", "#recycle/cat/a.png", "__MACOSX/a.png"]
    clutter += ["cat/._a.png", ".Trashes/a.png", "cat/Thumbs.db", "$RECYCLE.BIN/a.png"]
    clutter += ["own/state/a.png", "cat/small/a.png", "cat/a.XMP", "dog/old/a.png"]
    folder.start(ignore=["small/", "*.xmp", "dog/old"], state=folder.root / "own/state")
    folder.sync()
    for name in [*clutter, "cat/old/a.png"]:
        folder.write(name, 1)
    eventually(folder.contents)
    folder.sync()
    assert list(folder.collection.files()) == [b"cat/old/a.png"]


def test_odd_names_are_kept_exactly_and_stay_put(folder, caplog):
    caplog.set_level(logging.INFO)
    decomposed = unicodedata.normalize("NFD", "café")
    labels = {
        f"{decomposed}/{decomposed}.png": "café",
        "café/café.png": "café",
        os.fsdecode(b"caf\xe9/\xff.png"): "caf\\xe9",
        "100% [new]/a\nb 'c' \\d*.png": "100% [new]",
        "007/-rf": "007",
        "猫/" + "x" * 255: "猫",
    }
    for number, name in enumerate(labels):
        folder.write(name, number)
    folder.sync()
    assert folder.labels() == labels
    assert "caf\\xe9/\\xff.png" in caplog.text
    assert all(record.getMessage().isprintable() for record in caplog.records)

    before = folder.collection.files()
    folder.start()
    folder.sync()
    assert folder.collection.files() == before and folder.collection.decoded == len(labels)


def test_links_to_files_are_followed_and_the_rest_is_reported(folder, tmp_path, monkeypatch):
    folder.write(".git/annex/object", 1)
    folder.write("cat/z.png", 2)
    (folder.root / "cat/annexed.png").symlink_to("../.git/annex/object")
    (folder.root / "cat/dangling.png").symlink_to(tmp_path / "target")
    (folder.root / "cat/self").symlink_to("self")
    (folder.root / "cat/loop").symlink_to("..")
    (folder.root / "cat/endless.png").symlink_to("/dev/zero")
    os.mkfifo(folder.root / "cat/pipe.png")
    monkeypatch.chdir(folder.root)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
    folder.sync()
    assert folder.contents() == {"cat/annexed.png": 1, "cat/z.png": 2}
    causes = {"dangling.png": "target", "self": "target", "loop": "folder", "pipe.png": "pipe"}
    assert all(cause in folder.skipped()[f"cat/{name}"] for name, cause in causes.items())
    assert len(folder.skipped()) == 6

    (tmp_path / "target").write_bytes(picture(3))
    os.unlink(folder.root / ".git/annex/object")
    folder.sync()
    assert folder.contents() == {"cat/dangling.png": 3, "cat/z.png": 2}
    assert "target" in folder.skipped()["cat/annexed.png"]


def test_every_skipped_file_has_a_cause_and_a_remedy(folder):
    folder.write("empty.jpg", b"")
    folder.write("Labels.CSV", b"file,label")
    folder.write("notes.txt", b"not a picture")
    folder.write("cut.png", picture(1, side=300)[:60])
    for name, head in [("film.mp4", b"\0\0\0\x18ftypmp42"), ("vast.tif", b"II*\0")]:
        folder.write(name, head)
        os.truncate(folder.root / name, 1 << 40)  # Sparse: reading it would never end.
    folder.sync()
    causes = {"empty.jpg": "empty", "notes.txt": "not an image", "cut.png": "incomplete"}
    causes |= {"film.mp4": "not an image", "vast.tif": "limit", "Labels.CSV": "labels.csv"}
    for name, cause in causes.items():
        assert cause in folder.skipped()[name] and "; " in folder.skipped()[name]


def test_a_restart_retries_only_what_lacked_a_decoder(folder, monkeypatch):
    attempts, decode = [], images.decode
    monkeypatch.setattr(images, "decode", lambda data: attempts.append(data) or decode(data))
    folder.write("bad.png", b"junk")
    folder.write("later.png", 1)
    with monkeypatch.context() as without:

        def lacking(data):
            raise images.CannotNow("install the decoder")

        without.setattr(decoding, "_decode_other", lacking)
        folder.sync()
        attempts.clear()
        folder.sync()
    assert attempts == [] and len(folder.skipped()) == 2
    folder.start()
    folder.sync()
    assert attempts == [picture(1)] and folder.contents() == {"later.png": 1}


def test_a_fault_on_one_file_does_not_stop_the_rest(folder, monkeypatch):
    prepare = folder.collection.prepare
    monkeypatch.setattr(
        folder.collection, "prepare", lambda p: prepare(p) if p.width == 8 else 1 / 0
    )
    folder.write("a.png", picture(1, side=9))
    folder.write("b.png", 2)
    folder.sync()
    assert folder.contents() == {"b.png": 2}
    assert "ZeroDivisionError" in folder.skipped()["a.png"]


def test_a_share_that_gives_no_events_is_rescanned(folder, monkeypatch):
    monkeypatch.setattr(Watcher, "dispatch", lambda self, event: None)
    folder.start(rescan=0.1)
    folder.sync()
    first = folder.mirror.last_scan
    folder.write("cat/a.png", 1)
    eventually(lambda: folder.contents() == {"cat/a.png": 1})
    assert folder.mirror.last_scan > first


def test_lost_events_bring_a_rescan(folder, monkeypatch):
    dispatch = Watcher.dispatch
    overflow = events.EventsLostEvent(str(folder.root), is_directory=True)
    monkeypatch.setattr(Watcher, "dispatch", lambda self, event: dispatch(self, overflow))
    folder.start(rescan=1e6)
    folder.sync()
    folder.write("a.png", 1)
    eventually(lambda: folder.contents() == {"a.png": 1})


def test_at_the_watch_limit_it_warns_once_and_scans(folder, monkeypatch, caplog):
    def refuse(*args, **kwargs):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(Observer, "schedule", refuse)
    folder.start(rescan=0.1)
    folder.sync()
    folder.write("cat/a.png", 1)
    eventually(lambda: folder.contents() == {"cat/a.png": 1})
    assert caplog.text.count("max_user_watches") == 1


def test_scan_only_mode_takes_no_watch(folder, monkeypatch):
    monkeypatch.setattr(Observer, "schedule", lambda *args, **kwargs: pytest.fail("watched"))
    folder.start(watch=False, rescan=0.1)
    folder.write("a.png", 1)
    eventually(lambda: folder.contents() == {"a.png": 1})


def test_a_burst_is_learned_in_full_and_logged_in_brief(folder, caplog):
    caplog.set_level(logging.INFO)
    folder.sync()
    expected = {f"{number % 7}/{number}.pgm": number for number in range(3000)}
    for name, number in expected.items():
        folder.write(name, picture(number, "PPM"))
    eventually(lambda: len(folder.collection.numbers) >= 3000 and not folder.mirror.pending, 60)
    folder.stop()
    assert folder.contents() == expected
    assert journal.LINES_IN_FULL < len(caplog.records) < 40
    assert "more" in caplog.records[-1].getMessage()


def test_a_dropped_file_goes_ahead_of_an_archive(folder, monkeypatch):
    for number in range(1500):
        folder.write(f"archive/{number}.pgm", picture(number, "PPM"))
    prepare, hurry = folder.collection.prepare, threading.Event()
    monkeypatch.setattr(workers, "TASK_FILES", 1)
    monkeypatch.setattr(workers, "READERS", 1)
    monkeypatch.setattr(folder.collection, "prepare", lambda p: (hurry.wait(0.1), prepare(p))[1])
    folder.start()
    eventually(folder.ids)
    folder.write("new.png", 0)
    eventually(lambda: "new.png" in folder.ids())
    assert folder.ids()["new.png"] < 750
    hurry.set()


def test_a_full_disk_only_delays_the_work(folder):
    folder.collection.full = True
    folder.write("a.png", 1)
    with pytest.raises(DiskFull):
        folder.sync()
    assert "full" in folder.mirror.problem and folder.mirror.pending
    folder.collection.full = False
    eventually(lambda: folder.contents() == {"a.png": 1} and not folder.mirror.problem)
