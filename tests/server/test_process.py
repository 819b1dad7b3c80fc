"""Starting, stopping, and who may connect."""

import json
import signal
import socket
import stat
import time

import pytest
import zmq

from foveal_client import Client, Denied
from support.daemon import Daemon
from support.scenes import view


@pytest.fixture
def idle():
    """A daemon that is not started, whose `run` gives commands a private endpoint."""
    daemon = Daemon()
    yield daemon
    daemon.close()


@pytest.fixture
def tcp():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"tcp://127.0.0.1:{free.getsockname()[1]}"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_it_tells_systemd_keeps_to_itself_and_stops_cleanly(idle, number):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(idle.home / "notify"))
        systemd.settimeout(300)
        idle.env["NOTIFY_SOCKET"] = systemd.getsockname()
        idle.start(wait=False)
        assert systemd.recv(100) == b"READY=1"
        idle.client().learn(view(0))
        for path in [idle.home / "socket", idle.state, *idle.state.rglob("*")]:
            assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path
        assert idle.stop(number) == 0
    assert "Traceback" not in idle.log and not (idle.home / "socket").exists()


def test_a_second_daemon_names_the_first(serve, idle):
    first = serve()
    same_state = idle.run("serve", "--state", first.state)
    same_endpoint = first.run("serve", "--state", idle.state)
    for refused in (same_state, same_endpoint):
        assert refused.returncode == 1 and f"pid {first.process.pid}" in refused.stderr
    assert first.client().status().samples == 0


def test_it_never_binds_over_a_file(idle):
    (idle.home / "socket").write_text("precious")
    assert idle.run("serve", "--state", idle.state).returncode == 1
    assert (idle.home / "socket").read_text() == "precious"


def test_tcp_will_not_start_without_keys(idle, tcp, tmp_path):
    refused = idle.run("serve", "--state", idle.state, "--endpoint", tcp, "--keys", tmp_path)
    assert refused.returncode == 1 and "foveal keygen" in refused.stderr


def test_keys_and_their_rights(serve, idle, tcp, tmp_path):
    def keygen(name, *flags, keys="keys"):
        file = tmp_path / f"{name}.key"
        assert not idle.run("keygen", name, "--keys", tmp_path / keys, "--out", file, *flags).stderr
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        return file

    daemon = serve("--keys", tmp_path / "keys", endpoint=tcp, key=keygen("writer"))
    id = daemon.client().learn(view(0), "a")

    reader = daemon.client(key=keygen("reader", "--read-only"))
    assert reader.recognize(view(0)).label == "a"
    reader.sync()
    for write in (lambda: reader.forget(id), lambda: reader.sync(confirm_removals=True)):
        with pytest.raises(Denied, match="read-only"):
            write()

    with pytest.raises(Denied, match="needs a key"):
        Client(tcp)
    foreign = keygen("foreign", keys="other")
    with pytest.raises(Denied, match="made for this daemon"):
        daemon.client(key=foreign).status()
    server = json.loads(daemon.key.read_text())["server"]
    foreign.write_text(json.dumps({**json.loads(foreign.read_text()), "server": server}))
    with pytest.raises(Denied, match="does not allow"):
        daemon.client(key=foreign).status()
    with zmq.Context() as context, context.socket(zmq.DEALER) as plain:
        plain.linger = 0
        plain.connect(tcp)
        plain.send(b"\x80")
        assert not plain.poll(300)

    (tmp_path / "keys/allowed/reader.json").unlink()
    time.sleep(1.1)
    with pytest.raises(Denied, match="revoked"):
        reader.status()


def test_a_config_file_serves_several_collections(serve, request, tmp_path):
    (tmp_path / "photos").mkdir()
    config = tmp_path / "foveal.toml"
    config.write_text((request.config.rootpath / "config/foveal.toml").read_text())
    daemon = serve("--config", config)
    assert daemon.client().collections() == ["archive", "default", "robot"]
    assert daemon.client().status().folder == str(tmp_path / "photos")
    assert daemon.client("archive").status().patterns
