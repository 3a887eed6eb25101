"""Manifests and changes, each held against both the twin and a real API server."""

import re

import pytest
import yaml

from twin.drivers.inputs.manifests.merging import applied
from twin.drivers.inputs.manifests.reading import read_manifests
from twin.scenarios.documents import dump_documents, load_documents

SALT = "salt"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
OWN = "labelSelector: {matchLabels: {app: web}}"
HOST = "topologyKey: kubernetes.io/hostname"


def parse(text):
    (document,) = load_documents(text.encode(), "test")
    return document


def manifest_of(folder, body):
    path = folder / "m.yaml"
    path.write_text(body if isinstance(body, str) else dump_documents([body]))
    (manifest,) = read_manifests([path], "default")
    return manifest


def created(folder, body):
    return applied(None, manifest_of(folder, body), SALT)


def thing(api_version, kind, text, name="web"):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}} | parse(
        f"{{{text}}}"
    )


def pod_spec(pod="", container=""):
    main = {"name": "main", "image": "web:1"} | parse(f"{{{container}}}")
    return {"containers": [main]} | parse(f"{{{pod}}}")


def workload(pod="", container="", spec="", kind="Deployment"):
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod_spec(pod, container)}
    whole = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    return thing("apps/v1", kind, "") | {"spec": whole | parse(f"{{{spec}}}")}


def job(pod="restartPolicy: Never", spec=""):
    whole = {"template": {"spec": pod_spec(pod)}} | parse(f"{{{spec}}}")
    return thing("batch/v1", "Job", "") | {"spec": whole}


def cron_job(schedule):
    spec = {"schedule": schedule, "jobTemplate": {"spec": job()["spec"]}}
    return thing("batch/v1", "CronJob", "") | {"spec": spec}


def budget(spec, api_version="policy/v1"):
    selector = "selector: {matchLabels: {app: web}}"
    return thing(api_version, "PodDisruptionBudget", f"spec: {{{selector}, {spec}}}")


def anti(terms, when=PREFERRED):
    return workload(f"affinity: {{podAntiAffinity: {{{when}: [{terms}]}}}}")


def on_nodes(expression):
    terms = f"nodeSelectorTerms: [{{matchExpressions: [{expression}]}}]"
    return workload(f"affinity: {{nodeAffinity: {{{REQUIRED}: {{{terms}}}}}}}")


def spread(fields):
    return workload(f"topologySpreadConstraints: [{{{OWN}, {HOST}, {fields}}}]")


def tolerating(toleration):
    return workload(f"tolerations: [{{{toleration}}}]")


def rolling(limits, kind="Deployment"):
    key = "strategy" if kind == "Deployment" else "updateStrategy"
    return workload(spec=f"{key}: {{rollingUpdate: {{{limits}}}}}", kind=kind)


