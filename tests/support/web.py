"""A real `foveal web` and a real browser, for tests and benchmarks."""

import json
import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from .daemon import FOVEAL

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def serving_page(daemon):
    """Gives the address that `foveal web` prints."""
    command = [*FOVEAL, "web", "--json"]
    with subprocess.Popen(command, env=daemon.env, stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()


@contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "install Chromium, so that `chromium` is on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def go(page, name):
    page.get_by_role("link", name=name).first.click()


def pick(page, control, files):
    """Choose files, given as {name: bytes}, through the button of that name."""
    with page.expect_file_chooser() as chooser:
        button(page, control).click()
    chosen = [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()]
    chooser.value.set_files(chosen)


def hand_over(page, gesture, files):
    """Drop or paste files. Only the system can start these gestures, so the page is sent events."""
    script = """([gesture, files]) => {
        const data = new DataTransfer();
        for (const [name, bytes] of files) data.items.add(new File([new Uint8Array(bytes)], name));
        const Gesture = gesture === "drop" ? DragEvent : ClipboardEvent;
        const options = { dataTransfer: data, clipboardData: data, bubbles: true };
        document.body.dispatchEvent(new Gesture(gesture, options));
    }"""
    expect(page.get_by_role("heading", level=1)).to_be_visible()
    page.evaluate(script, [gesture, [[name, list(data)] for name, data in files.items()]])


def drag(page, box, size):
    """Drag out a box, given in the pixels of an image of this (width, height)."""
    area = page.locator(".surface").bounding_box()
    x, y, width, height = box
    zoom = area["width"] / size[0]
    page.mouse.move(area["x"] + zoom * x, area["y"] + zoom * y)
    page.mouse.down()
    page.mouse.move(area["x"] + zoom * (x + width), area["y"] + zoom * (y + height), steps=3)
    page.mouse.up()
