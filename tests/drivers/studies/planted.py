"""A sound cluster of 30 nodes, and weaknesses to plant in it one at a time."""

from typing import NamedTuple

from tests.drivers.studies import clusters as c
from tests.twin import builders as b
from tests.twin.apiserver.webhooks import webhook


class Weakness(NamedTuple):
    # The fewest faults that show it, and the workload that then suffers.
    faults: int
    victim: str
    # These replace their namesakes.
    objects: tuple = ()
    facts: dict | None = None


_POOL = {"nodeSelector": {"pool": "small"}}
_QUICK_TO_LEAVE = b.tolerating(30)
_GATED = {"schedulingGates": [{"name": "example.com/quota"}]}


def _gated_pod(cpu):
    spec = c.workload("report", cpu=cpu, pod=_GATED)["spec"]["template"]["spec"]
    return c.item("v1", "Pod", "report", spec=spec)


def _web(replicas=3, pod=None, **spec):
    return c.workload("web", replicas, c.apart("web") | (pod or {}), **spec)


def _hook(replicas):
    return c.workload("hook", replicas, c.apart("hook"), "StatefulSet", namespace="policy")


WEAKNESSES = {
    "one replica": Weakness(1, "web", (_web(1),)),
    "a budget that allows nothing": Weakness(1, "web", (c.budget("web", minAvailable=3),)),
    "a rollout with no room to surge": Weakness(
        1, "web", (_web(4, _POOL, strategy={"rollingUpdate": {"maxUnavailable": 0}}),)
    ),
    "a gated pod that fits nowhere": Weakness(1, "report", (_gated_pod("9"),)),
    "two replicas": Weakness(2, "web", (_web(2),)),
    "a crash during a rollout": Weakness(
        2,
        "web",
        (_web(4, strategy={"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 3}}),),
        {"behaviors": [{"selector": "app=web", "readyAfter": "30s"}]},
    ),
    "a drain while a slow starter is unready": Weakness(
        2, "web", facts={"behaviors": [{"selector": "app=web", "readyAfter": "20m"}]}
    ),
    "a webhook and its client on two nodes": Weakness(
        2, "client", (_hook(1),), {"ignore": [{"namespace": "policy", "reason": "no users"}]}
    ),
    "a pool with one spare node": Weakness(
        2,
        "client",
        (
            c.workload(
                "client",
                3,
                _POOL | {"tolerations": _QUICK_TO_LEAVE},
                cpu="5",
                strategy={"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
            ),
        ),
    ),
}


def _sound():
    yield from (
        c.node(f"n{i}", "abc"[i % 3], {"pool": "small" if i < 4 else "general"}) for i in range(30)
    )
    for i in range(18):
        name, kind = f"app-{i}", "StatefulSet" if i % 6 == 5 else "Deployment"
        yield c.workload(name, 3 + i % 2, (c.apart if i % 3 else c.spread)(name), kind)
        yield c.budget(name)
    yield from (_web(), c.budget("web"), _gated_pod("1"), _hook(3), c.service("hook", "policy"))
    yield c.workload("client", 3, c.apart("client") | {"tolerations": _QUICK_TO_LEAVE})
    yield c.budget("client")
    yield webhook("CREATE", "pods", "policy/hook", called="policy", objectSelector=c.own("client"))


def plant(folder, weakness=None):
    """Return the snapshot's path, the prepared cluster, and a scenario with what is expected."""
    objects = (*_sound(), *(weakness.objects if weakness else ()))
    by_name = {(each["kind"], each["metadata"]["name"]): each for each in objects}
    path = c.write(folder / "cluster.json", by_name.values())
    expect = [{"workload": "Deployment/client", "recoversWithin": "6m", "minServing": 1}]
    return (
        path,
        c.prepared_of(path),
        c.scenario(expect=expect, **((weakness and weakness.facts) or {})),
    )
