"""The game day's cluster, and what might have become of it by the next night."""

import gzip
import json
import re

from tests.paths import DISRUPTIONS, ROOT

GAME_DAY = DISRUPTIONS / "game-day"
EXAMPLES = ROOT / "examples"


def shop():
    return json.loads(gzip.decompress((GAME_DAY / "cluster.json.gz").read_bytes()))["items"]


def find(items, kind, name):
    return [i for i in items if i["kind"] == kind and i["metadata"]["name"].startswith(name)]


def replaced(items):
    """Every node and pod has a new name, which sorts the other way, and all is years later."""
    text = json.dumps(items)
    for order, node in enumerate(find(items, "Node", "")):
        text = text.replace(f'"{node["metadata"]["name"]}"', f'"ip-10-0-{9 - order}"')
    for pod in find(items, "Pod", ""):
        stem, _, suffix = (name := pod["metadata"]["name"]).rpartition("-")
        if not suffix.isdigit():
            text = text.replace(name, f"{stem}-{suffix[::-1]}")
    return json.loads(re.sub(r'"(20\d\d)-', lambda year: f'"{int(year[1]) + 4}-', text))[::-1]


def with_one_web_replica(items):
    for owner in find(items, "Deployment", "web") + find(items, "ReplicaSet", "web"):
        owner["spec"]["replicas"] = 1
    gone = find(items, "Pod", "web")[1:]
    return [item for item in items if item not in gone]


def with_strict_budget(items):
    budget = {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "strict", "namespace": "default"},
        "spec": {"maxUnavailable": 0, "selector": {"matchLabels": {"app": "checkout"}}},
    }
    return [*items, budget]


def with_patient_checkout(items):
    """Its pod waits ten minutes on a dead node, instead of one."""
    for item in (
        i for kind in ("Deployment", "ReplicaSet", "Pod") for i in find(items, kind, "check")
    ):
        for toleration in item["spec"].get("template", item)["spec"]["tolerations"]:
            toleration["tolerationSeconds"] = 600
    return items
