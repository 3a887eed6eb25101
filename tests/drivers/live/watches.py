"""Replays a recording's watch events to an observer."""

import gzip
import json

from tests.paths import DISRUPTIONS
from twin.drivers.live.observing.observer import Observer
from twin.model.ownership import Ownership


def watch(case, until_s=float("inf"), skip=lambda time_s: False):
    """Return an observer that has seen the case, and the objects as they then were."""
    folder = DISRUPTIONS / case
    items = json.loads(gzip.decompress((folder / "cluster.json.gz").read_bytes()))["items"]
    objects = {item["metadata"]["uid"]: item for item in items}
    observer = Observer(Ownership(), detection_ms=47_500)
    observer.begin({kind: bodies(objects, kind) for kind in {item["kind"] for item in items}})
    for line in gzip.decompress((folder / "watch.jsonl.gz").read_bytes()).splitlines():
        event = json.loads(line)
        item = event.get("object", {})
        if item.get("kind") in ("Pod", "Node") and event["time"] <= until_s:
            deleted = event["type"] == "DELETED"
            objects[item["metadata"]["uid"]] = item
            if deleted:
                del objects[item["metadata"]["uid"]]
            if not skip(event["time"]):
                body = json.dumps(item).encode()
                observer.see(round(event["time"] * 1000), item["kind"], body, deleted=deleted)
    return observer, objects


def bodies(objects, kind):
    return [json.dumps(item).encode() for item in objects.values() if item["kind"] == kind]
