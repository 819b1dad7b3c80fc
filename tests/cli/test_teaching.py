import json
import os
import signal
from subprocess import PIPE, Popen

import numpy as np
import pytest

from support.daemon import FOVEAL
from support.scenes import teach, view


def test_learn_relabel_and_forget(fresh):
    names = [fresh.save(f"{number}.png", view(0, number)) for number in range(4)]
    learned = fresh.json("learn", *names, "--label", "cat", "--value", "a=b=-0.5")
    assert [entry["image"] for entry in learned] == names
    ids = [entry["id"] for entry in learned]
    assert fresh.client.sample(ids[0]).values == {"a=b": -0.5}

    assert fresh("relabel", *ids[:2], "dog").stdout == "Relabelled 2 samples as dog.\n"
    fresh("relabel", ids[2], "--none")
    assert [sample.label for sample in fresh.client.samples().samples] == [
        "dog",
        "dog",
        None,
        "cat",
    ]
    assert fresh.json("forget", "--label", "dog") == {"forgotten": 2}
    assert fresh("forget", ids[3], ids[3]).stdout == "Forgot 1 sample.\n"
    assert [sample["id"] for sample in fresh.json("samples", "--unlabelled")] == [ids[2]]


@pytest.mark.parametrize("sheet", ["labels.csv", "Labels.CSV"])
def test_a_folder_is_labelled_as_a_watched_one(fresh, sheet):
    for name in ("loose.png", "cat/2026/a.png", "cat/b.png", "@eaDir/c.png"):
        fresh.save(f"photos/{name}", view(0))
    (fresh.folder / "photos" / sheet).write_text("file,label,age\ncat/b.png,lynx,3\n")
    os.mkfifo(fresh.folder / "photos/pipe")
    fresh("learn", "photos")
    fresh("learn", "photos/cat", "--label", "pet", "--box", "0,0,20,10")
    assert [(s.label, s.values, s.width) for s in fresh.client.samples().samples] == [
        ("cat", {}, 64),
        ("lynx", {"age": 3}, 64),
        (None, {}, 64),
        ("pet", {}, 20),
        ("pet", {}, 20),
    ]


def test_each_good_image_is_learned_once_among_bad_ones(fresh):
    names = [fresh.save(f"in/{number:02}.png", view(0, number)) for number in range(40)]
    bad = [names[number] for number in (3, 4, 21, 39)]
    for name in bad:
        (fresh.folder / name).write_bytes(b"\x89PNG\r\n\x1a\n and no more")
    entries = fresh.json("learn", "in", code=1)
    assert [entry["image"] for entry in entries if "error" in entry] == bad
    learned = [entry["id"] for entry in entries if "id" in entry]
    assert learned == [sample.id for sample in fresh.client.samples().samples]
    assert len(learned) == 36


def test_an_interrupted_command_tells_what_it_has_done(fresh):
    os.mkfifo(pipe := fresh.folder / "pipe")
    command = [*FOVEAL, "learn", fresh.save("a.png", view(0)), "pipe", "--json"]
    options = {"env": fresh.env, "cwd": fresh.folder, "stdout": PIPE, "stderr": PIPE}
    with Popen(command, preexec_fn=heed_interrupts, **options) as process, pipe.open("w"):
        process.send_signal(signal.SIGINT)
        printed, errors = process.communicate()
    assert json.loads(printed) == [{"image": "a.png", "id": 1, "label": None}]
    assert process.returncode == 1 and b"1 of 2 images were done" in errors


def heed_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a job in the background inherits SIG_IGN


def test_only_if_wrong(fresh):
    teach(fresh.client, views=8)
    fresh.client.sync()
    known, new = fresh.save("known.png", view(0, 1)), fresh.save("new.png", view(7))
    rows = fresh.rows("learn", known, new, "--label", "kind0", "--only-if-wrong")
    assert [row[0] for row in rows] == ["id", "(known)", "25"]


def test_vectors_in_a_collection_of_their_own(foveal):
    assert "made" in foveal.json("collections", "--create", "made", "--features", "vectors")
    foveal.env["FOVEAL_COLLECTION"] = "made"
    np.save(foveal.folder / "east.npy", [1.0, 0.0])
    foveal("learn", "east.npy", "--label", "east")
    assert foveal.json("recognize", "east.npy", "--sheet", "s.png")[0]["best"] == "east"
    foveal("collections", "--drop", "made", input=b"n\n", code=1)
    assert "made" in foveal.client.collections()
    assert "made" not in foveal("collections", "--drop", "made", input=b"y\n").stdout
