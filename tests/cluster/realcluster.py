"""A real multi-node Kubernetes cluster on one Linux machine, to check the twin against.

Real etcd, API server, scheduler, controller manager and kube-proxy; on every node a real
kubelet, containerd and runc. Each host lives in its own network, mount and PID namespace
with no route out, and sees cgroups and kernel tunables read-only. Needs root.

python -m tests.cluster.realcluster ...
  install                     Debian and conda-forge packages, once
  up NAME a:2 b:2 c:2         nodes a1 a2 b1 b2 c1 c2 in zones a, b, c
  up NAME                     the control plane alone, for Node objects of your own
  up NAME a:60 b:5 --hollow   nodes that only renew leases and report pods, and never recover
  up NAME a:2 --node-proxies  a kube-proxy on each node, and none beside the control plane
  exec NAME kubectl get pods  any command, inside the cluster's network
  crash NAME NODE             power off: every process dies, the link drops
  partition NAME NODE         the link drops, the containers keep running
  recover NAME NODE           the link returns; a crashed node boots
  down NAME

The one image is lab.local/busybox:1, also tagged with the ALIASES of image.py. A pod runs a program
of this machine through a hostPath. Pods reach Services through one shared kube-proxy by default,
and resolve names at 10.96.0.10 if you run a server there.
A node has the machine's CPU count and 8Gi allocatable.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from tests.cluster.binaries import DEFAULT_VERSION, UnavailableError, install_kubernetes
from tests.cluster.credentials import Credentials
from tests.cluster.disk_driver import LAUNCHER
from tests.cluster.image import write_image
from tests.cluster.node import boot_script

HOME = Path(os.environ.get("REALCLUSTER_HOME", "/var/tmp/realcluster"))
ROOT = Path(__file__).resolve().parents[2]
API = "10.77.0.1"
# Each Debian package, and a program that shows it to be there.
DEBIAN = {
    "busybox-static": "/bin/busybox",
    "conntrack": "conntrack",
    "containerd": "containerd",
    "containernetworking-plugins": "/usr/lib/cni/ptp",
    "iproute2": "ip",
    "iptables": "iptables",
    "nftables": "nft",
    "openssl": "openssl",
    "runc": "runc",
}
START_TIMEOUT_SECONDS = 180


def sh(script: str) -> None:
    subprocess.run(["sh", "-ec", script], check=True)


def _python(module: str, *argv: object) -> str:
    """The shell command that runs a module of this folder, whatever the environment."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    env = ["/usr/bin/env", f"PYTHONPATH={path}", f"REALCLUSTER_HOME={HOME}"]
    return shlex.join([*env, sys.executable, "-m", f"tests.cluster.{module}", *map(str, argv)])


def missing_packages() -> list[str]:
    return [package for package, program in DEBIAN.items() if not shutil.which(program)]


def install(version: str) -> None:
    if missing_packages():
        sh(f"apt-get update -qq; apt-get install -y -qq --no-install-recommends {' '.join(DEBIAN)}")
    install_kubernetes(version)


