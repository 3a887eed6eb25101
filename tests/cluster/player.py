"""Plays a scenario's actions on a real cluster, with kubectl and the hosts' power switches."""

import json
import time
from pathlib import Path

import yaml

from tests.cluster.containers import seconds, with_commands
from tests.cluster.realcluster import Cluster


def apply(cluster: Cluster, manifests: list[dict], behaviors: list[dict]) -> None:
    items = [with_commands(manifest, behaviors) for manifest in manifests]
    body = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    cluster.kubectl("apply", "--validate=false", "-f", "-", stdin=body)


def play(cluster: Cluster, case: Path, behaviors: list[dict], verb: str, fields) -> None:
    """Return when the action has finished; raise RuntimeError if kubectl says that it failed."""
    kubectl = cluster.kubectl
    match verb:
        case "wait":
            time.sleep(seconds(fields))
        case "failNode" if "for" not in fields:
            for node in _node_names(cluster, fields):
                getattr(cluster, fields.get("mode", "crash"))(node)
        case "recoverNode":
            cluster.recover(fields["node"])
        case "deleteNode":
            kubectl("delete", "node", *_target(fields, "node"))
        case "cordon" | "uncordon":
            kubectl(verb, *_target(fields, "node"))
        case "taint" | "label":
            kubectl(verb, "node", *_target(fields, "node"), fields[verb], "--overwrite")
        case "untaint":
            kubectl("taint", "node", *_target(fields, "node"), f"{fields['taint']}-")
        case "drain":
            flags = [f"--{key}={fields[key]}" for key in ("timeout", "force") if key in fields]
            flags += ["--ignore-daemonsets", "--delete-emptydir-data"]
            kubectl("drain", *_target(fields, "node"), *flags)
        case "deletePod":
            force = f"--force={fields.get('force', False)}"
            kubectl("delete", "pod", *_target(fields, "pod"), "--wait=false", force)
        case "delete":
            kubectl("delete", fields["object"], "--wait=false")
        case "releaseGate":
            _release_gate(cluster, fields)
        case "killContainer":
            _kill_containers(cluster, fields)
        case "scale":
            kubectl("scale", fields["workload"], f"--replicas={fields['replicas']}")
        case "rolloutRestart":
            kubectl("rollout", "restart", fields["workload"])
        case "patch":
            kubectl("patch", fields["object"], "--patch", json.dumps(fields["patch"]))
        case "apply":
            apply(cluster, list(yaml.safe_load_all((case / fields["file"]).read_text())), behaviors)
        case _:
            raise ValueError(f"the recorder cannot play {verb}: {fields}")


def _target(fields: dict, key: str) -> list[str]:
    if "count" in fields:
        raise ValueError("a recording cannot pick targets by the twin's seed: name them")
    return [fields[key]] if key in fields else ["--selector", fields["selector"]]


def _node_names(cluster: Cluster, fields: dict) -> list[str]:
    if "node" in fields:
        return [fields["node"]]
    names = "jsonpath={.items[*].metadata.name}"
    return cluster.kubectl("get", "node", *_target(fields, "node"), "-o", names).split()


def _pods(cluster: Cluster, fields: dict) -> list[dict]:
    found = json.loads(cluster.kubectl("get", "pod", *_target(fields, "pod"), "-o", "json"))
    return found.get("items", [found])


def _release_gate(cluster: Cluster, fields: dict) -> None:
    for pod in _pods(cluster, fields):
        if gates := pod["spec"].get("schedulingGates"):
            kept = [gate for gate in gates if gate["name"] != fields.get("gate", gate["name"])]
            patch = json.dumps({"spec": {"schedulingGates": kept}})
            cluster.kubectl("patch", "pod", pod["metadata"]["name"], "--type=merge", "-p", patch)


def _kill_containers(cluster: Cluster, fields: dict) -> None:
    for pod in _pods(cluster, fields):
        name = fields.get("container", pod["spec"]["containers"][0]["name"])
        statuses = pod["status"]["containerStatuses"] + pod["status"].get(
            "initContainerStatuses", []
        )
        (status,) = (status for status in statuses if status["name"] == name)
        cluster.kill_container(pod["spec"]["nodeName"], status["containerID"])
