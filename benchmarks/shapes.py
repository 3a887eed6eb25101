"""Print a synthetic cluster of one shape, in three zones and with ten pods a node.

  python -m benchmarks.shapes preempt 1000

Each shape but `mix` has much of one thing, so that a cost that grows with its square shows.
"""

import argparse
import sys
from collections.abc import Callable, Iterator

from benchmarks import objects as o
from benchmarks.mix import mix

PODS_PER_NODE = 10
_PRIORITIES = {"p0": 0, "p1": 100, "p2": 1000}

Objects = Iterator[dict]


def _numbers(hosts: o.Hosts, replicas: int) -> range:
    """Number as many workloads of this size as fill the cluster."""
    return range(len(hosts.every) * PODS_PER_NODE // replicas)


def _apps(hosts: o.Hosts, replicas: int = 5, cpu: str = "500m", prefix: str = "app") -> list[o.App]:
    names = (f"{prefix}-{number}" for number in _numbers(hosts, replicas))
    return [o.App(name, o.pod_spec(name, cpu), hosts.take(replicas)) for name in names]


def _deployed(apps: list[o.App]) -> Objects:
    for app in apps:
        yield from app.deployment(app.service(), app.budget())


def _own(app: o.App) -> dict:
    return {"matchExpressions": o.one_of("app", app.name)}


def plain(hosts: o.Hosts) -> Objects:
    """Deployments of five, each with a Service and a PDB."""
    return _deployed(_apps(hosts))


def single(hosts: o.Hosts) -> Objects:
    """Deployments of one."""
    return _deployed(_apps(hosts, replicas=1))


def full(hosts: o.Hosts) -> Objects:
    """The pods request all of every node's CPU."""
    return _deployed(_apps(hosts, cpu="1"))


def preempt(hosts: o.Hosts) -> Objects:
    """As full, with three priorities."""
    yield from (o.priority_class(name, value) for name, value in _PRIORITIES.items())
    apps = _apps(hosts, cpu="1")
    for number, app in enumerate(apps):
        name = f"p{(number * 7 + number // 3) % 3}"
        app.spec |= {"priorityClassName": name, "priority": _PRIORITIES[name]}
    yield from _deployed(apps)


def anti(hosts: o.Hosts) -> Objects:
    """Anti-affinity over all namespaces."""
    apps = _apps(hosts)
    for app in apps:
        app.spec["affinity"] = o.one_to_a_node(_own(app), namespaceSelector={})
    return _deployed(apps)


def spread(hosts: o.Hosts) -> Objects:
    """Hard spreads over zones and nodes."""
    apps = _apps(hosts)
    for app in apps:
        rules = [o.spread(app.name, key, "DoNotSchedule") for key in (o.ZONE, o.HOST)]
        app.spec["topologySpreadConstraints"] = rules
    return _deployed(apps)


def ds(hosts: o.Hosts) -> Objects:
    """As plain, and 15 DaemonSets."""
    yield from plain(hosts)
    for name in (f"ds-{number}" for number in range(15)):
        spec = o.pod_spec(name, "50m", tolerations=[{"operator": "Exists"}])
        yield from o.App(name, spec, hosts.every).daemon_set()


def sts(hosts: o.Hosts, disks_in: str = o.ZONE) -> Objects:
    """StatefulSets with zonal disks."""
    yield o.storage_class()
    for app in _apps(hosts, prefix="db"):
        yield from app.stateful_set(app.service(), app.budget(), disks_in=disks_in)


def local(hosts: o.Hosts) -> Objects:
    """StatefulSets with disks on their nodes."""
    return sts(hosts, o.HOST)


def jobs(hosts: o.Hosts) -> Objects:
    """Jobs of two pods."""
    for app in _apps(hosts, replicas=2, prefix="job"):
        app.spec["restartPolicy"] = "Never"
        yield from app.job()


def cron(hosts: o.Hosts) -> Objects:
    """As plain, and for each node a CronJob that runs every five minutes."""
    yield from plain(hosts)
    spec = o.pod_spec("c", "50m", restartPolicy="Never")
    yield from (o.App(f"c-{number}", spec).cron_job("*/5 * * * *") for number in hosts.every)


def hpa(hosts: o.Hosts) -> Objects:
    """As plain, each with an autoscaler."""
    apps = _apps(hosts)
    yield from _deployed(apps)
    yield from (app.autoscaler() for app in apps)


def ns(hosts: o.Hosts) -> Objects:
    """A namespace with a quota for each Deployment of two, all with the same labels."""
    for name in (f"t-{number}" for number in _numbers(hosts, 2)):
        app = o.App("web", o.pod_spec("web"), hosts.take(2), name)
        app.spec["affinity"] = o.one_to_a_node(_own(app))
        yield o.namespace(name)
        yield from _deployed([app])
        yield o.item(
            "v1", "ResourceQuota", "q", name, spec={"hard": {"pods": "10", "requests.cpu": "8"}}
        )


def onens(hosts: o.Hosts) -> Objects:
    """Deployments of two in one namespace, which share a label; PDBs select by expression."""
    for app in _apps(hosts, replicas=2):
        app.more_labels["a-chart"] = "shared"
        yield from app.deployment(app.service(), app.budget(selector=_own(app)))


SHAPES: dict[str, Callable[[o.Hosts], Objects]] = {
    shape.__name__: shape
    for shape in (
        *(plain, single, full, preempt, anti, spread, ds, sts),
        *(local, jobs, cron, hpa, ns, onens, mix),
    )
}


def cluster(shape: str, nodes: int) -> Objects:
    yield o.item("v1", "Namespace", o.DEFAULT)
    # The mix has nodes of its own kind.
    if shape != "mix":
        cpu = "10" if shape in ("full", "preempt") else "16"
        labels = {"pool": "general", "kubernetes.io/os": "linux"}
        yield from (o.node(number, cpu, labels) for number in range(nodes))
    yield from SHAPES[shape](o.Hosts(nodes))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:9}{shape.__doc__}" for name, shape in SHAPES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("shape", choices=SHAPES, metavar="shape")
    parser.add_argument("nodes", type=int)
    sys.stdout.write(o.listing(cluster(**vars(parser.parse_args()))))


if __name__ == "__main__":
    main()
