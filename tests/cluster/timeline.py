"""Turns raw watch events into a recording's timeline, without any of the product's code."""

from collections.abc import Iterable, Iterator

COLUMNS = ("time", "kind", "namespace", "name", "owner", "node", "event", "detail")

Change = tuple[str, str]


def timeline(before: list[dict], events: Iterable[dict], owners: list[dict]) -> Iterator[tuple]:
    """`before` is the cluster when the watch began; `owners` are its ReplicaSets and Jobs."""
    known = {item["metadata"]["uid"]: item for item in before}
    above = {item["metadata"]["uid"]: _controller(item) for item in [*before, *owners]}
    for event in events:
        if event["type"] == "STEP":
            outcome = "finished" if event["ok"] else "failed"
            yield event["time"], "Step", "", event["step"], "", "", outcome, event["action"]
            continue
        new = event["object"]
        meta = new["metadata"]
        old = known.get(meta["uid"], {})
        known[meta["uid"]] = new
        if new["kind"] == "Node":
            subject = ("Node", "", meta["name"], "", meta["name"])
            changes = list(_node_changes(old, new))
        else:
            owner = _controller(new) or {"kind": "Pod", **meta}
            owner = above.get(owner["uid"]) or owner
            workload, node = f"{owner['kind']}/{owner['name']}", new["spec"].get("nodeName", "")
            subject = ("Pod", meta["namespace"], meta["name"], workload, node)
            changes = list(_pod_changes(old, new))
        if event["type"] == "DELETED":
            changes.append(("deleted", ""))
        yield from ((event["time"], *subject, *change) for change in changes)


def is_ready(item: dict) -> bool:
    return _condition(item, "Ready").get("status") == "True"


def _controller(item: dict) -> dict | None:
    references = item["metadata"].get("ownerReferences", [])
    return next((reference for reference in references if reference.get("controller")), None)


def _condition(item: dict, kind: str) -> dict:
    conditions = item.get("status", {}).get("conditions", [])
    return next((condition for condition in conditions if condition["type"] == kind), {})


def _readiness(old: dict, new: dict) -> Iterator[Change]:
    if is_ready(old) != is_ready(new):
        yield "ready" if is_ready(new) else "unready", ""


def _node_changes(old: dict, new: dict) -> Iterator[Change]:
    yield from _readiness(old, new)
    was, now = old.get("spec", {}), new["spec"]
    if was.get("unschedulable") != now.get("unschedulable"):
        yield "cordoned" if now.get("unschedulable") else "uncordoned", ""
    had, has = ({f"{t['key']}:{t['effect']}" for t in s.get("taints", [])} for s in (was, now))
    yield from (("tainted", taint) for taint in sorted(has - had))
    yield from (("untainted", taint) for taint in sorted(had - has))


def _restarts(pod: dict) -> dict[str, int]:
    status = pod.get("status", {})
    containers = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
    return {container["name"]: container["restartCount"] for container in containers}


def _pod_changes(old: dict, new: dict) -> Iterator[Change]:
    was, now = old.get("spec", {}), new["spec"]
    if not old:
        yield "created", ""
    if was.get("schedulingGates") and not now.get("schedulingGates"):
        yield "ungated", ""
    placed, placed_before = _condition(new, "PodScheduled"), _condition(old, "PodScheduled")
    message = placed.get("message")
    if placed.get("reason") == "Unschedulable" and message != placed_before.get("message"):
        yield "unschedulable", message
    # A pod that is born with `nodeName` has no such condition yet, and is never scheduled.
    if now.get("nodeName") and not was.get("nodeName") and placed:
        yield "scheduled", ""
    if "deletionTimestamp" in new["metadata"].keys() - old.get("metadata", {}).keys():
        yield "terminating", _condition(new, "DisruptionTarget").get("reason", "Deleted")
    for name, count in _restarts(new).items():
        if count > _restarts(old).get(name, 0):
            yield "restarted", name
    yield from _readiness(old, new)
    phase = new["status"]["phase"]
    if phase in {"Succeeded", "Failed"} and phase != old.get("status", {}).get("phase"):
        yield phase.lower(), new["status"].get("reason", "")
