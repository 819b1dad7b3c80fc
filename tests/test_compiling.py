"""The kernels' cache, in a small package of the same name."""

import os
import shutil
import subprocess
import sys

import pytest

from foveal import compiling

CALLER = """
from foveal.callee import ANSWER
from foveal.compiling import kernel
from foveal_client.errors import FovealError

@kernel()
def ask():
    return ANSWER

print(ask(), "loaded" if ask.stats.cache_hits else "compiled")
"""


@pytest.fixture
def package(tmp_path):
    (folder := tmp_path / "foveal").mkdir()
    shutil.copy(compiling.__file__, folder)
    (folder / "__init__.py").touch()
    (folder / "caller.py").write_text(CALLER)
    (folder / "callee.py").write_text("ANSWER = 1")
    return folder


def run(package, **env):
    command = [sys.executable, "-B", "-m", "foveal.caller"]
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | env
    return subprocess.check_output(command, cwd=package.parent, env=env, text=True).strip()


def test_the_cache_follows_an_upgrade_and_outlives_damage(package):
    assert [run(package), run(package)] == ["1 compiled", "1 loaded"]
    (package / "callee.py").write_text("ANSWER = 2")
    assert run(package) == "2 compiled"
    for file in package.glob("__pycache__/*.nb?"):
        file.write_bytes(b"")
    assert [run(package), run(package)] == ["2 compiled", "2 loaded"]


def test_kernels_run_where_nothing_can_be_cached(package):
    (package / "__pycache__").touch()
    assert run(package, XDG_CACHE_HOME=str(package / "__pycache__")) == "1 compiled"
