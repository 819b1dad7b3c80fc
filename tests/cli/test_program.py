"""What all commands share."""

import os
import pty
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import zmq
from PIL import Image

from foveal.cli import main
from foveal.server.porter import turning_away
from foveal_client import __version__
from support.daemon import FOVEAL, Daemon
from support.manual import follow
from support.scenes import encoded, view


def test_help_lists_every_command_without_importing_numba(foveal):
    foveal.env["PYTHONPROFILEIMPORTTIME"] = "1"
    done = foveal("--help")
    assert set(re.findall(r"^  ([a-z]+)  ", done.stdout, re.MULTILINE)) == set(main.commands)
    assert "click" in done.stderr and "numba" not in done.stderr


def test_commands_import_no_more_than_they_need(fresh):
    fresh.env["PYTHONPROFILEIMPORTTIME"] = "1"
    fresh.save("in/cat/a.png", view(0))
    assert "numba" not in fresh("learn", "in").stderr
    assert "numba" not in fresh("recognize", "in", "--sheet", "s.png").stderr
    assert "numpy" not in fresh("status").stderr


def test_every_result_can_be_json():
    plain = {n for n, c in main.commands.items() if all("--json" not in p.opts for p in c.params)}
    assert plain == {"serve", "demo", "completion"}


def test_version(foveal):
    assert foveal("--version").stdout == f"foveal {__version__}\n"


@pytest.mark.parametrize(
    ("line", "code", "advice"),
    [
        ("recognise a.png", 2, "'recognize'"),
        ("find", 2, "PATTERN or --sample"),
        ("find a.png --box 1,2,3", 2, "X,Y,W,H"),
        ("recognize a.png -k 0", 2, "1 or more"),
        ("recognize a.png --sheet no/s.png", 2, "create it first"),
        ("relabel cat 7", 2, "whole number"),
        ("forget", 2, "IDs or --label"),
        ("status --timeout nan", 2, "seconds"),
        ("recognize .", 1, "name some images"),
        ("status --collection other", 1, "this daemon has default"),
        ("status --endpoint http://x", 1, "ipc:///PATH"),
        ("status --endpoint ipc://none --timeout 0.1", 1, "foveal serve FOLDER"),
    ],
)
def test_an_error_says_what_to_do(foveal, line, code, advice):
    done = foveal(*line.split(), code=code)
    assert advice in done.stderr and done.stdout == ""


def test_names_cannot_steer_the_terminal(fresh):
    name = fresh.save(os.fsdecode(b"\x1b[2J\xff\n.png"), view(0))
    assert r"\x1b[2J\xff\n.png" in fresh("learn", name, "--label", "a\u202eb").stdout
    assert r"a\u202eb" in fresh("status").stdout
    assert fresh.json("recognize", name)[0]["image"] == name


def test_a_wide_label_and_a_locale_that_cannot_spell_it(fresh):
    fresh.client.learn_many([view(0), view(1)], ["猫", "tiger"])
    assert fresh("samples").stdout.splitlines()[1:] == [" 1  猫     64x48", " 2  tiger  64x48"]
    fresh.env["PYTHONIOENCODING"] = "latin-1"
    assert ["1", r"\u732b"] in fresh.rows("status")


def test_a_closed_pipe_is_no_error(foveal):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*FOVEAL, "samples"], env=foveal.env, stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert done.stderr == b""


@pytest.mark.parametrize(
    ("words", "expected"),
    [("re", ["recognize", "relabel"]), ("forget --label kind", ["kind0", "kind1", "kind2"])],
)
def test_completion_in_bash(foveal, words, expected):
    script = f"""{foveal("completion", "bash").stdout}
    COMP_WORDS=(foveal {words}); COMP_CWORD={len(words.split())}
    _foveal_completion {Path(FOVEAL[0]).with_name("foveal")}; echo "${{COMPREPLY[@]}}" """
    done = subprocess.run(["bash", "-c", script], env=foveal.env, capture_output=True, text=True)
    assert done.stdout.split() == expected


def test_a_command_waits_for_a_starting_daemon_under_a_bar(daemon, tmp_path):
    """The daemon's own porter stands at the endpoint, and then a link to the real socket does."""
    unstarted = Daemon()
    socket = Path(unstarted.endpoint.removeprefix("ipc://"))
    screen, terminal = pty.openpty()
    env = unstarted.env | {"TERM": "xterm", "COLUMNS": "120"}
    with zmq.Context() as context, context.socket(zmq.ROUTER) as door:
        door.bind(f"{unstarted.endpoint}2")
        socket.symlink_to(f"{socket}2")
        with turning_away(door):
            command = subprocess.Popen([*FOVEAL, "sync"], env=env, stdout=terminal, stderr=terminal)
            os.close(terminal)
            shown = b""
            while b"0:00:03" not in shown:  # longer than it waits when there is no daemon
                shown += os.read(screen, 4096)
            (link := socket.with_name("link")).symlink_to(daemon.endpoint.removeprefix("ipc://"))
            link.replace(socket)
        door.close(linger=0)
    with suppress(OSError):
        while text := os.read(screen, 4096):
            shown += text
    os.close(screen)
    unstarted.close()
    assert command.wait() == 0
    assert b"Waiting for the daemon" in shown and b": 24 samples" in shown


def test_a_command_without_a_deadline_ends_when_the_daemon_does(serve):
    daemon = serve()
    os.mkfifo(pipe := daemon.home / "pipe")
    command = [*FOVEAL, "scan", pipe, "--size", "8x8"]
    with subprocess.Popen(command, env=daemon.env, stderr=subprocess.PIPE) as process:
        with pipe.open("wb") as scene:  # opens once the command has reached the daemon
            daemon.kill()
            scene.write(encoded(view(0)))
        assert b"foveal serve FOLDER" in process.communicate()[1]
    assert process.returncode == 1


def test_the_manual(tmp_path):
    files = [f"photos/cat/{number}.png" for number in range(18)]
    files += ["new/a.jpg", "more/dog/a.jpg", "inbox/a.jpg", "frame.png", "photo.jpg"]
    for kind, name in enumerate(files):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(view(kind, size=(160, 200))).save(tmp_path / name)
    printed = follow("docs/command-line.md", tmp_path, "Reaching the daemon", "Images")
    assert "photos: 18 samples" in printed and "dog" in printed
    assert (tmp_path / "answers.png").exists() and (tmp_path / "hits.png").exists()
