"""Scheduler plugins that were written for release 0.1.0 run unchanged."""

import json
from pathlib import Path

import pytest

from tests.twin import builders as b

ENTRY_POINTS = """
[twin.scheduler_plugins]
CpuUsageScore = cpu_usage_score:CpuUsageScore
Describe = documented:Describe
Constant = documented:Constant
"""
CONFIG = """
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- plugins: {multiPoint: {enabled: [{name: Describe}, {name: Constant}]}}
  pluginConfig: [{name: Describe, args: {node: a1}}]
"""


@pytest.fixture(autouse=True)
def _installed(twin, monkeypatch):
    """Register the plugins as pip would."""
    info = Path("plugin/kept-1.dist-info")
    info.mkdir()
    (info / "METADATA").write_text("Name: kept\nVersion: 1\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.syspath_prepend(Path("plugin").absolute())


def test_example_plugin_prefers_the_calm_node(twin):
    inputs = "--snapshot plugin/cluster.yaml --scheduler-config plugin/scheduler.yaml"
    (answer,) = json.loads(twin(f"explain {inputs} -o json")[1])
    assert (answer["best"], answer["doubts"]) == (["calm"], [])
    assert answer["nodes"]["calm"]["scores"]["CpuUsageScore"] == 5 * 90


def test_plugin_can_read_every_documented_name(twin):
    objects = [*b.THREE_NODES, b.found_pod("db", "a1", cpu="1")]
    Path("cluster.json").write_text(json.dumps({"kind": "List", "items": objects}))
    Path("pod.json").write_text(json.dumps(b.pod("web")))
    Path("config.yaml").write_text(CONFIG)
    inputs = "--snapshot cluster.json -f pod.json --scheduler-config config.yaml"

    code, out, err = twin(f"explain {inputs} -o json")

    assert code == 0, err
    nodes = json.loads(out)[0]["nodes"]
    facts = "label=web image=app:1 requests=100 node=a1 allocatable=4000 free=3000 pods=db"
    assert facts in json.dumps(nodes["a1"])
    assert nodes["b1"]["scores"]["Constant"] == 42