GOOD_SCHEDULES = [
    *("* * * * *", "59 23 31 12 6", "00 007 01 01 00", " 0  0\t* * * ", "7 7 7 7 */7"),
    *("*/90 * * * *", "5/15 1-23/2 * * 1/17", "0,30 9-17 * * mon-FRI", "0 0 1 jul,Jan-MAR *"),
    *("? ? ? ? ?", "?/5 * * * *", "*-5 * * * ?-L/2", "1,,2, * * * *", ", * * * *", "*,5 * * * *"),
    *("0 0 30 2 *", "0 0 31 4,6 ?", "@hourly", "@midnight", "@annually", "@every 1h30m"),
]
BAD_SCHEDULES = [
    *("0 0 0 * * *", "60 * * * *", "0 0 0 * *", "0 0 32 * *", "0 0 * 13 *", "0 0 * * 8"),
    *("0 0 * * 7", "0 0 * * 5-7", "0 0 * * 07/2", "0 0 L * *", "0 0 lw * *", "0 0 15W * *"),
    *("0 0 * * 5L", "0 0 * * 1#2", "*/0 * * * *", "*/2/3 * * * *", "*/ * * * *", "30-10 * * * *"),
    *("1-2-3 * * * *", "-1 * * * *", "** * * * *", "1-? * * * *", "H * * * *", "0 0 * MON *"),
    *("0 0 * * MONDAY", "0 0 * * FRI-SUN", "@reboot", "@Daily", "@daily ", "@every", "@every 1 h"),
    *("TZ=UTC 0 0 * * *", "CRON_TZ=UTC @daily"),
]
POD = "spec.template.spec"
# Each with what the message must say.
REFUSED = {
    "nodeAffinity directly under spec": (
        workload(f"nodeAffinity: {{{PREFERRED}: []}}"),
        f"{POD}.nodeAffinity: is not valid here; move it to {POD}.affinity.nodeAffinity",
    ),
    "affinity beside the template": (
        workload(spec="affinity: {}"),
        f"spec.affinity: is not valid here; move it to {POD}.affinity",
    ),
    "tolerations in a container": (
        workload(container="tolerations: []"),
        f"move it to {POD}.tolerations",
    ),
    "resources' requests one level too high": (
        workload(container="requests: {cpu: 1}"),
        f"move it to {POD}.containers[0].resources.requests",
    ),
    "a preferred term one level too high": (
        anti(f"{{weight: 1, {OWN}, {HOST}}}"),
        f"{PREFERRED}[0].podAffinityTerm.labelSelector",
    ),
    "a preferred node term one level too high": (
        workload(f"affinity: {{nodeAffinity: {{{PREFERRED}: [{{weight: 1, matchFields: []}}]}}}}"),
        f"{PREFERRED}[0].preference.matchFields",
    ),
    "preferred terms directly under affinity": (
        workload(f"affinity: {{{PREFERRED}: [{{weight: 1, preference: {{}}}}]}}"),
        f"move it to {POD}.affinity.nodeAffinity.{PREFERRED}",
    ),
    "preference for podAffinityTerm": (
        anti(f"{{weight: 1, preference: {{{OWN}, {HOST}}}}}"),
        'preference: is not valid here; use "podAffinityTerm"',
    ),
    "a misspelled field": (workload(spec="replica: 3"), 'is not a field; use "replicas"'),
    "a field in the wrong case": (workload("nodeselector: {}"), 'use "nodeSelector"'),
    "an unknown field": (workload(spec="zzz: 3"), "spec.zzz: is not a field"),
    "a misspelled kind": (workload(kind="Deploymnet"), 'use "Deployment"'),
    "the wrong version": (workload() | {"apiVersion": "v1"}, 'use "apps/v1"'),
    "a made-up group": (budget("minAvailable: 1", "policy.k8s.io/v1"), 'use "policy/v1"'),
    "quoted replicas": (workload(spec="replicas: '3'"), "write it without quotes"),
    "negative replicas": (workload(spec="replicas: -1"), "negative"),
    "a number for a variable": (workload(container="env: [{name: A, value: 1}]"), "in quotes"),
    "a Boolean label": (workload("nodeSelector: {gpu: yes}"), "nodeSelector.gpu: must be a string"),
    "a mapping for a list": (workload("tolerations: {key: a}"), 'begin each entry with "- "'),
    "a bad quantity": (workload(container="resources: {limits: {memory: 1GB}}"), "not a quantity"),
    "a misspelled resource": (workload(container="resources: {limits: {mem: 1Gi}}"), '"memory"'),
    "a request above its limit": (
        workload(container="resources: {requests: {cpu: 2}, limits: {cpu: 1500m}}"),
        "2 is above the limit of 1500m",
    ),
    "a GPU without a limit": (
        workload(container="resources: {requests: {nvidia.com/gpu: 1}}"),
        "needs an equal limit",
    ),
    "a selector that misses the labels": (
        workload(spec="selector: {matchLabels: {app: shop}}"),
        "do not match spec.selector (app=shop)",
    ),
    "an empty selector": (workload(spec="selector: {}"), "spec.selector: is required"),
    "labels directly under selector": (workload(spec="selector: {app: web}"), "matchLabels"),
    "no selector": (workload(spec="selector: null"), "spec.selector: is required"),
    "no image": (workload(container="image: null"), "image: is required"),
    "a capital in a name": (workload(container="name: Main"), "not a valid name"),
    "a space in a label": (workload("nodeSelector: {a: b c}"), "not a valid label value"),
    "two containers of one name": (
        workload("initContainers: [{name: main, image: a}]"),
        "used twice",
    ),
    "a Deployment that never restarts": (workload("restartPolicy: Never"), 'must be "Always"'),
    "a Job that always restarts": (job("restartPolicy: Always"), 'use "OnFailure" or "Never"'),
    "a Job with the default policy": (job(""), 'use "OnFailure" or "Never"'),
    "a schedule of four fields": (cron_job("* * * *"), "is not a schedule"),
    "a schedule at hour 25": (cron_job("0 25 * * *"), "is not a schedule"),
    **{f"the schedule {s!r}": (cron_job(s), "is not a schedule") for s in BAD_SCHEDULES},
    "an effect with a duration": (
        tolerating("key: maintenance, effect: NoExecute-30m"),
        'use "NoExecute"',
    ),
    "Exists with a value": (tolerating("key: a, operator: Exists, value: b"), "not allowed"),
    "a toleration without a key": (tolerating("effect: NoSchedule"), 'must be "Exists"'),
    "seconds with NoSchedule": (
        tolerating("key: a, effect: NoSchedule, tolerationSeconds: 5"),
        'must be "NoExecute"',
    ),
    "a weight of 200": (anti(f"{{weight: 200, podAffinityTerm: {{{HOST}}}}}"), "from 1 to 100"),
    "no topologyKey": (anti(f"{{{OWN}}}", REQUIRED), "topologyKey: is required"),
    "a lower-case operator": (on_nodes("{key: a, operator: in, values: [b]}"), 'use "In"'),
    "In without values": (on_nodes("{key: a, operator: In}"), "values: is required with In"),
    "a skew of 0": (spread("maxSkew: 0, whenUnsatisfiable: DoNotSchedule"), "1 or more"),
    "a made-up whenUnsatisfiable": (
        spread("maxSkew: 1, whenUnsatisfiable: NoSchedule"),
        'use "DoNotSchedule"',
    ),
    "a rollout that cannot move": (rolling("maxSurge: 0, maxUnavailable: 0%"), "cannot be 0"),
    "a surging DaemonSet": (rolling("maxSurge: 1", "DaemonSet"), "needs maxUnavailable: 0"),
    "Recreate with limits": (
        workload(spec="strategy: {type: Recreate, rollingUpdate: {maxSurge: 1}}"),
        "not allowed with Recreate",
    ),
    "a probe without a handler": (
        workload(container="readinessProbe: {periodSeconds: 5}"),
        "has no handler",
    ),
    "a liveness probe that must succeed twice": (
        workload(container="livenessProbe: {tcpSocket: {port: 80}, successThreshold: 2}"),
        "must be 1",
    ),
    "a probe in an init container": (
        workload("initContainers: [{name: i, image: a, readinessProbe: {grpc: {port: 1}}}]"),
        "restartPolicy: Always",
    ),
    "a mount of no volume": (
        workload("volumes: [{name: data}]", "volumeMounts: [{name: date, mountPath: /d}]"),
        'no volume "date"; use "data"',
    ),
    "a port of 70000": (workload(container="ports: [{containerPort: 70000}]"), "out of range"),
    "a budget with both limits": (budget("minAvailable: 1, maxUnavailable: 1"), "has both"),
    "a budget of 150%": (budget("minAvailable: 150%"), "over 100%"),
    "a quoted budget": (budget("minAvailable: '1'"), "neither an integer nor a percentage"),
    "a Service with matchLabels": (
        thing("v1", "Service", "spec: {selector: {matchLabels: {a: b}}, ports: [{port: 80}]}"),
        "spec.selector.matchLabels: must be a string",
    ),
    "a Service without ports": (
        thing("v1", "Service", "spec: {selector: {a: b}}"),
        "spec.ports: is required",
    ),
    "a Service with two nameless ports": (
        thing("v1", "Service", "spec: {selector: {a: b}, ports: [{port: 80}, {port: 81}]}"),
        "name: is required",
    ),
    "an autoscaler upside down": (
        thing(
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            "spec: {minReplicas: 3, maxReplicas: 2, scaleTargetRef: "
            "{apiVersion: apps/v1, kind: Deployment, name: web}}",
        ),
        "3 or more",
    ),
    "a taint with a duration": (
        thing("v1", "Node", "spec: {taints: [{key: maintenance, effect: NoExecute-30m}]}"),
        'use "NoExecute"',
    ),
    "a gated pod with a node": (
        thing("v1", "Pod", "") | {"spec": pod_spec("nodeName: a, schedulingGates: [{name: g}]")},
        "spec.nodeName",
    ),
}

