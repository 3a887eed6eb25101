"""Small inputs that are easy to get wrong, each given to `twin run` as a user would."""

import json
import shutil
from pathlib import Path

import pytest

INPUTS = Path(__file__).with_name("awkward")
WEB = "--snapshot web.yaml --nodes 3"


@pytest.fixture
def run(twin, tmp_path):
    def call(folder, arguments):
        shutil.copytree(INPUTS / folder, tmp_path, dirs_exist_ok=True)
        shutil.copy(INPUTS / "web.yaml", tmp_path)
        return twin("run", *arguments.split(), "--seed", 1)

    return call


@pytest.mark.parametrize(
    ("folder", "arguments", "assumption"),
    [
        ("bundle-kindless-events", "idle --snapshot bundle", "not needed: probe-events.json"),
        ("kindless-unmodelled-file", "idle --snapshot dump", "needed: a/ControllerRevisions.json"),
        ("null-as-text", "idle --snapshot dump.yaml --nodes 1", "were created and placed"),
    ],
)
def test_dump_of_another_tool_is_taken(run, folder, arguments, assumption):
    code, out, _ = run(folder, arguments)
    assert (code, assumption in out) == (0, True)


@pytest.mark.parametrize(
    ("folder", "arguments", "limit"),
    [
        ("total-replicas-in-change", f"idle {WEB} -f change.yaml", "the limit of 1,000,000"),
        ("hpa-past-limit", f"idle {WEB} -f hpa.yaml", "the limit of 200,000"),
        ("traffic-past-limit", f"scenario.yaml {WEB} --snapshot svcs.yaml", "up to 2,000,000"),
    ],
)
def test_input_past_a_limit_is_refused(run, folder, arguments, limit):
    code, _, err = run(folder, arguments)
    assert (code, limit in err) == (2, True)


def test_daemon_set_is_not_doubted_when_its_only_node_is_replaced(run):
    _, out, _ = run("daemon-on-replaced-node", "scenario.yaml --snapshot cluster.yaml -o json")
    document = json.loads(out)
    assert "kube-system/DaemonSet/calico-node" in [
        each["workload"] for each in document["findings"]
    ]
    assert document["doubts"] == []
