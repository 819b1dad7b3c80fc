"""Every command and every view, as a user waits for it.

    python -m benchmarks.interfaces DATA [KEEP]

The collections are built in KEEP, if given, and are used again from there.
"""

import shutil
import statistics
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import Daemon, print_table, timed
from tests.support.web import button, chromium, drag, serving_page

CROP = (44, 36)
CAMERA = (4000, 3000)
REPEATS = 3
SLOW_SECONDS = 2
"""What takes longer than this is timed once."""

# Resolves once the selector matches, nothing is loading, and the pictures in sight are drawn.
SETTLED = """selector => document.querySelector(selector)
    && !document.querySelector("[aria-busy=true], .loading, .cell > .frame:only-child")
    && [...document.images].every(i => i.complete || i.getBoundingClientRect().top > innerHeight)"""
SCROLL = """async grid => {
    const times = [];
    for (let frame = 0; frame < 120; frame++) {
        grid.scrollTop += 30;
        times.push(await new Promise(requestAnimationFrame));
    }
    return 1000 * (times.length - 1) / (times.at(-1) - times[0]);
}"""


def crops(photos, count, seed):
    """Pairs of a label and a small crop. Each photograph is a label, seen through a shaky frame."""
    random = np.random.default_rng(seed)
    for number in range(count):
        label, pixels = photos[number % len(photos)]
        x, y = random.integers(0, 12, 2)
        crop = pixels[y : y + CROP[1], x : x + CROP[0]] + random.normal(0, 3, (*CROP[::-1], 3))
        yield label, crop.clip(0, 255).astype(np.uint8)


