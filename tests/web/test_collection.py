import shutil

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from support.scenes import encoded, teach, view
from support.web import button, go, hand_over, pick


def labels(client):
    return [sample.label for sample in client.samples().samples]


def test_browsing_by_label(visit):
    page = visit("collection")
    expect(page.locator(".cell img.loaded")).to_have_count(24)
    page.get_by_label("Filter labels").fill("D1")
    listed = page.get_by_role("navigation", name="Labels").get_by_role("link")
    expect(listed).to_have_text(["All samples24", "kind18"])
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".cell .name")).to_have_text(["kind1"] * 8)
    expect(listed.last).to_be_focused()
    page.go_back()
    expect(page.locator(".cell")).to_have_count(24)


def test_relabelling_a_run_and_undoing_it(visit, fresh):
    teach(client := fresh())
    before = labels(client)
    page = visit("collection", client)
    page.locator(".cell:has(img)").nth(2).click()
    page.locator(".cell").nth(5).click(modifiers=["Shift"])
    expect(page.get_by_text("4 selected")).to_be_visible()
    button(page, "Relabel").click()
    page.keyboard.type("new\n")
    expect(page.locator(".cell", has_text="new")).to_have_count(4)
    assert labels(client) == [*before[:2], *["new"] * 4, *before[6:]]
    expect(button(page, "Undo")).to_be_visible()
    page.keyboard.press("Control+z")
    expect(page.locator(".cell .name")).to_have_text(before)


def test_forgetting_by_keyboard_asks_first(visit, fresh):
    teach(client := fresh())
    page = visit("collection", client)
    expect(page.locator(".cell img")).to_have_count(12)
    grid = page.get_by_role("listbox")
    for key in ("Space", "End", "Space", "Delete"):
        grid.press(key)
    expect(page.get_by_role("dialog")).to_contain_text("Forget 2 samples?")
    page.keyboard.press("Enter")  # on Cancel
    expect(button(page, "Forget")).to_have_attribute("aria-busy", "false")
    assert client.status().samples == 12
    for key in ("Delete", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".cell")).to_have_count(10)
    assert [sample.id for sample in client.samples().samples] == list(range(2, 12))
    expect(grid).to_be_focused()


def test_adding_files_of_which_one_is_bad(visit, fresh):
    page = visit("collection", client := fresh())
    files = {"a.png": encoded(view(0)), "notes.txt": b"some notes", "b.png": encoded(view(0, 1))}
    pick(page, "Add images", files)
    page.get_by_role("dialog").get_by_label("Label").fill("cat")
    button(page, "Learn").click()
    expect(page.get_by_role("dialog")).to_contain_text("could not read 1:notes.txt")
    page.keyboard.press("Escape")
    hand_over(page, "drop", {"c.png": encoded(view(1)), "d.png": encoded(view(2))})
    button(page, "Learn").click()
    expect(page.locator(".cell .name")).to_have_text(["cat", "cat", "No label", "No label"])
    assert labels(client) == ["cat", "cat", None, None]


def test_a_hundred_thousand_samples(visit, fresh):
    client = fresh(features="vectors")
    client.learn_many(np.random.default_rng(0).random((100_000, 2), np.float32))
    page = visit("collection", client)
    grid = page.get_by_role("listbox")
    grid.press("End")
    expect(page.get_by_text("vector 100000")).to_be_in_viewport()
    assert page.locator(".cell").count() < 100
    grid.press("Control+a")
    expect(page.get_by_text("100,000 selected")).to_be_visible()
    grid.press("Space")
    grid.press("r")
    page.keyboard.type("nearly all\n")
    expect(page.locator(".toast")).to_contain_text("Relabelled 99,999 samples")
    assert [sample.id for sample in client.samples(unlabelled=True).samples] == [100_000]


def test_reviewing_a_mistake_and_a_duplicate(visit, fresh):
    client = fresh()
    shots = [[np.roll(view(k, n), divmod(3 * n, 7), (0, 1)) for n in range(9)] for k in range(3)]
    for kind in range(3):
        client.learn_many(shots[kind][:8], [f"kind{kind}"] * 8)
    misfiled, copy = client.learn_many([shots[0][8], shots[1][3]], ["kind2", "kind1"])
    page = visit("review", client)
    button(page, "It is kind0").click()
    expect(page.locator(".toast")).to_contain_text("Relabelled")
    assert client.sample(misfiled).label == "kind0"
    button(page.locator(".case", has_text=f"Sample {copy} repeats"), "Forget the copy").click()
    button(page.get_by_role("dialog"), "Forget").click()
    expect(page.locator(".toast")).to_contain_text("Forgot 1 sample")
    button(page, "Test again").click()
    expect(page.locator(".figures")).to_contain_text("100.0%")
    assert client.status().samples == 25


def test_files_are_shown_as_they_arrive_or_are_skipped(visit, photos):
    page = visit("collection")
    go(page, "Activity")
    expect(page.locator(".skipped")).to_contain_text("kind0/empty.pngThe file is empty")
    (folder := photos / "late").mkdir()
    try:
        Image.fromarray(view(5)).save(folder / "a.png")
        (folder / "b.png").write_text("some notes")
        expect(page.locator(".tile").first).to_contain_text("late")
        expect(page.locator(".skipped")).to_contain_text("late/b.png")
    finally:
        shutil.rmtree(folder)
    button(page, "Rescan now").click()
    expect(page.locator(".toast")).to_contain_text("caught up")
    expect(page.locator("#pulse")).to_have_text("24 samples")
