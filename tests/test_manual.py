"""The README and the manual say what the product does."""

import re
import shlex

import click
import pytest
from PIL import Image

from foveal.cli import main
from foveal.collection.settings import CollectionSettings
from foveal.server import settings
from support.manual import PAGES, ROOT, blocks, commands, follow
from support.scenes import view

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@every_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@every_page
def test_commands_and_their_flags_exist(page):
    text = page.read_text()
    lines = [line for kind, block in blocks(page) if kind == "sh" for line in commands(block)]
    for line in [*lines, *re.findall(r"`((?:foveal|make) [a-z][^`]*)`", text)]:
        program, name, *words = *shlex.split(re.split(r" [|>&]", line)[0], comments=True), ""
        if program == "foveal" and not name.startswith("-") and not name.isupper():
            command = main.get_command(click.Context(main), name)
            assert command, line
            flags = {"--help", *(flag for option in command.params for flag in option.opts)}
            assert {word.split("=")[0] for word in words if word[:2] == "--"} <= flags, line
        elif program == "make" and name.startswith("bench-") and name.islower():
            assert list(ROOT.glob(f"benchmarks/{name.removeprefix('bench-')}*")), line
        elif program == "make" and name.islower():
            assert f"\n{name}:" in (ROOT / "Makefile").read_text(), line


@every_page
def test_config_examples_are_valid(page, tmp_path):
    for text in (text for kind, text in blocks(page) if kind == "toml"):
        (file := tmp_path / "foveal.toml").write_text(text)
        assert settings.read(file).collections


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)\)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in PAGES[1:]}


def test_every_setting_is_explained():
    names = {*CollectionSettings.__struct_fields__, *settings.Settings.__struct_fields__}
    for file in ("docs/configuration.md", "config/foveal.toml"):
        assert names <= set(re.findall(r"\w+", (ROOT / file).read_text())), file


@pytest.fixture
def pictures(tmp_path):
    for kind, label in enumerate(("cat", "dog")):
        (tmp_path / "photos" / label).mkdir(parents=True)
        for number in range(6):
            image = Image.fromarray(view(kind, number, (120, 160)))
            image.save(tmp_path / "photos" / label / f"{number}.jpg")
    Image.fromarray(view(0, 9, (120, 160))).save(tmp_path / "cat.jpg")
    return tmp_path


def test_the_readme_can_be_followed(pictures, capsys):
    printed = follow("README.md", pictures, "Your own pictures")
    assert re.search(r"cat/\d\.jpg", printed)
    assert capsys.readouterr().out.startswith("cat ")


def test_the_client_page_can_be_followed(pictures, capsys):
    follow("docs/client.md", pictures, serve="foveal serve photos")
    assert re.search(r"^\d+ dog dog/5\.jpg$", capsys.readouterr().out, re.MULTILINE)