def prepare(data, home):
    """Fill `home` with three states, and with the files that commands are given."""
    files = sorted(data.glob("flowers/*/*.jpg"))[:500]
    photos = [
        (f"label{n}", np.asarray(Image.open(file).convert("RGB").resize((56, 48))))
        for n, file in enumerate(files)
    ]
    (home / "files").mkdir()
    for number, (_, crop) in enumerate(crops(photos, 1000, seed=1)):
        Image.fromarray(crop).save(home / f"files/{number:04}.png")
    for number, file in enumerate(files[:48]):
        (folder := home / f"camera/label{number % 4}").mkdir(parents=True, exist_ok=True)
        large = np.asarray(Image.open(file).convert("RGB").resize(CAMERA))
        grain = np.random.default_rng(number).integers(0, 8, large.shape, np.uint8)
        Image.fromarray(large.clip(0, 247) + grain).save(folder / f"{number}.jpg", quality=90)
    for name, labels, count in (("tiny", 4, 24), ("large", 500, 100_000), ("photos", 0, 0)):
        with serving(home, name, home / name) as daemon, daemon.client(timeout=600) as client:
            if count:
                named, images = zip(*crops(photos[:labels], count, seed=0), strict=True)
                client.learn_many(images, named)
                frames = images[: count // 5]
                values = [{"steering": np.sin(n / 50)} for n in range(len(frames))]
                client.teach("route").add_many(frames, values)
            client.sync(timeout=3600)
            daemon.stop()


def serving(home, name, state):
    return Daemon(*[home / "camera"] * (name == "photos"), "--patterns", state=state)


@contextmanager
def copy_of(home, name):
    """A daemon on a copy of a collection, at rest, and a folder to work in."""
    with tempfile.TemporaryDirectory() as scratch:
        state = shutil.copytree(home / name, Path(scratch, "state"))
        with serving(home, name, state) as daemon:
            daemon.run("sync", check=True, timeout=3600)
            yield daemon, Path(scratch)


def median_seconds(action):
    first, _ = timed(action)
    rest = [timed(action)[0] for _ in range(REPEATS - 1) if first < SLOW_SECONDS]
    return statistics.median([first, *rest])


def time_commands(daemon, home, scratch, image, box, is_small):
    def run(line):
        words = line.replace("IMAGE", str(image)).replace("BOX", ",".join(map(str, box))).split()
        done = daemon.run(*words, cwd=scratch, timeout=600)
        assert not done.stderr.startswith(("Error", "Usage", "Traceback")), done.stderr

    repeatable = [
        *("status", "skipped", "sync", "collections", "tree", "samples", "image 1 out.png"),
        *("recognize IMAGE", "verify IMAGE label0", "find IMAGE --box BOX", "evaluate", "check"),
        *["recognize files", "routes route", "scan scene.png --size 44x36"] * is_small,
    ]
    once = [
        *("samples --limit 48 --sheet s.png", "find IMAGE --box BOX --sheet s.png", "backup copy"),
        *("learn IMAGE --label new", "relabel 1 new", "forget --label label1"),
        *["learn files --label new", "import files --route new"] * is_small,
    ]
    (scratch / "files").symlink_to(home / "files")
    Image.open(image).resize((320, 240)).save(scratch / "scene.png")
    for line in repeatable:
        yield f"`{line}`", f"{median_seconds(lambda line=line: run(line)):.2f}"
    for line in once:
        yield f"`{line}`", f"{timed(run, line)[0]:.2f}"


def time_views(page, address, image, box, is_small):
    def step(name, action, selector):
        def wait():
            action()
            page.evaluate("new Promise(requestAnimationFrame)")
            page.wait_for_function(SETTLED, arg=selector)

        return name, f"{timed(wait)[0]:.2f}"

    def show(view):
        return lambda: page.evaluate("view => location.hash = view", view)

    def relabel():
        grid.press("r")
        page.keyboard.type("all\n")
        page.get_by_text("Relabelled").wait_for()

    grid, size = page.get_by_role("listbox"), Image.open(image).size
    yield step("Open the page", lambda: page.goto(address), ".tile")
    yield step("Recognise a sample", page.locator(".tile").first.click, ".verdict")
    button(page, "Put the image away").click()
    yield step("Recognise a file", lambda: page.set_input_files("[type=file]", image), ".verdict")
    yield step("Teach it", page.locator(".teach button").first.click, ".toast")
    step("", show("find"), ".surface")
    yield step("Find", lambda: drag(page, box, size), ".hit")
    yield step("Tree", show("tree"), ".scatter")
    if is_small:
        yield step("Routes", show("routes"), ".strip")
    yield step("Activity", show("activity"), ".tile")
    yield step("Review", show("review"), ".view-review .figures")
    yield step("Samples", show("collection"), ".cell img")
    yield step("Jump to the last", lambda: grid.press("End"), ".cursor img")
    yield step("Jump back", lambda: grid.press("Home"), ".cursor img")
    yield "Scrolling, frames a second", f"{grid.evaluate(SCROLL):.0f}"
    yield step("Select all", lambda: grid.press("Control+a"), ".samples .warning:not([hidden])")
    yield step("Relabel all", relabel, ".cell")


def question(home, name):
    """The image and the box to ask about, and whether the collection's images are small."""
    if name == "photos":
        return home / "camera/label0/0.jpg", (1800, 1200, 400, 400), False
    return home / "files/0000.png", (8, 8, 24, 20), True


def commands_column(home, name):
    with copy_of(home, name) as (daemon, scratch):
        return dict(time_commands(daemon, home, scratch, *question(home, name)))


def views_column(home, name):
    with copy_of(home, name) as (daemon, _), serving_page(daemon) as address, chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(600_000)
        return dict(time_views(page, address, *question(home, name)))


def report(heading, column, home):
    columns = [column(home, name) for name in ("tiny", "large", "photos")]
    rows = [[name, *(column.get(name, "") for column in columns)] for name in columns[0]]
    print_table([heading, "24 samples", "100,000 samples", "48 photographs"], rows)


def main(data, keep=None):
    with tempfile.TemporaryDirectory() as temporary:
        home = Path(keep or temporary).absolute()
        if not (home / "photos").exists():
            home.mkdir(exist_ok=True)
            prepare(Path(data), home)
        report("Command", commands_column, home)
        report("Step", views_column, home)


if __name__ == "__main__":
    main(*sys.argv[1:])
