"""A real etcd, API server, controller manager and scheduler on loopback, without root."""

import json
import random
import shutil
import socket
import ssl
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from http.client import HTTPException, HTTPSConnection
from pathlib import Path

from tests.cluster.binaries import DEFAULT_VERSION, UnavailableError, install_kubernetes
from tests.cluster.credentials import Credentials

LOOPBACK = "127.0.0.1"
# Below the range that outgoing connections draw from, so a port stays free over a restart.
PORTS = range(20000, 32000)
IRREGULAR_PLURALS = {"Endpoints": "endpoints", "NetworkPolicy": "networkpolicies"}


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


def until(condition: Callable[[], object], timeout_seconds: float = 60, what: str = ""):
    """Return the first true value of `condition`."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_seconds} s for {what or condition}")
        time.sleep(0.1)
    return value


def free_port() -> int:
    while True:
        port = random.SystemRandom().choice(PORTS)
        with socket.socket() as probe:
            try:
                probe.bind((LOOPBACK, port))
            except OSError:
                continue
        return port


class ControlPlane:
    """Each program's log is in `dir`. There are no kubelets: tests write Nodes and statuses."""

    def __init__(
        self, folder: Path, api_flags: Sequence[str] = (), version: str = DEFAULT_VERSION
    ) -> None:
        if not shutil.which("openssl"):
            raise UnavailableError("openssl is not installed")
        self.dir = folder
        self.bin = install_kubernetes(version)
        self.context = "test"
        self._port = free_port()
        self.url = f"https://{LOOPBACK}:{self._port}"
        self._credentials = Credentials(folder, self.url, self.context)
        self.kubeconfig = self._credentials.kubeconfig
        self._etcd = f"http://{LOOPBACK}:{free_port()}"
        self._api_flags = api_flags
        self._processes: dict[str, subprocess.Popen] = {}

    def kubeconfig_for(self, user: str) -> Path:
        """`reader`, `player` and `nobody` start without rights; any other name gets a 401."""
        return self._credentials.write_kubeconfig(user)

    def start(self) -> None:
        peer = f"http://{LOOPBACK}:{free_port()}"
        self._spawn(
            "etcd",
            f"--data-dir={self.dir}/etcd",
            f"--listen-client-urls={self._etcd}",
            f"--advertise-client-urls={self._etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )
        self.start_api_server()
        until(lambda: self._answers("/api/v1/namespaces/default"), what="the default namespace")

    def start_api_server(self) -> None:
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={self._etcd}",
            f"--cert-dir={self.dir}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self._port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            # Pods can then be made in any namespace, with or without the controller manager.
            "--disable-admission-plugins=ServiceAccount",
            *self._credentials.flags,
            *self._api_flags,
        )
        until(lambda: self._answers("/readyz"), 120, f"the API server (logs in {self.dir})")

    def stop_api_server(self) -> None:
        self.stop("kube-apiserver")

    def restart_api_server(self) -> None:
        self.stop_api_server()
        self.start_api_server()

    def start_controllers(self, controllers: str = "*", flags: Sequence[str] = ()) -> None:
        """Replace the controller manager; `controllers` is the value of its --controllers."""
        self._spawn(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={controllers}",
            f"--flex-volume-plugin-dir={self.dir}/volume-plugins",
            "--leader-elect=false",
            "--secure-port=0",
            *flags,
        )

    def start_scheduler(self, config: dict | None = None, flags: Sequence[str] = ()) -> None:
        """Replace the scheduler; `config` holds fields of a KubeSchedulerConfiguration."""
        path = self.dir / "scheduler.json"
        document = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            **(config or {}),
            "leaderElection": {"leaderElect": False},
        }
        connection = document.get("clientConnection", {})
        document["clientConnection"] = {**connection, "kubeconfig": str(self.kubeconfig)}
        path.write_text(json.dumps(document))
        self._spawn("kube-scheduler", f"--config={path}", "--secure-port=0", *flags)

    def log(self, program: str) -> Path:
        return self.dir / f"{program}.log"

    def stop(self, *programs: str) -> None:
        """Kill the named programs, or all."""
        for program in programs or list(self._processes):
            if process := self._processes.pop(program, None):
                process.kill()
                process.wait()

    def connect(self) -> closing[HTTPSConnection]:
        trust = ssl.create_default_context(cafile=self._credentials.certificate)
        return closing(HTTPSConnection(LOOPBACK, self._port, timeout=30, context=trust))

    def request(self, method: str, path: str, body: object = None, user: str = "admin"):
        with self.connect() as connection:
            return self.send(connection, method, path, body, user)

    def send(
        self, connection: HTTPSConnection, method: str, path: str, body: object, user: str = "admin"
    ):
        """Return the decoded answer or raise ApiError. PATCH sends a JSON merge patch."""
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        token = self._credentials.tokens[user]
        headers = {"Authorization": f"Bearer {token}", "Content-Type": media}
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        text = response.read().decode()
        if response.status >= 400:
            raise ApiError(response.status, text)
        return json.loads(text) if text.startswith("{") else text

    def get(self, path: str):
        return self.request("GET", path)

    def items(self, *paths: str) -> list[dict]:
        """List each collection. Every item gets its kind, which the API server leaves out."""
        return [
            item | {"apiVersion": page["apiVersion"], "kind": page["kind"].removesuffix("List")}
            for page in map(self.get, paths)
            for item in page["items"]
        ]

    def create(self, manifest: dict) -> dict:
        """A namespaced object must name its namespace. A `status` is written too."""
        version, kind = manifest["apiVersion"], manifest["kind"]
        path = f"/apis/{version}" if "/" in version else f"/api/{version}"
        if namespace := manifest["metadata"].get("namespace"):
            path += f"/namespaces/{namespace}"
        path += "/" + IRREGULAR_PLURALS.get(kind, kind.lower() + ("es" if kind[-1] == "s" else "s"))
        created = self.request("POST", path, manifest)
        if "status" not in manifest:
            return created
        path += f"/{created['metadata']['name']}/status"
        return self.request("PATCH", path, {"status": manifest["status"]})

    def kubectl(self, *argv: object, stdin: str | None = None) -> str:
        flags = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.dir}/cache"]
        command = [self.bin / "kubectl", *flags, *map(str, argv)]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"kubectl {' '.join(map(str, argv))}: {done.stderr.strip()}")
        return done.stdout

    def _spawn(self, program: str, *flags: str) -> None:
        self.stop(program)
        with self.log(program).open("w") as log:
            # An empty environment: no proxy, and no credentials of the machine's own.
            self._processes[program] = subprocess.Popen(
                [self.bin / program, *flags], stdout=log, stderr=log, env={}
            )

    def _answers(self, path: str) -> bool:
        for program in ("etcd", "kube-apiserver"):
            if self._processes[program].poll() is not None:
                raise RuntimeError(f"{program} exited: {self.log(program).read_text()[-1000:]}")
        try:
            self.get(path)
        except (OSError, HTTPException, ApiError):
            return False
        return True
