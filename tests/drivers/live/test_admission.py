"""Our admission answers against a real API server's, and the probe against a real webhook."""

import base64
import json
import random
import re
import ssl
import subprocess
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.cluster.control_plane import LOOPBACK, ApiError, free_port, until
from tests.drivers.live import shop
from tests.drivers.live.random_pods import draw_template
from tests.drivers.live.shop import PASSWORD
from tests.files import files_with, write
from tests.twin import builders as b
from tests.twin.apiserver.policies import API, policy, rule, with_params
from twin.apiserver.admission.chain import Admission
from twin.apiserver.admission.injection import with_injections
from twin.drivers.cli.main import main
from twin.drivers.inputs.cluster import read_snapshot
from twin.engine.clock import Clock
from twin.engine.config import Settings
from twin.engine.history import History
from twin.errors import RefusedError
from twin.start.base import Base

ENCODED = base64.b64encode(PASSWORD.encode()).decode()
ENFORCE = "pod-security.kubernetes.io/enforce"
VERSIONS = ("latest", "v1.0", "v1.8", "v1.19", "v1.22", "v1.23", "v1.25", "v1.29", "v1.32", "v1.99")
EVERY = "object.spec.containers + object.spec.?initContainers.orValue([])"
POLICIES = {
    "registry": ("variables.all.all(c, c.image.startsWith(params.data.registry))", "params"),
    "read-only": "variables.all.all(c, c.?securityContext.?readOnlyRootFilesystem.orValue(false))",
    "privileged": "variables.all.all(c, !has(c.securityContext) || !c.securityContext.privileged)",
    "no-debug": "!variables.all.exists(c, has(c.env) && c.env.exists(e, e.name == 'DEBUG'))",
    "memory": "variables.all.all(c, quantity(c.resources.requests.memory)"
    ".isLessThan(quantity('1Gi')))",
    "pulling": "object.spec.containers.all(c, c.imagePullPolicy == 'Always')",
    "team": "object.metadata.labels[?'team'] == namespaceObject.metadata.labels[?'team']",
    "host-path": "!has(object.spec.volumes) || object.spec.volumes.all(v, !has(v.hostPath))",
    "tag": "variables.all.all(c, c.image.split(':').size() == 2 && c.image.matches('[0-9]$'))",
    "account": "object.spec.securityContext.runAsNonRoot || has(object.spec.hostNetwork)",
}  # fmt: skip


@pytest.fixture(scope="module")
def plane(start_control_plane):
    plane = start_control_plane(api_flags=["--allow-privileged"])
    for name in ("n1", "n2"):
        plane.create(shop.node(name))
    shop.grant(plane, "read", "reader", "player")
    shop.grant(plane, "probe-admission", "player")
    return plane


def add_namespace(plane, name, labels=None):
    plane.create(b.item("v1", "Namespace", name, {"labels": labels or {}}))


def add_policy(plane, namespace, documents):
    only = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}
    documents[1]["spec"]["matchResources"] = only
    plane.request("POST", f"/apis/{API}/validatingadmissionpolicies", documents[0])
    plane.create(documents[1])


def add_workload(plane, namespace, name, template, kind="Deployment", **spec):
    template["metadata"]["labels"]["app"] = name
    spec |= {"selector": {"matchLabels": {"app": name}}, "template": template}
    plane.create(b.item("apps/v1", kind, name, {"namespace": namespace}, spec=spec))


def real_answer(plane, namespace, template):
    pod = template | {"metadata": template["metadata"] | {"name": "x"}}
    try:
        plane.request("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", pod)
    except ApiError as error:
        return json.loads(str(error).partition(": ")[2])["message"]
    return ""


def take(plane, path, *flags, user="reader"):
    kubeconfig = f"--kubeconfig={plane.kubeconfig_for(user)}"
    assert main(["snapshot", kubeconfig, f"--out={path}", *flags]) == 0
    return Base(read_snapshot([path]))


def our_answer(base, namespace, name, kind="Deployment"):
    """Return our refusal of the workload's next pod, which must not be a guess."""
    store, history = base.store.fork(), History(Clock())
    admission, ref = Admission(base, store, Settings(), history), f"{namespace}/{kind}/{name}"
    labels, spec = with_injections(base, ref, ref, "x", store.find(ref).spec.template)
    try:
        admission.validate(admission.mutate(namespace, labels, spec), ref, 0)
    except RefusedError as error:
        return str(error)
    assert not history.doubts
    return ""


