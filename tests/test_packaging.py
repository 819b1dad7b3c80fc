import os
import subprocess
import sys
import zipfile

import pytest

from support.manual import ROOT


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {str(p.relative_to(folder.parent)) for p in found if "__pycache__" not in p.parts}


@pytest.mark.parametrize(
    ("project", "packages"),
    [(".", ["daemon/foveal", "client/foveal_client"]), ("client", ["client/foveal_client"])],
)
def test_a_wheel_holds_its_packages_whole(project, packages, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", os.fspath(tmp_path)]
    subprocess.run(build, cwd=ROOT / project, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert held == set().union(*(files(ROOT / package) for package in packages))
