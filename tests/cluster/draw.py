"""Draws a random case to record, so that the twin meets mixes that nobody thought of.

python -m tests.cluster.draw SEED FOLDER [--unsettled]
"""

import argparse
import json
from pathlib import Path
from random import Random

import yaml

from tests.cluster.image import IMAGE

HOST = "kubernetes.io/hostname"
TAINT = "maintenance=now:NoExecute"
OUT_OF_SERVICE = "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
# Long enough after the last step for what it set off to end.
TAIL_SECONDS = 50


class Case:
    def __init__(self, seed: int, *, unsettled: bool) -> None:
        self.seed, self.rng = seed, Random(seed)
        self.zones = self.rng.choice([["a:1", "b:1", "c:1"], ["a:2", "b:1"]])
        self.nodes = [f"{z[0]}{i + 1}" for z in self.zones for i in range(int(z[2:]))]
        self.behaviors: list[dict] = []
        self.objects: list[dict] = []
        self.steps: list[dict] = []
        # What is done before the snapshot, and the manifests that it applies.
        self.lead: list[dict] = []
        self.applied: list[dict] = []
        kinds = ["Deployment", "StatefulSet"]
        kinds += self.rng.choices(
            ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Pod"], [4, 2, 1, 1, 1], k=3
        )
        self.workloads = dict(zip(["web", "db", "one", "two", "three"], kinds, strict=True))
        for name, kind in self.workloads.items():
            self._add_workload(name, kind)
        spec = {"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": 8080}]}
        self.objects.append(_manifest("v1", "Service", "web", spec))
        if unsettled:
            self._unsettle()
        else:
            self._add_steps()

    def files(self) -> dict[str, str]:
        steps = sorted(self.steps, key=lambda step: step["at"])
        scenario = {
            "name": f"drawn-{self.seed}",
            "duration": f"{steps[-1]['at'] + TAIL_SECONDS}s",
            "behaviors": self.behaviors,
            "traffic": [{"service": "web", "rate": 10}],
            "steps": [step | {"at": f"{step['at']}s"} for step in steps],
        }
        setup = {"zones": self.zones, "stages": [{"objects": self.objects}]}
        files = {}
        if self.lead:
            setup["lead"] = self.lead
            files["lead.yaml"] = yaml.safe_dump_all(self.applied, sort_keys=False)
        slack = 13 if any("failNode" in step for step in steps + self.lead) else 6
        return files | {
            "scenario.yaml": yaml.safe_dump(scenario, sort_keys=False, default_flow_style=None),
            "setup.yaml": yaml.safe_dump(setup, sort_keys=False, default_flow_style=None),
            "grading.json": json.dumps(
                {"verdict": None, "slack": slack, "placed": {}, "ignore": []}
            ),
        }

    def _maybe(self, chance: float) -> bool:
        return self.rng.random() < chance

    def _add_workload(self, name: str, kind: str) -> None:
        pick, pod = self.rng.choice, self._pod(name)
        if kind == "Pod":
            pod["restartPolicy"] = pick(["Always", "OnFailure", "Never"])
            self.objects.append(_manifest("v1", kind, name, pod))
            return
        spec = {
            "selector": _selector(name),
            "template": _template(name, pod),
            "minReadySeconds": pick([0, 0, 0, 8]),
        }
        if kind == "DaemonSet":
            del pod["affinity"]
            pod.pop("topologySpreadConstraints", None)
        else:
            spec["replicas"] = pick([1, 2, 2, 3])
        if kind == "StatefulSet":
            spec |= {"serviceName": name, "podManagementPolicy": pick(["OrderedReady", "Parallel"])}
        if kind == "Deployment":
            surge, unavailable = pick([("25%", "25%"), (0, 1), (1, 1), ("100%", 0)])
            rolling = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
            spec["strategy"] = {"type": "Recreate"} if self._maybe(0.15) else rolling
        self.objects.append(_manifest("apps/v1", kind, name, spec))
        if kind != "DaemonSet" and self._maybe(0.5):
            field, value = pick(
                [("minAvailable", 1), ("minAvailable", "50%"), *[("maxUnavailable", 1)] * 2]
            )
            policy = pick(["IfHealthyBudget", "AlwaysAllow"])
            budget = {"selector": _selector(name), field: value}
            budget["unhealthyPodEvictionPolicy"] = policy
            self.objects.append(_manifest("policy/v1", "PodDisruptionBudget", name, budget))

    def _pod(self, name: str) -> dict:
        pick = self.rng.choice
        main = _container("main")
        pod = {"containers": [main], "terminationGracePeriodSeconds": pick([5, 15, 30])}
        behavior = {"selector": f"app={name}", "stopAfter": pick(["0s", "0s", "3s", "9s", "never"])}
        self.behaviors.append(behavior)
        if name == "web" or self._maybe(0.7):
            behavior["readyAfter"] = pick(["0s", "4s", "12s"])
            main["readinessProbe"] = {
                "httpGet": {"path": "/", "port": 8080},
                "periodSeconds": pick([1, 2, 3]),
                "initialDelaySeconds": pick([0, 0, 7]),
                "successThreshold": pick([1, 1, 3]),
            }
        if self._maybe(0.3):
            main["lifecycle"] = {"preStop": {"sleep": {"seconds": pick([2, 5])}}}
        if self._maybe(0.25):
            pod["initContainers"] = [_container("setup")]
            self.behaviors.append(
                {"selector": f"app={name}", "container": "setup", "exitAfter": pick(["1s", "6s"])}
            )
        return pod | self._placement(name) | {"tolerations": self._tolerations()}

    def _placement(self, name: str) -> dict:
        # A strict order of preference leaves the scheduler no tie to break.
        order = zip((100, 45), self.rng.sample(self.nodes, 2), strict=True)
        preferred = [
            {
                "weight": weight,
                "preference": {
                    "matchExpressions": [{"key": HOST, "operator": "In", "values": [n]}]
                },
            }
            for weight, n in order
        ]
        affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
        apart = {"labelSelector": _selector(name), "topologyKey": HOST}
        if self._maybe(0.25):
            required = {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}
            return {"affinity": affinity | {"podAntiAffinity": required}}
        if self._maybe(0.3):
            spread = apart | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
            spread["nodeTaintsPolicy"] = self.rng.choice(["Honor", "Ignore"])
            return {"affinity": affinity, "topologySpreadConstraints": [spread]}
        return {"affinity": affinity}

    def _tolerations(self) -> list[dict]:
        seconds = {}
        if self._maybe(0.7):
            keys = ["node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"]
            seconds |= dict.fromkeys(keys, self.rng.choice([0, 10, 25]))
        if self._maybe(0.3):
            seconds["maintenance"] = self.rng.choice([17, 200])
        return [
            {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": value}
            for key, value in seconds.items()
        ]

    def _add_steps(self) -> None:
        first, second = self.rng.sample(self.nodes, 2)
        self.rng.choice([self._fail, self._fail, self._drain, self._taint])(2, first)
        if self._maybe(0.6):
            self.rng.choice([self._drain, self._taint])(self.rng.choice([12, 30, 75]), second)
        for at in self.rng.sample([0, 7, 22, 38, 68], 2):
            self.steps.append({"at": at, **self._touch()})

    def _unsettle(self) -> None:
        """Take the snapshot while things are under way, and then disrupt some more."""
        pick, (first, second) = self.rng.choice, self.rng.sample(self.nodes, 2)
        self._add_newcomers()
        self.lead.append({"apply": {"file": "lead.yaml"}})
        match pick(["crash", "taint", "cordon"]):
            case "crash":
                self.lead += [{"failNode": {"node": first}}, {"wait": pick([58, 66, 85])}]
                if self._maybe(0.5):
                    self._step(30, "recoverNode", node=first)
                else:
                    self._step(30, "taint", node=first, taint=OUT_OF_SERVICE)
            case "taint":
                self.lead += [{"wait": pick([5, 25])}, {"taint": {"node": first, "taint": TAINT}}]
                self._step(33, "untaint", node=first, taint="maintenance")
            case _:
                self.lead += [{"cordon": {"node": first}}, {"wait": pick([5, 25, 45])}]
                self._step(33, "uncordon", node=first)
        for _ in range(3):
            self.lead += [self._touch(), {"wait": pick([1, 3, 6])}]
        self._step(pick([4, 20]), "releaseGate", selector="app=gated")
        if self._maybe(0.5):
            self._drain(12, second)

    def _add_newcomers(self) -> None:
        """A Job, a pod that keeps exiting and gated pods: none of them ever settles."""
        pick = self.rng.choice
        pods = {
            name: {"containers": [_container("main")], **self._placement(name)}
            for name in ("job", "loop", "gated")
        }
        for name, times in (("job", ["9s", "22s"]), ("loop", ["3s", "12s"])):
            exits = {"exitAfter": pick(times), "exitCode": pick([0, 1]), "stopCode": 0}
            self.behaviors.append({"selector": f"app={name}", **exits})
        pods["job"]["restartPolicy"] = pick(["Never", "OnFailure"])
        pods["gated"]["schedulingGates"] = [{"name": "example.com/quota"}]
        job = {"completions": 5, "parallelism": pick([1, 2]), "backoffLimit": pick([2, 6])}
        job["template"] = _template("job", pods.pop("job"))
        self.applied.append(_manifest("batch/v1", "Job", "job", job))
        for name, pod in pods.items():
            spec = {"selector": _selector(name), "template": _template(name, pod)}
            self.applied.append(_manifest("apps/v1", "Deployment", name, spec))

    def _step(self, at: int, action: str, **fields: object) -> None:
        self.steps.append({"at": at, action: fields})

    def _fail(self, at: int, node: str) -> None:
        self._step(at, "failNode", node=node, mode=self.rng.choice(["crash", "crash", "partition"]))
        if self._maybe(0.3):
            self._step(at + 95, "taint", node=node, taint=OUT_OF_SERVICE)
        else:
            self._step(at + self.rng.choice([15, 100, 115]), "recoverNode", node=node)

    def _drain(self, at: int, node: str) -> None:
        self._step(at, "drain", node=node, timeout="45s", force=True)
        if self._maybe(0.6):
            self._step(at + self.rng.choice([27, 52]), "uncordon", node=node)

    def _taint(self, at: int, node: str) -> None:
        self._step(at, "taint", node=node, taint=TAINT)
        self._step(at + self.rng.choice([9, 43]), "untaint", node=node, taint="maintenance")

    def _touch(self) -> dict:
        name, kind = self.rng.choice(list(self.workloads.items()))
        actions = ["deletePod"]
        actions += ["scale"] * 2 * (kind in ("Deployment", "StatefulSet", "ReplicaSet"))
        actions += ["rolloutRestart"] * 3 * (kind in ("Deployment", "StatefulSet", "DaemonSet"))
        match self.rng.choice(actions):
            case "deletePod":
                return {"deletePod": {"selector": f"app={name}"}}
            case "scale":
                return {"scale": {"workload": f"{kind}/{name}", "replicas": self.rng.randint(1, 4)}}
            case _:
                return {"rolloutRestart": {"workload": f"{kind}/{name}"}}


def _manifest(version: str, kind: str, name: str, spec: dict) -> dict:
    metadata = {"name": name, "labels": {"app": name}}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def _template(name: str, pod: dict) -> dict:
    return {"metadata": {"labels": {"app": name}}, "spec": pod}


def _selector(name: str) -> dict:
    return {"matchLabels": {"app": name}}


def _container(name: str) -> dict:
    requests = {"cpu": "50m", "memory": "32Mi"}
    return {"name": name, "image": IMAGE, "resources": {"requests": requests}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--unsettled", action="store_true", help="snapshot mid-disruption")
    args = parser.parse_args()
    args.folder.mkdir(parents=True)
    for name, text in Case(args.seed, unsettled=args.unsettled).files().items():
        (args.folder / name).write_text(text)


if __name__ == "__main__":
    main()
