import numpy as np
import pytest
from playwright.sync_api import expect

from support.scenes import encoded, teach, view
from support.web import button, drag, hand_over, pick


def answer(page):
    return page.get_by_role("region", name="Answer").get_by_role("heading", level=2)


def test_a_picked_file_that_browsers_cannot_show(visit):
    page = visit("recognise")
    pick(page, "Choose a file", {"new.tif": encoded(view(1, 99), "TIFF")})
    expect(answer(page)).to_have_text("kind1")
    expect(page.locator(".confidence")).to_contain_text("%")
    expect(page.locator(".surface img")).to_have_js_property("naturalWidth", 64)
    expect(page.locator(".result .tile img.loaded")).to_have_count(10)
    page.locator(".result .tile").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("kind1/")


@pytest.mark.parametrize("gesture", ["drop", "paste"])
def test_an_image_is_taken_on_any_view(visit, gesture):
    page = visit("activity")
    hand_over(page, gesture, {"new.png": encoded(view(2, 99))})
    expect(answer(page)).to_have_text("kind2")


def test_a_box_asks_about_a_part(visit):
    page = visit("recognise")
    pick(page, "Choose a file", {"both.png": encoded(np.hstack([view(0, 99), view(1, 99)]))})
    expect(answer(page)).to_be_visible()
    drag(page, (64, 1, 63, 46), (128, 48))
    expect(answer(page)).to_have_text("kind1")
    page.get_by_label("Box x").fill("0")
    page.keyboard.press("Enter")
    expect(answer(page)).to_have_text("kind0")


def test_teaching_a_stranger_and_undoing_it(visit, fresh):
    teach(client := fresh(), views=8)
    client.sync()
    page = visit("recognise", client)
    pick(page, "Choose a file", {"new.png": encoded(view(9))})
    expect(answer(page)).to_have_text("Unknown")
    page.get_by_label("Label").fill("stranger")
    page.keyboard.press("Enter")
    expect(answer(page)).to_have_text("stranger")
    assert client.status().labels["stranger"] == 1
    button(page, "Undo").click()
    expect(answer(page)).to_have_text("Unknown")
    assert client.status().samples == 24


def test_one_click_corrects_a_sample_without_copying_it(visit, fresh):
    client = fresh()
    misfiled = client.learn(view(1, 99), "kind0")
    teach(client)
    page = visit("recognise", client)
    page.locator(".source .tile").first.click()
    button(page.locator(".teach"), "kind1").click()
    expect(page.locator(".toast")).to_contain_text("Relabelled 1 sample as kind1")
    assert (client.sample(misfiled).label, client.status().samples) == ("kind1", 13)


def test_the_first_image_and_its_values(visit, fresh):
    page = visit("recognise", client := fresh())
    pick(page, "Choose a file", {"a.png": encoded(view(0))})
    expect(page.get_by_text("Nothing has been learned yet")).to_be_visible()
    client.learn(view(0), values={"steering": 0.25})
    pick(page, "Change", {"b.png": encoded(view(0))})
    expect(page.locator(".verdict .figures")).to_contain_text("steering0.25")


def test_a_file_that_is_no_image(visit):
    page = visit("recognise")
    pick(page, "Choose a file", {"notes.png": b"some notes"})
    expect(page.locator(".toast.failed")).to_contain_text("JPEG")
    pick(page, "Choose a file", {"new.png": encoded(view(1, 99))})
    expect(answer(page)).to_have_text("kind1")
