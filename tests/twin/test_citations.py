"""The simulator says which upstream rule it follows, and what it cites exists in Kubernetes.

Go programs keep the names of their source files and functions, so the real programs are the check.
docs/architecture.md describes the form of a citation.
"""

import ast
import re
from collections import defaultdict

import pytest

from tests.paths import DISRUPTIONS, ROOT

CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
PROGRAMS = (*CONTROL_PLANE, "kubelet", "kube-proxy", "kubectl")
COMPONENTS = ("apiserver", "controllers", "kubelet", "scheduler", "operations", "addons")
SIMULATOR = sorted((ROOT / "twin").rglob("*.py"))
MODELS = [
    file
    for name in COMPONENTS
    for file in sorted((ROOT / "twin" / name).rglob("*.py"))
    if file.name != "__init__.py"
]
# A list of files and functions, which may go on over lines, and ends in a full stop.
CITATION = re.compile(r"Upstream: ((?:[\w./-]+,[\s#]+)*[\w./-]*\w)\.(?=\s|\"|$)")
TIMING = re.compile(r"_?[A-Z_]+_(MS|TIME|QPS|BURST)")
ORIGIN = re.compile(r"Upstream constant: |Measured: |Assumed: |Our own: ")


def name_of(file):
    return str(file.relative_to(ROOT))


@pytest.fixture(scope="module")
def upstream(kubernetes_programs):
    """Return the source files of the real programs, and the names in each Go package."""
    files, names = set(), defaultdict(set)
    for program in PROGRAMS:
        content = (kubernetes_programs / program).read_bytes()
        for found in set(re.findall(rb"k8s\.io/[\w./()*\[\]-]+(?=\0)", content)):
            text = found.decode().removeprefix("k8s.io/kubernetes/")
            if text.endswith(".go"):
                files.add(text)
            else:
                folder, _, last = text.rpartition("/")
                package, _, symbol = last.partition(".")
                names[f"{folder}/{package}"].update(re.findall(r"\w+", symbol))
    return files, names


@pytest.mark.parametrize("file", MODELS, ids=name_of)
def test_a_file_that_models_kubernetes_names_its_upstream_file(file):
    docstring = ast.get_docstring(ast.parse(file.read_text()))
    cited = " ".join(CITATION.findall(docstring))
    assert ".go" in cited or "No upstream file: " in docstring


@pytest.mark.parametrize(
    "file", [f for f in SIMULATOR if "Upstream:" in f.read_text()], ids=name_of
)
def test_what_is_cited_exists(file, upstream):
    files, names = upstream
    lists = CITATION.findall(file.read_text())
    assert len(lists) == file.read_text().count("Upstream:"), "a citation is malformed"
    cited = {item for each in lists for item in re.findall(r"[\w./-]+", each)}
    paths = {item for item in cited if item.endswith(".go")}
    # Other projects, such as the descheduler, are not among the programs.
    others = ("sigs.k8s.io/", "k8s.io/autoscaler/", "github.com/argoproj/")
    foreign = {path for path in paths if path.startswith(others)}
    assert paths - foreign - files == set()
    known = {name for path in paths for name in names[path.rpartition("/")[0]]}
    assert foreign or {item for item in cited - paths if set(item.split(".")) - known} == set()


@pytest.mark.parametrize("file", SIMULATOR, ids=name_of)
def test_each_timing_says_where_it_comes_from(file):
    text = file.read_text()
    lines, comment, last = text.splitlines(), "", 0
    for node in ast.parse(text).body:
        # A comment speaks for the constants that follow it without a gap.
        comment = " ".join(lines[last : node.lineno - 1]) if last < node.lineno - 1 else comment
        last = node.end_lineno
        name = re.match(r"\w*", lines[node.lineno - 1])[0]
        if TIMING.fullmatch(name):
            assert ORIGIN.search(comment + lines[node.lineno - 1]), name
    for recordings in re.findall(r"Measured: ([\w, -]+)", text):
        for recording in recordings.split(","):
            assert (DISRUPTIONS / recording.strip()).is_dir()