def test_pod_security_agrees_with_the_api_server(plane, tmp_path):
    rng, real = random.Random(1), {}
    for level in ("baseline", "restricted"):
        for version in VERSIONS:
            namespace = f"{level}-{version.replace('.', '-')}"
            add_namespace(plane, namespace, {ENFORCE: level, f"{ENFORCE}-version": version})
            for number in range(15):
                add_workload(plane, namespace, f"w{number}", template := draw_template(rng))
                real[namespace, f"w{number}"] = real_answer(plane, namespace, template)

    base = take(plane, tmp_path / "cluster.json")

    def checks(message):
        listed = re.sub(r" \([^)]*\)", "", message.partition("violates PodSecurity ")[2])
        standard, _, names = listed.replace("profiles", "profile").partition(": ")
        return standard, sorted(names.split(", "))

    assert all("violates PodSecurity" in message for message in real.values() if message)
    ours = {key: checks(our_answer(base, *key)) for key in real}
    assert ours == {key: checks(message) for key, message in real.items()}
    assert len({name for _, names in ours.values() for name in names}) > 15
    assert 50 < sum(map(bool, real.values())) < 250


def test_policies_agree_with_the_api_server(plane, tmp_path):
    rng, real = random.Random(2), {}
    for name, expression in POLICIES.items():
        add_namespace(plane, name, {"team": "a"})
        options = {"variables": [{"name": "all", "expression": EVERY}]}
        if isinstance(expression, tuple):
            data = {"registry": "r.io/", "password": PASSWORD}
            plane.create(b.item("v1", "ConfigMap", "rules", {"namespace": name}, data=data))
            expression, options = expression[0], options | with_params("rules")
        if name == "memory":
            options["failurePolicy"] = "Ignore"
        add_policy(plane, name, policy(name, expression, **options))
    # Policies take a moment to come into force, and so does their informer of params.
    plain = {"metadata": {}, "spec": b.pod_spec()}
    until(lambda: real_answer(plane, "account", plain))
    until(lambda: "failed expression" in real_answer(plane, "registry", plain))
    for name in POLICIES:
        for number in range(30):
            add_workload(plane, name, f"w{number}", template := draw_template(rng))
            real[name, f"w{number}"] = f"Policy '{name}'" in real_answer(plane, name, template)

    base = take(plane, tmp_path / "cluster.json")

    assert {key: f"Policy '{key[0]}'" in our_answer(base, *key) for key in real} == real
    assert len(Counter((name, refused) for (name, _), refused in real.items())) >= 18
    assert files_with(tmp_path, PASSWORD) == []


