"""Random clusters and scenarios that mix every mechanism."""

from tests.twin import builders as b
from tests.twin.apiserver.webhooks import webhook
from tests.twin.controllers.autoscalers import autoscaler

NODES = ["a1", "a2", "b1", "b2", "c1"]
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
PROBE = {"tcpSocket": {"port": 80}, "periodSeconds": 5}
CONTROLLERS = ["deploy/web", "deploy/hook", "sts/db", "ds/agent"]
APPS = ["web", "hook", "db", "agent", "work", "tick", "lone"]


class Tangle:
    def __init__(self, random):
        self.pick, self.number = random.choice, random.randint
        self._random = random

    def some(self, chance, options):
        """Keep each item of a list or a dict with that probability."""
        if isinstance(options, dict):
            return dict(self.some(chance, list(options.items())))
        return [option for option in options if self._random.random() < chance]

    def spec(self, app):
        helper = {"name": "helper", "image": "helper:1"}
        mesh = helper | {"name": "mesh", "restartPolicy": "Always"}
        container = {
            "livenessProbe": PROBE,
            "startupProbe": PROBE,
            "lifecycle": {"preStop": {"sleep": {"seconds": 5}}},
            "resources": {"requests": {"cpu": "1"}, "limits": {"memory": "1Gi"}},
        }
        options = {
            "affinity": b.apart(app),
            "tolerations": b.tolerating(self.pick([0, 20, None])),
            "initContainers": self.pick([[helper], [mesh], [mesh, helper]]),
            "readinessGates": [{"conditionType": "example.com/balancer"}],
            "priorityClassName": "urgent",
            "terminationGracePeriodSeconds": self.pick([0, 5]),
            "nodeSelector": {b.ZONE: self.pick("ab")},
            "volumes": [{"name": "scratch", "emptyDir": {}}],
        }
        rare = {"schedulingGates": [{"name": "example.com/hold"}], "nodeName": "b2"}
        spec = self.some(0.2, options) | self.some(0.05, dict([self.pick(list(rare.items()))]))
        return spec | {"container": self.some(0.25, container)}

    def job(self, app):
        ignore = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
        own = {
            "completions": self.number(1, 4),
            "parallelism": 2,
            "backoffLimit": self.number(0, 2),
            "activeDeadlineSeconds": 200,
            "podFailurePolicy": {"rules": [ignore]},
        }
        own = self.some(0.4, own)
        policy = "Never" if "podFailurePolicy" in own else self.pick(["Never", "OnFailure"])
        return b.workload("Job", app, own, restartPolicy=policy, **self.spec(app))

    def cluster(self):
        masters = NODES[::2][: self.pick([0, 0, 1, 3])]
        for name in NODES:
            role = {"node-role.kubernetes.io/control-plane": ""} if name in masters else {}
            yield b.node(name, cpu="3", memory="4Gi", labels={"pool": "all", **role})
        yield b.item("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=100)
        default = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
        mode = self.pick(["Immediate", "WaitForFirstConsumer"])
        disks = {"provisioner": "disk.example.com", "volumeBindingMode": mode}
        yield b.item("storage.k8s.io/v1", "StorageClass", "disks", default, **disks)
        yield b.item("v1", "PersistentVolumeClaim", "data", spec=CLAIM)
        mount = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
        surge = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
        rolling = {"strategy": self.pick([surge, {"type": "Recreate"}]), "minReadySeconds": 10}
        web = self.spec("web") | self.some(0.15, mount)
        yield b.deployment("web", self.number(1, 5), self.some(0.4, rolling), **web)
        yield b.deployment("hook", self.number(1, 2))
        stateful = {
            "podManagementPolicy": "Parallel",
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": CLAIM}],
            "updateStrategy": {"rollingUpdate": {"partition": 1}},
        }
        yield b.stateful_set("db", self.number(1, 3), self.some(0.4, stateful), **self.spec("db"))
        daemon = self.some(0.3, {"updateStrategy": surge})
        yield b.workload("DaemonSet", "agent", daemon, **self.spec("agent"))
        yield self.job("work")
        yield b.pod("lone", restartPolicy=self.pick(["Always", "Never"]))
        policy = self.pick(["Allow", "Forbid", "Replace"])
        yield b.cron_job("tick", "*/3 * * * *", self.job("tick"), concurrencyPolicy=policy)
        yield from map(b.service, ["web", "hook", "db"])
        yield from self.some(0.25, list(self.policies()))

    def policies(self):
        yield b.budget("web", maxUnavailable=self.pick([0, 1, "50%"]))
        yield b.budget("db", minAvailable=self.number(1, 2))
        yield b.item("v1", "ResourceQuota", "pods", spec={"hard": {"pods": self.number(16, 24)}})
        yield autoscaler(maxReplicas=6)
        yield webhook("*", self.pick(["pods", "*/*"]), called="policy")

    def action(self):
        pick = self.pick
        one = {"node": pick(NODES)}
        nodes = pick([one, one, one, {"zone": pick("ab")}])
        pods = {"selector": f"app={pick(APPS[:4])}", **self.some(0.7, {"count": 1})}
        mode = {"mode": pick(["crash", "partition", "shutdown"])}
        upgrade = {"maxSurge": 1, "replace": False, "onTimeout": "force", "cordonFirst": True}
        taint = pick(["k:NoExecute", "k:NoSchedule", "node.kubernetes.io/out-of-service:NoExecute"])
        image = {"spec": {"containers": [{"name": "main", "image": pick(["app:2", "app:3"])}]}}
        return pick(
            [
                {"drain": nodes | {"force": True, "timeout": "2m"}},
                {"failNode": nodes | mode},
                {"failNode": nodes | mode | {"for": pick([5, 60, 400])}},
                {pick(["recoverNode", "cordon", "uncordon", "deleteNode"]): nodes},
                {"upgradeNodes": nodes | {"drainTimeout": "1m"} | self.some(0.4, upgrade)},
                {"addNode": {"like": one["node"]}},
                {"taint": nodes | {"taint": taint}},
                {"label": nodes | {"label": f"{b.ZONE}=c"}},
                {pick(["deletePod", "killContainer", "releaseGate"]): pods},
                {"deletePod": pods | {"force": True}},
                {"scale": {"workload": pick(CONTROLLERS[:3]), "replicas": self.number(0, 5)}},
                {"rolloutRestart": {"workload": pick(CONTROLLERS)}},
                {"patch": {"object": pick(CONTROLLERS), "patch": {"spec": {"template": image}}}},
                {"delete": {"object": pick([*CONTROLLERS, "job/work", "cj/tick", "svc/web"])}},
                pick([{"deschedule": {}}, {"wait": "settled"}]),
            ]
        )

    def scenario(self):
        troubles = [
            {"exitAfter": "5s..90s", "exitCode": self.number(0, 1)},
            {"unhealthyAfter": "20s..90s"},
            {"readyAfter": "never"},
            {"pullTime": "never", "image": "app:1"},
            {"memory": "3Gi", "memoryAfter": "1m"},
            {"stopAfter": "never"},
            {"needs": ["hook"]},
        ]
        behaviors = [
            {"namespace": "default", "readyAfter": "0s..20s", "stopAfter": "0s..10s"},
            {"selector": "app=work", "exitAfter": "10s..100s"},
            {"selector": "app=web", "cpuPerRequest": "20m"},
        ]
        behaviors = self.some(0.6, behaviors) + [
            {"selector": f"app={self.pick(APPS)}", **trouble}
            for trouble in self.some(0.08, troubles)
        ]
        steps = [
            self.some(0.7, {"at": self.number(0, 200)}) | self.action()
            for _ in range(self.number(1, 5))
        ]
        options = {
            "traffic": [{"service": "web", "rate": 10}],
            "nodeGroups": [{"selector": "pool=all", "min": 5, "max": 7}],
            "settings": {"shutdownGracePeriod": "30s"},
            "gateRules": [{"gate": "example.com/q", "selector": "app=work", "quota": {"pods": 1}}],
        }
        return {"behaviors": behaviors, "steps": steps} | self.some(0.3, options)
