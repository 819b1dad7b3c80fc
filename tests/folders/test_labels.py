"""labels.csv reads the same however it was saved, and the collection follows it."""

import os
import unicodedata

import pytest

from foveal.ingest.sheet import Row, parse
from foveal_client.errors import BadRequest, Offline
from support.folders import eventually

PLAIN = "file,label,steering\na.png,café,-0.25\nb.png,007,1500\n"
ROWS = {"a.png": Row("café", {"steering": -0.25}), "b.png": Row("007", {"steering": 1500})}


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", " , "),
        PLAIN.replace("\n", ",,\n"),
        PLAIN.replace("\n", "\n\n,,\n"),
        PLAIN + PLAIN,
        "sep=,\n" + PLAIN,
        'Our "best" pictures, 2026,\n\n' + PLAIN,
        "Image,,\n" + PLAIN,
        unicodedata.normalize("NFD", PLAIN),
        "Pictures;;\r\nFile;LABEL;Steering\r\na.png;café;-0,25\r\nb.png;007;1.500,0\r\n;;\r\n",
        'file,label,steering\na.png,café,"-0,25"\nb.png,007,1 500\n',
        '"Steering","Class","File name"\n"\u22120.25","café","./a.png"\n1.5e3,007,.\\b.png',
        "file,Remarks,label,steering\na.png,seen in 2026,café,-0.25\nb.png,,007,1500\n",
        "Name,Ann\nImage_Path,label,steering\na.png,café,-0.25\nb.png,007,1500\n",
        PLAIN.replace("file", "ID"),
        ",file,label,steering,speed\n0,a.png,café,-.25,\n1,b.png,007,+1500,N/A\n",
    ],
)
def test_every_way_of_saving_gives_the_same_rows(text):
    assert parse(text.encode()) == ROWS


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"file,lable\na.png,1\n", "did you mean 'label'"),
        (b"file,species\na.png,cat\n", "line 2.*did you mean 'label'"),
        (b"filenmae,label\na.png,cat\n", "did you mean 'file'"),
        (b"a.png,cat\nb.png,dog\n", "names the columns"),
        (b"file,label,Label\n", "two columns"),
        (b"file,label\n\na.png,caf\xe9\n", "line 3 is not UTF-8"),
        (b"file,label\na.png,cat\na.png,dog\n", "line 3.*earlier line"),
        (b"file,label\n,cat\n", "line 2.*name is missing"),
        (b'file,label\na.png,"cat\nb.png,dog\n', "line 2.*quotes"),
        (b"file,x\na.png,0,5\n", "line 2 has more cells"),
        (b"file,x,\na.png,0,5\n", "line 2 has more cells"),
        (b'file,x\na.png,"1,234"\n', "line 2.*thousands or decimals"),
        (b"file;x\na.png;1.234\n", "line 2.*thousands or decimals"),
        (b"file;x\na.png;0.5\nb.png;0,5\n", "line 3.*same decimal mark"),
        (b"file,label,x\na.png,cat,1\nb.png,cat,one\n", "line 3.*not a number"),
        (b"file,x\na.png,1e999\n", "line 2.*not a plain number"),
    ],
)
def test_a_doubtful_sheet_is_refused_by_line(data, message):
    with pytest.raises(BadRequest, match=message):
        parse(data)


def described(folder):
    return {path: (sample.label, sample.values) for path, sample in folder.samples().items()}


def test_the_collection_follows_the_sheet_without_relearning(folder):
    nfd = unicodedata.normalize("NFD", "é.png")
    for number, name in enumerate(["a.png", nfd, "cat/c.png"]):
        folder.write(name, number)
    folder.write("labels.csv", "file,label,x\na.png,ant,1\né.png,bee,\ncat/c.png,,3".encode())
    folder.sync()
    expected = {"a.png": ("ant", {"x": 1}), nfd: ("bee", {}), "cat/c.png": ("cat", {"x": 3})}
    assert described(folder) == expected and folder.skipped() == {}

    folder.write("labels.csv", b"file,label\na.png,asp\nlater.png,elk\n")
    folder.write("later.png", 4)
    expected = {"a.png": "asp", nfd: None, "cat/c.png": "cat", "later.png": "elk"}
    eventually(lambda: folder.labels() == expected)

    folder.stop()
    os.unlink(folder.root / "labels.csv")
    folder.sync()
    assert set(folder.labels().values()) == {None, "cat"} and folder.collection.decoded == 4


@pytest.mark.parametrize(
    "name", ["in/a", "in\\a.png", "root/in/a.png", "../root/in/a.png", r"C:\Ann\root\in\a.png"]
)
def test_a_row_may_spell_its_file_in_other_ways(folder, name, caplog):
    folder.write("in/a.png", 1)
    folder.write("b.png", 2)
    folder.write("labels.csv", f"file,label\n{name},ant\nother/root/b.png,bee\n".encode())
    folder.sync()
    assert folder.labels() == {"in/a.png": "ant", "b.png": None}
    assert "name no file here so far: 1, such as 'other/root/b.png'" in caplog.text


def test_a_broken_sheet_is_listed_and_changes_nothing(folder):
    folder.write("a.png", 1)
    folder.write("labels.csv", b"file,label\na.png,ant\n")
    folder.sync()
    folder.write("labels.csv", b"file,lable\na.png,bee\n")
    for name in ("b.png", "c.png"):
        folder.write(name, 2)
        folder.sync()
        assert folder.labels()["a.png"] == "ant" and "lable" in folder.skipped()["labels.csv"]
        folder.start()
    folder.write("labels.csv", b"file,label\na.png,bee\n")
    folder.sync()
    assert folder.labels()["a.png"] == "bee" and folder.skipped() == {}


def test_a_users_decisions_outlast_edits_to_other_rows_and_outages(folder, tmp_path):
    folder.write("a.png", 1)
    folder.write("b.png", 2)
    folder.write("labels.csv", b"file,label\na.png,ant\nb.png,bee\n")
    folder.sync()
    folder.relabel("a.png", "mine")
    folder.forget("b.png")
    folder.write("labels.csv", b"file,label\na.png,ant\nb.png,bat\n")
    folder.sync()

    os.rename(folder.root, tmp_path / "away")
    folder.root.mkdir()
    for _ in range(2):
        with pytest.raises(Offline):
            folder.sync()
        folder.start()
    os.rename(tmp_path / "away", folder.root)
    folder.sync()
    assert folder.labels() == {"a.png": "mine"}
