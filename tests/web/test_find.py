import numpy as np
import pytest
from playwright.sync_api import expect

from support.scenes import encoded, view
from support.web import button, drag, pick


def best(page):
    return page.locator(".hit").first


def test_a_hit_is_outlined_and_enlarged(visit):
    page = visit("find")
    pick(page, "Choose a file", {"old.png": encoded(view(1, 3))})
    drag(page, (16, 12, 32, 24), (64, 48))
    expect(best(page)).to_contain_text("3.png at 16, 12")
    expect(best(page).locator(".distance")).to_have_text("0")
    expect(page.locator(".hit")).to_have_count(12)
    whole, outline = (best(page).locator(part).bounding_box() for part in (".fitted", ".outline"))
    assert (outline["x"] - whole["x"]) / whole["width"] == pytest.approx(0.25, abs=0.01)
    assert outline["height"] / whole["height"] == pytest.approx(0.5, abs=0.01)
    expect(best(page).locator("img").last).to_have_js_property("naturalWidth", 32)


def test_the_metric_and_the_scales(visit, daemon):
    faded = (view(1, 3)[12:36, 16:48] // 2).repeat(2, 0).repeat(2, 1)
    page = visit("find")
    pick(page, "Choose a file", {"faded.png": encoded(faded)})
    button(page, "Search for the whole image").click()
    expect(best(page)).to_contain_text("at 0, 0")
    page.get_by_label("Correlation").check()
    page.get_by_label("Hits").fill("2")
    page.get_by_label("Scales").fill("1, 0.5")
    page.keyboard.press("Enter")
    expect(best(page)).to_contain_text("3.png at 16, 12 · ×0.5")  # noqa: RUF001
    expect(page.locator(".hit")).to_have_count(2)


def test_a_part_of_a_sample_by_keyboard(visit):
    page = visit("collection?label=kind2")
    expect(page.locator(".cell img")).to_have_count(8)
    page.get_by_role("listbox").press("Enter")
    page.get_by_role("link", name="Find a part").press("Enter")
    for key in ("ArrowRight", "ArrowDown", "Shift+ArrowRight"):
        page.get_by_role("application").press(key)
    expect(best(page)).to_contain_text("at 25, 19")
    expect(page.get_by_label("Box width")).to_have_value("17")
    expect(best(page).locator(".distance")).to_have_text("0")
    page.get_by_label("Skip source").press("Space")
    expect(best(page).locator(".distance")).not_to_have_text("0")


def test_a_box_by_touch(visit):
    page = visit("find", viewport={"width": 360, "height": 700}, is_mobile=True, has_touch=True)
    pick(page, "Choose a file", {"old.png": encoded(view(1, 3))})
    area, finger = page.locator(".surface").bounding_box(), page.context.new_cdp_session(page)
    for event, shares in (("touchStart", [0.25]), ("touchMove", [0.75]), ("touchEnd", [])):
        points = [
            {"x": area["x"] + share * area["width"], "y": area["y"] + share * area["height"]}
            for share in shares
        ]
        finger.send("Input.dispatchTouchEvent", {"type": event, "touchPoints": points})
    expect(best(page)).to_contain_text("3.png at 16, 12")
    button(page, "Clear box").click()  # Chromium takes a tap so soon for the end of a fling
    expect(page.get_by_text("Drag a box on the image")).to_be_visible()


def test_a_refused_search_says_why(visit):
    page = visit("find")
    page.get_by_label("Correlation").check()
    pick(page, "Choose a file", {"flat.png": encoded(np.full((20, 20), 9, np.uint8))})
    button(page, "Search for the whole image").click()
    expect(page.locator(".result").get_by_role("alert")).to_contain_text("flat")
