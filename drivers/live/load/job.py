"""The Job whose pod a game day's Locusts run in. It holds no URL, and ends by itself.

The pod's first process only waits. Each Locust is an exec, which holds a pipe to that process open,
so that the pod ends with the last of them, and no result or error reaches the cluster's logs.
"""

from collections.abc import Collection
from typing import Final

from twin.drivers.live.client import Json
from twin.drivers.live.load.locusts import BOOT
from twin.drivers.live.resources import LOAD_LABEL

CONTAINER: Final = "locust"
# The Job fails after this long, unless its pod has started and the deadline is lifted.
START_TIMEOUT_S: Final = 300
# Once Locust runs, SIGTERM is ignored, so that a restore does not lose the run's last results.
_WAIT: Final = """import os, signal
for each in signal.SIGALRM, signal.SIGTERM:
    signal.signal(each, lambda *_: os._exit(0))
signal.alarm(30)
os.mkfifo("/tmp/held")
with open("/tmp/held") as pipe:
    signal.alarm(0)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    pipe.read()
"""
_HOLD: Final = """import os, time
while not os.path.exists("/tmp/held"):
    time.sleep(0.1)
os.open("/tmp/held", os.O_WRONLY)
"""
LOCUST_COMMAND: Final = ("python", "-c", _HOLD + BOOT)
# The user of the official image, which names it only in a way that `runAsNonRoot` refuses.
_USER: Final = 1000
_LABELS: Final = {
    "sidecar.istio.io/inject": "false",
    "istio.io/dataplane-mode": "none",
    "kuma.io/sidecar-injection": "disabled",
}
_ANNOTATIONS: Final = {
    "linkerd.io/inject": "disabled",
    "consul.hashicorp.com/connect-inject": "false",
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}


def load_job(name: str, image: str, locusts: int, avoided: Collection[str]) -> Json:
    container = {
        "name": CONTAINER,
        "image": image,
        "command": ["python", "-c", _WAIT],
        "resources": {
            "requests": {"cpu": f"{100 * locusts}m", "memory": f"{128 * locusts}Mi"},
            "limits": {"cpu": str(locusts), "memory": f"{512 * locusts}Mi"},
        },
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
    }
    # A requirement on a field takes only one value.
    away = [{"key": "metadata.name", "operator": "NotIn", "values": [n]} for n in sorted(avoided)]
    linux = [{"key": "kubernetes.io/os", "operator": "NotIn", "values": ["windows"]}]
    nodes = {"nodeSelectorTerms": [{"matchFields": away, "matchExpressions": linux}]}
    pod = {
        "containers": [container],
        "volumes": [{"name": "tmp", "emptyDir": {}}],
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": nodes}},
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "runAsGroup": _USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "restartPolicy": "Never",
    }
    own = {LOAD_LABEL: name}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": own},
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": START_TIMEOUT_S,
            "ttlSecondsAfterFinished": 10,
            "template": {
                "metadata": {"labels": own | _LABELS, "annotations": _ANNOTATIONS},
                "spec": pod,
            },
        },
    }
