"""Draws pods that break the Pod Security Standards in a few ways, or in none."""

from tests.drivers.live.shop import PASSWORD


def draw_template(rng):
    """Return a pod that meets `restricted`, with a few fields changed or left out."""

    def varied(usual, **others):
        for key, values in others.items():
            if rng.random() < 0.07:
                usual = usual | {key: rng.choice(values)}
        return {key: value for key, value in usual.items() if value is not None}

    shared = {
        "runAsNonRoot": [None, True, False],
        "runAsUser": [0, 1000],
        "seccompProfile": [None, {"type": "Unconfined"}, {"type": "RuntimeDefault"}],
        "appArmorProfile": [{"type": "Unconfined"}, {"type": "RuntimeDefault"}],
        "seLinuxOptions": [{"type": "spc_t"}, {"type": "container_engine_t"}, {"user": "u"}],
    }
    names = ("kernel.msgmax", "net.ipv4.tcp_rmem", "net.ipv4.tcp_fin_timeout")
    sysctls = [[{"name": name, "value": "1"}] for name in names]

    def container(name):
        usual = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
        added = [{"drop": ["ALL"], "add": [c]} for c in ("NET_BIND_SERVICE", "CHOWN", "NET_RAW")]
        context = varied(
            usual | {"readOnlyRootFilesystem": True, "privileged": False},
            allowPrivilegeEscalation=[None, True],
            capabilities=[None, *added],
            readOnlyRootFilesystem=[None, False],
            privileged=[None, True],
            **shared,
        )
        if context.get("privileged"):
            context.pop("allowPrivilegeEscalation", None)
        usual = {"name": name, "image": rng.choice(["r.io/a:1", "r.io/a:1", "r.io/a:latest"])}
        probes = [{"tcpSocket": {"port": 80, "host": "db"}}, {"httpGet": {"port": 80}}]
        return varied(
            usual | {"securityContext": context, "resources": {"limits": {"memory": "512Mi"}}},
            securityContext=[None],
            image=["other/a"],
            env=[[{"name": "DEBUG", "value": PASSWORD}], [{"name": "A", "value": PASSWORD}]],
            resources=[None, {"requests": {"memory": "2G"}}],
            **{"ports": [[{"containerPort": 80, "hostPort": 80}]], "livenessProbe": probes}
            if name == "main"
            else {},
        )

    usual = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    sources = ({"hostPath": {"path": "/x"}}, {"nfs": {"server": "s", "path": "/"}}, {})
    spec = varied(
        {"containers": [container("main")], "securityContext": varied(usual, **shared)},
        initContainers=[[container("init")]],
        securityContext=[None],
        volumes=[[{"name": "v", **source}] for source in sources],
        hostPID=[True],
        hostIPC=[True],
        hostNetwork=[True],
    )
    if "securityContext" in spec and not spec.get("hostNetwork") and not spec.get("hostIPC"):
        spec["securityContext"] = varied(spec["securityContext"], sysctls=sysctls)
        if not spec.get("hostPID") and rng.random() < 0.1:
            spec["hostUsers"] = False
            spec["containers"][0].setdefault("securityContext", {})["procMount"] = "Unmasked"
    return {"metadata": {"labels": varied({"team": "a"}, team=[None, "b"])}, "spec": spec}
