"""Configures containerd, the pod network and the kubelet of one test node."""

import json
from pathlib import Path

from tests.cluster.image import IMAGE

CLUSTER_DNS = "10.96.0.10"
# The kubelet insists on these values; it is shown files that hold them, so the host keeps its own.
TUNABLES = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}


def boot_script(d: Path, index: int, zone: str, kubeconfig: Path, image: Path) -> str:
    """Write the node's files into its folder `d`, and return the shell script that starts it."""
    for folder in ("cni", "lib", "log", "tunables"):
        (d / folder).mkdir(parents=True, exist_ok=True)
    (d / "runc").write_text('#!/bin/sh\nexec runc --rootless=true "$@"\n')
    (d / "runc").chmod(0o755)
    (d / "containerd.toml").write_text(f"""version = 2
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{IMAGE}"
        disable_cgroup = true
        disable_apparmor = true
        restrict_oom_score_adj = true
        cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{d}/cni" }}
        [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
        runtime_type = "io.containerd.runc.v2"
        options = {{ BinaryName = "{d}/runc" }}
        [plugins."io.containerd.internal.v1.opt"]
        path = "/run/opt"\n""")
    ipam = {
        "type": "host-local",
        "subnet": f"10.78.{index}.0/24",
        "routes": [{"dst": "0.0.0.0/0"}],
    }
    network = {"cniVersion": "0.4.0", "name": "pods", "type": "ptp", "ipam": ipam}
    (d / "cni" / "pods.conf").write_text(json.dumps(network))
    total_kib = int(Path("/proc/meminfo").read_text().split()[1])
    kubelet = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "clusterDNS": [CLUSTER_DNS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "failSwapOn": False,
        "oomScoreAdj": 0,
        "makeIPTablesUtilChains": False,
        "localStorageCapacityIsolation": False,
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"nodefs.available": "1Mi"},
        "systemReserved": {"memory": f"{max(0, total_kib - 8 * 2**20)}Ki"},
        "volumePluginDir": "/run/volume-plugins",
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
    }
    (d / "kubelet.json").write_text(json.dumps(kubelet))
    mounts = ""
    for key, value in TUNABLES.items():
        stand_in = d / "tunables" / key.replace("/", ".")
        stand_in.write_text(f"{value}\n")
        mounts += f"mount --bind {stand_in} /proc/sys/{key}\n"
    return f"""{mounts}
        hostname {d.name}; mount --bind {d}/lib /var/lib; mount --bind {d}/log /var/log
        mount --make-rshared /
        containerd --config {d}/containerd.toml >>{d}/containerd.log 2>&1 &
        until ctr -n k8s.io images import {image}; do sleep 0.2; done
        kubelet --kubeconfig={kubeconfig} --config={d}/kubelet.json --node-ip=10.77.0.{index + 1} \
            --node-labels=topology.kubernetes.io/zone={zone} >>{d}/kubelet.log 2>&1 &
        wait"""
