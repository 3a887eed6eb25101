"""Records a case: sets it up on a fresh real cluster, plays it, and stores what happened.

python -m tests.cluster.record tests/recordings/disruptions/CASE [--runs 1 2 3]
"""

import argparse
import csv
import gzip
import json
import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import yaml

from tests.cluster import balancer, disk_driver, load
from tests.cluster.binaries import DEFAULT_VERSION, UnavailableError
from tests.cluster.containers import seconds
from tests.cluster.player import apply, play
from tests.cluster.realcluster import Cluster
from tests.cluster.timeline import COLUMNS, is_ready, timeline

WORKLOADS = "deployments,statefulsets,daemonsets"
KINDS = (
    f"nodes,namespaces,pods,services,{WORKLOADS},replicasets,controllerrevisions,jobs,cronjobs,"
    "poddisruptionbudgets,priorityclasses,persistentvolumes,persistentvolumeclaims,storageclasses,"
    "resourcequotas,limitranges,validatingwebhookconfigurations,mutatingwebhookconfigurations,"
    "configmaps,serviceaccounts,endpointslices,leases,runtimeclasses,csidrivers,csinodes,"
    "volumeattachments"
)
# Served from v1.30 on.
POLICIES = ("validatingadmissionpolicies", "validatingadmissionpolicybindings")
WATCHED = ("/api/v1/pods", "/api/v1/nodes", "/apis/apps/v1/replicasets", "/apis/batch/v1/jobs")
SNAPSHOT_LEAD_SECONDS = 2
SETTLE_TIMEOUT_SECONDS = 300
HEARTBEAT_SECONDS = 10


def record(case: Path, number: int) -> None:
    scenario = yaml.safe_load((case / "scenario.yaml").read_text())
    setup = yaml.safe_load((case / "setup.yaml").read_text())
    cluster = Cluster(f"record-{os.getpid()}")
    try:
        cluster.up(
            setup["zones"],
            version=setup.get("version", DEFAULT_VERSION),
            hollow=setup.get("hollow", False),
            node_proxies=setup.get("nodeProxies", False),
            image_programs=setup.get("programs", ()),
        )
        if any("failNode" in step for step in scenario["steps"]):
            # Set-up takes the same time each run, which would hide how detection varies.
            time.sleep(random.uniform(0, HEARTBEAT_SECONDS))
        for prepared in setup["stages"]:
            _set_up(cluster, prepared, scenario.get("behaviors", []))
        if "haproxy" in setup:
            balancer.start(cluster, setup["haproxy"])
        if "lead" in setup:
            _lead_in(cluster, case, setup["lead"], scenario.get("behaviors", []))
        # A cluster that is in motion does not wait, so its run begins the moment it is dumped.
        pause = 0 if "lead" in setup else SNAPSHOT_LEAD_SECONDS
        _Recording(cluster, case, scenario, pause).run(number)
    finally:
        cluster.down()


def _items(cluster: Cluster, kinds: str) -> list[dict]:
    return json.loads(cluster.kubectl("get", kinds, "-A", "-o", "json"))["items"]


def _dump(cluster: Cluster) -> list[dict]:
    served = cluster.kubectl("api-resources", "-o", "name")
    items = _items(cluster, ",".join([KINDS, *(kind for kind in POLICIES if kind in served)]))
    # On v1.30 the answer has an item that is no object.
    return [item for item in items if "uid" in item["metadata"]]


def _set_up(cluster: Cluster, prepared: dict, behaviors: list[dict]) -> None:
    barred = [node for node in cluster.nodes if node not in prepared.get("placeOn", cluster.nodes)]
    if "atSecond" in prepared:
        time.sleep((prepared["atSecond"] - time.time()) % 60)
    if barred:
        cluster.kubectl("cordon", *barred)
    if "shell" in prepared:
        cluster.exec(
            "sh", "-ec", prepared["shell"], cwd=cluster.dir, check=True, capture_output=False
        )
    if prepared.get("diskDriver"):
        if not find_spec("grpc"):
            raise UnavailableError("the disk driver needs grpcio: install the `test` extra")
        apply(cluster, disk_driver.manifests(), [])
    if "objects" in prepared:
        apply(cluster, prepared["objects"], behaviors)
    deadline = time.monotonic() + SETTLE_TIMEOUT_SECONDS
    while True:
        time.sleep(2)
        items = _items(cluster, f"pods,{WORKLOADS}")
        if not (waiting := [item["metadata"]["name"] for item in items if not _settled(item)]):
            break
        if time.monotonic() > deadline:
            raise TimeoutError(
                f"the set-up did not settle: {len(waiting)} wait, {waiting[0]} first"
            )
    if barred:
        cluster.kubectl("uncordon", *barred)


def _lead_in(cluster: Cluster, case: Path, steps: list[dict], behaviors: list[dict]) -> None:
    for step in steps:
        ((verb, fields),) = step.items()
        play(cluster, case, behaviors, verb, fields)


def _settled(item: dict) -> bool:
    status = item["status"]
    if item["kind"] == "Pod":
        return is_ready(item)
    if item["kind"] == "DaemonSet":
        return status.get("numberAvailable", 0) == status["desiredNumberScheduled"] > 0
    return status.get("availableReplicas", 0) == item["spec"]["replicas"]


