"""Builds shops that are sound but for what a test plants."""

from tests.twin import builders as b
from tests.twin.application.shop import ingress, sleeping

NODES = b.nodes("a1", "a2", "b1", "b2", "c1", "c2")
# More than a pull-request check tries in full.
MANY_NODES = b.nodes(*(f"{zone}{number}" for zone in "abc" for number in range(1, 9)))


def across_zones(name):
    rule = {"maxSkew": 1, "topologyKey": b.ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    rule |= {"nodeTaintsPolicy": "Honor", "matchLabelKeys": ["pod-template-hash"]}
    return [rule | {"labelSelector": {"matchLabels": {"app": name}}}]


def deployment(name, replicas=3, calls=(), image="app:1", spread=True, **spec):
    env = [{"name": f"URL_{i}", "value": f"http://{each}"} for i, each in enumerate(calls)]
    container = {"env": env, "image": image, **sleeping(5)}
    spec |= {"topologySpreadConstraints": across_zones(name)} if spread else {}
    return b.deployment(name, replicas, container=container, **spec)


def app(name, replicas=3, limit=1, **fields):
    """A Deployment with its Service, and a budget unless `limit` is None."""
    budgets = [] if limit is None else [b.budget(name, maxUnavailable=limit)]
    return [deployment(name, replicas, **fields), b.service(name), *budgets]


def single(name, **fields):
    return app(name, 1, None, spread=False, **fields)


def shop(*others, calls=(), nodes=NODES):
    return [*nodes, ingress("shop", "web"), *app("web", calls=calls), *others]


def names(risks):
    return [risk["id"].rpartition("/")[2] for risk in risks]


def kinds(risk):
    return {fault["kind"] for fault in risk["faults"]}


def regressions(found):
    return names(risk for risk in found["risks"] if risk["status"] in ("new", "worse"))
