import os

import pytest
from PIL import Image
from playwright.sync_api import expect

from support.daemon import Daemon
from support.scenes import view
from support.web import chromium, serving_page

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="package")
def photos(tmp_path_factory):
    """8 views of each of three kinds, and an empty file."""
    folder = tmp_path_factory.mktemp("photos")
    for kind in range(3):
        (folder / f"kind{kind}").mkdir()
        for number in range(8):
            Image.fromarray(view(kind, number)).save(folder / f"kind{kind}/{number}.png")
    (folder / "kind0/empty.png").touch()
    return folder


@pytest.fixture(scope="package")
def daemon(photos):
    with Daemon(photos, "--patterns") as daemon, daemon.client() as client:
        client.sync()
        yield daemon


@pytest.fixture(scope="package")
def address(daemon):
    with serving_page(daemon) as address:
        yield address


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def fresh(daemon):
    """Makes an empty collection, as `fresh(patterns=True)`, and gives its client."""
    clients = []

    def create(**settings):
        clients.append(client := daemon.client(f"test-{os.urandom(4).hex()}"))
        client.create_collection(client.collection, **settings)
        return client

    yield create
    for client in clients:
        client.drop_collection(client.collection)


@pytest.fixture
def visit(browser, address):
    """Opens a view. A script's error, a broken policy or a request elsewhere fails the test."""
    pages, faults = [], []

    def open_page(view, client=None, at=address, **device):
        page = browser.new_page(**{"viewport": {"width": 1280, "height": 800}, **device})
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda message: "Policy" in message.text and faults.append(message.text))
        page.on("request", lambda r: r.url.startswith((at, "data:")) or faults.append(r.url))
        page.goto(f"{at}?collection={client.collection if client else ''}#{view}")
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.context.close()
    assert faults == []