RICH = yaml.safe_load(
    """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {note: SECRET-annotation}}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {checksum: SECRET-checksum, team: SECRET-team}
    spec:
      serviceAccountName: SECRET-account
      hostPID: false
      nodeSelector: {disk: ssd, pool: a}
      securityContext: {runAsUser: 0, fsGroup: 7}
      tolerations: [{key: a, operator: Exists}]
      imagePullSecrets: [{name: SECRET-pull}]
      initContainers:
      - {name: first, image: tools}
      - {name: second, image: "tools@sha256:DIGEST"}
      containers:
      - name: main
        image: registry.example:5000/web:1
        command: [run, SECRET-command]
        args: []
        tty: false
        env:
        - {name: TOKEN, value: SECRET-token}
        - {name: EMPTY, value: ""}
        - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        - {name: MEM, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1024Ki}}}
        ports: [{containerPort: 80, name: http}, {containerPort: 53, protocol: UDP}]
        resources:
          requests: {cpu: 0.5, memory: 1.5Gi, ephemeral-storage: 1000M}
          limits: {cpu: 2000m, memory: 2048Mi}
        readinessProbe: {httpGet: {port: http}, periodSeconds: 0}
        livenessProbe: {grpc: {port: 81}}
        lifecycle: {preStop: {exec: {command: [sh, -c, sleep 15]}}}
        volumeMounts:
        - {name: config, mountPath: /SECRET-path, readOnly: false}
        - {name: scratch, mountPath: /scratch}
      - {name: proxy, image: "proxy:latest"}
      volumes:
      - {name: config, configMap: {name: SECRET-map}}
      - {name: scratch, emptyDir: {sizeLimit: 0.5Gi}}
      - {name: bare}
      - {name: host, hostPath: {path: /SECRET-host}}
      - {name: token, projected: {sources: [{serviceAccountToken: {path: t}}]}}
      - {name: data, persistentVolumeClaim: {claimName: data, readOnly: false}}
      - name: own
        ephemeral:
          volumeClaimTemplate:
            spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
""".replace("DIGEST", "0" * 64).replace("SECRET", "hush")
)

