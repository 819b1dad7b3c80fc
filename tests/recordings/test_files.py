"""Tubs, Udacity logs and folders of frames."""

import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from support.manual import follow
from support.scenes import encoded, view


def record(index, **changes):
    fields = {
        "cam/image_array": f"{index}_cam_image_array_.jpg",
        "user/angle": index / 10,
        "user/throttle": 0.5,
    }
    return json.dumps({"_index": index, **fields, "user/mode": "user", "imu/z": 9, **changes})


def write_tub(tub, lines, deleted=(), seed=0):
    (tub / "images").mkdir(parents=True, exist_ok=True)
    for index in range(len(lines)):
        (tub / f"images/{index}_cam_image_array_.jpg").write_bytes(
            encoded(view(seed + index), "JPEG")
        )
    (tub / "catalog_0.catalog").write_text("\n".join(lines) + "\n")
    (tub / "._catalog_0.catalog").write_bytes(b"\0\5\26\7")
    names = ["cam/image_array", "user/angle", "user/throttle", "user/mode", "imu/z"]
    kinds = ["image_array", "float", "float", "str", "float"]
    catalogs = {"paths": ["catalog_0.catalog"], "deleted_indexes": list(deleted)}
    (tub / "manifest.json").write_text("\n".join(map(json.dumps, [names, kinds, {}, {}, catalogs])))
    return tub


def steering(values):
    return [round(10 * row["steering"]) for row in values]


def test_a_damaged_tub_gives_what_is_whole_and_lists_the_rest(importer, tmp_path):
    lines = list(map(record, range(11)))
    lines[2] = lines[2][:30]
    lines[6] = record(6, **{"user/angle": None})
    lines[7] = record(7, **{"user/mode": "local"})
    lines[8] = record(8, **{"user/throttle": float("nan")})
    lines[9] = "[1, 2]"
    write_tub(tmp_path, lines, deleted=[1])
    (tmp_path / "images/3_cam_image_array_.jpg").write_bytes(b"")
    (tmp_path / "images/4_cam_image_array_.jpg").unlink()
    (tmp_path / "images/5_cam_image_array_.jpg").write_bytes(encoded(view(5), "JPEG")[:700])
    skipped = importer(tmp_path)["skipped"]
    assert importer.values() == [{"steering": 0, "throttle": 0.5}, {"steering": 1, "throttle": 0.5}]
    causes = {1: "deleted", 3: "empty", 4: "missing", 6: "steering", 7: "autopilot", 8: "throttle"}
    assert all(cause in skipped[f"record {index}"] for index, cause in causes.items())
    assert len(skipped) == 9 and "damaged" in skipped["catalog_0.catalog line 3"]
    printed = importer.run(tmp_path).stdout
    assert "Added 0 samples" in printed and "record 4" in printed


@pytest.mark.parametrize("route", [None, "lap"])
def test_importing_again_adds_only_what_is_new(importer, tmp_path, route):
    how = ["--route", route] if route else []
    tub = write_tub(tmp_path / "tub", list(map(record, range(4))))
    assert importer(tub, *how)["added"] == 4
    moved = shutil.move(tub, tmp_path / "moved")
    assert importer(moved, *how) == {"added": 0, "present": 4, "route": route, "skipped": {}}
    write_tub(moved, list(map(record, range(6))))
    assert importer(moved / "manifest.json", *how)["added"] == 2
    assert steering(importer.values(route)) == list(range(6))
    assert importer.client.status().samples == (0 if route else 6)


def test_another_recording_does_not_slip_into_a_route(importer, tmp_path):
    first = write_tub(tmp_path / "first", list(map(record, range(3))))
    second = write_tub(tmp_path / "second", list(map(record, range(2))), seed=50)
    empty = write_tub(tmp_path / "empty", [record(0)], deleted=[0])
    importer(first, "--route", "lap")
    assert "--replace" in importer.refusal(second, "--route", "lap")
    assert "no usable frames" in importer.refusal(empty, "--route", "lap", "--replace")
    assert steering(importer.values("lap")) == [0, 1, 2]
    assert [importer(second, "--route", "lap", "--append")["added"] for _ in range(2)] == [2, 0]
    importer(second, first, "--route", "lap", "--replace")
    assert steering(importer.values("lap")) == [0, 1, 0, 1, 2]


def test_options_choose_frames_values_and_pixels(importer, tmp_path):
    write_tub(tmp_path, [record(0, **{"user/throttle": 0}), record(1)])
    wanted = ["--values", "user/throttle", "--values", "imu/z"]
    importer(tmp_path, "--moving", "--box", "0,8,64,30", "--label", "yard", *wanted)
    [sample] = importer.client.samples().samples
    assert (sample.label, sample.height, sample.values) == (
        "yard",
        30,
        {"throttle": 0.5, "imu/z": 9},
    )
    assert "it has cam/image_array" in importer.refusal(tmp_path, "--camera", "rear")
    assert "no field 'gps'" in importer.refusal(tmp_path, "--values", "gps")
    assert "inside the 64 x 48" in importer.refusal(tmp_path, "--box", "0,0,99,99")
    assert "with --route" in importer.refusal(tmp_path, "--append")


