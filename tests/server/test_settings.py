import pytest

from foveal.server import settings
from foveal_client import BadRequest

CLEAN = 'state = "state"\n[collections.Parts]\nfolder = "bilder/größe"\naccept = 0.9\n'


@pytest.fixture
def read(tmp_path):
    def read(content):
        file = tmp_path / "foveal.toml"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return settings.read(file)

    return read


def test_paths_start_from_the_file(read, tmp_path):
    parts = read(CLEAN).collections["Parts"]
    assert (parts.folder, parts.accept) == (str(tmp_path / "bilder/größe"), 0.9)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \n\n"),
        CLEAN.replace("0.9", '"0.9"'),
        CLEAN.replace("collections", "Collections").replace("folder", "FOLDER"),
    ],
)
def test_it_reads_the_same_however_it_is_saved(read, saved):
    assert read(saved) == read(CLEAN)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "sets nothing"),
        (CLEAN.replace("0.9", "0,9"), "line 4.*decimals have a point"),
        (CLEAN + "paterns = true", "did you mean 'patterns'"),
        (CLEAN + 'endpoint = "ipc:///x"', "belongs at the top"),
        ("patterns = true", r"under a heading such as \[collections.default\]"),
        ('[collections]\nfolder = "x"', "under a heading"),
        (CLEAN.replace("0.9", "90"), "<= 1.0 - at `accept`"),
        (CLEAN + "Accept = 0.8", "set twice"),
        (CLEAN + 'ray = "auto"', "needs `patterns`"),
        (CLEAN + "rescan = soon\n", "line 5"),
    ],
)
def test_mistakes_are_named(read, content, words):
    with pytest.raises(BadRequest, match=words):
        read(content)


def test_each_folder_has_its_own_default_state(tmp_path):
    def state(folder):
        return settings.from_flags({"folder": str(tmp_path / folder)}).state

    assert state("a/photos") == state("a/../a/photos/") != state("b/photos")


def test_flags_override_the_default_collection(read):
    config = read('[collections.default]\naccept = 0.9\nfeatures = "pixels"')
    merged = settings.from_flags({"accept": 0.8, "state": "elsewhere"}, config)
    default = merged.collections["default"]
    assert (merged.state, default.accept, default.features) == ("elsewhere", 0.8, "pixels")