class _Recording:
    def __init__(self, cluster: Cluster, case: Path, scenario: dict, pause: int) -> None:
        self._cluster, self._case, self._scenario, self._pause = cluster, case, scenario, pause
        self._duration = int(seconds(scenario["duration"]))
        self._before = _dump(cluster)
        self._watched: set[str] = set()
        self._start = time.monotonic() + pause

    def run(self, number: int) -> None:
        traffic = self._scenario.get("traffic", [])
        watches = [self._open_watch(resource) for resource in WATCHED]
        with ThreadPoolExecutor(len(self._scenario["steps"]) + len(traffic) + len(watches)) as pool:
            try:
                streams = [pool.submit(self._read, watch.stdout) for watch in watches]
                loads = [pool.submit(self._load, entry) for entry in traffic]
                steps: list[Future] = []
                for step in self._scenario["steps"]:
                    steps.append(pool.submit(self._play, len(steps) + 1, step, steps[-1:]))
                time.sleep(self._duration - self._now())
                if any(watch.poll() is not None for watch in watches):
                    raise RuntimeError("a watch ended before the run did")
            finally:
                for watch in watches:
                    watch.terminate()
        pods, nodes, replica_sets, jobs = (stream.result() for stream in streams)
        owners = [event["object"] for event in replica_sets + jobs]
        events = self._missed_deletions() + pods + nodes + [step.result() for step in steps]
        events = sorted((e for e in events if e["time"] <= self._duration), key=lambda e: e["time"])
        rows = list(timeline(self._before, events, owners))

        folder = self._case / f"real-{number}"
        folder.mkdir(exist_ok=True)
        _write_csv(folder / "timeline.csv", COLUMNS, rows)
        if traffic:
            columns = ("time", "namespace", "service", "requests", "failures")
            _write_csv(
                folder / "traffic.csv", columns, sorted(r for f in loads for r in f.result())
            )
        if number == 1:
            dump = {"apiVersion": "v1", "items": self._before, "kind": "List", "metadata": {}}
            _write_gzip(self._case / "cluster.json.gz", [json.dumps(dump, indent=1)])
            _write_gzip(self._case / "watch.jsonl.gz", map(json.dumps, events))

    def _now(self) -> float:
        return round(time.monotonic() - self._start, 2)

    def _open_watch(self, resource: str) -> subprocess.Popen:
        # From version 0 a watch begins with the present state, so nothing is missed.
        path = f"{resource}?watch=1&resourceVersion=0"
        argv = self._cluster.command("kubectl", "get", "--raw", path)
        return subprocess.Popen(argv, stdout=subprocess.PIPE, text=True)

    def _read(self, lines: Iterable[str]) -> list[dict]:
        seen = {item["metadata"]["resourceVersion"] for item in self._before}
        events = [{"time": self._now(), **json.loads(line)} for line in lines]
        for event in events:
            event["object"]["metadata"].pop("managedFields", None)
            self._watched.add(event["object"]["metadata"]["uid"])
        return [e for e in events if e["object"]["metadata"]["resourceVersion"] not in seen]

    def _missed_deletions(self) -> list[dict]:
        """The pods that went between the snapshot and the start of the watch."""
        return [
            {"time": -self._pause, "type": "DELETED", "object": item}
            for item in self._before
            if item["kind"] == "Pod" and item["metadata"]["uid"] not in self._watched
        ]

    def _play(self, number: int, step: dict, previous: list[Future]) -> dict:
        if "at" in step:
            time.sleep(max(0, seconds(step["at"]) - self._now()))
        elif previous:
            previous[0].result()
        ((verb, fields),) = (item for item in step.items() if item[0] != "at")
        outcome = {"ok": True, "stderr": ""}
        try:
            play(self._cluster, self._case, self._scenario.get("behaviors", []), verb, fields)
        except RuntimeError as error:
            outcome = {"ok": False, "stderr": str(error)}
        return {"time": self._now(), "type": "STEP", "step": number, "action": verb, **outcome}

    def _load(self, entry: dict) -> list[tuple]:
        name, rate = entry["service"], entry["rate"]
        (service,) = (
            item
            for item in self._before
            if (item["kind"], item["metadata"]["name"]) == ("Service", name)
        )
        spec, cluster = service["spec"], self._cluster
        ingress = service["status"]["loadBalancer"].get("ingress")
        address = ingress[0]["ip"] if ingress else spec["clusterIP"]
        argv = [sys.executable, load.__file__, address, spec["ports"][0]["port"], rate]
        argv += [self._start, self._duration]
        nodes = [] if ingress else [node for node, facts in cluster.nodes.items() if facts["proxy"]]
        commands = [
            cluster.command(*argv, *map(cluster.pid_file, [node, *nodes]), host=node)
            for node in nodes
        ] or [cluster.command(*argv)]
        with ThreadPoolExecutor(len(commands)) as pool:
            shares = map(json.loads, pool.map(subprocess.check_output, commands))
        by_second = enumerate(zip(*shares, strict=True))
        return [(t, "default", name, rate, sum(lost)) for t, lost in by_second]


def _write_csv(path: Path, columns: tuple[str, ...], rows: list[tuple]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([columns, *rows])


def _write_gzip(path: Path, lines: Iterable[str]) -> None:
    path.write_bytes(gzip.compress("".join(f"{line}\n" for line in lines).encode(), mtime=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("--runs", type=int, nargs="+", default=[1, 2, 3], metavar="N")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for number in args.runs:
        record(args.case, number)
        print(f"recorded {args.case.name}/real-{number}")


if __name__ == "__main__":
    main()
