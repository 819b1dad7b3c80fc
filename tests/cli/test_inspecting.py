import numpy as np
from PIL import Image

from support.scenes import view


def test_status_sync_and_skipped(foveal):
    rows = foveal.rows("status")
    assert ["samples", "24", "in", "3", "labels"] in rows and ["8", "kind1"] in rows
    assert foveal.json("status")["labels"] == {"kind0": 8, "kind1": 8, "kind2": 8}
    synced = foveal("sync")
    folder = foveal.client.status().folder
    assert synced.stdout == f"Up to date with {folder}: 24 samples, 3 labels.\n"
    assert "foveal skipped" in synced.stderr
    path, *reason = foveal.rows("skipped")[1]
    assert path == "kind0/empty.png" and "empty" in reason


def test_samples_and_their_images(foveal):
    listed = foveal.json("samples", "--label", "kind1")
    ids = [str(sample["id"]) for sample in listed]
    rows = foveal.rows("samples", "--label", "kind1", "--after", ids[1], "--limit", 3)
    assert [row[0] for row in rows[1:]] == ids[2:5]
    [third] = [sample["id"] for sample in listed if sample["path"] == "kind1/3.png"]
    foveal("image", third, "out.png", "--box", "4,2,10,20")
    assert np.array_equal(Image.open(foveal.folder / "out.png"), view(1, 13)[2:22, 4:14])


def test_tree(foveal):
    root = foveal.client.tree().nodes[0]
    assert [row[0] for row in foveal.rows("tree", "--depth", 0)[2:]] == [str(root.id)]
    path = foveal.client.trace(view(1))
    rows = foveal.rows("tree", "--trace", foveal.save("new.png", view(1)))
    assert [int(row[0]) for row in rows[2:]] == path


def test_evaluate_names_the_misfiled_sample(foveal):
    report = foveal("evaluate", "--sheet", "matrix.png").stdout
    assert report.startswith("Accuracy ") and "kind2/7.png" in report
    assert Image.open(foveal.folder / "matrix.png").width > 100


def test_routes(fresh):
    assert "foveal import" in fresh("routes").stderr
    values = [{"steering": number / 4} for number in range(3)]
    fresh.client.teach("hall").add_many([view(kind) for kind in range(3)], values)
    assert fresh.rows("routes") == [["frames", "route"], ["3", "hall"]]
    assert fresh.rows("routes", "hall", "--sheet", "s.png")[2] == ["1", "64x48", "steering=0.25"]
    assert Image.open(fresh.folder / "s.png").width > 3 * 192
    fresh("routes", "hall", "--delete", code=1)
    assert [frame["values"] for frame in fresh.json("routes", "hall")] == values
    assert fresh.json("routes", "hall", "--delete", "--yes") == {"deleted": "hall"}
    assert fresh.client.routes() == []
