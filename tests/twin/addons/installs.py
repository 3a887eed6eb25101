"""Builds the add-ons that a cluster runs on, and steps that take them out."""

from tests.twin import builders as b
from tests.twin.application.shop import app

EVERYWHERE = [{"operator": "Exists"}]
SETTINGS = "{assumeNone: [pdb], settings: {volumeAttachLatency: 10s, volumeDetachLatency: 5s}}"


def labelled(workload, labels):
    workload["spec"]["template"]["metadata"]["labels"] = (
        workload["spec"]["selector"]["matchLabels"] | labels
    )
    return workload


def network(label="calico-node", **spec):
    spec = {"hostNetwork": True, "tolerations": EVERYWHERE, **spec}
    return labelled(b.workload("DaemonSet", "net", **spec), {"k8s-app": label})


def controller(name, *on, sidecar="csi-attacher"):
    return app(name, *on, sidecar={"name": sidecar, "image": "sidecar:1"})


def node_plugin(name, **spec):
    registrar = {"name": "node-driver-registrar"}
    return b.workload("DaemonSet", name, container=registrar, **{"tolerations": EVERYWHERE, **spec})


def with_disk(name, driver="ebs.csi.aws.com", binding="WaitForFirstConsumer", replicas=1):
    """A StatefulSet that prefers a1, and a storage class of its own."""
    fields = {"provisioner": driver, "volumeBindingMode": binding}
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": name, **b.ONE_GIB}
    claims = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": spec}]}
    return [
        b.item("storage.k8s.io/v1", "StorageClass", name, **fields),
        b.stateful_set(name, replicas, claims, affinity=b.ON_A1, tolerations=b.tolerating(10)),
    ]


def stop(addon, seconds=None):
    return {"at": 0, "stopAddon": {"addon": addon, **({"for": seconds} if seconds else {})}}


def scale(workload, replicas, at=1):
    return {"at": at, **b.scale(workload, replicas)}


def play(objects, *steps, seed=1, **scenario):
    return b.play(objects, {"steps": list(steps), **scenario}, seed, profile=SETTINGS)


def finding_on(story, name, code):
    found = story.judgement.findings
    (only,) = (each for each in found if each.code == code and each.workload.endswith(f"/{name}"))
    return only
