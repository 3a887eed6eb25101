"""Builds a HorizontalPodAutoscaler for a Deployment, by default `web`."""

from tests.twin import builders as b

HALF = {"type": "Utilization", "averageUtilization": 50}


def cpu(target, container=None):
    source = {"name": "cpu", "target": target}
    if container:
        return {"type": "ContainerResource", "containerResource": source | {"container": container}}
    return {"type": "Resource", "resource": source}


def autoscaler(name="web", scales="web", **spec):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": scales}
    spec = {"scaleTargetRef": target, "maxReplicas": 20, "metrics": [cpu(HALF)], **spec}
    return b.item("autoscaling/v2", "HorizontalPodAutoscaler", name, spec=spec)