class Hook(BaseHTTPRequestHandler):
    """Refuses the pods of `banned`, and gives the others a sidecar, a gate and a toleration."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
        self.server.seen.append(request)
        private = {"args": [PASSWORD], "env": [{"name": "KEY", "value": PASSWORD}]}
        added = {
            "/spec/containers/-": {"name": "proxy", "image": "proxy:1", **private},
            "/spec/tolerations/-": {"key": "spot", "operator": "Exists"},
            "/spec/schedulingGates": [{"name": "example.com/queue"}],
            "/metadata/annotations": {"injected": ENCODED},
        }
        patch = json.dumps([{"op": "add", "path": k, "value": v} for k, v in added.items()])
        response = {"uid": request["uid"], "allowed": True, "warnings": [PASSWORD]}
        if request["object"]["metadata"]["labels"]["app"] == "banned":
            response |= {"allowed": False, "status": {"message": f"exceeded quota {PASSWORD}"}}
        else:
            response |= {
                "patchType": "JSONPatch",
                "patch": base64.b64encode(patch.encode()).decode(),
            }
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review | {"response": response}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def hook(plane):
    key, certificate = plane.dir / "hook.key", plane.dir / "hook.crt"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=hook"]
    command += ["-addext", f"subjectAltName=IP:{LOOPBACK}", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer((LOOPBACK, 0), Hook) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.seen, server.bundle = [], base64.b64encode(certificate.read_bytes()).decode()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def add_webhook(plane, namespace, port, bundle):
    webhook = {
        "name": f"{namespace}.example.com",
        "clientConfig": {"url": f"https://{LOOPBACK}:{port}", "caBundle": bundle},
        "rules": [rule(operations=["CREATE"])],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    plane.create(b.item(API, "MutatingWebhookConfiguration", namespace, webhooks=[webhook]))


def test_probe_keeps_what_the_real_chain_answers(plane, hook, tmp_path, capsys):
    for namespace in ("meshed", "down", "full", "opaque"):
        add_namespace(plane, namespace)
        add_workload(plane, namespace, "web", shop.template("web"))
    add_workload(plane, "meshed", "banned", shop.template("banned"))
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = [{"metadata": {"name": "data"}, "spec": claim}]
    database = shop.template("db")
    database["spec"]["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    add_workload(plane, "meshed", "db", database, "StatefulSet", volumeClaimTemplates=claims)
    add_workload(plane, "meshed", "agent", shop.template("agent"), "DaemonSet")
    batch = shop.template("nightly")
    batch["spec"]["restartPolicy"] = "Never"
    nightly = {"schedule": "0 0 * * *", "jobTemplate": {"spec": {"template": batch}}}
    plane.create(b.item("batch/v1", "CronJob", "nightly", {"namespace": "meshed"}, spec=nightly))
    owned = shop.pod("store-0")
    owner = {"apiVersion": "db.example.com/v1", "kind": "Store", "name": "store", "uid": "1"}
    owned["metadata"] |= {"namespace": "opaque", "ownerReferences": [owner | {"controller": True}]}
    plane.create(owned)
    hard = {"hard": {"pods": "0"}}
    quota = b.item("v1", "ResourceQuota", "q", {"namespace": "full"}, spec=hard)
    plane.create(quota | {"status": hard | {"used": {"pods": "0"}}})
    applied = {"kubectl.kubernetes.io/last-applied-configuration": ENCODED}
    meta = {"namespace": "meshed", "annotations": applied}
    plane.create(b.item("v1", "Secret", "s", meta, stringData={"key": PASSWORD}))
    add_policy(plane, "opaque", policy("opaque", "isIP(object.spec.containers[0].image)"))
    add_webhook(plane, "down", free_port(), hook.bundle)
    add_webhook(plane, "meshed", hook.server_port, hook.bundle)
    until(lambda: real_answer(plane, "meshed", shop.template("banned")))
    until(lambda: real_answer(plane, "opaque", shop.template("web")))

    def contents():
        paths = ("/api/v1/pods", "/api/v1/persistentvolumeclaims", "/api/v1/resourcequotas")
        return [plane.get(path)["items"] for path in (*paths, "/apis/apps/v1/deployments")]

    before, out = contents(), tmp_path / "cluster.json"
    hook.seen.clear()
    base = take(plane, out, "--probe-admission", user="player")

    assert contents() == before
    assert all(request["dryRun"] for request in hook.seen)
    owners = [request["object"]["metadata"]["ownerReferences"][0] for request in hook.seen]
    assert {each["kind"] for each in owners} == {"ReplicaSet", "StatefulSet", "DaemonSet", "Job"}
    assert 'webhook "meshed.example.com"' in our_answer(base, "meshed", "banned")
    assert "Policy 'opaque'" in our_answer(base, "opaque", "web")
    assert "quota" in our_answer(base, "full", "web")
    assert our_answer(base, "down", "web") == our_answer(base, "meshed", "web") == ""
    assert base.snapshot.notes == (
        "Admission was not probed where a webhook did not answer: down/Deployment/web.",
    )
    for ref in ("meshed/Deployment/web", "meshed/StatefulSet/db", "meshed/DaemonSet/agent"):
        _, spec = with_injections(base, ref, ref, "x", base.store.find(ref).spec.template)
        assert [each.name for each in spec.containers] == ["main", "proxy"]
        assert [gate.name for gate in spec.scheduling_gates] == ["example.com/queue"]
        assert "spot" in [each.key for each in spec.tolerations]

    restart = {"steps": [{"rolloutRestart": {"workload": "meshed/Deployment/banned"}}]}
    scenario = write(tmp_path / "restart.json", restart)
    flags = [f"--snapshot={out}", "--seed=1", f"--out={tmp_path}/run"]
    assert main(["run", str(scenario), *flags]) == 1
    assert "meshed.example.com" in (tmp_path / "run" / "timeline.csv").read_text()
    assert "Secret" not in base.snapshot.collected
    with_secrets = take(plane, tmp_path / "secrets.json", "--secrets", user="admin").snapshot
    assert [each.data for each in with_secrets.objects["Secret"]] == [{"key": ""}]
    assert files_with(tmp_path, PASSWORD) == files_with(tmp_path, ENCODED) == []
    assert PASSWORD not in "".join(capsys.readouterr())


def test_probe_without_its_role_names_the_role(plane, tmp_path, capsys):
    add_workload(plane, "default", "web", shop.template("web"))
    flags = [f"--kubeconfig={plane.kubeconfig_for('reader')}", f"--out={tmp_path}/cluster.json"]
    assert main(["snapshot", "--probe-admission", *flags]) == 4
    assert "examples/rbac/probe-admission.yaml" in capsys.readouterr().err
