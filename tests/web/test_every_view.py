from playwright.sync_api import expect

from support.scenes import encoded, teach, view
from support.web import button, go, pick, serving_page

PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
MARKUP = "<img src=x><b id=parsed>" + "long" * 40
# What each view shows once it has loaded.
LOADED = {
    "recognise": ".result .tile",
    "find": ".hit",
    "collection": ".cell img",
    "review": ".case",
    "activity": ".tile",
    "tree": ".legend",
    "routes": ".strip",
}


def show(page, name):
    page.evaluate("name => location.hash = name", name)
    expect(page.locator(f".view-{name}")).to_be_visible()


def test_markup_stays_text_and_all_fits_a_phone(visit, fresh):
    ids = teach(client := fresh(patterns=True), views=8)
    client.relabel(ids["kind0"], MARKUP)
    client.relabel(ids["kind1"], "__proto__")
    client.learn(view(2, 99), MARKUP)  # a mistake to review
    client.teach(MARKUP[:60]).add(view(0), {MARKUP: 1, "__proto__": 2})
    page = visit("find", client, **PHONE)
    pick(page, "Choose a file", {f"{MARKUP}.png": encoded(view(0, 50))})
    page.get_by_role("application").press("ArrowLeft")
    expect(page.locator(".hit").first).to_be_visible()
    for name, loaded in LOADED.items():
        show(page, name)
        expect(page.locator(loaded).first).to_be_visible()
        expect(page.get_by_role("main")).to_contain_text(MARKUP)
        assert page.locator("#parsed").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360, name
        expect(page.get_by_role("link", name="Routes")).to_be_in_viewport()


def test_an_empty_collection_says_what_to_do(visit, fresh):
    page = visit("recognise", fresh())
    for name, text in {
        "recognise": "Start with an image",
        "find": "foveal serve FOLDER --patterns",
        "collection": "foveal learn FOLDER",
        "review": "Nothing to review yet",
        "activity": "Nothing is learned yet",
        "tree": "The tree is empty",
        "routes": "foveal import RECORDING --route NAME",
    }.items():
        show(page, name)
        expect(page.get_by_role("main")).to_contain_text(text)


def test_choosing_a_collection_of_vectors(visit, fresh):
    client = fresh(features="vectors")
    client.learn_many([[1.0, 0.0], [0.0, 1.0]], ["east", "north"])
    page = visit("tree")
    page.get_by_role("combobox", name="Collection").select_option(client.collection)
    expect(page.locator(".scatter circle")).to_have_count(2)
    go(page, "Recognise")
    expect(page.get_by_text("This collection holds vectors")).to_be_visible()


def test_a_collection_that_has_gone(visit, daemon):
    page = visit("recognise", daemon.client("gone"))
    expect(page.get_by_role("alert")).to_contain_text("no collection 'gone'")
    go(page, "Open another collection")
    expect(page.locator("#pulse")).to_have_text("24 samples")


def test_slow_work_shows_that_it_is_loading(visit):
    page, held = visit("recognise"), []
    page.route("**/call/routes?*", lambda request: held.append(request))
    go(page, "Routes")
    expect(page.locator(".loading")).to_have_text("Loading the routes")
    held[0].continue_()
    expect(page.get_by_text("No route is taught yet")).to_be_visible()


def test_the_page_outlives_the_daemon_and_tells_of_its_own_end(visit, serve):
    daemon = serve()
    with serving_page(daemon) as address:
        page = visit("recognise", at=address)
        expect(page.locator("#pulse")).to_have_text("0 samples")
        daemon.stop()
        go(page, "Tree")
        expect(page.locator("#banner")).to_contain_text("foveal serve FOLDER")
        expect(button(page, "Try again")).to_be_visible()
        daemon.start()
        expect(page.locator("#banner")).to_be_hidden()
        expect(page.get_by_text("The tree is empty")).to_be_visible()
    expect(page.locator("#banner")).to_contain_text("is it still running?")