STATEFUL = workload(
    kind="StatefulSet",
    spec="serviceName: web, volumeClaimTemplates: [{metadata: {name: data}, spec: "
    "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]",
)
ACCEPTED = {
    "a Deployment with much to default": RICH,
    "a StatefulSet": STATEFUL,
    "a DaemonSet on the host's network": workload(
        "hostNetwork: true", "ports: [{containerPort: 80}]", kind="DaemonSet"
    ),
    "a Job": job(),
    "a Job with a work queue": job(spec="parallelism: 2"),
    "a CronJob": cron_job("*/15 0-23 ? JAN,12 0"),
    "nulls": workload("tolerations: null, nodeSelector: {role: null}", "resources: null"),
    "empty strings": workload("schedulerName: '', restartPolicy: ''", "imagePullPolicy: ''"),
    "a sidecar with a probe": workload(
        "initContainers: [{name: i, image: a, restartPolicy: Always, startupProbe: "
        "{tcpSocket: {port: 1}}}]"
    ),
    "a headless Service without ports": thing("v1", "Service", "spec: {clusterIP: None}"),
    "a budget": budget("maxUnavailable: 25%"),
    "an autoscaler of version 1": thing(
        "autoscaling/v1",
        "HorizontalPodAutoscaler",
        "spec: {maxReplicas: 5, targetCPUUtilizationPercentage: 60, scaleTargetRef: "
        "{apiVersion: apps/v1, kind: Deployment, name: web}}",
    ),
}


def in_pod(text):
    return parse(f"{{spec: {{template: {{spec: {{{text}}}}}}}}}")


def in_main(text):
    return in_pod(f"containers: [{{name: main, {text}}}]")


def annotated(text):
    return parse(f"{{spec: {{template: {{metadata: {{annotations: {{{text}}}}}}}}}}}")