class Cluster:
    """All state is in the cluster's folder, so any process can act on it by name."""

    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", name):
            raise ValueError(f"{name!r}: a cluster's name has lower-case letters, digits and -")
        self.name = name
        self.dir = HOME / "clusters" / name
        self.kubeconfig = self.dir / "kubeconfig"

    @property
    def nodes(self) -> dict[str, dict]:
        return json.loads((self.dir / "nodes.json").read_text())

    @property
    def _hosts(self) -> dict[str, dict]:
        """The nodes that have a host of their own."""
        return {name: facts for name, facts in self.nodes.items() if not facts.get("hollow")}

    @cached_property
    def bin(self) -> Path:
        return (self.dir / "bin").resolve()

    @property
    def fault_command(self) -> str:
        """The value for `twin gameday --fault-command`."""
        return f"{_python('realcluster')} {{action}} {self.name} {{node}}"

    def netns(self, host: str = "control") -> str:
        return f"rc-{self.name}-{host}"

    def pid_file(self, host: str) -> Path:
        """The file exists while the host has power."""
        return self.dir / host / "pid"

    def command(self, *argv: object, host: str = "control") -> list[str]:
        """Wrap a command so that it runs in the cluster's network, with its kubeconfig."""
        env = [f"KUBECONFIG={self.kubeconfig}", f"KUBECACHEDIR={self.dir}/cache"]
        env.append(f"PATH={self.bin}:{os.environ['PATH']}")
        # `ip netns exec` would hide the cgroups from a node that the command boots.
        return ["nsenter", f"--net=/run/netns/{self.netns(host)}", "env", *env, *map(str, argv)]

    def exec(self, *argv: object, **options) -> subprocess.CompletedProcess[str]:
        options = {"capture_output": True, "text": True, "check": False, **options}
        return subprocess.run(self.command(*argv), **options)

    def kubectl(self, *argv: object, stdin: str | None = None) -> str:
        done = self.exec("kubectl", *argv, input=stdin)
        if done.returncode:
            raise RuntimeError(f"kubectl {' '.join(map(str, argv))}: {done.stderr.strip()}")
        return done.stdout

    def up(
        self,
        zones: Sequence[str],
        controller_flags: str = "",
        scheduler_flags: str = "",
        version: str = DEFAULT_VERSION,
        *,
        hollow: bool = False,
        node_proxies: bool = False,
        image_programs: Sequence[str] = (),
    ) -> None:
        if sys.platform != "linux" or os.geteuid() != 0:
            raise UnavailableError("real kubelets need root on Linux")
        if missing := missing_packages():
            fix = "run `python -m tests.cluster.realcluster install`"
            raise UnavailableError(f"{', '.join(missing)} not installed: {fix}")
        if self.dir.exists():
            raise FileExistsError(f"cluster {self.name} exists: take it down first")
        nodes: dict[str, dict] = {}
        shared = {"hollow": hollow, "proxy": node_proxies, "version": version}
        for zone, count in (spec.split(":") for spec in zones):
            for i in range(1, int(count) + 1):
                nodes[f"{zone}{i}"] = {"zone": zone, "index": len(nodes) + 1, **shared}
        programs = install_kubernetes(version)
        self.dir.mkdir(parents=True, mode=0o700)
        (self.dir / "nodes.json").write_text(json.dumps(nodes))
        (self.dir / "bin").symlink_to(programs)
        write_image(self.dir / "image.tar", image_programs)
        self._wire()
        proxy = self._proxy(next(iter(nodes), "none"), version, self.dir, "--masquerade-all")
        self._start_control_plane(controller_flags, scheduler_flags, "" if node_proxies else proxy)
        for node in self._hosts:
            self._boot(node)
        self._until("kubectl", "get", "serviceaccount", "default")
        if hollow:
            self.spawn("hollow", _python("hollow", self.dir, version), network="control")
        if nodes:
            self._until("kubectl", "get", "lease", *nodes, "-n", "kube-node-lease")
            self._until("kubectl", "wait", "--for=condition=Ready", "node", "--all")

    def down(self) -> None:
        if not self.dir.exists():
            return
        self._kill("hollow")
        self._kill("balancer")
        for host in [*self._hosts, "control"]:
            self._kill(host)
            subprocess.run(["ip", "netns", "del", self.netns(host)], check=False)
        shutil.rmtree(self.dir)

    def partition(self, node: str) -> None:
        if node in self._hosts:
            sh(f"ip -n {self.netns()} link set to-{node} nomaster")
        else:
            pods = f"10.78.{self.nodes[node]['index']}.0/24"
            sh(f"""ip -n {self.netns()} route del local {pods} dev lo
                mkdir {self.dir / node}; touch {self.dir / node}/off""")

    def crash(self, node: str) -> None:
        self.partition(node)
        self._kill(node)

    def recover(self, node: str) -> None:
        sh(f"ip -n {self.netns()} link set to-{node} master hub")
        if not self.pid_file(node).exists():
            self._boot(node)

    def kill_container(self, node: str, container_id: str) -> None:
        """Send SIGKILL from the host: nothing inside a container can kill its first process."""
        self._ctr(node, "tasks kill -s SIGKILL", container_id.removeprefix("containerd://"))

    def import_image(self, node: str, archive: Path) -> None:
        self._ctr(node, "images import", str(archive))

    def _ctr(self, node: str, verb: str, subject: str) -> None:
        host = self.pid_file(node).read_text()
        sh(f"nsenter --mount -t {host} ctr -n k8s.io {verb} {shlex.quote(subject)}")

    def _wire(self) -> None:
        # A port that answered ARP would let a partitioned node's packets through, one way.
        hub = f"ip -n {self.netns()}"
        sh(f"""ip netns add {self.netns()}; {hub} link set lo up
            {hub} link add hub address 02:00:00:00:00:01 type bridge
            {hub} addr add {API}/24 dev hub; {hub} link set hub up
            {hub} route add 10.96.0.0/16 dev hub
            ip netns exec {self.netns()} sysctl -qew net.ipv4.ip_forward=1 \
                net.bridge.bridge-nf-call-iptables=0 \
                net.ipv4.conf.all.send_redirects=0 net.ipv4.conf.hub.send_redirects=0""")
        for node, facts in self.nodes.items():
            host, i = f"ip -n {self.netns(node)}", facts["index"]
            if facts["hollow"]:
                sh(f"{hub} route add local 10.78.{i}.0/24 dev lo")
                continue
            sh(f"""ip netns add {self.netns(node)}; {host} link set lo up
                {hub} link add to-{node} type veth peer name eth0 netns {self.netns(node)}
                {hub} link set to-{node} master hub arp off up
                {host} addr add 10.77.0.{i + 1}/24 dev eth0; {host} link set eth0 up
                {host} route add default via {API}
                {hub} route add 10.78.{i}.0/24 via 10.77.0.{i + 1}
                {hub} neigh replace 10.77.0.{i + 1} dev hub nud permanent lladdr \
                    $(ip netns exec {self.netns(node)} cat /sys/class/net/eth0/address)""")

    def _proxy(self, node: str, version: str, logs: Path, flags: str = "") -> str:
        """The shell command that starts a kube-proxy under the node's name."""
        # The nftables mode of kube-proxy came in v1.31.
        mode = "nftables" if int(version.split(".")[1]) >= 31 else "iptables"
        return f"""kube-proxy --kubeconfig={self.kubeconfig} --proxy-mode={mode} --oom-score-adj=0 \
            --cluster-cidr=10.78.0.0/16 --hostname-override={node} --conntrack-max-per-core=0 \
            --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0 \
            {flags} >>{logs}/proxy.log 2>&1 &"""

    def _start_control_plane(self, controller_flags: str, scheduler_flags: str, proxy: str) -> None:
        d = self.dir
        credentials = Credentials(d, f"https://{API}:6443", context=self.name)
        client = f"--kubeconfig={self.kubeconfig} --leader-elect=false --secure-port=0"
        self.spawn(
            "control",
            f"""mkdir /run/etcd
            etcd --data-dir /run/etcd >{d}/etcd.log 2>&1 &
            kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir={d} \
                --advertise-address={API} --service-cluster-ip-range=10.96.0.0/16 \
                {shlex.join(credentials.flags)} \
                --kubelet-preferred-address-types=InternalIP >{d}/apiserver.log 2>&1 &
            until kubectl --kubeconfig={self.kubeconfig} get --raw /readyz; do sleep 0.5; done
            kube-controller-manager {client} --root-ca-file={d}/apiserver.crt -v=2 \
                --use-service-account-credentials {controller_flags} >{d}/controllers.log 2>&1 &
            kube-scheduler {client} {scheduler_flags} >{d}/scheduler.log 2>&1 &
            {proxy}
            wait""",
        )
        self._until("kubectl", "get", "--raw", "/readyz")

    def _boot(self, node: str) -> None:
        facts, image = self.nodes[node], self.dir / "image.tar"
        script = boot_script(self.dir / node, facts["index"], facts["zone"], self.kubeconfig, image)
        if facts["proxy"]:
            script = f"{self._proxy(node, facts['version'], self.dir / node)}\n{script}"
        launcher = shlex.quote(f'#!/bin/sh\nexec {_python("disk_driver", self.dir)} "$@"')
        self.spawn(node, f"echo {launcher} >{LAUNCHER}; chmod +x {LAUNCHER}\n{script}")

    def spawn(self, host: str, script: str, network: str = "") -> None:
        """Run the script as a host, in its own network or in that of another host."""
        (self.dir / host).mkdir(exist_ok=True)
        prelude = f"""export PATH={self.bin}:/usr/sbin:/usr/bin:/sbin:/bin
            mount -t tmpfs tmpfs /run
            for m in $(awk '$2 ~ "^/sys/fs/cgroup" {{print $2}}' /proc/mounts); do
                mount -o remount,bind,ro $m; done\n"""
        isolate = "unshare --mount --uts --ipc --pid --mount-proc --kill-child"
        argv = shlex.split(f"nsenter --net=/run/netns/{self.netns(network or host)} {isolate}")
        with (self.dir / host / "boot.log").open("a") as log:
            process = subprocess.Popen(
                [*argv, "bash", "-ec", prelude + script],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={"PATH": os.environ["PATH"], "HOME": str(self.dir)},
                start_new_session=True,
            )
        self.pid_file(host).write_text(str(process.pid))

    def _kill(self, host: str) -> None:
        pid_file = self.pid_file(host)
        if not pid_file.exists():
            return
        pid = int(pid_file.read_text())
        pid_file.unlink()
        try:
            ours = str(self.dir) in Path(f"/proc/{pid}/cmdline").read_text()
        except FileNotFoundError:
            return
        if ours:
            os.kill(pid, signal.SIGKILL)
            time.sleep(0.3)

    def _until(self, *argv: str) -> None:
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while self.exec(*argv).returncode:
            if time.monotonic() > deadline:
                raise TimeoutError(f"gave up on `{' '.join(argv)}`: see the logs in {self.dir}")
            time.sleep(1)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    verbs = parser.add_subparsers(dest="verb", required=True)
    verbs.add_parser("install")
    for verb in ("up", "down", "exec", "crash", "partition", "recover"):
        sub = verbs.add_parser(verb)
        sub.add_argument("name")
        if verb == "up":
            sub.add_argument("zones", nargs="*", metavar="ZONE:COUNT")
            sub.add_argument("--controller-flags", default="")
            sub.add_argument("--scheduler-flags", default="")
            sub.add_argument("--hollow", action="store_true")
            sub.add_argument("--node-proxies", action="store_true")
        elif verb == "exec":
            sub.add_argument("argv", nargs=argparse.REMAINDER)
        elif verb != "down":
            sub.add_argument("node")
    args = parser.parse_args()
    version = os.environ.get("REALCLUSTER_VERSION", DEFAULT_VERSION)
    if args.verb == "install":
        return install(version)
    cluster = Cluster(args.name)
    if args.verb == "up":
        flags = args.controller_flags, args.scheduler_flags
        options = {"hollow": args.hollow, "node_proxies": args.node_proxies}
        return cluster.up(args.zones, *flags, version, **options)
    if args.verb == "down":
        return cluster.down()
    if args.verb == "exec":
        os.execvp("nsenter", cluster.command(*args.argv))
    return getattr(cluster, args.verb)(args.node)


if __name__ == "__main__":
    try:
        main()
    except (UnavailableError, OSError, ValueError) as error:
        sys.exit(str(error))
