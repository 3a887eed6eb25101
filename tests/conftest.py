"""Fixtures for every test: real control planes and clusters, the corpus, and no credentials."""

import os
import secrets
from contextlib import ExitStack, contextmanager

import pytest

from tests.cluster.binaries import UnavailableError, install_kubernetes, install_programs
from tests.cluster.control_plane import ControlPlane
from tests.cluster.realcluster import Cluster
from tests.paths import TESTS
from twin.drivers.cli.main import main

CORPUS = TESTS.parent.parent / "shared" / "corpus"
MARKER_OF_FIXTURE = {"start_control_plane": "control_plane", "start_cluster": "cluster"}


def _hide_credentials(patch):
    patch.setenv("KUBECONFIG", str(TESTS / "no-such-kubeconfig"))
    patch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    patch.delenv("KUBERNETES_SERVICE_PORT", raising=False)


def pytest_configure(config):
    # The kubernetes client reads KUBECONFIG on import, which is before any fixture.
    patch = pytest.MonkeyPatch()
    _hide_credentials(patch)
    config.add_cleanup(patch.undo)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture, marker in MARKER_OF_FIXTURE.items():
            if fixture in getattr(item, "fixturenames", ()):
                item.add_marker(marker)


@pytest.fixture(autouse=True)
def _no_ambient_credentials():
    with pytest.MonkeyPatch.context() as patch:
        _hide_credentials(patch)
        yield


@pytest.fixture(scope="session")
def corpus():
    """Dumps of other people's clusters, which are not ours to ship."""
    if not CORPUS.is_dir():
        pytest.skip(f"no corpus at {CORPUS}")
    return CORPUS


@contextmanager
def _skipped_if_unavailable():
    try:
        yield
    except UnavailableError as error:
        if os.environ.get("CI", "").lower() == "true":
            pytest.fail(f"CI must run this test: {error}")
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def kubernetes_programs():
    """The folder with the real programs, for tests that only read them."""
    with _skipped_if_unavailable():
        return install_kubernetes()


@pytest.fixture(scope="session")
def actionlint():
    """The real program, with ShellCheck in the same folder."""
    with _skipped_if_unavailable():
        return install_programs("linters", "actionlint", "shellcheck") / "actionlint"


@pytest.fixture(scope="module")
def start_control_plane(tmp_path_factory):
    """Starts etcd and an API server, with no scheduler or controllers until they are asked for."""
    with ExitStack() as stack:

        def start(**options):
            with _skipped_if_unavailable():
                plane = ControlPlane(tmp_path_factory.mktemp("control-plane"), **options)
            stack.callback(plane.stop)
            plane.start()
            return plane

        yield start


@pytest.fixture(scope="module")
def control_plane(start_control_plane):
    """All four programs with their default flags, shared by a module's tests."""
    plane = start_control_plane()
    plane.start_controllers()
    plane.start_scheduler()
    return plane


@pytest.fixture(scope="module")
def start_cluster():
    """Starts real kubelets: `start_cluster("a:2", "b:1", controller_flags="...")`."""
    with ExitStack() as stack:

        def start(*zones, **options):
            cluster = Cluster(f"test-{secrets.token_hex(4)}")
            stack.callback(cluster.down)
            with _skipped_if_unavailable():
                cluster.up(zones, **options)
            return cluster

        yield start


@pytest.fixture
def twin(capsys, tmp_path, monkeypatch):
    """Runs `twin` in an empty folder, and returns its exit code, standard output and error."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        return main(list(map(str, arguments))), *capsys.readouterr()

    return call


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The folder that `twin demo` writes: a forecast, and the real runs of the same day."""
    folder = tmp_path_factory.mktemp("demo")
    assert main(["demo", "--out", str(folder)]) == 0
    return folder
