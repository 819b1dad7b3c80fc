import http.client
import json
import signal
import socket
from subprocess import PIPE, Popen
from urllib.parse import urlsplit

import pytest

from support.daemon import FOVEAL
from support.scenes import view


def request(address, path, body=None, **headers):
    place = urlsplit(address)
    connection = http.client.HTTPConnection(place.netloc, timeout=60)
    path = path if path.startswith("/") else place.path + path
    connection.request("POST" if body else "GET", path, body, headers)
    return connection.getresponse()


@pytest.mark.parametrize("path", ["/", "/js/main.js", "/call/status", f"/{'0' * 32}/", "/%ff/"])
def test_nothing_is_served_without_the_token(address, path):
    assert request(address, path).status == request(address, path, "{}").status == 403


def test_foreign_hosts_and_origins_change_nothing(address, fresh):
    client = fresh()
    forget = (
        f"call/forget?collection={client.collection}",
        json.dumps({"ids": [client.learn(view(0))]}),
    )
    own = urlsplit(address)
    for header in (
        {"Host": f"example.com:{own.port}"},
        {"Host": "127.0.0.1.example.com"},
        {"Origin": "http://example.com"},
        {"Origin": f"http://127.0.0.1:{own.port + 1}"},
        {"Origin": "null"},
    ):
        assert request(address, *forget, **header).status == 403
    assert client.status().samples == 1
    assert request(address, *forget, Origin=f"http://{own.netloc}").status == 200
    assert client.status().samples == 0


def test_a_tunnel_may_change_the_port(address):
    page = request(address, "", Host="localhost:8000")
    assert page.status == 200 and "default-src 'none'" in page.headers["Content-Security-Policy"]


def test_it_listens_on_one_loopback_address(address):
    with socket.socket() as other:
        other.bind(("127.0.0.2", urlsplit(address).port))  # taken, if it listened on all of them


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("call/sample", "no json", 400),
        ("call/sample", '{"id": "1"}', 400),
        ("call/sample", f'{{"id": {10**30}}}', 400),
        ("call/sample", '{"id": 999}', 404),
        ("call/recognize", '{"image": "a.png"}', 400),
        ("call/close", "{}", 404),
        ("picture/forget?args={}", None, 404),
    ],
)
def test_a_bad_call_is_refused_with_its_cause(address, path, body, status):
    reply = request(address, path, body)
    assert reply.status == status and json.load(reply)["message"]


def test_ctrl_c_ends_it_quietly_in_the_middle_of_a_call(daemon):
    with Popen([*FOVEAL, "web"], env=daemon.env, stdout=PIPE, stderr=PIPE, text=True) as process:
        address = process.stdout.readline().strip()
        unfinished = http.client.HTTPConnection(urlsplit(address).netloc)
        unfinished.request("POST", f"{urlsplit(address).path}call/find", "{", {"Content-Length": 9})
        assert request(address, "").status == 200
        process.send_signal(signal.SIGINT)
        assert len(process.communicate()[1].splitlines()) == 1  # its greeting
    assert process.returncode == 0


def test_a_port_that_is_taken(daemon, address):
    refused = daemon.run("web", "--port", urlsplit(address).port)
    assert refused.returncode == 1 and "choose another" in refused.stderr
