"""The client in examples/node, which knows only the wire protocol."""

import json
import shutil
import socket
import subprocess

import pytest

from support.daemon import Daemon
from support.manual import ROOT, blocks
from support.scenes import encoded, view

OPENING = """
import { readFileSync as read } from "node:fs";
import { Client } from "./client.js";
const print = (value) => console.log(JSON.stringify(value));
const code = (error) => error.code;
"""


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    ignored = shutil.ignore_patterns("node_modules")
    shutil.copytree(ROOT / "examples/node", folder, ignore=ignored, dirs_exist_ok=True)
    subprocess.run(["npm", "install", "--no-audit", "--no-fund"], cwd=folder, check=True)
    (folder / "cat.jpg").write_bytes(encoded(view(1, 99), "JPEG"))
    for kind in range(3):
        (folder / f"{kind}.png").write_bytes(encoded(view(kind, 3)))

    def run(daemon, *arguments, script=None):
        command = ["node", *(["--input-type=module", "-e", script] if script else arguments)]
        options = {"cwd": folder, "env": daemon.env, "text": True, "timeout": 120}
        return subprocess.check_output(command, **options)

    return run


def test_its_readme(node, serve, daemon):
    assert node(daemon, "recognize.js", "cat.jpg").startswith("cat.jpg: kind1 (confidence")
    [script] = [text for language, text in blocks("examples/node/README.md") if language == "js"]
    assert node(serve(), script=script).startswith("cat\n{")


def test_overlapping_calls_arrays_paths_and_errors(node, daemon):
    script = """
    const client = new Client();
    const answers = await Promise.all([0, 1, 2].map((n) => client.recognize(read(`${n}.png`))));
    const [hit] = await client.find(read("2.png"), { box: [8, 4, 20, 16], k: 1 });
    const grey = { frame: 1, shape: [48, 64], dtype: "float32" };
    const [flat] = await client.call("recognize", { images: [grey] }, [new Float32Array(48 * 64)]);
    const png = await client.call("image", { id: hit.id });
    print([
      answers.map((answer) => answer.label),
      [Buffer.from(hit.path).toString(), hit.x, hit.y, hit.distance],
      flat.label,
      (await client.recognize(png)).matches[0].id === hit.id,
      await client.recognize(Buffer.from("some notes")).catch(code),
      await client.call("status", { extra: 1 }).catch(code),
      await new Client({ endpoint: "ipc://nobody", timeout: 0.1 }).call("status").catch(code),
    ]);
    """
    assert json.loads(node(daemon, script=OPENING + script)) == [
        ["kind0", "kind1", "kind2"],
        ["kind2/3.png", 8, 4, 0],
        None,
        True,
        *("bad_image", "bad_request", "timeout"),
    ]


def test_a_repeated_write_over_tcp_to_a_daemon_that_is_starting(node, daemon, tmp_path):
    key = tmp_path / "robot.key"
    daemon.run("keygen", "robot", "--keys", tmp_path / "keys", "--out", key, check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        endpoint = f"tcp://127.0.0.1:{free.getsockname()[1]}"
    remote = Daemon("--keys", tmp_path / "keys", endpoint=endpoint, env={"FOVEAL_KEY": str(key)})
    script = """
    const [client, token] = [new Client(), Buffer.from("sixteen bytes...")];
    const samples = [{ image: { frame: 1 } }];
    const learn = () => client.call("learn", { samples }, [read("0.png")], { token });
    print([await learn(), await learn(), (await client.call("status")).samples]);
    """
    try:
        assert json.loads(node(remote.start(wait=False), script=OPENING + script)) == [[1], [1], 1]
    finally:
        remote.close()
