"""Fixtures for every test: real clusters, the corpus, the command line, and no credentials."""

import secrets
import signal
from contextlib import ExitStack

import pytest

from tests.cluster.binaries import install_kubernetes, install_programs
from tests.cluster.control_plane import ControlPlane
from tests.cluster.realcluster import Cluster
from tests.paths import TESTS
from tests.skipping import skipped_if_unavailable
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


@pytest.fixture(scope="session")
def production(corpus):
    """Dumps of a production-shaped cluster, and changes to it, which lie beside the corpus."""
    if not (folder := corpus.with_name("production")).is_dir():
        pytest.skip(f"no {folder}")
    return folder


@pytest.fixture(scope="session")
def kubernetes_programs():
    """The folder with the real programs, for tests that only read them."""
    with skipped_if_unavailable():
        return install_kubernetes()


@pytest.fixture(scope="session")
def actionlint():
    """The real program, with ShellCheck in the same folder."""
    with skipped_if_unavailable():
        return install_programs("linters", "actionlint", "shellcheck") / "actionlint"


@pytest.fixture(scope="module")
def start_control_plane(tmp_path_factory):
    """Starts etcd and an API server, with no scheduler or controllers until they are asked for."""
    with ExitStack() as stack:

        def start(**options):
            with skipped_if_unavailable():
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
            with skipped_if_unavailable():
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


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The folder that `twin demo` writes: a forecast, and real runs. Tests only read it."""
    folder = tmp_path_factory.mktemp("demo")
    assert main(["demo", "--out", str(folder)]) == 0
    return folder


@pytest.fixture
def ctrl_c():
    """Lets Ctrl-C through, even if the tests run as a background job, which ignores it."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)
