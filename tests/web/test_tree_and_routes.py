import re

from playwright.sync_api import expect

from support.scenes import encoded, teach, view
from support.web import button, go, pick


def test_walking_the_tree_along_a_query(visit, fresh):
    teach(client := fresh(features="pixels"), kinds=8, views=12)
    client.sync()
    nodes = {node.id: node for node in client.tree().nodes}
    root, *below = client.trace(view(1, 99))
    page = visit("tree", client)
    expect(page.locator(".scatter circle")).to_have_count(96)
    expect(page.locator("figcaption")).to_have_text(list(client.node(root).pictures))
    expect(page.locator("figure img").first).not_to_have_js_property("naturalWidth", 0)
    page.locator(".scatter circle").last.hover(force=True)
    expect(page.locator(".tip")).to_contain_text("kind")

    pick(page, "Trace an image", {"new.png": encoded(view(1, 99))})
    steps = page.get_by_role("navigation", name="Path").get_by_role("button")
    expect(steps).to_have_text(["Root", *(f"Node {id}" for id in below)])
    page.locator(".child.taken").press("Enter")
    node = nodes[below[0]]
    expect(page.locator(".figures")).to_contain_text(f"Samples{node.size}Level{node.level}Radius")
    expect(page.locator(".scatter circle")).to_have_count(node.size)
    page.reload()
    button(page.get_by_role("navigation", name="Ancestors"), "Root").click()
    expect(page.locator(".scatter circle")).to_have_count(96)


def test_stepping_through_a_route_and_deleting_it(visit, fresh):
    client = fresh()
    values = [{"steering": number / 10} if number != 1 else {} for number in range(20)]
    client.teach("hall").add_many([view(kind) for kind in range(20)], values)
    client.teach("a yard")
    page = visit("routes", client)
    expect(page.get_by_text("This route has no frames")).to_be_visible()
    go(page, "hall")
    current, reading = page.locator(".strip [aria-current=true]"), page.locator(".series b")
    page.get_by_role("slider").press("ArrowRight")
    expect(reading).to_have_text("none")
    button(page.locator(".strip"), "Frame 7 steering 0.7").click()
    expect(reading).to_have_text("0.7")
    button(page, "Play").click()
    expect(current).to_have_text("Frame 19steering1.9")
    expect(button(page, "Play")).to_be_visible()
    expect(page.locator(".strip img.loaded")).to_have_count(9)
    expect(page.get_by_alt_text("The frame")).to_have_attribute("src", re.compile("index%22%3A19"))
    page.locator(".series svg").click(position={"x": 1, "y": 20})
    expect(current).to_contain_text("Frame 0")

    button(page, "Delete").click()
    button(page.get_by_role("dialog"), "Delete").click()
    expect(page.get_by_text("This route has no frames")).to_be_visible()
    assert [route.name for route in client.routes()] == ["a yard"]
