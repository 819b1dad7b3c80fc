import numpy as np
from PIL import Image

from support.scenes import encoded, view

MARK = (0xFF, 0x5A, 0x1F)


def has_outline(file):
    return (np.asarray(Image.open(file)) == MARK).all(axis=2).any()


def test_one_image_gets_its_nearest_samples(foveal):
    foveal.save("new.png", view(1, 99))
    verdict, _, headings, *matches = foveal.rows(
        "recognize", "new.png", "-k", 3, "--sheet", "s.png"
    )
    assert verdict[:2] == ["new.png:", "kind1"]
    assert headings == ["distance", "id", "label", "path"]
    assert [row[2] for row in matches] == ["kind1"] * 3
    corner = np.asarray(Image.open(foveal.folder / "s.png"))[40, 14].astype(int)
    assert np.abs(corner - view(1, 99)[1, 0]).max() < 30


def test_refused_images_do_not_stop_the_others(foveal):
    for number in range(12):
        foveal.save(f"in/{number:02}.png", view(number % 2, 50 + number))
    for bad in ("00.png", "06.png", "07.png", ".hidden", "Thumbs.db"):
        (foveal.folder / "in" / bad).write_text("no image")
    answers = foveal.json("recognize", "in", "missing.png", code=1)
    refused = [answer["image"] for answer in answers if "error" in answer]
    assert refused == ["in/00.png", "in/06.png", "in/07.png", "missing.png"]
    expected = {f"in/{n:02}.png": f"kind{n % 2}" for n in range(12) if n not in (0, 6, 7)}
    assert {a["image"]: a["best"] for a in answers if "best" in a} == expected

    done = foveal("recognize", "in", code=1)
    assert len(done.stdout.splitlines()) == 1 + len(expected)
    assert [line.split(": ")[1] for line in done.stderr.splitlines()] == refused[:3]


def test_standard_input_and_a_box(foveal):
    both = encoded(np.hstack([view(0, 99), view(1, 99)]))
    [answer] = foveal.json("recognize", "-", "--box", "64,0,64,48", "--sheet", "s.jpg", input=both)
    assert answer["label"] == "kind1"
    assert Image.open(foveal.folder / "s.jpg").format == "JPEG"


def test_verify_answers_in_its_exit_code(foveal):
    foveal.save("new.png", view(1, 99))
    assert "accepted" in foveal("verify", "new.png", "kind1").stdout
    assert foveal.json("verify", "new.png", "kind0", code=1)["accepted"] is False


def test_scan_takes_the_width_first(foveal):
    scene = np.full((150, 220, 3), 128, np.uint8)
    scene[48:96, 96:160] = view(1, 99)
    found = foveal.json(
        "scan", foveal.save("scene.png", scene), "--size", "64x48", "--sheet", "s.png"
    )
    best = max(found, key=lambda thing: thing["confidence"])
    assert best["label"] == "kind1" and best["width"] > best["height"]
    assert abs(best["x"] - 96) < 8 and abs(best["y"] - 48) < 8
    assert has_outline(foveal.folder / "s.png")


def test_find(foveal):
    foveal.save("old.png", view(1, 13))
    rows = foveal.rows("find", "old.png", "--box", "20,10,24,16", "-k", 2, "--sheet", "s.png")
    assert float(rows[1][0]) == 0 < float(rows[2][0])
    assert rows[1][2:] == ["20", "10", "24", "16", "1", "kind1", "kind1/3.png"]
    assert has_outline(foveal.folder / "s.png")

    assert "--sample ID" in foveal("find", "old.png", "--exclude-source", code=2).stderr
    source = int(rows[1][1])
    options = ["--box", "20,10,24,16", "--metric", "correlation", "--exclude-source", "--cost"]
    found = foveal.json("find", "--sample", source, "--max-distance", 0.05, *options)
    expected = foveal.client.find(
        source, None, box=(20, 10, 24, 16), metric="correlation", max_distance=0.05
    )
    assert [hit["id"] for hit in found["hits"]] == [hit.id for hit in expected[1:]] != []
    assert found["cost"]["windows"] > 0


def test_a_sheet_replaces_only_a_sheet(foveal):
    first, second = foveal.save("a.jpg", view(0)), foveal.save("b.jpg", view(1))
    photograph = (foveal.folder / first).read_bytes()
    assert "choose another name" in foveal("recognize", "--sheet", first, second, code=2).stderr
    assert (foveal.folder / first).read_bytes() == photograph
    for sheet in ("s.png", "s.jpg"):
        foveal("samples", "--limit", 1, "--sheet", sheet)
        narrow = Image.open(foveal.folder / sheet).width
        foveal("samples", "--limit", 2, "--sheet", sheet)
        assert Image.open(foveal.folder / sheet).width > narrow
