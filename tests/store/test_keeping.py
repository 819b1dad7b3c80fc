"""Durability, backups, checks and formats, with real processes."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import foveal
from foveal.store import backup
from foveal.store.state import State
from foveal_client import BadStore
from support.daemon import Daemon
from support.scenes import encoded, teach, view


@pytest.fixture
def command():
    idle = Daemon()
    yield idle.run
    idle.close()


@pytest.fixture
def state(tmp_path):
    with foveal.open(tmp_path / "state", patterns=True) as client:
        teach(client)
        client.sync()
    return tmp_path / "state"


def catalogue(state):
    return closing(
        sqlite3.connect(state / "collections/default/catalogue.sqlite", isolation_level=None)
    )


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_acknowledged_writes_survive_a_kill_and_a_moved_folder(serve, tmp_path):
    (tmp_path / "old/cat").mkdir(parents=True)
    (tmp_path / "old/cat/a.png").write_bytes(encoded(view(7)))
    daemon = serve(tmp_path / "old", "--patterns")
    client = daemon.client()
    client.sync()
    ids = teach(client)
    client.forget(ids["kind0"])
    client.relabel(ids["kind1"], "renamed")
    before = client.samples()
    daemon.kill()
    (tmp_path / "old").rename(tmp_path / "new")
    daemon.start(tmp_path / "new", "--patterns", "--moved")
    assert client.recognize(view(1)).label == "renamed"
    assert client.find(view(2, 3))[0].id == ids["kind2"][3]
    client.sync()
    assert client.samples() == before


def test_a_backup_taken_under_writes_is_a_whole_store(serve, tmp_path):
    daemon = serve()
    client = daemon.client()
    teach(client)
    with ThreadPoolExecutor() as pool:
        backup = pool.submit(daemon.run, "backup", tmp_path / "copy")
        while not backup.done():
            client.learn_many([view(3), view(4)], ["left", "right"])
    assert backup.result().returncode == 0
    assert daemon.run("check").returncode == 0
    assert daemon.run("check", "--state", tmp_path / "copy").returncode == 0
    assert "exists already" in daemon.run("backup", tmp_path / "copy").stderr
    with foveal.open(tmp_path / "copy") as restored:
        labels = restored.status().labels
        assert labels["left"] == labels["right"] and labels["kind2"] == 4
        assert restored.recognize(view(2)).label == "kind2"


def test_writes_neither_restart_a_backup_nor_enter_it(state, tmp_path, monkeypatch):
    monkeypatch.setattr(backup, "PAGES_A_STEP", 8)
    with foveal.open(state) as client:
        before, copied = client.status().samples, []

        def write(done, total):
            assert done > max(copied, default=0)
            copied.append(done)
            client.learn(view(7))

        backup.back_up(State(state), tmp_path / "copy", write)
    with foveal.open(tmp_path / "copy") as client:
        assert len(copied) > 2 and client.status().samples == before


def test_check_tells_losses_from_repairs(state, command):
    next(state.rglob("*.npz")).write_bytes(b"rubbish")
    with catalogue(state) as connection:
        connection.execute("UPDATE originals SET data = zeroblob(9) WHERE sample = 2")
    before = contents(state)
    checked = command("check", "--state", state, "--json")
    findings = json.loads(checked.stdout)["default"]
    assert checked.returncode == 1 and contents(state) == before
    assert findings["losses"] == ["the pixels of sample 2 are damaged"]
    assert len(findings["repairs"]) == 1


def test_a_newer_store_is_refused_untouched(state):
    with catalogue(state) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = contents(state)
    with pytest.raises(BadStore, match="newer foveal"):
        foveal.open(state)
    assert contents(state) == before


@pytest.mark.parametrize("content", [b"", b"rubbish" * 1000], ids=["emptied", "overwritten"])
def test_a_ruined_catalogue_is_not_taken_for_an_empty_one(state, content):
    (state / "collections/default/catalogue.sqlite").write_bytes(content)
    with pytest.raises(BadStore, match="backup"):
        foveal.open(state)
