"""Every kind of install takes the name `twin` alone, and works beside a project's own packages."""

import os
import shutil
import site
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

from tests.command_line import TWIN
from tests.paths import ROOT

LAYERS = ("scenarios", "reports", "drivers")
SNAPSHOT = ROOT / "tests/recordings/disruptions/game-day/cluster.json.gz"
# Named like our own modules, which they must neither hide nor be hidden by.
OWN_MODULES = ("scenarios/loading.py", "reports/html.py", "reports/files.py", "drivers/api.py")
OWN_TEST = f"""
import pickle

import drivers.api, reports.files, reports.html, scenarios.loading
import twin as package

def test_own_modules_are_mine():
    for module in (drivers.api, reports.files, reports.html, scenarios.loading):
        assert module.OWNER == "me"

def test_api():
    result = package.load_cluster({str(SNAPSHOT)!r}).rehearse("node-failure", {{"node": "b1"}})
    assert pickle.loads(pickle.dumps(result.findings)) == result.findings
    assert result.verdict == "FAIL"

def test_fixture(twin):
    assert twin.rehearse("idle").passed
"""


def build(builder, source, folder, version="standard"):
    return Path(next(builder(str(source)).build(directory=str(folder), versions=[version])))


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build(WheelBuilder, ROOT, tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module", params=["wheel", "editable"])
def python(request, wheel, tmp_path_factory):
    """An environment that has this install, and borrows the libraries of the tests' own."""
    folder = tmp_path_factory.mktemp(request.param)
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    built = wheel if request.param == "wheel" else build(WheelBuilder, ROOT, folder, "editable")
    zipfile.ZipFile(built).extractall(packages)
    (packages / "zz-libraries.pth").write_text("\n".join(site.getsitepackages()))
    return folder / "bin" / Path(sys.executable).name


def names(wheel):
    return set(zipfile.ZipFile(wheel).namelist())


def test_the_wheel_holds_one_top_level_package(wheel):
    tops = {name.partition("/")[0] for name in names(wheel)}
    assert {top for top in tops if not top.endswith(".dist-info")} == {"twin"}
    for layer in LAYERS:
        source = {f"twin/{path.relative_to(ROOT)}" for path in (ROOT / layer).rglob("*.py")}
        assert source
        assert source <= names(wheel)


def test_the_wheel_holds_what_the_demo_shows(wheel):
    assert {"twin/drivers/demo/shop.yaml", "twin/drivers/demo/game-day.zip"} <= names(wheel)


def test_the_source_distribution_builds_the_same_wheel(wheel, tmp_path):
    shutil.unpack_archive(build(SdistBuilder, ROOT, tmp_path), tmp_path / "source")
    (source,) = (tmp_path / "source").iterdir()
    assert names(build(WheelBuilder, source, tmp_path)) == names(wheel)


@pytest.mark.parametrize("init", [True, False], ids=["with __init__.py", "without __init__.py"])
def test_command_api_and_plugin_work_beside_a_projects_own_packages(python, tmp_path, init):
    for name in OWN_MODULES:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("OWNER = 'me'")
    for layer in LAYERS if init else ():
        (tmp_path / layer / "__init__.py").touch()
    (tmp_path / "test_own.py").write_text(OWN_TEST)

    for args in (
        [*TWIN[1:], "run", "idle", "--snapshot", SNAPSHOT, "--out", "run"],
        ["-m", "pytest", "-p", "no:locust", f"--twin-snapshot={SNAPSHOT}", "test_own.py"],
    ):
        env = os.environ | {"PYTHONPATH": "."}
        done = subprocess.run([python, *args], cwd=tmp_path, env=env, capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()