def test_a_tub_is_never_taken_for_plain_frames(importer, tmp_path):
    tub = write_tub(tmp_path / "data/tub_1", [record(0)])
    assert "tub_1" in importer.refusal(tmp_path / "data")
    (tub / "manifest.json").write_text((tub / "manifest.json").read_text()[:-9])
    assert "damaged" in importer.refusal(tub)
    (tub / "manifest.json").unlink()
    assert "lost its manifest" in importer.refusal(tub)
    assert "is not a tub" in importer.refusal(tub / "images/0_cam_image_array_.jpg")
    assert not importer.values()


def test_an_old_tub(importer, tmp_path):
    for index in (1, 2, 3, 10):
        (tmp_path / f"{index}.jpg").write_bytes(encoded(view(index), "JPEG"))
        text = record(index, **{"cam/image_array": f"/home/pi/data/{index}.jpg"})
        (tmp_path / f"record_{index}.json").write_text(text)
    (tmp_path / "record_4.json").touch()
    (tmp_path / "exclude.json").write_text("[3]")
    assert list(importer(tmp_path)["skipped"]) == ["record 3", "record_4.json"]
    assert steering(importer.values()) == [1, 2, 10]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", r"C:\Users\Zoë\IMG\c{0}.jpg,C:\IMG\l{0}.jpg,C:\IMG\r{0}.jpg,0.{0},1,0,3.1E+01"),
        (
            "\ufeffcenter,left,right,steering,throttle,brake,speed\r\n",
            "IMG/c{0}.jpg, IMG/l{0}.jpg, r, 0.{0}, 1, 0, 31",
        ),
        ("", "/tmp/IMG/c{0}.jpg;l{0}.jpg;r;0,{0};1;0;31"),
    ],
)
def test_a_udacity_log_however_it_was_saved(importer, tmp_path, header, row):
    (tmp_path / "IMG").mkdir()
    for name in ("c1", "c2", "l1"):
        (tmp_path / f"IMG/{name}.jpg").write_bytes(encoded(view(1), "JPEG"))
    rows = [row.format(1), row.format(2), "c1.jpg,l,r,0,25,1,0,31", ""]
    (tmp_path / "driving_log.csv").write_text(header + "\r\n".join(rows), "utf-8")
    [reason] = importer(tmp_path)["skipped"].values()
    assert "commas" in reason
    assert importer.values() == [
        {"steering": angle, "throttle": 1, "brake": 0, "speed": 31} for angle in (0.1, 0.2)
    ]
    assert importer(tmp_path / "driving_log.csv", "--camera", "left")["added"] == 1


@pytest.mark.parametrize(
    "names",
    [
        ["f2", "F9", "f10", "f100"],
        ["7.25", "7.5", "10.05", "10.1"],
        ["cam.1.9", "cam.1.10", "cam.2.0", "cam.10.0"],
        ["2/a", "2/b", "10/1", "10/a"],
    ],
)
def test_frames_come_in_the_order_that_people_mean(importer, tmp_path, names):
    for number, name in enumerate(names):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.png").write_bytes(encoded(view(number)))
    (tmp_path / ".DS_Store").touch()
    (tmp_path / "notes.txt").write_text("a wet day")
    assert list(importer(tmp_path, "--route", "walk")["skipped"]) == ["notes.txt"]
    for number in range(4):
        picture = Image.open(io.BytesIO(importer.client.route_image("walk", number)))
        assert np.array_equal(picture, view(number))


def test_frames_take_their_values_from_a_sheet(importer, tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.png").write_bytes(encoded(view(0)))
    (tmp_path / "labels.csv").write_text("file,steering\n/home/pi/run/a.png,0.1\nb,0.2\n")
    assert importer(tmp_path)["skipped"] == {"c.png": "labels.csv has no row for it"}
    assert steering(importer.values()) == [1, 2]
    (tmp_path / "labels.csv").write_text("file,steering\na.png,1.2.3\n")
    assert "line 2" in importer.refusal(tmp_path)


@pytest.mark.parametrize("route", [None, "lap"])
def test_corrected_values_are_not_passed_over(importer, tmp_path, route):
    how = ["--route", route] if route else []
    for number, name in enumerate("ab"):
        (tmp_path / f"{name}.png").write_bytes(encoded(view(number)))
    assert "no values" in importer.run(tmp_path, *how).stderr
    (sheet := tmp_path / "labels.csv").write_text("file,steering\na,0.1\nb,0.2\n")
    assert "--replace" in importer.refusal(tmp_path, *how)
    assert importer.values(route) == [{}, {}]
    assert importer(sheet, *how, "--replace")["added"] == 2
    assert steering(importer.values(route)) == [1, 2]
    assert importer(tmp_path, *how)["present"] == 2


@pytest.mark.parametrize(
    ("name", "frames"),
    [("tub_v1", 60), ("tub_v2", 1000), ("tub_v2_damaged", 3765), ("udacity", 20)],
)
def test_public_recordings(data, importer, name, frames):
    assert importer(data / "drives" / name, "--route", name)["added"] == frames


def test_the_guide(tmp_path):
    write_tub(tmp_path / "mycar/data", list(map(record, range(8))))
    printed = follow("docs/robots.md", tmp_path, "From a recording to a moving robot", "Routes")
    assert "Added 8 samples" in printed and "Added 8 frames" in printed
