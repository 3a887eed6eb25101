"""Seeded random clusters, scheduler configurations and pods, crowded enough to need preemption."""

import random

from tests.twin.scheduler import objects as o
from twin.model.meta import HOSTNAME, ZONE
from twin.model.podspec import PREFERRED, REQUIRED

PRIORITIES = {"low": -5, "medium": 10, "high": 50, "top": 100}
APPS = ("web", "api", "db", "batch")
ZONES = ("a", "b", "c")
GPU = "example.com/gpu"
PROFILES = ("default-scheduler", "packing", "ratio", "weighted")


def priority_classes():
    made = [
        o.item("scheduling.k8s.io/v1", "PriorityClass", name, value=value)
        for name, value in (*PRIORITIES.items(), ("polite", 60))
    ]
    made[-1]["preemptionPolicy"] = "Never"
    return made


class Draw:
    def __init__(self, seed):
        self._random = random.Random(seed)
        self._pick, self._between = self._random.choice, self._random.randint
        self._nodes = [f"node-{index}" for index in range(self._between(3, 8))]
        self._bound, self._late, self._exclusive = [], [], set()
        self.config = self._config()
        self.objects = [*map(self._node, self._nodes), *self._storage()]
        self.residents = self._residents()
        self.objects += [*self.residents, *self._budgets(), *self._services()]

    def newcomer(self, name):
        """One with a late claim has the top priority, since it stays and must not be a victim."""
        spec, claims = self._rules(), []
        priority = self._pick([*PRIORITIES, "high", "top", "polite"])
        if self._chance(0.45):
            claims = self._random.sample(self._bound, self._pick([0, 1, 1, 2]))
            late = min(len(self._late), self._pick([0, 1, 1, 2]))
            claims += [self._late.pop() for _ in range(late)]
            priority = "top" if late else priority
            if self._chance(0.12):
                claims.append(self._pick(["immediate", "missing", "orphan"]))
        requests = self._requests(self._pick([1, 1, 3, 8]))
        spec |= {"priorityClassName": priority, "schedulerName": self._pick(PROFILES)}
        return o.pod(name, None, self._pick(APPS), requests, claims, self._port(), **spec)

    def _chance(self, share):
        return self._random.random() < share

    def _key(self):
        return self._pick([HOSTNAME, ZONE])

    def _port(self):
        return 8080 if self._chance(0.25) else None

    def _requests(self, scale):
        requests = {
            "cpu": f"{self._between(1, 14) * 50 * scale}m",
            "memory": f"{self._between(1, 12) * 96 * scale}Mi",
        }
        return {name: value for name, value in requests.items() if self._chance(0.9)}

    def _rules(self):
        spec, app, affinity = {}, self._pick(APPS), {}
        if self._chance(0.25):
            affinity |= o.avoiding(app, self._key())
        if self._chance(0.1):
            affinity |= o.seeking(self._pick(APPS), self._key())
        if self._chance(0.2):
            kind = self._pick(["podAffinity", "podAntiAffinity"])
            affinity = o.preferring(kind, app, self._key(), self._between(1, 100)) | affinity
        if self._chance(0.06):
            pin = {"key": "metadata.name", "operator": "In", "values": [self._pick(self._nodes)]}
            affinity["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": [{"matchFields": [pin]}]}}
        if self._chance(0.25):
            when = self._pick(["DoNotSchedule", "DoNotSchedule", "ScheduleAnyway"])
            taints = self._pick(["Honor", "Ignore"])
            spec["topologySpreadConstraints"] = o.spread(
                self._pick(APPS), self._key(), when, nodeTaintsPolicy=taints
            )
        if self._chance(0.3):
            spec["tolerations"] = [{"key": "dedicated", "operator": "Exists"}]
        if self._chance(0.1):
            spec["initContainers"] = [
                {"name": "fetch", "image": "app", "resources": {"limits": {GPU: "1"}}}
            ]
        return spec | {"affinity": affinity}

    def _node(self, name):
        effect = self._pick(["NoSchedule", "PreferNoSchedule"])
        return o.node(
            name,
            cpu=str(self._pick([2, 3, 4])),
            memory=f"{self._pick([4, 6, 8])}Gi",
            zone=self._pick(ZONES) if self._chance(0.92) else None,
            extra={"pods": str(self._pick([6, 110, 110])), GPU: str(self._pick([0, 1, 4]))},
            unschedulable=self._chance(0.07),
            taints=[{"key": "dedicated", "value": "x", "effect": effect}] * self._chance(0.2),
        )

    def _reach(self):
        if self._chance(0.3):
            return o.within(HOSTNAME, self._pick(self._nodes))
        return o.within(ZONE, *self._random.sample(ZONES, self._between(1, 2)))

    def _storage(self):
        made = [
            o.storage_class("static", "kubernetes.io/no-provisioner"),
            o.storage_class("dynamic", zones=self._pick([(), ("a",), ("b", "c")])),
            o.storage_class("measured", "measured.example.com"),
            o.storage_class("immediate", mode="Immediate"),
            o.claim("immediate", "immediate"),
            o.claim("orphan", volume="deleted"),
            o.item(
                "storage.k8s.io/v1",
                "CSIDriver",
                "measured.example.com",
                spec={"storageCapacity": True},
            ),
            *(o.csi_node(name, self._between(1, 4)) for name in self._nodes if self._chance(0.7)),
        ]
        for zone in ZONES[:2]:
            pool = {"nodeTopology": {"matchLabels": {ZONE: zone}}, "storageClassName": "measured"}
            pool["capacity"] = f"{self._between(1, 5)}Gi"
            made.append(o.item("storage.k8s.io/v1", "CSIStorageCapacity", zone, "default", **pool))
        for index in range(10):
            label = self._pick([ZONE, "failure-domain.beta.kubernetes.io/zone"])
            where = self._pick(
                [{}, {"reach": self._reach()}, {"labels": {label: self._pick(["a", "b__c"])}}]
            )
            self._bound.append(f"bound-{index}")
            mode = self._pick(["ReadWriteOnce", "ReadWriteOnce", "ReadWriteOncePod"])
            if mode == "ReadWriteOncePod":
                self._exclusive.add(self._bound[-1])
            made += o.bound(self._bound[-1], mode, **where)
        for index in range(10):
            self._late.append(f"late-{index}")
            storage_class = self._pick(["static", "static", "dynamic", "measured"])
            size = f"{self._between(1, 4) * 1024 + index}Mi"
            made.append(o.claim(self._late[-1], storage_class, size))
        for index in range(6):
            size = f"{self._between(2, 5) * 1024 + 50 + index}Mi"
            storage_class = self._pick(["static", "static", "dynamic"])
            made.append(o.volume(f"free-{index}", storage_class, size, reach=self._reach()))
        return made

    def _residents(self):
        """No two start in the same second, which leaves preemption no ties.

        Nor do two share a host port or a ReadWriteOncePod claim, which no kubelet would allow.
        """
        homes = [name for name in self._nodes for _ in range(self._between(1, 6))]
        starts = self._random.sample(range(3600), len(homes))
        residents, usable = [], self._bound.copy()
        for index, (home, started) in enumerate(zip(homes, starts, strict=True)):
            spec = self._rules() if self._chance(0.35) else {}
            spec["priorityClassName"] = self._pick(["low", "low", "medium", "medium", "high"])
            claims = [self._pick(usable)] if usable and self._chance(0.3) else []
            usable = [name for name in usable if name not in self._exclusive.intersection(claims)]
            app, requests, port = self._pick(APPS), self._requests(1), self._port()
            port = port if homes.index(home) == index else None
            residents.append(
                o.pod(f"old-{index}", home, app, requests, claims, port, started, **spec)
            )
        return residents

    def _budgets(self):
        for app in self._random.sample(APPS, self._between(0, 3)):
            healthy = sum(pod["metadata"]["labels"]["app"] == app for pod in self.residents)
            allowed = min(healthy, self._between(0, 2))
            status = {"disruptionsAllowed": allowed, "currentHealthy": healthy}
            status |= {"desiredHealthy": healthy - allowed, "expectedPods": healthy}
            yield o.budget(app, healthy - allowed) | {"status": status}

    def _services(self):
        for app in APPS[:3]:
            spec = {"selector": {"app": app}, "clusterIP": "None"}
            yield o.item("v1", "Service", app, "default", spec=spec)

    def _config(self):
        def resources():
            names = self._random.sample(["cpu", "memory", GPU], self._between(1, 3))
            return [{"name": name, "weight": self._between(1, 5)} for name in names]

        def weighted(*names):
            return [{"name": name, "weight": self._between(0, 9)} for name in names]

        def fit(kind, **more):
            strategy = {"type": kind, "resources": resources(), **more}
            args = {"scoringStrategy": strategy, "ignoredResources": [GPU] * self._chance(0.2)}
            return {"name": "NodeResourcesFit", "args": args}

        points = sorted(self._random.sample(range(101), self._between(1, 4)))
        shape = [{"utilization": point, "score": self._between(0, 10)} for point in points]
        defaults = [
            {"maxSkew": self._between(1, 3), "topologyKey": key, "whenUnsatisfiable": when}
            for key, when in ((HOSTNAME, "ScheduleAnyway"), (self._key(), "DoNotSchedule"))
        ]
        zone_a = o.within(ZONE, "a")["nodeSelectorTerms"][0]
        added = self._pick(
            [
                {REQUIRED: o.within(ZONE, "a", "b")},
                {PREFERRED: [{"weight": 7, "preference": zone_a}]},
            ]
        )
        balanced = [{"name": name, "weight": 1} for name in ("cpu", "memory", GPU)]
        pod_affinity = {
            "hardPodAffinityWeight": self._between(0, 100),
            "ignorePreferredTermsOfExistingPods": self._chance(0.5),
        }
        dropped = self._pick(
            ["ImageLocality", "DefaultPreemption", "DynamicResources", "VolumeZone"]
        )
        packing = [
            fit("MostAllocated"),
            {"name": "NodeResourcesBalancedAllocation", "args": {"resources": balanced}},
            {"name": "NodeAffinity", "args": {"addedAffinity": added}},
        ]
        ratio = [
            fit("RequestedToCapacityRatio", requestedToCapacityRatio={"shape": shape}),
            {
                "name": "PodTopologySpread",
                "args": {"defaultingType": "List", "defaultConstraints": defaults},
            },
        ]
        plugins = {
            "multiPoint": {
                "enabled": weighted("TaintToleration", "InterPodAffinity"),
                "disabled": [{"name": dropped}],
            },
            "filter": {"enabled": [{"name": self._pick(["InterPodAffinity", "NodeResourcesFit"])}]},
            "score": {
                "enabled": weighted("NodeResourcesFit", "PodTopologySpread"),
                "disabled": [{"name": self._pick(["*", "NodeResourcesBalancedAllocation"])}],
            },
        }
        custom = [fit("LeastAllocated"), {"name": "InterPodAffinity", "args": pod_affinity}]
        return {
            "profiles": [
                {"schedulerName": "default-scheduler"},
                {"schedulerName": "packing", "pluginConfig": packing},
                {"schedulerName": "ratio", "pluginConfig": ratio},
                {"schedulerName": "weighted", "plugins": plugins, "pluginConfig": custom},
            ]
        }