# Changes to RICH that mean the same as a patch and as a partial manifest; whether they roll it out.
MERGES = {
    "replicas": (parse("{spec: {replicas: 1}}"), False),
    "a label of the object": (parse("{metadata: {labels: {tier: front}}}"), False),
    "an image": (in_main("image: 'web:2'"), True),
    "an image that would default differently": (in_main("image: web"), True),
    "a request": (in_main("resources: {requests: {cpu: 1}}"), True),
    "a request respelled": (in_main("resources: {requests: {cpu: 500m}}"), False),
    "a variable": (in_main("env: [{name: TOKEN, value: other}]"), True),
    "a variable as it is": (in_main("env: [{name: TOKEN, value: hush-token}]"), False),
    "a new variable": (in_main("env: [{name: NEW, value: a}]"), True),
    "a probe's period": (in_main("readinessProbe: {periodSeconds: 2}"), True),
    "a probe's path": (in_main("readinessProbe: {httpGet: {path: /up, port: http}}"), True),
    "a longer sleep": (in_main("lifecycle: {preStop: {exec: {command: [sleep, '30']}}}"), True),
    "a hook that does more": (in_main("lifecycle: {preStop: {exec: {command: [quit]}}}"), True),
    "a port as it is": (in_main("ports: [{containerPort: 80, name: http}]"), False),
    "a new port": (in_main("ports: [{containerPort: 443}]"), True),
    "a default written out": (in_pod("dnsPolicy: ClusterFirst"), False),
    "one security field as it is": (in_pod("securityContext: {fsGroup: 7}"), False),
    "one security field": (in_pod("securityContext: {fsGroup: 8}"), True),
    "a new container": (in_pod("containers: [{name: log, image: 'log:1'}]"), True),
    "a new init container": (in_pod("initContainers: [{name: third, image: a}]"), True),
    "another ConfigMap": (in_pod("volumes: [{name: config, configMap: {name: b}}]"), True),
    "another mount": (in_main("volumeMounts: [{name: own, mountPath: /own}]"), True),
    "tolerations": (in_pod("tolerations: [{key: b, operator: Exists}]"), True),
    "a node selector": (in_pod("nodeSelector: {pool: b}"), True),
    "an annotation": (annotated("checksum: new"), True),
    "an annotation as it is": (annotated("team: hush-team"), False),
}
PATCHES = {
    "null for a field": (in_pod("nodeSelector: null"), True),
    "null for a key": (in_pod("nodeSelector: {pool: null}"), True),
    "null for a dropped field": (in_main("command: null"), True),
    "null for an absent field": (in_main("workingDir: null"), False),
    "null for a probe": (in_main("readinessProbe: null"), True),
    "null for an annotation": (annotated("team: null"), True),
    "a container deleted": (in_pod("containers: [{name: proxy, $patch: delete}]"), True),
    "a variable deleted": (in_main("env: [{name: TOKEN, $patch: delete}]"), True),
    "an absent variable deleted": (in_main("env: [{name: NONE, $patch: delete}]"), False),
    "a volume deleted": (in_pod("volumes: [{name: data, $patch: delete}]"), True),
    "a list replaced": (in_pod("initContainers: [{$patch: replace}, {name: i, image: a}]"), True),
    "a mapping replaced": (in_main("resources: {$patch: replace, limits: {cpu: 1}}"), True),
    "keys retained": (parse("{spec: {strategy: {$retainKeys: [type], type: Recreate}}}"), False),
}
# An object, and a patch to it that is refused.
FORBIDDEN = {
    "a selector": (
        RICH,
        "{spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}}}}",
        "spec.selector: field is immutable",
    ),
    "labels away from the selector": (
        RICH,
        "{spec: {template: {metadata: {labels: {app: shop}}}}}",
        "do not match",
    ),
    "a request above the limit that it has": (
        RICH,
        dump_documents([in_main("resources: {requests: {cpu: 3}}")]),
        "above the limit of 2",
    ),
    "a container without an image": (
        RICH,
        dump_documents([in_pod("containers: [{name: mian, tty: true}]")]),
        "image: is required",
    ),
    "a container without a name": (
        RICH,
        dump_documents([in_pod("containers: [{image: a}]")]),
        "name: is required",
    ),
    "a new probe without a handler": (
        RICH,
        dump_documents([in_main("startupProbe: {periodSeconds: 1}")]),
        "has no handler",
    ),
    "a probe's second handler": (
        RICH,
        dump_documents([in_main("readinessProbe: {tcpSocket: {port: 80}}")]),
        "has both httpGet and tcpSocket",
    ),
    "a mount of no volume": (
        RICH,
        dump_documents([in_main("volumeMounts: [{name: none, mountPath: /n}]")]),
        'no volume "none"',
    ),
    "a StatefulSet's Service": (STATEFUL, "{spec: {serviceName: b}}", "serviceName: field is imm"),
    "a StatefulSet's claims": (STATEFUL, "{spec: {volumeClaimTemplates: null}}", "immutable"),
    "a StatefulSet's policy": (STATEFUL, "{spec: {podManagementPolicy: Parallel}}", "immutable"),
    "a Job's command": (job(), dump_documents([in_main("command: [a]")]), "spec.template: field"),
    "a Job's completions": (job(), "{spec: {completions: 4}}", "completions: field is immutable"),
    "a budget's other limit": (budget("minAvailable: 1"), "{spec: {maxUnavailable: 1}}", "both"),
}


def rows(table):
    return [
        pytest.param(*(row if isinstance(row, tuple) else (row,)), id=name)
        for name, row in table.items()
    ]


def leaks(text):
    """Return the private values of RICH in `text`. The names of objects are not private."""
    return set(re.findall(r"hush[\w-]*", text)) - {"hush-account", "hush-pull", "hush-map"}
